"""Random forests and extra trees. Versions merge by pooling their trees."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

from churn_core.learners.base import Adapter, Preset
from churn_core.learners.constraints import Constraints
from churn_core.learners.fitting import estimators_of
from churn_core.learners.matrix import Translation
from churn_core.learners.rows import Rows
from churn_core.runtime.predictors import ClassifierPredictor, MergedForest, Predictor

TREE_BUDGET = 1.35  # times a plain forest's trees
FEWEST_TREES = 10
_FORESTS = (RandomForestRegressor, RandomForestClassifier, ExtraTreesRegressor, ExtraTreesClassifier)
_USUAL = {"max_features": "sqrt", "min_samples_leaf": 3}


class Forest(Adapter):
    presets: ClassVar = {"forest": Preset(RandomForestRegressor(**_USUAL), RandomForestClassifier(**_USUAL))}

    def owns(self, learner: Any) -> bool:
        return isinstance(learner, _FORESTS)

    def fit(self, learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Predictor:
        if isinstance(rows.X, np.ndarray):  # trees search one column at a time, which is quicker when it is contiguous
            rows = replace(rows, X=np.asfortranarray(rows.X, np.float32))
        return super().fit(learner, rows, targets, seed)

    def light(self, learner: Any, many_classes: bool = False) -> dict[str, Any]:
        return {
            "n_estimators": min(learner.n_estimators, max(FEWEST_TREES, learner.n_estimators // 4)),
            "oob_score": False,
        }

    def merge(self, old: Predictor, fresh: Predictor, by: Translation, share: float) -> Predictor | None:
        if (a := _as_forest(old, by.centred)) and (b := _as_forest(fresh, by.centred)) and a.votes == b.votes:
            return _merge_forests(a, b, by, share)
        return None


def forest_constraints(forest: Any) -> Constraints:
    return Constraints.declared((), forest.monotonic_cst, None, forest.max_depth, forest.max_leaf_nodes)


def _as_forest(predictor: Predictor, centred: bool) -> MergedForest | None:
    if isinstance(predictor, MergedForest):
        return predictor
    estimators = estimators_of(predictor)
    if len(estimators) != 1 or type(estimators[0]) not in _FORESTS:
        return None
    trees = []
    for estimator in estimators[0].estimators_:
        nodes = estimator.tree_.__getstate__()["nodes"].copy()
        if centred:
            nodes["missing_go_to_left"] = nodes["threshold"] >= 0  # where the mean, which filled missing values, goes
        trees.append(_rebuilt(estimator.tree_, nodes, estimator.tree_.n_features))
    return MergedForest(tuple(trees), np.full(len(trees), 1 / len(trees)), isinstance(predictor, ClassifierPredictor))


def _rebuilt(tree: Any, nodes: np.ndarray, width: int) -> Any:
    """Copy a tree with other nodes, in the way that unpickling would."""
    kind, (_, *shape), state = tree.__reduce__()
    copy = kind(width, *shape)
    copy.__setstate__(state | {"nodes": nodes})
    return copy


def _translated(tree: Any, by: Translation) -> Any:
    nodes = tree.__getstate__()["nodes"].copy()
    (splits,) = np.nonzero(nodes["left_child"] >= 0)
    column = nodes["feature"][splits]
    lost = by.place[column] < 0
    nodes["threshold"][splits] = np.where(
        lost, np.inf, (nodes["threshold"][splits] - by.shift[column]) / by.scale[column]
    )
    nodes["feature"][splits] = np.maximum(by.place[column], 0)
    nodes["missing_go_to_left"][splits[lost]] = True
    return _rebuilt(tree, nodes, by.width)


def _merge_forests(old: MergedForest, fresh: MergedForest, by: Translation, share: float) -> MergedForest:
    """Pool the trees, each forest in proportion to its weight. The champion's oldest are the first to go."""
    budget = max(2, int(TREE_BUDGET * len(fresh.trees)))
    keep = min(len(old.trees), int(np.clip(round(share * budget), 1, budget - 1)))
    add = min(len(fresh.trees), budget - keep)
    trees = (*(_translated(tree, by) for tree in old.trees[-keep:]), *fresh.trees[:add])
    weights = np.concatenate([share * old.weights[-keep:] / old.weights[-keep:].sum(), np.full(add, (1 - share) / add)])
    return MergedForest(trees, weights, fresh.votes)
