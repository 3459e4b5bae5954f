"""scikit-learn's gradient boosting."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from itertools import combinations
from typing import Any, ClassVar

import numpy as np
from sklearn._loss import HalfBinomialLoss, HalfMultinomialLoss
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.utils import check_array

from churn_core.learners.accepted import Accepts
from churn_core.learners.base import COLUMN_SHARE, Adapter, Preset, fewer_rounds
from churn_core.learners.constraints import Constraints
from churn_core.learners.fitting import copies_of
from churn_core.learners.rows import take
from churn_core.learners.scikit_learn.tree_nodes import as_estimator, read_tree
from churn_core.learners.trees import LEAF, Tree, by_round

_KINDS = (HistGradientBoostingRegressor, HistGradientBoostingClassifier)


def _preset(**params: Any) -> Preset:
    return Preset(*(kind(early_stopping=False, **params) for kind in _KINDS))


class HistogramBoosting(Adapter):
    boosts = True
    presets: ClassVar = {"stumps": _preset(max_depth=1, max_iter=200, learning_rate=0.3), "boosting": _preset()}

    def owns(self, model: Any) -> bool:
        return isinstance(model, _KINDS)

    def accepts(self, learner: Any, nested: bool) -> Accepts:
        """It encodes the columns that its parameters list itself, so those may be text."""
        chosen = learner.categorical_features
        by_dtype, listed = isinstance(chosen, str), chosen is not None and not isinstance(chosen, str)
        return Accepts(text=listed, most_categories=learner.max_bins * by_dtype, missing=True, infinity=True)

    def light(self, learner: Any, many_classes: bool = False) -> dict[str, Any]:
        rounds, rate = fewer_rounds(learner.max_iter, learner.learning_rate, many_classes)
        return {"max_iter": rounds, "learning_rate": rate}

    def randomized(self, learner: Any) -> dict[str, Any]:
        return {"max_features": min(learner.max_features, COLUMN_SHARE), "random_state": None}

    def trees(self, model: Any) -> list[list[Tree]] | None:
        """With categories it reorders and recodes its columns privately, so it is distilled instead."""
        if type(model) not in _KINDS or model.is_categorical_ is not None:
            return None
        return [[_read(each.nodes) for each in output] for output in zip(*model._predictors, strict=True)]

    def with_trees(self, model: Any, trees: Sequence[Sequence[Tree]]) -> Any:
        estimator, outputs = _as_classifier(model, HistGradientBoostingClassifier, max(2, len(trees))), len(trees)
        predictors = [_predictor(tree, model._predictors[0][0]) for tree in by_round(trees)]
        estimator._predictors = [predictors[start : start + outputs] for start in range(0, len(predictors), outputs)]
        estimator._baseline_prediction, estimator.n_trees_per_iteration_ = np.zeros((1, outputs)), outputs
        return estimator

    def reach(self, model: Any, trees: Sequence[Tree], X: Any) -> list[np.ndarray]:
        X, like = np.asarray(X, float), model._predictors[0][0]
        no_categories = model._bin_mapper.make_known_categories_bitsets()
        numbered = (_predictor(replace(tree, value=np.arange(len(tree.left))), like) for tree in trees)
        return [each.predict(X, *no_categories, n_threads=1).astype(np.intp) for each in numbered]

    def regressor(self, model: Any, rounds: int, rate: float) -> Any:
        names = ("max_leaf_nodes", "max_depth", "min_samples_leaf", "max_bins", "monotonic_cst", "interaction_cst")
        shape = {name: getattr(model, name) for name in names}
        return HistGradientBoostingRegressor(max_iter=rounds, learning_rate=rate, early_stopping=False, **shape)

    def constraints(self, model: Any, names: Sequence[Any]) -> Constraints:
        groups, depth = model.interaction_cst, model.max_depth
        if isinstance(groups, str):
            groups = combinations(range(len(names)), 2 if groups == "pairwise" else 1)
        elif groups is not None:  # the features that it does not list form one more group
            groups = [*groups, set(range(len(names))).difference(*groups)]
        return Constraints.declared(names, model.monotonic_cst, groups, depth, model.max_leaf_nodes)

    def distils(self, model: Any) -> bool:
        return type(model) is HistGradientBoostingClassifier

    def distilled(self, model: Any, X: Any, probabilities: np.ndarray, weights: np.ndarray, start: Any) -> Any:
        source, codes, shares = copies_of(probabilities)
        student = self.clone(model, max_iter=int(1.8 * model.n_iter_), early_stopping=False, class_weight=None)
        return student.fit(take(X, source), codes, sample_weight=shares * weights[source])


class GradientBoosting(Adapter):
    boosts = True

    def owns(self, model: Any) -> bool:
        return type(model) in (GradientBoostingClassifier, GradientBoostingRegressor)

    def trees(self, model: Any) -> list[list[Tree]] | None:
        if model.init not in (None, "zero"):
            return None
        by_output = ([read_tree(each.tree_) for each in output] for output in model.estimators_.T)
        return [[replace(tree, value=model.learning_rate * tree.value[:, 0]) for tree in each] for each in by_output]

    def with_trees(self, model: Any, trees: Sequence[Sequence[Tree]]) -> Any:
        estimator, like = _as_classifier(model, GradientBoostingClassifier, max(2, len(trees))), model.estimators_[0, 0]
        scaled = (replace(tree, value=tree.value / estimator.learning_rate) for tree in by_round(trees))
        estimator.estimators_ = np.array([as_estimator(tree, like) for tree in scaled]).reshape(-1, len(trees))
        estimator.n_estimators_, estimator.n_trees_per_iteration_ = estimator.estimators_.shape
        # SHAP reads the start from a prior, and an even one adds nothing to the log-odds.
        even = np.arange(len(estimator.classes_))
        estimator.init_, estimator.n_classes_ = DummyClassifier().fit(even[:, None], even), len(even)
        return estimator

    def reach(self, model: Any, trees: Sequence[Tree], X: Any) -> list[np.ndarray]:
        X = check_array(X, accept_sparse="csr", dtype=np.float32, order="C")
        return [as_estimator(tree, model.estimators_[0, 0]).tree_.apply(X) for tree in trees]

    def regressor(self, model: Any, rounds: int, rate: float) -> Any:
        shape = {name: getattr(model, name) for name in ("max_depth", "max_leaf_nodes", "min_samples_leaf")}
        return GradientBoostingRegressor(n_estimators=rounds, learning_rate=rate, subsample=0.3, **shape)

    def constraints(self, model: Any, names: Sequence[Any]) -> Constraints:
        return Constraints(max_depth=model.max_depth, max_leaves=model.max_leaf_nodes)


def _as_classifier(model: Any, kind: type, n_classes: int) -> Any:
    """Return a classifier with the log loss, and with a fitted model's settings and knowledge of its input."""
    estimator = kind()
    own = estimator.get_params().keys()
    of_regressor = model.get_params().keys() - own
    vars(estimator).update({name: value for name, value in vars(model).items() if name not in of_regressor})
    estimator.loss, estimator.classes_ = "log_loss", getattr(model, "classes_", np.arange(n_classes))
    estimator._loss = HalfBinomialLoss() if n_classes == 2 else HalfMultinomialLoss(n_classes=n_classes)
    return estimator


def _read(nodes: np.ndarray) -> Tree:
    left, right, feature = (
        np.where(nodes["is_leaf"], LEAF, nodes[name].astype(int)) for name in ("left", "right", "feature_idx")
    )
    threshold, missing_left = nodes["num_threshold"], nodes["missing_go_to_left"] > 0
    gain, value, count = nodes["gain"], nodes["value"], nodes["count"]
    return Tree(left, right, feature, threshold, missing_left, nodes["depth"], gain, value, count)


def _predictor(tree: Tree, like: Any) -> Any:
    nodes, is_leaf = np.zeros(len(tree.left), like.nodes.dtype), tree.left == LEAF
    for name, values in (("left", tree.left), ("right", tree.right), ("feature_idx", tree.feature)):
        nodes[name] = np.where(is_leaf, 0, values)
    nodes["is_leaf"], nodes["num_threshold"], nodes["missing_go_to_left"] = is_leaf, tree.threshold, tree.missing_left
    nodes["depth"], nodes["gain"], nodes["value"], nodes["count"] = tree.flags, tree.gain, tree.value, tree.count
    predictor = copy(like)
    predictor.nodes = nodes
    return predictor
