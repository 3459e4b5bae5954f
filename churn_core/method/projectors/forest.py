"""Project onto one forest: the champion's newest trees, and as many of the plain fit's as bring it nearest."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from churn_core.learners import adapter_for
from churn_core.learners.column_map import ColumnMap
from churn_core.learners.constraints import Constraints
from churn_core.learners.fitting import copies_of, fit_estimator
from churn_core.learners.rows import take
from churn_core.learners.scikit_learn.forest import Forest, forest_constraints
from churn_core.learners.scikit_learn.tree_nodes import as_estimator, read_tree
from churn_core.method.projectors.base import Goal, Projector
from churn_core.models.parts import parts_within
from churn_core.runtime.decision import HIGHEST_SCORE
from churn_core.runtime.model import Model
from churn_core.runtime.names import class_codes
from churn_core.runtime.predictors import ClassifierPredictor, RegressorPredictor
from churn_core.runtime.scores import to_signed

SIZE = 1.8  # times a plain forest's trees and nodes
COMPARED_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class ForestProjector(Projector):
    """A forest is the plain mean of its trees, so their number is all that can be chosen."""

    def applies(self) -> bool:
        is_forest = isinstance(self.adapter, Forest) and type(self.template).__module__.startswith("sklearn.")
        return is_forest and len(self.parts.estimators) == 1 and not self.parts.calibrated

    @property
    def folds_calibration(self) -> bool:
        return False

    def project(self, goal: Goal) -> Model:
        X = self.parts.input(goal.frame)
        if not (old := self._champions_trees(goal, X)):
            return self._of(self._distilled(goal, X))
        # The last rows are shuffled ones, on which neither forest knows a label.
        rows, fresh = goal.frame.iloc[-COMPARED_ROWS:], self.template.estimators_
        before, wanted = self._of(old).raw_scores(rows), goal.raw[-COMPARED_ROWS:]
        # A new tree moves every row, so the rows that should stay count for more than in other projections.
        change = self.plain.raw_scores(rows) - before
        weights = (goal.weights * goal.emphasis[:, None] ** 2)[-COMPARED_ROWS:]
        share = np.clip(np.sum(weights * change * (wanted - before)) / (np.sum(weights * change**2) or 1), 0, 1)
        most_nodes = SIZE * sum(each.tree_.node_count for each in fresh)
        for total in range(int(SIZE * len(fresh)), 0, -1):
            added = round(share * total)
            trees = [*old[max(0, len(old) - (total - added)) :], *fresh[:added]]
            if len(trees) == total and sum(each.tree_.node_count for each in trees) <= most_nodes:
                return self._of(trees)
        return self._of(fresh)

    def _champions_trees(self, goal: Goal, X: Any) -> list[Any]:
        """Return the trees of the champion's members, oldest first, rewritten for the plain fit's input."""
        classes, like, found = self.plain.classes[self.parts.order], self.template.estimators_[0], list[Any]()
        constraints = forest_constraints(self.template)
        for parts in parts_within(goal.start):
            forest = parts.estimators[0] if len(parts.estimators) == 1 else None
            if forest is None or adapter_for(forest) is not self.adapter or parts.calibrated:
                continue
            places = class_codes(classes, parts.model.classes[parts.order])
            same_classes = np.array_equal(places, np.arange(len(parts.model.classes)))
            same_leaves = forest.estimators_[0].tree_.value.shape[1:] == like.tree_.value.shape[1:]
            if same_classes and same_leaves and type(forest) is type(self.template):
                maps = self._maps_from(parts, goal.frame, X)
                if _is_as_monotone(forest_constraints(forest), constraints, maps):
                    trees = (read_tree(each.tree_).translated(maps) for each in forest.estimators_)
                    found += [as_estimator(tree, like) for tree in trees if constraints.allow_shape(tree)]
        return found

    def _distilled(self, goal: Goal, X: Any) -> list[Any]:
        """Grow trees on the wanted scores, each with no more leaves than a plain one has."""
        trees = self.template.estimators_
        leaves = max(2, int(np.mean([each.get_n_leaves() for each in trees])))
        params: dict[str, Any] = {"n_estimators": int(SIZE * len(trees)), "max_leaf_nodes": leaves, "oob_score": False}
        if isinstance(self.plain.predictor, RegressorPredictor):
            y, weights = to_signed(goal.raw).squeeze(), np.ones(len(goal.raw))
        else:
            source, y, weights = copies_of(goal.raw[:, self.parts.order])
            X, params = take(X, source), params | {"class_weight": None}
        return fit_estimator(self.adapter.clone(self.template, **params), X, y, weights, goal.seed).estimators_

    def _of(self, trees: list[Any]) -> Model:
        forest = copy(self.template)
        forest.estimators_, forest.n_estimators = trees, len(trees)
        if isinstance(self.plain.predictor, ClassifierPredictor):
            return self._classifier(forest)
        return replace(self.plain, predictor=RegressorPredictor((self.parts.around(forest),)), rule=HIGHEST_SCORE)


def _is_as_monotone(before: Constraints, now: Constraints, maps: list[ColumnMap | None]) -> bool:
    """Say whether old trees obey today's monotone constraints. Taking a split out could put two leaves out of order."""
    kept = {found.place: before.monotone.get(old) for old, found in enumerate(maps) if found}
    return not now.monotone or (len(kept) == len(maps) and all(kept.get(n, s) == s for n, s in now.monotone.items()))
