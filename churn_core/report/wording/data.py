"""Sentences for what looks wrong with a table: broken columns, missing rows, and labels that are not mature."""

import math
from collections.abc import Mapping
from typing import Any

from churn_core.errors import listed
from churn_core.report.wording.phrases import (
    Figures,
    Sentences,
    first_details,
)


def _column(f: Figures) -> str:
    """Name a column, and the rows in which it looks broken."""
    where = f"the {f.new_rows:,} new rows" if "new_rows" in f else "rows that the champion has seen"
    if "times" in f:
        where = f"{f.new_rows:,} of the new rows ({' to '.join(f.times) or 'no known time'})"
    return f"In {where}, {listed([f.column])}"


def any_fault(code: str, figures: Mapping[str, Any]) -> str:
    """Word a data check's finding that has no sentence of its own, from its code and figures."""
    own = ", ".join(f"{name} {value}" for name, value in figures.items() if name not in ("column", "new_rows"))
    return f"{_column(Figures(figures, []))} has {code.replace('-', ' ')}{f' ({own})' if own else ''}."


def _broken(f: Figures) -> str:
    drift = " A column that moves with time, such as an index, can look like that: name the rows' date with --time."
    faults = first_details(f, 3, " {} more columns look broken.")
    return f"The data looks broken. {faults}{drift * bool(f.of_detail.get('may_drift'))}"


def _empty(f: Figures) -> str:
    """Round the share down and its bound up, so that neither claims more than is true."""
    before = f"was at most {math.ceil(round(100 * f.usual, 6))}% empty" if f.usual else "had no missing values"
    return f"{_column(f)} is {math.floor(round(100 * f.empty, 6))}% empty. Before, it {before}."


def _at_least(auc: float) -> str:
    return f"{math.floor(round(100 * auc, 6)) / 100:.2f} or more"


def _share(f: Figures) -> str:
    return f"{f.after:.0%} are {listed([f.label])}, against {f.before:.0%} before"


def _shuffled(f: Figures) -> str:
    """A shuffle keeps each class's share, so labels whose shares have changed too are not called shuffled."""
    looks = f"looks overwritten: {_share(f)}. No" if "label" in f else "looks shuffled: no"
    return (
        f"{_column(f)} {looks} column is clearly related to it, and the champion's AUC is {f.auc:.2f}, where it was "
        f"{_at_least(f.usual)}."
    )


def _fade(f: Figures) -> str:
    rows = f"the newest {f.rows:,} rows, from {f.since} on" if "since" in f else f"the {f.rows:,} new rows"
    return f"{listed(f.classes, 3)} is {f.after:.1%} of {rows}, against {f.before:.1%} before"


SENTENCES: Sentences = {
    "broken-data": _broken,
    # The details of "broken-data", from evidence.data_checks
    "table-ends-early": lambda f: (
        f"{f.table} looks truncated: its newest {listed([f.time])} is older than that of the champion's table."
    ),
    "table-too-short": lambda f: (
        f"{f.table} looks truncated: {f.rows:,} rows have a {listed([f.target])}, against the champion's {f.usual:,}."
    ),
    "column-empty": _empty,
    "column-stuck": lambda f: f"{_column(f)} is stuck at {listed(f.values)}.",
    "column-recoded": lambda f: f"{_column(f)} has values that the champion never saw, such as {listed(f.values)}.",
    "column-rescaled": lambda f: (
        f"{_column(f)} looks rescaled: it is about {float(format(f.factor, '.2g')):g} times what it was."
    ),
    "column-partly-rescaled": lambda f: (
        f"{_column(f)} has {f.share:.0%} of its values far outside its usual range, as if some rows were rescaled."
    ),
    "column-copies-label": lambda f: f"{_column(f)} all but copies the label, which it did not before.",
    "labels-inverted": lambda f: (
        f"{_column(f)} looks inverted: the champion's AUC is {f.auc:.2f}, and was {_at_least(f.usual)}."
    ),
    "class-frequencies-inverted": lambda f: f"{_column(f)} has a very different mix of classes: {_share(f)}.",
    "labels-constant": lambda f: f"{_column(f)} is always {listed([f.label])}.",
    "labels-shuffled": _shuffled,
    # A detail of "doubt"
    "few-new-rows": lambda f: (
        f"Only {f.rows:,} new rows have a {listed([f.target])}, and earlier runs had {f.usual:,} or more. Unless "
        f"{f.table} is truncated, wait for more"
    ),
    "immature-labels": lambda f: (
        f"The newest labels look immature: {f.details[0]}. A model that learns from outcomes that have not had time to "
        "show predicts too few of them. Say how long that takes with --mature-after"
        + ("." if f.has_time else ", and name the rows' date with --time.")
    ),
    "labels-take-longer": lambda f: (
        f"Labels may take longer to mature than --mature-after {f.mature_after}: {f.details[0]}."
    ),
    # The detail of those two
    "rare-class-fades": _fade,
}
