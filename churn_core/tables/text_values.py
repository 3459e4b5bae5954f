"""Convert any in-memory column to text. Stored row hashes depend on the exact text."""

import unicodedata
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from churn_core.runtime.values import spell
from churn_core.tables.compat import TEXT

_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d(:?\d\d)?)?"


def as_text(values: pd.Series) -> pd.Series:
    """Return a column as stripped text. Blank and "?" are missing; 7, 7.0 and "7" all give "7"."""
    if isinstance(values.dtype, pd.StringDtype):
        words = _tidy(pa.array(values, pa.large_string()))
    else:
        codes, words = distinct_words(values)
        words = words.take(codes)
    return pd.Series(pd.array(words, dtype=TEXT), index=values.index, name=values.name)


def as_id(values: pd.Series, times: bool = True) -> pd.Series:
    """Return ids as text, so that 1001.0 becomes 1001 and R's 1e+05 becomes 100000.

    1.000 is left as it is, since it may mean a thousand. With `times`, a timestamp is spelled as a typed one is.
    """
    words = as_text(values).str.replace(r"^(-?\d+)[.,](?:0|00|0000+)$|^(\d{4,})[.,]000$", r"\1\2", regex=True)
    powers = words[words.str.fullmatch(r"\d(\.\d+)?e\+(0\d|1[0-5])|\d\.\d+E([7-9]|1[0-5])", na=False)]
    missing = words.str.fullmatch(r"\.[a-z_]?", na=False)  # the missing-value markers of SAS and Stata
    spelled = {word: spell(Decimal(word)) for word in powers.unique()}
    for word in words[words.str.fullmatch(_TIMESTAMP, na=False)].unique() if times else ():
        with suppress(ValueError):
            spelled[word] = spell(pd.Timestamp(word))
    return (words.map(spelled).astype(TEXT).fillna(words) if spelled else words).mask(missing)


def distinct_words(values: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """Return codes and distinct strings such that ``words[codes]`` is the column as text. The last string is null."""
    if values.dtype == object and types.infer_dtype(values) not in ("string", "boolean", "date", "integer"):
        # True equals 1 and lists have no hash, so mixed objects are converted to text before they are compared.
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


def _tidy(words: pa.Array) -> pa.Array:
    """Do what `runtime.values.tidy` does, to a whole column at once."""
    if pc.all(pc.string_is_ascii(words)).as_py() is False:  # make strings that look alike compare equal
        distinct = pc.unique(words).drop_null()
        same = [unicodedata.normalize("NFC", word).replace("\N{NO-BREAK SPACE}", " ") for word in distinct.to_pylist()]
        words = pa.array(same, pa.large_string()).take(pc.index_in(words, distinct))
    words = pc.utf8_trim_whitespace(words)
    return pc.if_else(pc.is_in(words, pa.array(["", "?"])), None, words)
