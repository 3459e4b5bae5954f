"""Decide whether NA in a text column is a category, such as Namibia, or a missing value, as readr writes one."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import pandas as pd

from churn_core.findings import note
from churn_core.tables.reading import Table


def with_na_settled(table: Table, names: Iterable[str], stated: Collection[str]) -> Table:
    """Make NA missing in those of the named text columns where the file shows that it is.

    It stays a category in the `stated` ones, which the user declared to be text.
    The conventions record each decision and later tables follow it, so a row is recognized again in the next export.
    """
    styles, cleared = dict(table.conventions.styles), {}
    for name in names if table.conventions.bare_na else ():
        if (is_na := (words := table.frame[name]) == "NA").any():
            if table.native or name in stated:  # a format with types has nulls of its own
                styles[name, "NA"] = "category"
            elif (name, "NA") not in styles:
                styles[name, "NA"] = "missing" if _is_missing(words[~is_na], table.na_among_numbers) else "category"
            if styles[name, "NA"] == "missing":
                cleared[name] = words.mask(is_na)
    notes = (*table.notes, note("na-read-as-missing", columns=list(cleared))) if cleared else table.notes
    conventions = replace(table.conventions, styles=styles)
    return replace(table, frame=table.frame.assign(**cleared), notes=notes, conventions=conventions)


def _is_missing(others: pd.Series, na_among_numbers: bool) -> bool:
    """Judge by a column's other values, and by whether the file writes a missing number or date as NA."""
    distinct = others.dropna().drop_duplicates()
    if len(distinct) and distinct.str.contains(r"\d").all():  # postal codes or customer numbers
        return True
    return na_among_numbers and not others.isna().any() and not distinct.str.fullmatch("[A-Z]{2}").any()
