"""Risk grades: bands of the flagged class's probability, and how rows move between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from churn_core.evidence.metrics import ratio


def grade_of(probabilities: np.ndarray, edges: Sequence[float]) -> np.ndarray:
    """Return each probability's grade, from 1. One that equals an edge is in the higher grade, as at a cut-off.

    >>> grade_of(np.array([0.01, 0.05, 0.4]), [0.05, 0.15]).tolist()
    [1, 2, 3]
    """
    return 1 + np.searchsorted(edges, probabilities, side="right")


@dataclass(frozen=True, eq=False)
class Migration:
    """Two models' probabilities of the flagged class on the same rows, and the grades' upper edges."""

    old: np.ndarray
    new: np.ndarray
    edges: Sequence[float]

    @cached_property
    def matrix(self) -> np.ndarray:
        """The number of rows, indexed by [old grade − 1, new grade − 1]."""
        size = len(self.edges) + 1
        old, new = (grade_of(each, self.edges) - 1 for each in (self.old, self.new))
        return np.bincount(old * size + new, minlength=size**2).reshape(size, size)

    def figures(self, prefix: str = "") -> dict[str, float]:
        """Return the share of rows that change grade: in all, by one grade, and by more."""
        old, new = np.indices(self.matrix.shape)
        steps = np.abs(new - old)
        moves = {"grade_churn": steps > 0, "grade_churn_by_one": steps == 1, "grade_churn_by_more": steps > 1}
        return {prefix + name: ratio(self.matrix[cells].sum(), len(self.old)) for name, cells in moves.items()}


def grade_rates(
    probabilities: np.ndarray, outcomes: np.ndarray, weights: np.ndarray | None, edges: Sequence[float]
) -> list[dict[str, Any]]:
    """Return each grade's rows, and its predicted and observed rates.

    `outcomes` is 1 for a row of the flagged class, 0 for the other, and NaN for a row with no label. Both rates are
    weighted means over the labelled rows, so that they can be compared. If no row has a label, the predicted rate is
    that of all rows.
    """
    grades, labelled = grade_of(probabilities, edges), ~np.isnan(outcomes)
    counted = (labelled if labelled.any() else 1.0) * (np.ones(len(grades)) if weights is None else weights)

    def totals(values: Any = None) -> np.ndarray:
        return np.bincount(grades - 1, values, len(edges) + 1)

    rows, known, mass = totals(), totals(labelled), totals(counted)
    predicted, observed = totals(counted * probabilities), totals(counted * np.nan_to_num(outcomes))
    return [
        {
            "grade": place + 1,
            "rows": int(rows[place]),
            "labelled_rows": int(known[place]),
            "predicted_rate": ratio(predicted[place], mass[place]),
            "observed_rate": ratio(observed[place], mass[place]) if labelled.any() else np.nan,
        }
        for place in range(len(edges) + 1)
    ]
