"""Project onto one booster, which keeps those of the champion's trees that are still useful."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from churn_core.learners import adapter_for
from churn_core.learners.constraints import Constraints
from churn_core.learners.rows import Rows
from churn_core.learners.trees import Tree
from churn_core.method.projectors.base import Goal, Projector, aligned, log_odds
from churn_core.method.projectors.tree_sum import Budget, TreeSum
from churn_core.models.parts import Parts, parts_within
from churn_core.runtime.model import Model
from churn_core.runtime.names import class_codes

SIZE = 1.9  # times a plain fit's trees and leaves, which keeps the file and a prediction's time under twice its
GROWN, RATE = 0.3, 0.3  # the trees that one round adds, as a share of a plain fit's, and their learning rate
PLAIN_SHARE = 0.3  # the scale at which the plain fit's trees join the pool, before it is refitted
MOST_ROUNDS, CLOSE_ENOUGH = 3, 0.15  # another round follows while the error in log-odds is larger


def _trees_of(parts: Parts) -> list[list[Tree]] | None:
    found = [adapter_for(each).trees(each) for each in parts.estimators]
    return None if not found or None in found else [trees for each in found for trees in each or ()]


@dataclass(frozen=True, eq=False)
class BoostedProjector(Projector):
    @cached_property
    def _plain_trees(self) -> list[list[Tree]]:
        return _trees_of(self.parts) or []

    def applies(self) -> bool:
        return len(self._plain_trees) == (1 if len(self.plain.classes) == 2 else len(self.plain.classes))

    def project(self, goal: Goal) -> Model:
        X, order = self.parts.input(goal.frame), self.parts.order
        constraints = self.adapter.constraints(self.template, list(getattr(X, "columns", range(X.shape[1]))))
        weights, sums = goal.weights[:, order[-len(self._plain_trees) :]], []
        for output, trees in enumerate(self._champions_trees(goal, X)):
            sums.append(TreeSum(weights[:, output] / (4 * weights[:, output].mean())))  # on the scale of a hessian
            self._add(sums[-1], [t for t in trees if constraints.allow_shape(t)] or self._plain_trees[output], X)
        wanted = log_odds(goal.probabilities[:, order])
        with threadpool_limits(1, user_api="blas"):  # its products are small, and idle threads would spin
            self._fit(sums, wanted, weights, X, constraints, goal.seed)
        return self._classifier(self.adapter.with_trees(self.template, [each.finished() for each in sums]))

    def _champions_trees(self, goal: Goal, X: Any) -> list[list[Tree]]:
        """Return the trees of the champion's members for each output, rewritten for the plain fit's input."""
        members = [
            (parts, trees)
            for parts in parts_within(goal.start)
            if parts.estimators and adapter_for(parts.estimators[0]) is self.adapter and (trees := _trees_of(parts))
        ]
        classes, pooled = self.plain.classes[self.parts.order], [list[Tree]() for _ in self._plain_trees]
        for parts, by_output in members:
            maps, places = self._maps_from(parts, goal.frame, X), class_codes(classes, parts.model.classes[parts.order])
            share = 1 / len(members)
            if len(by_output) == len(pooled) == 1:
                places, share = np.zeros(1, int), share if places[1] else -share
            elif 1 in (len(by_output), len(pooled)):
                continue
            for own, place in zip(pooled, places, strict=True):
                moved = (tree.translated(maps) for tree in (by_output[place] if place >= 0 else ()))
                own += [replace(tree, value=share * tree.value) for tree in moved if len(tree.splits)]
        return pooled

    def _add(self, total: TreeSum, trees: Sequence[Tree], X: Any) -> None:
        if trees := [tree for tree in trees if len(tree.splits)]:
            total.add(trees, self.adapter.reach(self.template, trees, X))

    def _fit(
        self, sums: list[TreeSum], wanted: np.ndarray, weights: np.ndarray, X: Any, constraints: Constraints, seed: int
    ) -> None:
        """Fit each output's sum. With many classes, what a row's outputs share is free, and is refitted in between."""

        def targets() -> Iterator[tuple[TreeSum, np.ndarray, list[Tree]]]:
            shifted = aligned(wanted, np.column_stack([each.outputs for each in sums]), weights)
            return zip(sums, shifted.T, self._plain_trees, strict=True)

        rows = Rows(X, np.zeros(len(wanted), int), plain_seed=seed)
        for total, own, plain in targets():
            total.prune(own, _budget(plain))
        for number in range(MOST_ROUNDS):
            if number == 1 and len(sums) > 1:  # trees that were grown one class at a time are no match for these
                for total, plain in zip(sums, self._plain_trees, strict=True):
                    self._add(total, [replace(tree, value=PLAIN_SHARE * tree.value) for tree in plain], X)
                for _ in range(3):
                    for total, own, plain in targets():
                        total.prune(own, _budget(plain + plain))
            for total, own, plain in targets():
                regressor = self.adapter.regressor(self.template, max(1, round(GROWN * len(plain))), RATE)
                fitted = self.adapter.fit_regressor(regressor, rows, total.residual(own), total.weights)
                grown = self.adapter.trees(fitted)
                self._add(total, list(filter(constraints.allow_shape, grown[0] if grown else ())), X)
                total.prune(own, _budget(plain))
            for total, own, _ in targets():
                total.refit_leaves(own, constraints)
            errors = [np.average(total.residual(own) ** 2, weights=total.weights) for total, own, _ in targets()]
            if np.mean(errors) < CLOSE_ENOUGH**2:
                break


def _budget(plain: list[Tree]) -> Budget:
    return Budget(max(2, int(SIZE * len(plain))), int(SIZE * sum(len(tree.leaves) for tree in plain)))
