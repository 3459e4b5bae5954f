"""The three kinds of column, and how columns are recognised by name."""

import unicodedata
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd
from pandas.api import types

from churn_core.tables.cells import distinct_words
from churn_core.tables.dates import looks_like_date
from churn_core.tables.numbers import has_codes, is_missing, plain_numbers

Kind = Literal["number", "text", "date"]
Schema = dict[str, Kind]


def infer_kind(values: pd.Series) -> Kind:
    """Say what an in-memory column holds.

    Codes with leading zeros and integers beyond 2**53 are text, since a float would alter them.
    A column with no values at all counts as numbers.
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        return "text"
    if types.is_integer_dtype(values.dtype):
        present = values.dropna()
        return "text" if len(present) and max(int(present.max()), -int(present.min())) > 2**53 else "number"
    if types.is_numeric_dtype(values.dtype):
        return "number"
    if values.dtype.kind == "M":
        return "date"
    spelled = distinct_words(values)[1].drop_null()
    words = spelled.filter(~is_missing(spelled))
    if not len(words):
        return "text" if len(spelled) else "number"
    if not np.isnan(plain_numbers(words)).any():
        return "text" if has_codes(words) else "number"
    return "date" if looks_like_date(words).all() else "text"


def match_columns(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Map wanted names to present ones: exactly, or else ignoring case and outer spaces.

    Names with no match are left out, and no present column answers to two wanted names.
    """
    names, columns = dict.fromkeys(wanted), dict.fromkeys(present)
    spare: dict[str, str] = {}
    for column in columns:
        if column not in names:
            spare.setdefault(fold(column), column)
    found = {name: name if name in columns else spare.pop(fold(name), None) for name in names}
    return {name: column for name, column in found.items() if column is not None}


def fold(name: str) -> str:
    """Reduce a column name to what matters when names are compared."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()
