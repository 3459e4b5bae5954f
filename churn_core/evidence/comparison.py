"""Two models' predictions on the same rows, and every figure that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from churn_core.evidence.grades import Migration, grade_of
from churn_core.evidence.metrics import (
    ACCURACY,
    METRICS,
    Metric,
    Predictions,
    TrueLabels,
    break_even,
    figures_of,
    ratio,
)
from churn_core.evidence.paired import TestResult
from churn_core.evidence.shifts import Shifts
from churn_core.evidence.significance import WinLoss, share_interval
from churn_core.findings import Finding, finding, note
from churn_core.runtime.names import UNKNOWN, class_codes, label_key
from churn_core.tables.compat import TEXT

ROLES = ["old", "new", "label"]
# The prefixes of further columns in a table of predictions.
SEGMENT, FEATURE = "segment:", "feature:"
PROBABILITY = "probability_"  # followed by a class, it names a column in a file of predictions
# The diffs, or the rows that a metric needs, count as fully labelled if at most this share has no label.
NEGLIGIBLE_UNLABELLED = 0.1


def shared_classes(*columns: Iterable[Any], exact: bool = False) -> tuple[str, ...]:
    """Return the sorted classes found in any of the columns, each in the first spelling seen.

    With `exact`, different spellings are different classes.
    """
    classes: dict[str, str] = {}
    for column in columns:
        for label in map(str, pd.Series(column).dropna().unique()):
            classes.setdefault(label if exact else label_key(label), label)
    return tuple(sorted(classes.values()))


class DecisionCriteria(BaseModel, frozen=True):
    """The metric that decides between two models and, for two classes, the positive class and the cut-off.

    The cut-off also sets the relative cost of the two kinds of error.
    """

    metric: str = "accuracy"
    positive: str | None = None
    threshold: float | None = None
    flag_rate: float | None = None  # the requested flag rate, if the threshold was derived from one
    class_weight: float | None = None  # the learner's weight for the positive class, if it also sets error costs
    grades: tuple[float, ...] = ()  # the upper edges of the risk grades
    served_grades: tuple[float, ...] = ()  # the old model's edges, if it has any

    @property
    def break_even(self) -> float:
        return break_even(self.threshold, self.class_weight)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Row counts by (old prediction, new prediction, label), as codes into `classes`.

    If there are weights, groups or probabilities, each entry is a single row.

    `label` is UNKNOWN for unlabelled rows. Churn uses all rows; the other metrics use the labelled ones. `table` has
    `id`, the ROLES as text, and optionally `group`. It holds every row of a run's evaluation set, or only a few example
    diffs if the predictions were streamed.
    """

    classes: tuple[str, ...]
    old: np.ndarray
    new: np.ndarray
    label: np.ndarray
    count: np.ndarray
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    control: dict[str, float] = field(default_factory=dict)  # a plain retrain's figures on the same rows
    notes: tuple[Finding, ...] = ()
    numbered: bool = False  # whether its ids are only the rows' numbers
    unmatched_ids: int = 0
    duplicate_ids: int = 0
    # The probability from which each model flags a row, or None if only its classes are known.
    cutoffs: dict[str, float | None] = field(default_factory=lambda: {"old": None, "new": None})
    standard: DecisionCriteria = field(default_factory=DecisionCriteria)
    ids: pd.Series | None = None
    weight: np.ndarray | None = None
    groups: pd.Series | None = None
    old_probabilities: np.ndarray | None = None
    new_probabilities: np.ndarray | None = None
    plain_migration: Migration | None = None  # a plain retrain's moves between grades, on the same rows
    served: "Comparison | None" = None  # if the cut-off changes: the comparison with the old model at its old cut-off
    policy_change: Finding | None = None
    in_sample: bool = False  # whether the new model has trained on these rows, as a refit has
    findings: tuple[Finding, ...] = ()  # notes on how the new model compares with a plain retrain
    advice: tuple[Finding, ...] = ()  # notes that are left out if the labels are one-sided

    @classmethod
    def of(cls, old: Any, new: Any, labels: Any = None, *, count: Any = None, exact: bool = False) -> "Comparison":
        """Compare two columns of predictions, whose entries may each stand for `count` rows. Classes match by name."""
        classes = shared_classes(old, new, [] if labels is None else labels, exact=exact)
        olds, news = class_codes(old, classes), class_codes(new, classes)
        truth = np.full(len(olds), UNKNOWN) if labels is None else class_codes(labels, classes)
        shape = (len(classes) + 1,) * 3
        entry_of_row, entries = pd.factorize(np.ravel_multi_index((olds, news, truth + 1), shape))
        olds, news, truth = np.unravel_index(entries, shape)
        return cls(classes, olds, news, truth - 1, np.bincount(entry_of_row, count).astype(np.int64))

    @classmethod
    def by_row(cls, classes: Iterable[str], old: Any, new: Any, labels: Any, **more: Any) -> "Comparison":
        """Build a comparison with one entry per row, in the given order."""
        olds, news, truth = (class_codes(column, classes) for column in (old, new, labels))
        return cls(tuple(classes), olds, news, truth, np.ones(len(olds), np.int64), **more)

    def part(self, entries: np.ndarray) -> "Comparison":
        """Return a comparison of the selected entries only, without `table`."""
        names = ("old", "new", "label", "count", "weight", "old_probabilities", "new_probabilities")
        chosen = {name: values[entries] for name in names if (values := getattr(self, name)) is not None}
        groups = None if self.groups is None else self.groups.iloc[entries]
        return Comparison(self.classes, standard=self.standard, groups=groups, **chosen)

    @property
    def metric(self) -> Metric:
        return METRICS[self.standard.metric]

    @property
    def counts_wins(self) -> bool:
        """Whether the metric is unweighted accuracy, for which the paper's win-loss test applies."""
        return self.metric is ACCURACY and self.weight is None

    @property
    def positive(self) -> int | None:
        return None if self.standard.positive is None else int(class_codes([self.standard.positive], self.classes)[0])

    def judged_by(self, metric: str) -> "Comparison":
        return replace(self, standard=self.standard.model_copy(update={"metric": metric}))

    @cached_property
    def judged(self) -> tuple[Predictions, Predictions, TrueLabels]:
        """The old predictions, new predictions and labels of the labelled entries, in the form that metrics take."""
        rows = self.part(np.flatnonzero(self.label != UNKNOWN))
        terms = {"count": rows.count, "positive": self.positive, "threshold": self.standard.break_even}
        truth = TrueLabels.of(rows.label, len(self.classes), rows.weight, **terms)
        return Predictions(rows.old, rows.old_probabilities), Predictions(rows.new, rows.new_probabilities), truth

    @cached_property
    def shifts(self) -> Shifts | None:
        """How the probabilities moved, if both models have them."""
        if self.old_probabilities is None or self.new_probabilities is None or not self.rows:
            return None
        cut = self.standard.threshold
        return Shifts(self.old_probabilities, self.new_probabilities, self.label, self.weight, self.positive, cut)

    @cached_property
    def migration(self) -> Migration | None:
        """How the rows move between grades, if there are grades and both models have probabilities."""
        if not (self.standard.grades and (shifts := self.shifts)) or self.positive is None:
            return None
        return Migration(shifts.old[:, self.positive], shifts.new[:, self.positive], self.standard.grades)

    @property
    def regraded(self) -> np.ndarray | None:
        """A mask of the rows whose grade users would see change, which new edges can cause too."""
        if not (moves := self.migration):
            return None
        return grade_of(moves.old, self.standard.served_grades or moves.edges) != grade_of(moves.new, moves.edges)

    def test(self, margin: float = 0.0) -> TestResult:
        """Run the metric's paired test on the labelled rows."""
        if self.counts_wins:
            diffs = self.part(np.flatnonzero(self.old != self.new))
            votes = np.repeat(ACCURACY.gains(diffs.old, diffs.new, diffs.label), diffs.count)
            return ACCURACY.test(votes, self.labelled or self.rows, margin, diffs.groups)
        metric, (old, new, truth) = self.metric, self.judged
        judged_by: dict[str, Any] = {"metric": self.standard.metric, "weighted": self.weight is not None}
        before, now = metric.measure(old, truth), metric.measure(new, truth)
        if np.isnan(before + now) or not metric.can_test(truth):
            return TestResult(self.win_loss, np.nan, 1.0, objection=self._why_untested(), **judged_by)
        gains = metric.changes(old, new, truth)
        within = gains.plus(margin * truth.weight, metric.unseen_loss(truth))
        if self.groups is not None:
            gains, within = (each.by_group(self.labelled_groups) for each in (gains, within))
        return TestResult(
            self.win_loss,
            gains.p_value(),
            (-gains).p_value(),
            within.p_value(),
            metrics={"wlr_p_value": self.win_loss.p_value},
            change={"before": before, "after": now},
            **judged_by,
        )

    def _why_untested(self) -> Finding:
        if self.metric.needs_probabilities and self.old_probabilities is None:
            return finding("no-old-probabilities", metric=self.standard.metric)
        if self.metric.settled_by_diffs:
            return finding("no-weighted-label")
        return finding("needs-labels-for-all-rows", metric=self.standard.metric)

    def about_labels(self) -> list[Finding]:
        if self.metric.settled_by_diffs or not 0 < self.labelled < (1 - NEGLIGIBLE_UNLABELLED) * self.rows:
            return []
        return [note("partly-labelled", labelled=self.labelled, rows=self.rows, metric=self.metric.title)]

    def spelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return `rows` with its `old`, `new` and `label` columns spelled as in `classes`."""
        names = pd.array(self.classes, dtype=TEXT)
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
    def labelled_ids(self) -> int:
        """The number of labelled rows, counting rows that share an id once."""
        return self.labelled if self.ids is None else int(self.ids[self.label != UNKNOWN].nunique())

    @property
    def labelled_groups(self) -> pd.Series:
        assert self.groups is not None
        return self.groups[self.label != UNKNOWN]

    @property
    def diffs(self) -> int:
        """The number of changed predictions. With more than two classes, some are neither a win nor a loss."""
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
        """Return the matrix of row counts, indexed by [old prediction, new prediction]."""
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.old, self.new), self.count)
        return counts

    def flips(self) -> list[dict[str, Any]]:
        """Return the rows, wins and losses of each direction of change, commonest first."""
        gains = ACCURACY.gains(self.old, self.new, self.label)
        counts = {"rows": self.count, "wins": self.count * (gains > 0), "losses": self.count * (gains < 0)}
        names = np.array(self.classes, dtype=object)
        changed = pd.DataFrame({"from": names[self.old], "to": names[self.new], **counts})[self.old != self.new]
        totals = changed.groupby(["from", "to"], as_index=False).sum()
        return totals.sort_values("rows", ascending=False, kind="stable").to_dict("records")

    def by_class(self) -> list[dict[str, Any]]:
        def totals(codes: np.ndarray, where: np.ndarray, weight: Any = 1) -> np.ndarray:
            return np.bincount(codes[where], (self.count * weight)[where], len(self.classes))

        labelled, flipped, weight = (
            self.label != UNKNOWN,
            self.old != self.new,
            1 if self.weight is None else self.weight,
        )
        rows, mass = totals(self.label, labelled), totals(self.label, labelled, weight)
        right, was_right = (totals(each, ACCURACY.right(each, self.label), weight) for each in (self.new, self.old))
        flips_out, flips_in = totals(self.old, flipped), totals(self.new, flipped)
        return [
            {
                "class": name,
                "rows": int(rows[code]),
                "recall": ratio(right[code], mass[code]),
                "anchor_recall": ratio(was_right[code], mass[code]),
                "flips_out": int(flips_out[code]),
                "flips_in": int(flips_in[code]),
            }
            for code, name in enumerate(self.classes)
        ]

    def figures(self, prefix: str, *, new: bool) -> dict[str, float]:
        """Return the metrics of the new or the old model, with `prefix` before each name."""
        flagged = self._rows((self.new if new else self.old) == self.positive)
        rate = np.nan if self.positive is None else ratio(flagged, self.rows)
        before, now, truth = self.judged
        figures = figures_of(now if new else before, truth) | {"flag_rate": rate}
        return {prefix + name: value for name, value in figures.items()}

    def policy_figures(self) -> dict[str, float]:
        figures = {} if self.standard.threshold is None else {"threshold": self.standard.threshold}
        if self.standard.class_weight:
            figures |= {"break_even": self.standard.break_even}
        if served := self.served:
            figures |= {"policy_churn": ratio(self._rows(served.old != self.old), self.rows)}
            figures |= {"total_churn": served.churn} | served.figures("served_", new=False)
        return figures

    def grade_figures(self) -> dict[str, float]:
        if not self.migration or (regraded := self.regraded) is None:
            return {"grade_churn": np.nan} if self.standard.grades else {}
        new_edges = self.standard.served_grades not in ((), self.standard.grades)
        return self.migration.figures() | ({"total_grade_churn": float(regraded.mean())} if new_edges else {})

    def metrics(self) -> dict[str, float]:
        outcome, was_right = self.win_loss, self._rows(ACCURACY.right(self.old, self.label))
        was_wrong = self.labelled - was_right
        return {
            "churn": self.churn,
            **self.figures("", new=True),
            **self.figures("anchor_", new=False),
            **(shifts.figures() if (shifts := self.shifts) else {}),
            **self.policy_figures(),
            **self.grade_figures(),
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
    """Return the smooth churn of the paper's equation 4, for two-class scores and labels of ±1.

    `power=2` gives the form in Theorem 3.
    """
    old_loss, new_loss = (np.clip(1 - np.asarray(signs) * scores / gamma, 0, 1) for scores in (old, new))
    return float((np.abs(old_loss - new_loss) ** power).mean())
