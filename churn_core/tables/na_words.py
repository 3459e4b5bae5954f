"""Decide whether NA in a text column is a category, such as Namibia, or a missing value, as readr writes one."""

import pandas as pd

from churn_core.tables.reading import Table


def columns_with_missing_na(table: Table) -> frozenset[str]:
    """Return the text columns in which the file shows that NA marks a missing value."""
    texts = () if table.native else (name for name, kind in table.schema.items() if kind == "text")
    return frozenset(name for name in texts if _na_is_missing(table.frame[name], table.na_among_numbers))


def without_na_among_codes(words: pd.Series) -> pd.Series:
    """Make NA missing if every other value has a digit, as customer numbers do, so that it is no country or region."""
    is_na = words == "NA"
    return words.mask(is_na) if is_na.any() and words[~is_na].dropna().str.contains(r"\d").all() else words


def _na_is_missing(words: pd.Series, na_among_numbers: bool) -> bool:
    """Judge by a column's other values, and by whether the file writes a missing number or date as NA."""
    if not (words == "NA").any():
        return False
    distinct = words.drop_duplicates()
    if not (without_na_among_codes(distinct) == "NA").any():
        return True
    return na_among_numbers and distinct.notna().all() and distinct.str.fullmatch("[A-Z]{2}").sum() == 1
