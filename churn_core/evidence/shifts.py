"""Score churn: how probabilities move between two models, whether or not a prediction flips."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from churn_core.runtime.names import UNKNOWN
from churn_core.tables.population import Distribution

CUTOFFS = (0.01, 0.02, *(step / 20 for step in range(1, 20)))
TOP_SHARE = 0.1
BINS, ROWS_A_BIN = 10, 30


@dataclass(frozen=True, eq=False)
class Shifts:
    """Two models' probabilities on the same rows. `positive` is None for more than two classes."""

    old: np.ndarray
    new: np.ndarray
    label: np.ndarray
    weight: np.ndarray | None
    positive: int | None
    threshold: float | None

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each row's total variation distance. For two classes, it is the absolute change in either probability."""
        return np.abs(self.new - self.old).sum(axis=1) / 2

    def figures(self) -> dict[str, float]:
        return {
            "score_shift": float(self.sizes.mean()),
            "score_shift_p99": float(np.quantile(self.sizes, 0.99)),
            "score_shift_max": float(self.sizes.max()),
            "top_overlap": self.top_overlap(),
            "score_psi": self.psi(),
            "calibration_error": self.calibration_error(self.new),
            "anchor_calibration_error": self.calibration_error(self.old),
        }

    def tables(self) -> dict[str, Any]:
        return {
            "cutoffs": [{"cutoff": cutoff, "churn": churn} for cutoff, churn in self.by_cutoff().items()],
            "calibration": self.calibration(self.new),
            "anchor_calibration": self.calibration(self.old),
        }

    def top_overlap(self) -> float:
        """Return the share of the old model's top-scoring 10% of rows that is also in the new model's top 10%.

        Rows that tie for the last place each count as a fraction.
        """
        if self.positive is None:
            return np.nan
        size, places = max(1, round(TOP_SHARE * len(self.old))), []
        for scores in (self.old[:, self.positive], self.new[:, self.positive]):
            last = np.partition(scores, -size)[-size]
            places.append(
                np.where(scores == last, (size - (scores > last).sum()) / (scores == last).sum(), scores > last)
            )
        return float(np.minimum(*places).sum() / size)

    def psi(self) -> float:
        """Return the population stability index of the new model's scores, in the deciles of the old model's."""
        if self.positive is None:
            return np.nan
        return Distribution.of(pd.Series(self.old[:, self.positive])).psi(pd.Series(self.new[:, self.positive]))

    def by_cutoff(self) -> dict[float, float]:
        """Return the churn that would result from thresholding the probabilities at each cut-off."""
        if self.positive is None:
            return {}
        old, new = self.old[:, self.positive], self.new[:, self.positive]
        return {cut: float(((old >= cut) != (new >= cut)).mean()) for cut in sorted({*CUTOFFS, self.threshold or 0.5})}

    def calibration(self, probabilities: np.ndarray) -> list[dict[str, float]]:
        """Return the mean probability and the observed frequency in bins of equal size.

        Both refer to the positive class or, if there is none, to each row's most probable class.
        """
        weight = (self.label != UNKNOWN) * (1.0 if self.weight is None else self.weight)
        if not len(rows := np.flatnonzero(weight)):
            return []
        class_code = probabilities[rows].argmax(axis=1) if self.positive is None else self.positive
        predicted, true, weight = probabilities[rows, class_code], self.label[rows] == class_code, weight[rows]
        edges = np.quantile(predicted, np.linspace(0, 1, np.clip(len(rows) // ROWS_A_BIN, 1, BINS) + 1)[1:-1])
        bins = np.searchsorted(edges, predicted)
        return [
            {
                "probability": float(np.average(predicted[within], weights=weight[within])),
                "observed": float(np.average(true[within], weights=weight[within])),
                "share": float(weight[within].sum() / weight.sum()),
            }
            for within in (bins == number for number in np.unique(bins))
        ]

    def calibration_error(self, probabilities: np.ndarray) -> float:
        bins = self.calibration(probabilities)
        return sum(each["share"] * abs(each["probability"] - each["observed"]) for each in bins) if bins else np.nan

    def largest(self, most: int, among: np.ndarray) -> list[tuple[int, int, float, float]]:
        """Return (row, class, old probability, new probability) for the largest shifts within the mask `among`."""
        sizes = self.sizes * among
        rows = [row for row in np.argsort(-sizes, kind="stable")[:most] if sizes[row] > 0]
        moved = [np.abs(self.new[r] - self.old[r]).argmax() if self.positive is None else self.positive for r in rows]
        return [(r, code, self.old[r, code], self.new[r, code]) for r, code in zip(rows, moved, strict=True)]
