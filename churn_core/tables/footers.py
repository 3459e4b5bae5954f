"""Recognize the totals and notes that a report has below its table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.runtime.numbers import written_numbers

MOST_ROWS = 6
_SAMPLE = 5000
_DETAIL = r"(\W*| *[:(].*| +(\d|of |for |over ).*)"
_SUM = r"(?i)\W*((grand|sub|overall|report)[ -]?)?(totals?|sum|summe|gesamt\w*|totaal|totale|total général|somme|suma"
_TOTAL = re.compile(rf"{_SUM}){_DETAIL}")
_PERHAPS_TOTAL = re.compile(rf"{_SUM}|all|overall)\b.*")
_PLAIN_TOTAL = re.compile(r"(?i)(grand )?totals?:?")
_STATISTIC = re.compile(r"(?i)(average|avg|mean|median|count|min|minimum|max|maximum)" + _DETAIL)
_FOOTNOTE = re.compile(
    r"(?i)\(\d+ rows?.*\)|(data )?(sources?|notes?) ?:.*|(generated|exported|printed)(:| on| by| at).*"
)


def _filled(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()] or [""]


def is_footnote(row: Sequence[str], above: Sequence[Sequence[str]]) -> bool:
    """Return whether a row that is too short is a footnote, rather than data that was cut off."""
    return bool(_FOOTNOTE.fullmatch(row[0]) or any(_TOTAL.fullmatch(_filled(other)[0]) for other in above))


def footer_rows(cells: pa.Table) -> int:
    """Return how many of the last rows are totals or notes.

    A word such as "Total" counts as data if other rows have it in the same column.
    """
    rows = [list(row.values()) for row in cells[-min(MOST_ROWS, len(cells)) :].to_pylist()]
    found = 0
    for count, row in enumerate(reversed(rows), start=1):
        first, *others = _filled(row)
        if _PERHAPS_TOTAL.fullmatch(first):
            column = cells.column([cell.strip() for cell in row].index(first))
            if pc.sum(pc.equal(pc.utf8_trim_whitespace(column), first)).as_py() > 1:
                break
            if not (_PLAIN_TOTAL.fullmatch(first) or _stands_out(row, cells[:-count][-_SAMPLE:])):
                break
            found = count
        elif _FOOTNOTE.fullmatch(first):
            found = count if 2 * (len(others) + 1) <= len(row) else found
        elif others and not _STATISTIC.fullmatch(first):
            break
    return found


def _stands_out(row: Sequence[str], above: pa.Table) -> bool:
    """Return whether a row lacks a cell that all others have, or has a number at least twice their largest.

    A word for "total" is not proof by itself: Somme is also a place.
    """
    for cell, column in zip(row, above.columns, strict=True):
        words = [(word or "").strip() for word in (cell, *column.to_pylist())]
        if not cell.strip() and all(words[1:]):
            return True
        for mark in ".,":
            own, *others = np.abs(written_numbers(words, mark))
            if 0 < 2 * np.fmax.reduce(others, initial=0) <= own:
                return True
    return False


def summary_labels(labels: pd.Series) -> list[str]:
    """Return the labels that occur just once, in the last rows, and equal the sum, count or mean of those above."""
    labels = labels.dropna()
    counts = labels.value_counts()
    singletons = [label for label in labels.iloc[-MOST_ROWS:] if counts[label] == 1]
    if not singletons or len(others := counts.drop(singletons)) < 2:
        return []
    numbers, values = (
        written_numbers([label.replace(",", ".") for label in each], ".") for each in (others.index, singletons)
    )
    rows, total = others.sum(), (numbers * others.to_numpy()).sum()
    is_mean = (values % 1 != 0) & (np.abs(values - total / rows) < 0.051) & (numbers % 1 == 0).all()
    is_sum = np.isin(values, [rows, total]) & (rows >= 20) & ~(values <= numbers.max() + 1)
    return [label for label, found in zip(singletons, is_mean | is_sum, strict=True) if found]
