"""What an owner asks of every tree: monotone constraints, interaction constraints and a limit on its size."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from churn_core.learners.trees import Tree


@dataclass(frozen=True)
class Constraints:
    """Features are known by their positions. A sum of trees obeys the constraints if each of its trees does."""

    monotone: Mapping[int, int] = field(default_factory=dict)  # 1 if the output may only rise with it, −1 only fall
    interactions: tuple[frozenset[int], ...] = ()  # the features on any one path must all be in one of these
    max_depth: int | None = None
    max_leaves: int | None = None

    @classmethod
    def declared(
        cls, names: Sequence[Any], monotone: Any, interactions: Any, max_depth: int | None, max_leaves: int | None
    ) -> "Constraints":
        """Read a learner's parameters, which may be text, and may know the features by `names` or by position."""
        monotone, interactions = (
            ast.literal_eval(f"[{each.strip('()')}]") if isinstance(each, str) else each
            for each in (monotone, interactions)
        )
        places = {name: place for place, name in enumerate(names)}

        def place_of(feature: Any) -> int:
            return places[feature] if isinstance(feature, str) else int(feature)

        signs = monotone.items() if isinstance(monotone, Mapping) else enumerate(() if monotone is None else monotone)
        groups = list(() if interactions is None else interactions)
        if groups and isinstance(groups[0], list) and groups[0] and isinstance(groups[0][0], list):
            groups = groups[0]  # the text had its own outer brackets
        return cls(
            {place_of(feature): int(sign) for feature, sign in signs if sign},
            tuple(frozenset(map(place_of, group)) for group in groups),
            *(limit if limit and limit > 0 else None for limit in (max_depth, max_leaves)),
        )

    def allow_shape(self, tree: Tree) -> bool:
        """Say whether a tree's splits obey them. Its leaves' values can always be made to."""
        if self.max_leaves and len(tree.leaves) > self.max_leaves:
            return False
        if not (self.max_depth or self.interactions):
            return True
        return all(
            len(path) <= (self.max_depth or len(path))
            and (not self.interactions or not path or any(group.issuperset(path) for group in self.interactions))
            for path in tree.paths()
        )

    def ordered_leaves(self, tree: Tree) -> np.ndarray:
        """Return pairs of leaves, as an array of shape (2, n_pairs), whose first value must not exceed the second.

        Two leaves are a pair if a row can move from one to the other by a change in one monotone feature alone.
        """
        used = np.unique(tree.feature[tree.splits]).tolist()
        if not self.monotone.keys() & used:
            return np.empty((2, 0), int)
        cells = {feature: _cells(tree, feature) for feature in used}
        apart = {feature: own @ own.T == 0 for feature, own in cells.items()}
        only_one = sum(each.astype(np.int16) for each in apart.values()) == 1
        pairs = []
        for feature in sorted(self.monotone.keys() & used):
            numbers = cells[feature][:, :-1]
            lowest = np.where(numbers.any(axis=1), numbers.argmax(axis=1), np.nan)
            rising = np.array(np.nonzero(only_one & apart[feature] & (lowest[:, None] < lowest)))
            pairs.append(tree.leaves[rising[:: self.monotone[feature]]])
        return np.hstack(pairs)


def _cells(tree: Tree, feature: int) -> np.ndarray:
    """Mark, for each leaf, the values of a feature that can reach it.

    There is a column for each range between the tree's thresholds, or for each category that it lists and one for
    the rest. The last column is for a missing value.
    """
    nodes = tree.splits[tree.feature[tree.splits] == feature].tolist()
    if listed := [tree.categories[node] for node in nodes if node in tree.categories]:
        values = np.append(np.unique(np.concatenate(listed)), -1)
    else:
        values = np.append(-np.inf, np.unique(tree.threshold[nodes]))
    reaches = np.ones((len(tree.left), len(values) + 1), bool)
    for node in tree.splits.tolist():
        reaches[tree.left[node]] = reaches[tree.right[node]] = reaches[node]
        if tree.feature[node] == feature:
            by_category = node in tree.categories
            left = np.isin(values, tree.categories[node]) == tree.listed_left if by_category else None
            left = np.append(values < tree.threshold[node] if left is None else left, tree.missing_left[node])
            reaches[tree.left[node]] &= left
            reaches[tree.right[node]] &= ~left
    return reaches[tree.leaves].astype(np.float32)


def in_order(values: np.ndarray, weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return values that obey `pairs`, by pooling the pair that is most out of order until none is."""
    values, block = values.copy(), np.arange(len(values))
    while pairs.size and (excess := values[pairs[0]] - values[pairs[1]]).max() > 0:
        first, second = block[pairs[:, excess.argmax()]]
        pooled = np.flatnonzero((block == first) | (block == second))
        block[pooled], values[pooled] = first, values[pooled] @ weights[pooled] / weights[pooled].sum()
    return values
