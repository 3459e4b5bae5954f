"""Spell any in-memory column as text. Stored row hashes depend on these spellings."""

import datetime as dt
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from churn_core.tables.compat import TEXT


def as_text(values: pd.Series) -> pd.Series:
    """Give a column as stripped text. Blank and "?" are missing; 7, 7.0 and "7" all give "7"."""
    if isinstance(values.dtype, pd.StringDtype):
        words = _tidy(pa.array(values, pa.large_string()))
    else:
        codes, words = distinct_words(values)
        words = words.take(codes)
    return pd.Series(pd.array(words, dtype=TEXT), index=values.index, name=values.name)


def distinct_words(values: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Give codes and words such that ``words[codes]`` is the column as text. The last word is null."""
    if values.dtype == object and types.infer_dtype(values) not in ("string", "boolean", "date", "integer"):
        # True equals 1 and lists have no hash, so mixed objects are spelled before they are compared.
        values = values.map(spell, na_action="ignore")
    codes, uniques = pd.factorize(values)
    if isinstance(uniques.dtype, pd.CategoricalDtype):
        uniques = uniques.astype(uniques.dtype.categories.dtype)
    if isinstance(uniques.dtype, pd.StringDtype) or types.is_integer_dtype(uniques.dtype):
        words = pa.array(uniques.array).cast(pa.large_string())
        words = words.combine_chunks() if isinstance(words, pa.ChunkedArray) else words
    else:
        items = uniques.to_numpy() if types.is_float_dtype(uniques.dtype) else uniques
        words = pa.array([spell(item) for item in items], pa.large_string())
    codes[codes < 0] = len(words)
    return codes, pa.concat_arrays([_tidy(words), pa.nulls(1, pa.large_string())])


def spell(value: object) -> str:
    """Write one value so that equal values of different types read the same."""
    if isinstance(value, float | np.floating | Decimal):
        if not np.isfinite(float(value)):
            return "" if value != value else str(float(value))
        if value == int(value):
            return str(int(value))
        return str(float(value) if isinstance(value, Decimal) else value)
    if isinstance(value, dt.datetime | np.datetime64):
        moment = pd.Timestamp(value)
        return str(moment.tz_convert(None) if moment.tz else moment).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def _tidy(words: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(words)).as_py() is False:  # text that looks the same is the same
        distinct = pc.unique(words).drop_null()
        same = [unicodedata.normalize("NFC", word).replace("\N{NO-BREAK SPACE}", " ") for word in distinct.to_pylist()]
        words = pa.array(same, pa.large_string()).take(pc.index_in(words, distinct))
    words = pc.utf8_trim_whitespace(words)
    return pc.if_else(pc.is_in(words, pa.array(["", "?"])), None, words)
