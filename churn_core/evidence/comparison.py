"""Two models' predictions on the same rows, and every figure that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.significance import WinLoss, share_interval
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
        return cls._tally(classes, olds, news, truth, None)

    @classmethod
    def _tally(
        cls, classes: tuple[str, ...], old: np.ndarray, new: np.ndarray, label: np.ndarray, count: np.ndarray | None
    ) -> "Comparison":
        shape = (len(classes) + 1,) * 3
        cell, cells = pd.factorize(np.ravel_multi_index((old, new, label + 1), shape))
        old, new, label = np.unravel_index(cells, shape)
        return cls(classes, old, new, label - 1, np.bincount(cell, count).astype(np.int64))

    def __add__(self, other: "Comparison") -> "Comparison":
        """The comparison of both sets of rows."""
        classes = shared_classes(self.classes, other.classes)
        recoded = [(part, np.append(class_codes(part.classes, classes), UNKNOWN)) for part in (self, other)]
        old, new, label = (
            np.concatenate([codes[getattr(part, role)] for part, codes in recoded]) for role in ("old", "new", "label")
        )
        return self._tally(classes, old, new, label, np.concatenate([self.count, other.count]))

    def spelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with its `old`, `new` and `label` columns in the spelling of `classes`."""
        names = pd.array(self.classes, dtype="str")
        roles = ("old", "new", "label")
        return rows.assign(
            **{role: names.take(class_codes(rows[role], self.classes), allow_fill=True) for role in roles}
        )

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

    def matrix(self) -> np.ndarray:
        """Rows by old prediction (down) and new prediction (across)."""
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.old, self.new), self.count)
        return counts

    def flips(self) -> list[dict[str, Any]]:
        """Each direction of change, commonest first."""
        counts = {
            "rows": self.count,
            "wins": self.count * (self.new == self.label),
            "losses": self.count * (self.old == self.label),
        }
        names = np.array(self.classes, dtype=object)
        cells = pd.DataFrame({"from": names[self.old], "to": names[self.new], **counts})[self.old != self.new]
        totals = cells.groupby(["from", "to"], as_index=False).sum()
        return totals.sort_values("rows", ascending=False, kind="stable").to_dict("records")

    def by_class(self) -> list[dict[str, Any]]:
        def totals(codes: np.ndarray, where: np.ndarray) -> np.ndarray:
            return np.bincount(codes[where], self.count[where], len(self.classes)).astype(int)

        rows, flipped = totals(self.label, self.label != UNKNOWN), self.old != self.new
        right, was_right = totals(self.new, self.new == self.label), totals(self.old, self.old == self.label)
        flips_out, flips_in = totals(self.old, flipped), totals(self.new, flipped)
        return [
            {
                "class": name,
                "rows": int(rows[code]),
                "recall": ratio(right[code], rows[code]),
                "anchor_recall": ratio(was_right[code], rows[code]),
                "flips_out": int(flips_out[code]),
                "flips_in": int(flips_in[code]),
            }
            for code, name in enumerate(self.classes)
        ]

    def metrics(self) -> dict[str, float]:
        outcome, present = self.win_loss, [each for each in self.by_class() if each["rows"]]
        was_right = self._rows(self.old == self.label)
        was_wrong = self.labelled - was_right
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
            "labelled_rows": self.labelled,
            **dict(zip(("churn_low", "churn_high"), share_interval(self.diffs, self.rows), strict=True)),
            **dict(zip(("wlr_low", "wlr_high"), outcome.wlr_interval, strict=True)),
            "negative_flip_rate": ratio(outcome.losses, self.labelled),
            "btc": ratio(was_right - outcome.losses, was_right),
            "bec": ratio(was_wrong - outcome.wins, was_wrong),
            "balanced_accuracy": ratio(sum(each["recall"] for each in present), len(present)),
            "anchor_balanced_accuracy": ratio(sum(each["anchor_recall"] for each in present), len(present)),
        }


def accuracy(predictions: Iterable[Any], labels: Iterable[Any]) -> float:
    """One model's accuracy on the labelled rows."""
    return Comparison.of(predictions, predictions, labels).accuracy


def smooth_churn(old: np.ndarray, new: np.ndarray, signs: np.ndarray, gamma: float = 1.0, *, power: int = 1) -> float:
    """The paper's equation 4, for two-class scores and labels of ±1. `power=2` is Theorem 3's form."""
    old_loss, new_loss = (np.clip(1 - np.asarray(signs) * scores / gamma, 0, 1) for scores in (old, new))
    return float((np.abs(old_loss - new_loss) ** power).mean())
