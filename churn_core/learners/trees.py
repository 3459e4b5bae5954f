"""A decision tree in a form that no library owns, so that trees from different fits can be pooled and edited."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from churn_core.learners.column_map import ColumnMap

LEAF = -1
_BY_NODE = ("left", "right", "feature", "threshold", "missing_left", "flags", "gain", "value", "count")


@dataclass(frozen=True, eq=False)
class Tree:
    """Arrays with an entry for each node. Node 0 is the root, and a parent comes before its children.

    A number below the `threshold` goes left. A node in `categories` splits by category instead: the codes that it
    lists go left if `listed_left`, and otherwise right. `flags` is the library's own, and is only passed through.
    """

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    flags: np.ndarray
    gain: np.ndarray
    value: np.ndarray
    count: np.ndarray  # of the training rows that reach the node
    categories: Mapping[int, np.ndarray] = field(default_factory=dict)
    listed_left: bool = True

    @classmethod
    def constant(cls, value: float = 0.0) -> "Tree":
        leaf, zero = np.array([LEAF]), np.zeros(1)
        return cls(leaf, leaf, leaf, zero, zero > 0, zero.astype(int), zero, zero + value, zero + 1)

    @cached_property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.left == LEAF)

    @cached_property
    def splits(self) -> np.ndarray:
        return np.flatnonzero(self.left != LEAF)

    def paths(self) -> Iterator[tuple[int, ...]]:
        """Yield, for each leaf, the features of the splits that lead to it."""
        above: dict[int, tuple[int, ...]] = {0: ()}
        for node in self.splits:
            above[self.left[node]] = above[self.right[node]] = (*above[node], int(self.feature[node]))
        return (above[leaf] for leaf in self.leaves)

    def counted(self, reached: np.ndarray) -> "Tree":
        """Return it with the counts of the rows that reached these leaves, and each split's mean value.

        SHAP values rest on both. A leaf that no row reached counts one, since they divide by the counts.
        """
        count, value = np.maximum(1, np.bincount(reached, minlength=len(self.left))), self.value.copy()
        for node in self.splits[::-1].tolist():
            left, right = self.left[node], self.right[node]
            count[node] = count[left] + count[right]
            value[node] = (count[left] * value[left] + count[right] * value[right]) / count[node]
        return replace(self, count=count, value=value)

    def translated(self, columns: Sequence[ColumnMap | None]) -> "Tree":
        """Rewrite it for another encoding of the table. A split on a column that is gone becomes its larger branch."""
        feature, threshold, categories = self.feature.copy(), self.threshold.copy(), {}
        by_number = np.setdiff1d(self.splits, list(self.categories))
        lost = []
        for old in np.unique(self.feature[by_number]):
            nodes, column = by_number[self.feature[by_number] == old], columns[old]
            if column and column.keeps_order:
                feature[nodes], threshold[nodes] = column.place, column.thresholds(threshold[nodes])
            else:
                lost += nodes.tolist()
        for node, listed in self.categories.items():
            column, missing_is_listed = columns[self.feature[node]], self.missing_left[node] == self.listed_left
            if column and len(codes := column.recoded(listed, missing_is_listed)):
                feature[node], categories[node] = column.place, codes
            else:
                lost.append(node)
        skipped = {node: max(self.left[node], self.right[node], key=self.count.__getitem__) for node in lost}
        tree = replace(self, feature=feature, threshold=threshold, categories=categories)
        return tree.renumbered(skipped) if skipped else tree

    def renumbered(self, skipped: Mapping[int, int] | None = None) -> "Tree":
        """Number the nodes level by level, leaving out each split in `skipped` for the child that it names."""

        def standing_for(node: int) -> int:
            while skipped and node in skipped:
                node = skipped[node]
            return node

        order, left, right = [standing_for(0)], [], []
        for node in order:  # which grows as it is read
            is_split = self.left[node] != LEAF
            left.append(len(order) if is_split else LEAF)
            right.append(len(order) + 1 if is_split else LEAF)
            order += [standing_for(self.left[node]), standing_for(self.right[node])] if is_split else []
        arrays = {name: getattr(self, name)[order] for name in _BY_NODE}
        categories = {new: self.categories[old] for new, old in enumerate(order) if old in self.categories}
        arrays |= {"left": np.array(left), "right": np.array(right)}
        return Tree(**arrays, categories=categories, listed_left=self.listed_left)


def by_round(by_output: Sequence[Sequence[Tree]]) -> list[Tree]:
    """List trees as a booster holds them: one for each output in turn. An output with fewer gets trees of zero."""
    return [tree for each in zip_longest(*by_output, fillvalue=Tree.constant()) for tree in each]
