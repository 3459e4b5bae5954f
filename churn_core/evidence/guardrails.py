"""Limits that a candidate must respect, whatever the win-loss test says."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from churn_core.config import GateOptions
from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import SEGMENT, Comparison
from churn_core.evidence.metrics import ACCURACY
from churn_core.evidence.segments import MIN_SEGMENT_ROWS
from churn_core.evidence.significance import LEVEL, share_interval
from churn_core.findings import Finding, finding
from churn_core.outcome import Check
from churn_core.runtime.names import class_codes

NAMED_ROWS = 20


def _class(name: str, classes: Iterable[Any], flag: str) -> str:
    known = [str(each) for each in classes]
    if (code := class_codes([name], known)[0]) < 0:
        raise InputError(f'{flag} names the class "{name}", which there is not.', f"The classes are {listed(known)}.")
    return known[code]


def flip_limits(options: GateOptions, classes: Iterable[Any]) -> dict[tuple[str, str], float]:
    limits = {}
    for rule in options.max_flip:
        direction, _, share = rule.rpartition("=")
        old, _, new = direction.partition("->")
        limits[_class(old, classes, "--max-flip"), _class(new, classes, "--max-flip")] = float(share)
    return limits


def recall_floors(options: GateOptions, classes: Iterable[Any]) -> dict[str, float]:
    """Return the minimum recall of each class. A rule that names no class covers all classes without their own rule."""
    floors: dict[str, float] = {}
    for name, _, share in sorted(rule.rpartition("=") for rule in options.min_recall):
        floors |= dict.fromkeys([_class(name, classes, "--min-recall")] if name else map(str, classes), float(share))
    return floors


def _check(rule: str, failed: bool, found: Finding, rows: pd.DataFrame) -> Check:
    named = list(rows["id"][:NAMED_ROWS]) if failed else []
    found = found.with_figures(rows_at_fault=len(rows)) if failed else found
    return Check(rule=rule, status="failed" if failed else "passed", finding=found.as_note(), rows=named)


def _undecided(rule: str, code: str, **figures: Any) -> Check:
    return Check(rule=rule, status="undecided", finding=finding(code, **figures).as_note())


def _limit(rule: str, flips: pd.DataFrame, total: int, most: float, **which: str) -> Check:
    if not total:
        return _undecided(rule, "no-row-to-judge")
    return _check(rule, len(flips) / total > most, finding("flips", flips=len(flips), rows=total, **which), flips)


def check_limits(rows: pd.DataFrame, classes: Iterable[Any], options: GateOptions) -> Iterator[Check]:
    """Yield a check for each configured limit on churn, flips and recall.

    `rows` has one line per evaluation row, with `id`, `old`, `new`, `label` and any segment columns.
    """
    flips = rows[rows["old"] != rows["new"]]
    if options.max_churn is not None:
        yield _limit(f"--max-churn {options.max_churn:g}", flips, len(rows), options.max_churn)
    for (old, new), most in flip_limits(options, classes).items():
        found = flips[(flips["old"] == old) & (flips["new"] == new)]
        yield _limit(f"--max-flip {old}->{new}={most:g}", found, len(rows), most, old=old, new=new)
    for name, floor in recall_floors(options, classes).items():
        members, rule = rows[rows["label"] == name], f"--min-recall {name}={floor:g}"
        if members.empty:
            yield _undecided(rule, "no-row-of-class", label=name)
            continue
        now, before = (members["new"] == name).mean(), (members["old"] == name).mean()
        missed = members[members["new"] != name].sort_values("old", key=lambda old: old != name, kind="stable")
        yield _check(rule, now < floor, finding("recall", label=name, before=before, after=now), missed)
    if (most_in_segment := options.max_segment_churn) is not None:
        for segment, members in _segments(rows):
            found, rule = members[members["old"] != members["new"]], f"--max-segment-churn {most_in_segment:g}"
            if len(members) < MIN_SEGMENT_ROWS and share_interval(len(found), len(members))[0] <= most_in_segment:
                yield _undecided(rule, "segment-few-rows", rows=len(members), **segment)
            else:
                yield _limit(rule, found, len(members), most_in_segment, **segment)


def check_grades(comparison: Comparison, options: GateOptions) -> Iterator[Check]:
    """Yield the check of --max-grade-churn, if it is set. The comparison has an entry for each row of its table."""
    if (most := options.max_grade_churn) is None:
        return
    rule = f"--max-grade-churn {most:g}"
    if (moved := comparison.regraded) is None:
        yield _undecided(rule, "no-grades-to-compare" if comparison.rows else "no-row-to-judge")
    else:
        found = finding("grade-changes", changes=moved.sum(), rows=len(moved))
        yield _check(rule, bool(moved.mean() > most), found, comparison.table[moved])


def check_segments(comparison: Comparison) -> Iterator[Check]:
    """Yield a check for each segment, which fails if the metric is significantly worse there.

    The 5% level is split among the segments that have enough rows to test. The comparison must have one entry for each
    row of its table.
    """
    rows = comparison.table.reset_index(drop=True)
    segments = [(segment, members[members["label"].notna()]) for segment, members in _segments(rows)]
    parts = [comparison.part(members.index.to_numpy()) for _, members in segments]
    informative_rows = [part.labelled if part.metric.needs_probabilities else part.win_loss.diffs for part in parts]
    level = LEVEL / max(1, sum(count >= 5 for count in informative_rows))
    for (segment, members), part in zip(segments, parts, strict=True):
        test, votes = part.test(), part.win_loss
        failed = test.p_worse <= level
        if len(members) < MIN_SEGMENT_ROWS and not failed:
            yield _undecided("--segment", "segment-few-labels", rows=len(members), **segment)
        elif not part.counts_wins and not test.change:
            yield _undecided("--segment", "segment-no-metric", metric=test.metric, weighted=test.weighted, **segment)
        else:
            by_row = test.figures | {"wins": votes.wins, "losses": votes.losses, "by_group": False}
            found = finding("segment-test", only_diffs=comparison.churn == 1, **segment, **by_row)
            yield _check("--segment", failed, found, members[ACCURACY.gains(part.old, part.new, part.label) < 0])


def check_pinned(ids: np.ndarray, flipped: np.ndarray) -> Check:
    found = finding("pinned-flips", flips=flipped.sum(), rows=len(ids))
    return _check("--must-not-flip", bool(flipped.any()), found, pd.DataFrame({"id": ids[flipped]}))


def _segments(rows: pd.DataFrame) -> Iterator[tuple[dict[str, str], pd.DataFrame]]:
    for column in rows:
        if column.startswith(SEGMENT):
            for value, members in rows[["id", "old", "new", "label"]].groupby(rows[column]):
                yield {"column": column.removeprefix(SEGMENT), "value": str(value)}, members
