"""The report's sections on the predictions that change."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.segments import Hotspot
from churn_core.report import compared
from churn_core.report.key_figures import coverage
from churn_core.report.section import Section, cut_short
from churn_core.report.summary import Metrics

SHOWN_DIRECTIONS, LONGEST_CELL = 12, 80
_AT_NEW_CUTOFF = (
    "Both models are at the new cut-off here, so this leaves out the changes that the new cut-off makes by itself."
)


def _basis(metrics: Metrics) -> list[str]:
    """Say which rows and which cut-off a table of the test's figures rests on, where that is not plain."""
    return [*coverage(metrics), *[_AT_NEW_CUTOFF] * bool(metrics.get("policy_churn"))]


def figures(metrics: Metrics) -> list[Section | None]:
    models = compared.old_and_new(metrics)
    remarks = [*_basis(metrics), *compared.about_undefined(metrics)]
    return [
        Section("Old and new, figure by figure", table=models, remarks=remarks) if models else None,
        Section("How much changes", table=compared.changes(metrics), left=3, remarks=_basis(metrics)),
    ]


def about_cutoff(comparison: Comparison, metrics: Metrics) -> list[str]:
    """Say if a comparison's changed predictions are not all that users will see, since the cut-off changes too."""
    return [_AT_NEW_CUTOFF] * bool(comparison.served and metrics.get("policy_churn"))


def directions(
    comparison: Comparison, metrics: Metrics, title: str = "Which way the predictions change"
) -> Section | None:
    flips = comparison.flips()
    remarks = [*coverage(metrics), *cut_short(SHOWN_DIRECTIONS, len(flips), "{} commonest directions")]
    remarks += about_cutoff(comparison, metrics)
    rows = compared.directions(flips[:SHOWN_DIRECTIONS], metrics)
    return Section(title, table=rows, left=2, remarks=remarks, verbatim=True) if flips else None


def classes(comparison: Comparison, metrics: Metrics) -> Section:
    weighted = comparison.weight is not None and comparison.labelled
    text = "Recall is weighted, and the other figures count rows." if weighted else ""
    return Section("By class", text, compared.classes(comparison.by_class(), metrics), remarks=_basis(metrics))


def concentration(spots: Sequence[Hotspot], count: int) -> Section:
    """`count` is the number of columns that have such a segment, including those that `spots` leaves out."""
    title = "Where churn concentrates"
    if not spots:
        return Section(title, "No part of the data has clearly more than the rest.")
    rows = [[s.column, s.segment, f"{s.rows:,}", f"{s.churn:.1%}", f"{s.times_overall:.1f}×"] for s in spots]
    header = ["column", "values", "rows", "churn", "against all rows"]
    remarks = cut_short(len(spots), count, "{} columns in which it concentrates most clearly")
    return Section(title, table=[header, *rows], left=2, remarks=remarks, verbatim=True)


def key_heading(numbered: bool) -> str:
    return "row (first is 1)" if numbered else "id"


def examples(
    rows: pd.DataFrame, key: str, diffs: int, hidden_columns: int = 0, more: Sequence[str] = ()
) -> Section | None:
    """Return a section that lists some of the `diffs` changed rows, with `key` as the heading of the first column."""

    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        text = f"{value:.6g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")
        return text if len(text) <= LONGEST_CELL else f"{text[: LONGEST_CELL - 1]}…"

    cells = [[cell(value) for value in row] for row in rows.itertuples(index=False)]
    table = [[key, *map(str, rows.columns[1:])], *cells]
    remarks = [f"These are {len(cells)} of the {diffs:,} changed predictions."] * (diffs > len(cells))
    remarks += [f"Columns not shown: {hidden_columns:,}."] * (hidden_columns > 0)
    title = "Examples of changed predictions"
    return Section(title, table=table, left=rows.shape[1], remarks=[*remarks, *more], verbatim=True) if cells else None
