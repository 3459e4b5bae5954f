"""Read the trees of XGBoost's JSON format, and write a model with other trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from churn_core.learners.trees import LEAF, Tree, by_round

_NO_PARENT = 2**31 - 1


def _forest(document: dict[str, Any]) -> dict[str, Any]:
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def read_trees(document: dict[str, Any]) -> list[list[Tree]] | None:
    """Return the trees of each output; None for a linear booster, or one whose leaves hold vectors."""
    forest = _forest(document)
    if "trees" not in forest or any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in forest["trees"]):
        return None
    by_output: list[list[Tree]] = [[] for _ in range(max(forest["tree_info"], default=0) + 1)]
    for output, tree in zip(forest["tree_info"], forest["trees"], strict=True):
        by_output[output].append(_read_tree(tree))
    return by_output


def _read_tree(tree: dict[str, Any]) -> Tree:
    spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    conditions = np.nan_to_num(np.array(tree["split_conditions"], float))  # a leaf's is its value
    return Tree(
        left=np.array(tree["left_children"]),
        right=np.array(tree["right_children"]),
        feature=np.array(tree["split_indices"]),
        threshold=conditions,
        missing_left=np.array(tree["default_left"], bool),
        flags=np.array(tree["split_type"]),
        gain=np.array(tree["loss_changes"], float),
        value=np.where(np.array(tree["left_children"]) == LEAF, conditions, 0),
        count=np.array(tree["sum_hessian"], float),
        categories={node: np.array(tree["categories"][start : start + size]) for node, start, size in spans},
        listed_left=False,
    ).renumbered()  # which also leaves out the nodes that XGBoost has pruned


def with_trees(document: dict[str, Any], by_output: Sequence[Sequence[Tree]]) -> dict[str, Any]:
    """Return a model with these trees, whose sums are log-odds: of the second class, or of each."""
    learner, outputs, trees = document["learner"], len(by_output), by_round(by_output)
    parameters = learner["learner_model_param"]
    forest = _forest(document) | {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(0, len(trees) + 1, outputs)),
        "tree_info": [number % outputs for number in range(len(trees))],
        "trees": [_written(tree, number, parameters["num_feature"]) for number, tree in enumerate(trees)],
    }
    if outputs == 1:
        objective = {"name": "binary:logistic", "reg_loss_param": {"scale_pos_weight": "1"}}
    else:
        objective = {"name": "multi:softprob", "softmax_multiclass_param": {"num_class": str(outputs)}}
    # A base score of one half adds nothing to the log-odds, and every reader takes it as a single number.
    parameters = parameters | {"base_score": "5E-1", "num_class": str(outputs * (outputs > 1)), "num_target": "1"}
    changes = {"gradient_booster": {"name": "gbtree", "model": forest}, "objective": objective, "attributes": {}}
    return document | {"learner": learner | changes | {"learner_model_param": parameters}}


def _written(tree: Tree, number: int, features: str) -> dict[str, Any]:
    is_leaf, nodes = tree.left == LEAF, sorted(tree.categories)
    parents = np.full(len(is_leaf), _NO_PARENT)
    parents[tree.left[tree.splits]] = parents[tree.right[tree.splits]] = tree.splits
    sizes = [len(tree.categories[node]) for node in nodes]
    shape = {"num_deleted": "0", "num_feature": features, "num_nodes": str(len(is_leaf)), "size_leaf_vector": "1"}
    return {
        "id": number,
        "tree_param": shape,
        "left_children": tree.left.tolist(),
        "right_children": tree.right.tolist(),
        "parents": parents.tolist(),
        "split_indices": np.where(is_leaf, 0, tree.feature).tolist(),
        "split_conditions": np.where(is_leaf, tree.value, tree.threshold).tolist(),
        "split_type": np.where(is_leaf, 0, tree.flags).tolist(),
        "default_left": tree.missing_left.astype(int).tolist(),
        "base_weights": tree.value.tolist(),
        "loss_changes": tree.gain.tolist(),
        "sum_hessian": tree.count.astype(float).tolist(),
        "categories": [int(code) for node in nodes for code in tree.categories[node]],
        "categories_nodes": nodes,
        "categories_segments": np.cumsum([0, *sizes])[:-1].tolist(),
        "categories_sizes": sizes,
    }
