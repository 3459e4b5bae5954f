"""Two models' predictions on the same rows, and every figure that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import ACCURACY, METRICS, ratio
from churn_core.evidence.significance import WinLoss, share_interval
from churn_core.tables.labels import UNKNOWN, class_codes, label_key

ROLES = ["old", "new", "label"]
# The prefixes of further columns in a table of predictions.
SEGMENT, FEATURE = "segment:", "feature:"


def shared_classes(*columns: Iterable[Any], exact: bool = False) -> tuple[str, ...]:
    """The classes in any of the columns, each in the first spelling met. With `exact`, each spelling is one."""
    classes: dict[str, str] = {}
    for column in columns:
        for label in map(str, pd.Series(column).dropna().unique()):
            classes.setdefault(label if exact else label_key(label), label)
    return tuple(sorted(classes.values()))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Row counts by (old prediction, new prediction, label), as codes into `classes`.

    `label` is UNKNOWN for rows without one. Churn uses all rows; the rest, the labelled ones. `table` has `id` and
    the ROLES as text, and perhaps `group`: for each row of a run's evaluation, or for a few diffs of a stream.
    """

    classes: tuple[str, ...]
    old: np.ndarray
    new: np.ndarray
    label: np.ndarray
    count: np.ndarray
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    control: dict[str, float] = field(default_factory=dict)  # a plain retrain's figures on the same rows
    notes: tuple[str, ...] = ()
    unmatched_ids: int = 0
    duplicate_ids: int = 0

    @classmethod
    def of(cls, old: Any, new: Any, labels: Any = None, *, count: Any = None, exact: bool = False) -> "Comparison":
        """Compare two columns of predictions, whose entries may each stand for `count` rows. Classes match by name."""
        classes = shared_classes(old, new, [] if labels is None else labels, exact=exact)
        olds, news = class_codes(old, classes), class_codes(new, classes)
        truth = np.full(len(olds), UNKNOWN) if labels is None else class_codes(labels, classes)
        shape = (len(classes) + 1,) * 3
        cell, cells = pd.factorize(np.ravel_multi_index((olds, news, truth + 1), shape))
        olds, news, truth = np.unravel_index(cells, shape)
        return cls(classes, olds, news, truth - 1, np.bincount(cell, count).astype(np.int64))

    def spelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with its `old`, `new` and `label` columns in the spelling of `classes`."""
        names = pd.array(self.classes, dtype="str")
        return rows.assign(
            **{role: names.take(class_codes(rows[role], self.classes), allow_fill=True) for role in ROLES}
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
        gains = ACCURACY.gains(self.old, self.new, self.label)
        return WinLoss(self._rows(gains > 0), self._rows(gains < 0))

    @property
    def flipped(self) -> np.ndarray:
        """A mask of the diffs in `table`."""
        return (self.table["old"] != self.table["new"]).to_numpy()

    def matrix(self) -> np.ndarray:
        """Rows by old prediction (down) and new prediction (across)."""
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.old, self.new), self.count)
        return counts

    def flips(self) -> list[dict[str, Any]]:
        """Each direction of change, commonest first."""
        gains = ACCURACY.gains(self.old, self.new, self.label)
        counts = {"rows": self.count, "wins": self.count * (gains > 0), "losses": self.count * (gains < 0)}
        names = np.array(self.classes, dtype=object)
        cells = pd.DataFrame({"from": names[self.old], "to": names[self.new], **counts})[self.old != self.new]
        totals = cells.groupby(["from", "to"], as_index=False).sum()
        return totals.sort_values("rows", ascending=False, kind="stable").to_dict("records")

    def by_class(self) -> list[dict[str, Any]]:
        def totals(codes: np.ndarray, where: np.ndarray) -> np.ndarray:
            return np.bincount(codes[where], self.count[where], len(self.classes)).astype(int)

        rows, flipped = totals(self.label, self.label != UNKNOWN), self.old != self.new
        right, was_right = (totals(each, ACCURACY.right(each, self.label)) for each in (self.new, self.old))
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
        outcome, was_right = self.win_loss, self._rows(ACCURACY.right(self.old, self.label))
        was_wrong = self.labelled - was_right
        return {
            "churn": self.churn,
            **{name: metric.score(self.new, self.label, self.count) for name, metric in METRICS.items()},
            **{f"anchor_{name}": metric.score(self.old, self.label, self.count) for name, metric in METRICS.items()},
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
            **self.control,
        }


def smooth_churn(old: np.ndarray, new: np.ndarray, signs: np.ndarray, gamma: float = 1.0, *, power: int = 1) -> float:
    """The paper's equation 4, for two-class scores and labels of ±1. `power=2` is Theorem 3's form."""
    old_loss, new_loss = (np.clip(1 - np.asarray(signs) * scores / gamma, 0, 1) for scores in (old, new))
    return float((np.abs(old_loss - new_loss) ** power).mean())
