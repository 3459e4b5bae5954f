"""The report's sections on the predictions that change."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.segments import Hotspot
from churn_core.report import compared
from churn_core.report.key_figures import coverage
from churn_core.report.section import Section
from churn_core.report.summary import Metrics

SHOWN_DIRECTIONS = 12


def figures(metrics: Metrics) -> list[Section | None]:
    models = compared.old_and_new(metrics)
    remarks = [*coverage(metrics), *compared.about_undefined(metrics)]
    return [
        Section("Old and new, figure by figure", table=models, remarks=remarks) if models else None,
        Section("How much changes", table=compared.changes(metrics), left=3, remarks=coverage(metrics)),
    ]


def directions(
    comparison: Comparison, metrics: Metrics, title: str = "Which way the predictions change"
) -> Section | None:
    flips = comparison.flips()
    text = f"The largest {SHOWN_DIRECTIONS} of {len(flips):,} directions." if len(flips) > SHOWN_DIRECTIONS else ""
    rows = compared.directions(flips[:SHOWN_DIRECTIONS], metrics)
    return Section(title, text, rows, left=2, remarks=coverage(metrics), verbatim=True) if flips else None


def classes(comparison: Comparison, metrics: Metrics) -> Section:
    weighted = comparison.weight is not None and comparison.labelled
    text = "Recall is weighted, and the other figures count rows." if weighted else ""
    return Section("By class", text, compared.classes(comparison.by_class(), metrics), remarks=coverage(metrics))


def concentration(spots: Sequence[Hotspot]) -> Section:
    title = "Where churn concentrates"
    if not spots:
        return Section(title, "No part of the data has clearly more than the rest.")
    rows = [[s.column, s.segment, f"{s.rows:,}", f"{s.churn:.1%}", f"{s.times_overall:.1f}×"] for s in spots]
    return Section(
        title, table=[["column", "values", "rows", "churn", "against all rows"], *rows], left=2, verbatim=True
    )


def key_heading(numbered: bool) -> str:
    return "row (first is 1)" if numbered else "id"


def examples(rows: pd.DataFrame, key: str) -> Section | None:
    """Return a section that lists example rows, with `key` as the heading of the first column."""

    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        return f"{value:.6g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")[:80]

    cells = [[cell(value) for value in row] for row in rows.itertuples(index=False)]
    table = [[key, *map(str, rows.columns[1:])], *cells]
    return Section("Examples of changed predictions", table=table, left=rows.shape[1], verbatim=True) if cells else None
