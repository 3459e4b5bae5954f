"""Parse a DataFrame's columns by the same rules as a file's."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_core.errors import InputError, listed
from churn_core.runtime.columns import Columns
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import Schema
from churn_core.tables.columns import Batch, ColumnParser
from churn_core.tables.compat import TEXT
from churn_core.tables.dates import looks_like_date
from churn_core.tables.numbers import as_words
from churn_core.tables.options import ReadOptions
from churn_core.tables.raw_columns import record_gaps
from churn_core.tables.text_values import distinct_words


def learn_frame(frame: pd.DataFrame, known: Schema, inherited: Conventions) -> tuple[pd.DataFrame, Schema, Conventions]:
    """Parse training rows, and return them with the inferred schema and the conventions they were written in."""
    parser = ColumnParser(dict(known), ReadOptions(), inherited, "whole")
    typed = _convert(frame, parser)
    for name in (name for name in frame if name not in known and parser.kinds[name] == "text"):
        record_gaps(parser.conventions, name, frame[name][typed[name].isna().to_numpy()])
    guessed = [name for name in frame if name not in known and parser.kinds[name] == "number"]
    if commas := [name for name in guessed if parser.conventions.styles.get((name, ",")) == ","]:
        warnings.warn(
            f'{listed(commas)} is read as numbers with a decimal comma. If it holds codes, use astype("category").',
            stacklevel=4,
        )
    return typed, {name: parser.kinds[name] for name in frame}, parser.conventions


def read_frame(frame: pd.DataFrame, schema: Schema, conventions: Conventions) -> pd.DataFrame:
    """Parse the columns of `schema` as a model does when it predicts. No row's result depends on another row."""
    columns = Columns.of(frame, list(schema))
    parsed = {name: columns[name].read(kind, conventions) for name, kind in schema.items()}
    return pd.DataFrame(
        {name: pd.array(v, TEXT) if v.dtype == object else v for name, v in parsed.items()}, range(len(frame))
    )


def _convert(frame: pd.DataFrame, parser: ColumnParser) -> pd.DataFrame:
    frame = frame.reset_index(drop=True)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            parser.kinds.setdefault(name, "text")
    columns = {name: _to_arrow(values, parser.kinds.get(name)) for name, values in frame.items()}
    batch = Batch(columns, "The table", lambda row: f"Row {row + 1}", None)
    return pd.DataFrame({name: _column(name, batch, parser) for name in frame}, frame.index, copy=False)


def _to_arrow(values: pd.Series, kind: str | None) -> pa.Array:
    if values.dtype.kind == "M" and kind in (None, "date"):
        return pa.array(pd.to_datetime(values, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]"))
    if values.dtype.kind in "fiub" and kind in (None, "number"):
        numbers = values.to_numpy(np.float64, na_value=np.nan)
        if values.dtype.kind == "f" or kind or not (np.abs(numbers) >= 2**53).any():
            return pa.array(numbers)
    codes, words = distinct_words(values)
    return words.take(codes)


def _column(name: str, batch: Batch, parser: ColumnParser) -> np.ndarray | pd.Series:
    guessed = name not in parser.kinds
    try:
        return parser.convert(name, batch)
    except InputError as error:
        # There are no flags here to say which it is, so a mix of numbers and words is text.
        if guessed and not looks_like_date(as_words(batch.columns[name].drop_null())).all():
            warnings.warn(f"{error.cause} It is learned as text; convert it first if it is not.", stacklevel=7)
            parser.kinds[name] = "text"
            return parser.convert(name, batch)
        remedy = "Write dates as YYYY-MM-DD and numbers with a decimal point, and leave a missing value empty."
        raise InputError(error.cause, remedy) from None
