"""Signs that a month's data is broken. A paired test cannot see them: its own rows are broken in the same way.

Each rule looks for something that drift does not do, and allows for how far a column has moved before.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from churn_core.evidence.metrics import METRICS, Predictions, TrueLabels
from churn_core.findings import Finding, finding
from churn_core.runtime.names import class_codes
from churn_core.tables.compat import TEXT
from churn_core.tables.dataset import Dataset
from churn_core.tables.leaks import NEARLY, leaking_features
from churn_core.tables.profiles import (
    MIXED,
    ColumnProfile,
    Profile,
    by_time,
    log_magnitudes,
    magnitude_quartiles,
    newest_time,
    varied_share,
)
from churn_core.tables.times import spelled

FEWEST_ROWS, PART_ROWS, MOST_ROWS = 100, 500, 20_000
EXPECTED = 30  # rows that must be missing for their absence to count
DUE_OTHERS = 15  # rows of other classes that must be expected before a constant label counts as a fault
LEAST_FACTOR, SURE_FACTOR = 1.8, 45.0  # the change in scale that counts as a fault: in a steady column, in any column
LEAST_LEAD = 0.08  # AUC above 0.5; with less, shuffled labels cannot be told from real ones
RELATED, CLEARLY_RELATED = 1e-3, 1e-5  # p-values at which some column counts as related to the label
KNOWN_STRETCHES = 3  # stretches of older rows that must show that relation, where the usual AUC is in-sample
RATE_CHANGE = 0.15  # a change in a class's share that no shuffle explains, if it is also five standard errors
SHORT_SHARE, FEW_SHARE = 2 / 3, 1 / 4
_LIKE_DRIFT = ("column-stuck", "column-partly-rescaled")  # without times, a monthly index can look like these
FAR_FACTOR, FAR_SHARE = 3.0, 0.15  # without times: this share of values this far out of range means rescaling


@dataclass(frozen=True, eq=False)
class RetrainTable:
    """A retrain's table, with a mask of the rows that are new to the champion and the champion's class scores."""

    table: Dataset
    new: np.ndarray
    scores: np.ndarray
    target: str
    window: str | None = None
    mature_after: str | None = None
    fading: bool = False  # whether its newest labels look immature, which explains a stretch of one class
    in_sample_auc: bool = False  # whether the usual AUC is from rows that the champion may have trained on

    @cached_property
    def order(self) -> np.ndarray:
        return by_time(self.table)

    def parts(self, usual_rows: int = 0) -> list[np.ndarray]:
        """Return the subsets of the new rows to check, as arrays of row numbers.

        They are all the new rows, their thirds and ninths, and their first half, quarter and so on, down to about
        `usual_rows`. The first rows matter because a rejected month stays at the start while good months follow it.
        Without a time column, the new rows are only checked as a whole.
        """
        rows = self.order[self.new[self.order]]
        if not self.table.time:
            return [rows] * (len(rows) >= FEWEST_ROWS)
        counts = [count for count in (1, 3, 9) if len(rows) >= (FEWEST_ROWS if count == 1 else count * PART_ROWS)]
        starts = [rows[: len(rows) >> halvings] for halvings in range(1, 7 if usual_rows else 4)]
        parts = [part for count in counts for part in np.array_split(rows, count)]
        parts += [start for start in starts if len(start) >= max(FEWEST_ROWS, usual_rows / 2)]
        return parts

    def sample_of(self, part: np.ndarray) -> np.ndarray:
        """Return the rows of a part that are checked: at most MOST_ROWS."""
        return part[:: 1 + len(part) // MOST_ROWS] if self.table.time else part[:MOST_ROWS]

    def values(self, name: str, *, new: bool) -> pd.Series:
        """Return a parsed column in the rows that are new to the champion, or in those that are not."""
        return self.table.frame[name][self.new == new]

    def fault(self, code: str, column: str, **figures: Any) -> Finding:
        """Report a fault in a column's new rows."""
        return finding(code, column=column, new_rows=int(self.new.sum()), **figures)

    def latest_known(self) -> np.ndarray:
        rows = self.order[~self.new[self.order]]
        return rows[-int(np.clip(len(rows) // 8, PART_ROWS, MOST_ROWS)) :]

    @property
    def auc(self) -> float:
        """The champion's AUC on the new rows."""
        return _auc(self, self.sample_of(parts[0]))[0] if (parts := self.parts()) else np.nan


def broken_new_rows(retrain: RetrainTable, usual: Profile) -> Iterator[Finding]:
    """Check the features and the label in the rows that are new to the champion, and in parts of them."""
    broken: set[str] = set()
    for number, part in enumerate(retrain.parts(min(usual.new_row_counts, default=0) // retrain.table.scaled(1))):
        rows = retrain.sample_of(part)
        where = {"new_rows": len(part)} | (_time_span(retrain.table, part) if number else {})
        found = list(_column_faults(retrain, rows, usual, broken))
        use_frequencies = not (retrain.fading and number)
        # A broken feature also lowers the champion's AUC, which would be wrongly blamed on the labels.
        if not (broken or found) and (fault := _label_fault(retrain, rows, usual, use_frequencies)):
            found.append(fault.with_figures(column=retrain.target))
        leaks = [
            finding("column-copies-label", column=name) for name in (() if number else _new_leaks(retrain, rows, usual))
        ]
        broken.update(each.figures["column"] for each in (*leaks, *found))
        yield from (each.with_figures(**where) for each in (*leaks, *found))


def changed_columns(retrain: RetrainTable, usual: Profile) -> Iterator[Finding]:
    """Check the features in the rows that are not new, as when a whole column is restated in another unit."""
    if len(known := retrain.latest_known()) >= FEWEST_ROWS:
        yield from _column_faults(retrain, known, usual)


def _column_faults(
    retrain: RetrainTable, rows: np.ndarray, usual: Profile, skipped: Collection[str] = ()
) -> Iterator[Finding]:
    frame, kinds = retrain.table.frame.iloc[rows], retrain.table.features
    for name, column in usual.columns.items():
        if name not in skipped and kinds.get(name) == column.kind and (fault := _column_fault(frame[name], column)):
            may_drift = {"may_drift": True} if fault.code in _LIKE_DRIFT and not retrain.table.time else {}
            yield fault.with_figures(column=name, **may_drift)


def _time_span(table: Dataset, rows: np.ndarray) -> dict[str, Any]:
    times = table.frame[table.time].iloc[rows].dropna()
    return {"times": list(dict.fromkeys(map(spelled, times.agg(["min", "max"])))) if len(times) else []}


def _new_leaks(retrain: RetrainTable, rows: np.ndarray, usual: Profile) -> list[str]:
    """Return the champion's features that have begun to leak the label, e.g. by being overwritten after the outcome."""
    leaks = [name for name in leaking_features(retrain.table.rows(rows)) if name in usual.columns]
    if not leaks or usual.leaking is not None:
        return [name for name in leaks if name not in (usual.leaking or ())]
    known = retrain.latest_known()
    before = leaking_features(retrain.table.rows(known), NEARLY, smooth=True) if len(known) >= PART_ROWS else leaks
    return [name for name in leaks if name not in before]


def too_few(retrain: RetrainTable, usual: Profile) -> Finding | None:
    """Return a finding if far fewer new rows arrived than usual. The file may be truncated, or merely early."""
    arrived = retrain.table.scaled(int(retrain.new.sum()))
    if not usual.new_row_counts or not 0 < arrived < FEW_SHARE * min(usual.new_row_counts):
        return None
    return finding(
        "few-new-rows", table=retrain.table.name, target=retrain.target, rows=arrived, usual=min(usual.new_row_counts)
    )


def truncation(retrain: RetrainTable, usual: Profile) -> Iterator[Finding]:
    """Check that the table ends no earlier than the champion's, and is not much shorter."""
    table, arrived, newest = retrain.table, int(retrain.new.sum()), newest_time(retrain.table)
    if retrain.mature_after != usual.mature_after:  # the two tables end at different ages
        return
    rows = table.scaled(len(table))
    # A file of one month cannot be measured against one of all the months before.
    alike = arrived < 0.9 * len(table) or (usual.new_row_counts or [0])[-1] >= 0.9 * usual.rows
    if table.time == usual.time and newest is not None and usual.newest is not None and newest < usual.newest:
        yield finding("table-ends-early", table=table.name, time=table.time)
    elif alike and retrain.window == usual.window and rows < (SHORT_SHARE if arrived else 0.98) * usual.rows:
        yield finding("table-too-short", table=table.name, target=retrain.target, rows=rows, usual=usual.rows)


def _column_fault(values: pd.Series, usual: ColumnProfile) -> Finding | None:
    present = values.notna().mean()
    gone = usual.present * len(values) >= EXPECTED and present <= usual.present / 20
    if gone or present <= usual.present - 0.5:
        return finding("column-empty", empty=1 - present, usual=1 - usual.present)
    # Without times, one or two new values may just name the new month, or be its interest rate.
    stuck = usual.varied >= MIXED and varied_share(values) <= usual.varied / 50
    if stuck and (usual.distinct_values is None or values.mode()[:1].astype(TEXT).isin(usual.distinct_values).all()):
        return finding("column-stuck", values=values.mode()[:1])
    if usual.categories and usual.varied >= 0.1:
        unknown = values[values.notna() & ~values.astype(TEXT).isin(usual.categories)]
        recoded = usual.distinct_values is None or unknown.nunique() >= min(3, len(usual.distinct_values))
        if recoded and len(unknown) > 0.8 * values.count():
            return finding("column-recoded", values=unknown.mode()[:1])
    if usual.quartiles and (now := magnitude_quartiles(values)) is not None:
        drift = np.inf if usual.drift is None else usual.drift
        shifts, needed = now - usual.quartiles, min(np.log(LEAST_FACTOR) + 2 * drift, np.log(SURE_FACTOR))
        if shifts.min() >= needed or shifts.max() <= -needed:
            return finding("column-rescaled", factor=np.exp(np.median(shifts)))
    if usual.extremes and usual.drift is not None and len(logs := log_magnitudes(values)) >= FEWEST_ROWS:
        low, high = np.add(usual.extremes, np.log([1 / FAR_FACTOR, FAR_FACTOR]))
        if (far := max(np.mean(logs < low), np.mean(logs > high))) >= FAR_SHARE:
            return finding("column-partly-rescaled", share=far)
    return None


def _label_fault(retrain: RetrainTable, rows: np.ndarray, usual: Profile, use_frequencies: bool) -> Finding | None:
    """Return the first sign that the labels are broken, if any. Class frequencies count only with `use_frequencies`."""
    table = retrain.table
    frequencies = np.append(np.bincount(table.codes[rows], minlength=len(table.classes)) / len(rows), 0)
    (area, error), lead = _auc(retrain, rows), min(usual.aucs, default=0.5) - 0.5
    if lead >= LEAST_LEAD / 2 and area + 4 * error < 0.5 and area < 0.5 - lead / 2:
        return finding("labels-inverted", auc=area, usual=lead + 0.5)
    codes = class_codes(list(usual.class_frequencies), table.classes)
    for (name, before), now in zip(usual.class_frequencies.items(), frequencies[codes], strict=True):
        if use_frequencies and before <= 0.25 and now >= 0.75:
            return finding("class-frequencies-inverted", label=name, before=before, after=now)
    if (
        use_frequencies
        and frequencies.max() == 1
        and (1 - max(usual.class_frequencies.values(), default=1)) * len(rows) >= DUE_OTHERS
    ):
        return finding("labels-constant", label=table.classes[frequencies.argmax()])
    lost = lead >= LEAST_LEAD and area - 0.5 < min(lead / 3, lead - 3 * error)
    if lost and not _any_column_predicts_label(table.rows(rows)) and _had_signal(retrain, len(rows)):
        rates = _changed_rate(usual, frequencies[codes], len(rows))
        return finding("labels-shuffled", auc=area, usual=lead + 0.5, **rates)
    return None


def _had_signal(retrain: RetrainTable, rows: int) -> bool:
    """Return whether the label could be predicted before, so that it is news if this many rows show no relation.

    An overfitted model has a high AUC on its own rows whatever the labels are. If that is all that is known, the
    columns must be clearly related to the label in each of the latest stretches of as many older rows.
    """
    if not retrain.in_sample_auc:
        return True
    known = retrain.order[~retrain.new[retrain.order]][-KNOWN_STRETCHES * rows :]
    stretches = (known[::-1][start : start + rows] for start in range(0, max(1, len(known) - rows + 1), rows))
    return all(_any_column_predicts_label(retrain.table.rows(each), CLEARLY_RELATED) for each in stretches)


def _changed_rate(usual: Profile, frequencies: np.ndarray, rows: int) -> dict[str, Any]:
    """Return the figures of the rarest class whose share has changed much, or {} if none has."""
    shares = sorted(zip(usual.class_frequencies.values(), frequencies, usual.class_frequencies, strict=True))
    for before, now, name in shares:
        if abs(now - before) >= max(RATE_CHANGE, 5 * np.sqrt(before * (1 - before) / rows)):
            return {"label": name, "before": before, "after": now}
    return {}


def _auc(retrain: RetrainTable, rows: np.ndarray) -> tuple[float, float]:
    """Return the champion's AUC on these rows, and the standard error that it would have with shuffled labels."""
    rows = rows[~np.isnan(retrain.scores[rows]).all(axis=1)]
    codes, classes = retrain.table.codes[rows], len(retrain.table.classes)
    counts = np.bincount(codes, minlength=classes)
    if np.count_nonzero(counts) < 2:
        return np.nan, np.nan
    area = METRICS["auc"].measure(
        Predictions(codes, np.nan_to_num(retrain.scores[rows])), TrueLabels.of(codes, classes)
    )
    counts = counts[counts > 0]
    variance = np.mean((len(rows) + 1) / (12 * counts * (len(rows) - counts))) / (len(counts) - 1)
    return area, float(np.sqrt(variance))


def _any_column_predicts_label(rows: Dataset, level: float = RELATED) -> bool:
    """Return whether any column is related to the label.

    After drift some column still is, though perhaps not in the way that the champion learned.
    """
    columns = [*rows.features, *filter(None, [rows.time])]
    return any(_independence_p_value(rows.frame[name], rows.codes) < level / len(columns) for name in columns)


def _independence_p_value(values: pd.Series, labels: np.ndarray) -> float:
    """Return the p-value of Pearson's test that the values are independent of the labels.

    Values are binned by rank, coarsely enough that most classes have some rows in each bin.
    """
    counts = np.bincount(labels)
    labels = np.where(counts[labels] >= EXPECTED, labels, counts.argmax())
    bins = int(np.clip(np.bincount(labels)[labels].min() // 10, 2, 8))
    ranks = pd.Series(pd.factorize(values, sort=True)[0]).rank(pct=True).to_numpy()
    table = pd.crosstab(np.ceil(ranks * bins), labels).to_numpy()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return float(chdtrc(freedom, ((table - expected) ** 2 / expected).sum())) if freedom else 1.0
