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
from churn_core.outcome import Check
from churn_core.tables.labels import class_codes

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
    """A floor with no class applies to every class that has none of its own."""
    floors: dict[str, float] = {}
    for name, _, share in sorted(rule.rpartition("=") for rule in options.min_recall):
        floors |= dict.fromkeys([_class(name, classes, "--min-recall")] if name else map(str, classes), float(share))
    return floors


def _check(rule: str, failed: bool, detail: str, rows: pd.DataFrame) -> Check:
    named = list(rows["id"][:NAMED_ROWS]) if failed else []
    return Check(rule=rule, status="failed" if failed else "passed", detail=detail, rows=named)


def check_limits(rows: pd.DataFrame, classes: Iterable[Any], options: GateOptions) -> Iterator[Check]:
    """Judge a table of `id`, `old`, `new`, `label` and segment columns, with one line for each evaluation row."""
    flips = rows[rows["old"] != rows["new"]]

    def limit(rule: str, found: pd.DataFrame, total: int, most: float, what: str) -> Check:
        if not total:
            return Check(rule=rule, status="undecided", detail="there is no row to judge")
        share = len(found) / total
        return _check(rule, share > most, f"{len(found):,} of {total:,} rows {what} ({share:.2%})", found)

    if options.max_churn is not None:
        yield limit(f"--max-churn {options.max_churn:g}", flips, len(rows), options.max_churn, "flip")
    for (old, new), most in flip_limits(options, classes).items():
        found = flips[(flips["old"] == old) & (flips["new"] == new)]
        yield limit(f"--max-flip {old}->{new}={most:g}", found, len(rows), most, f'flip from "{old}" to "{new}"')
    for name, floor in recall_floors(options, classes).items():
        members, rule = rows[rows["label"] == name], f"--min-recall {name}={floor:g}"
        if members.empty:
            yield Check(rule=rule, status="undecided", detail=f'no evaluation row is labelled "{name}"')
            continue
        now, before = (members["new"] == name).mean(), (members["old"] == name).mean()
        missed = members[members["new"] != name].sort_values("old", key=lambda old: old != name, kind="stable")
        yield _check(rule, now < floor, f'recall of "{name}" is {now:.1%} (the champion\'s is {before:.1%})', missed)
    if (most_in_segment := options.max_segment_churn) is not None:
        for name, members in _segments(rows):
            found, rule = members[members["old"] != members["new"]], f"--max-segment-churn {most_in_segment:g}"
            if len(members) < MIN_SEGMENT_ROWS and share_interval(len(found), len(members))[0] <= most_in_segment:
                yield Check(rule=rule, status="undecided", detail=f"{name} has only {len(members)} rows")
            else:
                yield limit(rule, found, len(members), most_in_segment, f"with {name} flip")


def check_segments(comparison: Comparison) -> Iterator[Check]:
    """No segment may be significantly worse in the metric. The 5% is shared among those with enough to judge.

    The comparison has an entry for each row of its table.
    """
    rows = comparison.table.reset_index(drop=True)
    segments = [(name, members[members["label"].notna()]) for name, members in _segments(rows)]
    parts = [comparison.part(members.index.to_numpy()) for _, members in segments]
    telling = [part.labelled if part.metric.needs_probabilities else part.win_loss.diffs for part in parts]
    level = LEVEL / max(1, sum(count >= 5 for count in telling))
    for (name, members), part in zip(segments, parts, strict=True):
        test, votes = part.test(), part.win_loss
        failed = test.p_worse <= level
        if len(members) < MIN_SEGMENT_ROWS and not failed:
            yield Check(rule="--segment", status="undecided", detail=f"{name} has only {len(members)} labelled rows")
        elif not part.counts_wins and not test.finding:
            yield Check(rule="--segment", status="undecided", detail=f"{name} has no {test.title} to compare")
        else:
            detail = f"{name} has {votes.tally}"
            detail += (
                f", and {'on its diffs' if comparison.churn == 1 else 'its'} {test.finding}" if test.finding else ""
            )
            yield _check("--segment", failed, detail, members[ACCURACY.gains(part.old, part.new, part.label) < 0])


def check_pinned(ids: np.ndarray, flipped: np.ndarray) -> Check:
    detail = f"{flipped.sum():,} of its {len(ids):,} rows flip"
    return _check("--must-not-flip", bool(flipped.any()), detail, pd.DataFrame({"id": ids[flipped]}))


def _segments(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for column in rows:
        if column.startswith(SEGMENT):
            for value, members in rows[["id", "old", "new", "label"]].groupby(rows[column]):
                yield f'{column.removeprefix(SEGMENT)} = "{value}"', members
