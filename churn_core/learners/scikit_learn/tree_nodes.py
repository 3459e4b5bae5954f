"""Convert between scikit-learn's fitted trees and `Tree`, in the way that pickling and unpickling would."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE
from sklearn.tree._tree import Tree as FittedTree

from churn_core.learners.trees import LEAF, Tree

_UNDEFINED = -2


def read_tree(fitted: Any) -> Tree:
    """Read a `tree_`. Each node's value is a row: of class probabilities, or of a regressor's outputs."""
    nodes = fitted.__getstate__()["nodes"]
    return Tree(
        left=nodes["left_child"],
        right=nodes["right_child"],
        feature=nodes["feature"],
        threshold=nodes["threshold"],
        missing_left=nodes["missing_go_to_left"].astype(bool),
        flags=nodes["n_node_samples"],
        gain=nodes["impurity"],
        value=fitted.value.reshape(len(nodes), -1),
        count=nodes["weighted_n_node_samples"],
    )


def as_estimator(tree: Tree, like: DecisionTreeClassifier | DecisionTreeRegressor) -> Any:
    """Return a copy of a fitted estimator, with this tree in place of its own."""
    nodes, is_leaf = np.zeros(len(tree.left), NODE_DTYPE), tree.left == LEAF
    nodes["left_child"], nodes["right_child"], nodes["missing_go_to_left"] = tree.left, tree.right, tree.missing_left
    nodes["feature"], nodes["threshold"] = (np.where(is_leaf, _UNDEFINED, v) for v in (tree.feature, tree.threshold))
    nodes["impurity"], nodes["n_node_samples"], nodes["weighted_n_node_samples"] = tree.gain, tree.flags, tree.count
    level, depth = np.array([0]), 0
    while len(level := level[~is_leaf[level]]):
        level, depth = np.append(tree.left[level], tree.right[level]), depth + 1
    values = np.ascontiguousarray(tree.value, float).reshape(len(nodes), *like.tree_.value.shape[1:])
    estimator = copy(like)
    estimator.tree_ = FittedTree(*like.tree_.__reduce__()[1])
    estimator.tree_.__setstate__({"max_depth": depth, "node_count": len(nodes), "nodes": nodes, "values": values})
    return estimator
