"""Fit a sum of trees, of bounded size, to wanted outputs by weighted least squares.

It starts from the champion's trees and grows new ones on what those leave unexplained. It then drops the trees that
matter least, and refits all the leaves together. So a tree stays for as long as it is useful.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from churn_core.learners.constraints import Constraints, in_order
from churn_core.learners.trees import Tree

PASSES = 6
TREE_RIDGE = 1e-3  # keeps each tree's scale near 1, where other trees could stand in for it
LEAF_RIDGE = 0.05  # keeps each leaf near its value, as a share of the mean weight of a leaf


@dataclass(frozen=True)
class Budget:
    trees: int
    leaves: int


class TreeSum:
    """An intercept and trees, with the leaf that each row reaches in each tree."""

    def __init__(self, weights: np.ndarray) -> None:
        self.weights, self.intercept, self.outputs = weights, 0.0, np.zeros(len(weights))
        self.trees: list[Tree] = []
        self.reached: list[np.ndarray] = []

    def add(self, trees: Sequence[Tree], reached: Sequence[np.ndarray]) -> None:
        for tree, nodes in zip(trees, reached, strict=True):
            self.trees.append(tree)
            self.reached.append(nodes.astype(np.min_scalar_type(len(tree.left))))
            self.outputs += tree.value[nodes]

    def residual(self, wanted: np.ndarray) -> np.ndarray:
        """Refit the intercept, and return what is left to explain."""
        self.intercept = float(np.average(wanted - self.outputs, weights=self.weights))
        return wanted - self.outputs - self.intercept

    def prune(self, wanted: np.ndarray, budget: Budget) -> None:
        """Refit each tree's scale. While there are too many, drop the one for which the others best make up."""
        if not self.trees:
            return
        root, sizes = np.sqrt(self.weights), np.array([len(tree.leaves) for tree in self.trees])
        pairs = list(zip(self.trees, self.reached, strict=True))
        outputs = np.array([tree.value.astype(np.float32)[nodes] for tree, nodes in pairs])
        means = outputs @ (self.weights / self.weights.sum()).astype(np.float32)
        outputs -= means[:, None]
        outputs *= root.astype(np.float32)
        gram = (outputs @ outputs.T).astype(float)
        inverse = np.linalg.inv(gram + np.diag(TREE_RIDGE * (gram.diagonal() + 1e-3 * gram.diagonal().mean()) + 1e-12))
        scales = 1 + inverse @ (outputs @ (root * self.residual(wanted)).astype(np.float32))
        kept = np.ones(len(sizes), bool)
        while kept.sum() > budget.trees or sizes[kept].sum() > budget.leaves:
            costs = scales**2 / np.where(kept, inverse.diagonal(), 1) / (1 if kept.sum() > budget.trees else sizes)
            worst = int(np.where(kept, costs, np.inf).argmin())
            column = inverse[worst] / inverse[worst, worst]
            scales, kept[worst] = scales - scales[worst] * column, False
            inverse -= np.outer(column, inverse[worst])
        self.trees, self.reached, self.outputs = [], [], np.zeros(len(wanted))
        for n in np.flatnonzero(kept):
            tree, nodes = pairs[n]
            self.add([replace(tree, value=scales[n] * (tree.value - means[n]))], [nodes])

    def refit_leaves(self, wanted: np.ndarray, constraints: Constraints) -> None:
        """Refit one tree's leaves at a time to what the others leave, keeping the order that is required of them."""
        trees, weights, rng = self.trees, self.weights, np.random.default_rng(0)
        values, pairs = [tree.value for tree in trees], [constraints.ordered_leaves(tree) for tree in trees]
        ridges = [LEAF_RIDGE * weights.sum() / len(tree.leaves) for tree in trees]
        masses = [np.bincount(self.reached[n], weights, len(values[n])) + ridges[n] for n in range(len(trees))]
        for _ in range(PASSES):
            residual = self.residual(wanted)
            for n in rng.permutation(len(trees)):
                nodes = self.reached[n].astype(np.intp)
                pull = np.bincount(nodes, weights * residual, len(values[n])) + ridges[n] * (trees[n].value - values[n])
                value = in_order(values[n] + pull / masses[n], masses[n], pairs[n])
                residual -= (value - values[n]).take(nodes)
                values[n] = value
            self.outputs = wanted - residual - self.intercept
        self.trees = [replace(tree, value=value) for tree, value in zip(trees, values, strict=True)]
        self.residual(wanted)

    def finished(self) -> list[Tree]:
        """Return the trees with their counts, and with the intercept in the first."""
        if not self.trees:
            return [Tree.constant(self.intercept)]
        trees = [replace(self.trees[0], value=self.trees[0].value + self.intercept), *self.trees[1:]]
        return [tree.counted(nodes) for tree, nodes in zip(trees, self.reached, strict=True)]
