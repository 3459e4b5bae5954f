"""Two models' predictions on the same rows, and every figure that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.significance import WinLoss
from churn_core.tables.labels import UNKNOWN, class_codes


def ratio(part: float, whole: float) -> float:
    """A share or ratio that is NaN when undefined."""
    return float(part / whole) if whole else np.nan


def shared_classes(*columns: Iterable[Any]) -> tuple[str, ...]:
    """The classes in any of the columns, each in the first spelling met."""
    classes: list[str] = []
    for column in columns:
        found = [str(label) for label in pd.Series(column).dropna().unique()]
        classes += [name for name, code in zip(found, class_codes(found, classes), strict=True) if code < 0]
    return tuple(sorted(classes))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Row counts by (old prediction, new prediction, label), as codes into `classes`.

    `label` is UNKNOWN for rows without one. Churn uses all rows; the rest, the labelled ones.
    """

    classes: tuple[str, ...]
    old: np.ndarray
    new: np.ndarray
    label: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, old: Iterable[Any], new: Iterable[Any], labels: Iterable[Any] | None = None) -> "Comparison":
        """Compare two columns of predictions, row by row. Classes are matched by name."""
        classes = shared_classes(old, new, [] if labels is None else labels)
        olds, news = class_codes(old, classes), class_codes(new, classes)
        truth = np.full(len(olds), UNKNOWN) if labels is None else class_codes(labels, classes)
        shape = (len(classes) + 1,) * 3
        cells, counts = np.unique(np.ravel_multi_index((olds, news, truth + 1), shape), return_counts=True)
        olds, news, truth = np.unravel_index(cells, shape)
        return cls(classes, olds, news, truth - 1, counts)

    def _rows(self, where: np.ndarray) -> int:
        return int(self.count[where].sum())

    @property
    def rows(self) -> int:
        return int(self.count.sum())

    @property
    def labelled(self) -> int:
        return self._rows(self.label != UNKNOWN)

    @property
    def diffs(self) -> int:
        """Changed predictions. With many classes, some are neither a win nor a loss."""
        return self._rows(self.old != self.new)

    @property
    def churn(self) -> float:
        return ratio(self.diffs, self.rows)

    @property
    def win_loss(self) -> WinLoss:
        old_right, new_right = self.old == self.label, self.new == self.label
        return WinLoss(self._rows(new_right & ~old_right), self._rows(old_right & ~new_right))

    @property
    def accuracy(self) -> float:
        return ratio(self._rows(self.new == self.label), self.labelled)

    @property
    def anchor_accuracy(self) -> float:
        return ratio(self._rows(self.old == self.label), self.labelled)

    def metrics(self) -> dict[str, float]:
        outcome = self.win_loss
        return {
            "churn": self.churn,
            "accuracy": self.accuracy,
            "anchor_accuracy": self.anchor_accuracy,
            "wins": outcome.wins,
            "losses": outcome.losses,
            "wlr": outcome.wlr,
            "p_value": outcome.p_value if self.labelled else np.nan,
            "p_win": outcome.p_win,
            "eval_rows": self.rows,
            "diffs": self.diffs,
        }


def accuracy(predictions: Iterable[Any], labels: Iterable[Any]) -> float:
    """One model's accuracy on the labelled rows."""
    return Comparison.of(predictions, predictions, labels).accuracy


def smooth_churn(old: np.ndarray, new: np.ndarray, signs: np.ndarray, gamma: float = 1.0, *, power: int = 1) -> float:
    """The paper's equation 4, for two-class scores and labels of ±1. `power=2` is Theorem 3's form."""
    old_loss, new_loss = (np.clip(1 - np.asarray(signs) * scores / gamma, 0, 1) for scores in (old, new))
    return float((np.abs(old_loss - new_loss) ** power).mean())
