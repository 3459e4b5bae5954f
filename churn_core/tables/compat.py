"""What differs between pandas 2 and 3. No option of pandas is set, since the process is the user's.

On every version, dechurn's own text is `TEXT`. Never ask for the dtype "str": pandas 2 turns its gaps into "nan".
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))

# Arrow strings whose gap is NaN, which pandas 3 calls "str".
TEXT = pd.StringDtype("pyarrow_numpy") if _VERSION < (2, 3) else pd.StringDtype("pyarrow", np.nan)


def is_text(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.StringDtype) and values.dtype.na_value is not pd.NA


def holds_strings(values: pd.Series) -> bool:
    """Whether it is text in any of the types that pandas has for it."""
    return isinstance(values.dtype, pd.StringDtype) or (
        values.dtype == object and types.infer_dtype(values) == "string"
    )


def with_text(frame: pd.DataFrame) -> pd.DataFrame:
    """With strings as `TEXT`, whichever pandas made, wrote or read them."""
    return frame.astype({name: TEXT for name, values in frame.items() if holds_strings(values)})


def usual_text() -> np.dtype | pd.StringDtype:
    """The type that this pandas gives to text. A user's code expects it, and a later pandas can unpickle it."""
    return pd.Series([""]).dtype


def as_usual(values: pd.Series) -> pd.Series:
    """A column on its way out of dechurn: on pandas 2, text becomes objects."""
    return values.astype(usual_text()) if is_text(values) else values


def with_usual_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype({name: usual_text() for name, values in frame.items() if is_text(values)})


def with_plain_types(table: pa.Table) -> pa.Table:
    """Polars has views of strings and unsigned codes, and DuckDB intervals, which little of Arrow or pandas takes."""

    def plain(cells: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(cells.type):
            return pa.DictionaryArray.from_arrays(cells.indices.cast(pa.int32()), plain(cells.dictionary))
        if pa.types.is_interval(cells.type):
            spans = [each and timedelta(30 * each[0] + each[1], each[2] / 1e9) for each in cells.to_pylist()]
            return pa.array(spans, pa.duration("us"))
        return pa.array(cells.to_pylist(), _without_views(cells.type)) if "_view" in str(cells.type) else cells

    odd = [bool(re.search("dictionary|_view|interval", str(field.type))) for field in table.schema]
    columns = [
        pa.chunked_array(list(map(plain, column.chunks))) if is_odd and column.chunks else column
        for column, is_odd in zip(table.columns, odd, strict=True)
    ]
    return pa.table(columns, names=table.column_names)


def _without_views(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_nested(kind) or pa.types.is_dictionary(kind):
        inner = _without_views(kind.value_type)
        return inner if pa.types.is_dictionary(kind) else pa.large_list(inner)
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)


def to_moments(words: pd.Series, form: str) -> np.ndarray:
    """UTC datetime64[us], and NaT for a word that is not in this `format` of `pandas.to_datetime`."""
    parsed = pd.to_datetime(words, format=form, utc=True, errors="coerce")
    moments = parsed.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
    if _VERSION < (3, 0):  # it parses to nanoseconds, which reach only from 1677 to 2262
        for row, word in zip(np.flatnonzero(failed := np.isnat(moments)), words[failed], strict=True):
            with suppress(ValueError):
                moments[row] = _far_moment(word, form)
    return moments


def _far_moment(word: str, form: str) -> np.datetime64:
    if "%" in form:
        return pd.Timestamp(datetime.strptime(word, form)).to_datetime64()
    try:
        return pd.to_datetime(word, format=form).to_datetime64()
    except pd.errors.OutOfBoundsDatetime:
        return pd.Timestamp(word).to_datetime64()
