"""Read a DataFrame's columns as a file's are read. Served models do this on every request."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.errors import InputError, listed
from churn_core.tables.cells import as_text, distinct_words
from churn_core.tables.columns import Batch, ColumnParser
from churn_core.tables.compat import with_plain_types
from churn_core.tables.conventions import Conventions
from churn_core.tables.dates import looks_like_date
from churn_core.tables.numbers import in_both_precisions, plain_numbers
from churn_core.tables.options import ReadOptions
from churn_core.tables.schema import Schema


def as_arrow(table: Any) -> pa.Table | None:
    """None for a frame of pandas, a single column, and all that is no frame."""
    if isinstance(table, pd.DataFrame | pd.Series) or not hasattr(table, "__arrow_c_stream__"):
        return None
    is_column = hasattr(table, "dtype") or hasattr(table, "type")
    return None if is_column and not hasattr(table, "columns") else with_plain_types(pa.table(table))


def from_arrow(table: Any) -> Any:
    """A DataFrame for any other frame that Arrow can take, such as Polars' or DuckDB's. All else is left as it is."""
    if (cells := as_arrow(table)) is None:
        return table
    columns = [column.to_pandas(date_as_object=False, integer_object_nulls=_is_long(column)) for column in cells]
    return pd.DataFrame(dict(enumerate(columns))).set_axis(cells.column_names, axis=1)


def _is_long(column: pa.ChunkedArray) -> bool:
    """Whether floats would lose digits of it."""
    return pa.types.is_integer(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53


def learn_frame(frame: pd.DataFrame, known: Schema, inherited: Conventions) -> tuple[pd.DataFrame, Schema, Conventions]:
    """Training rows in their kinds, with those kinds and how they were written."""
    parser = ColumnParser(dict(known), ReadOptions(), inherited, "whole")
    typed = _convert(frame, parser)
    guessed = [name for name in frame if name not in known and parser.kinds[name] == "number"]
    if commas := [name for name in guessed if parser.conventions.styles.get((name, ",")) == ","]:
        warnings.warn(
            f'{listed(commas)} is read as numbers with a decimal comma. If it holds codes, use astype("category").',
            stacklevel=4,
        )
    return typed, {name: parser.kinds[name] for name in frame}, parser.conventions


def read_frame(frame: pd.DataFrame, schema: Schema, conventions: Conventions) -> pd.DataFrame:
    """The columns of `schema` in their kinds. No row's values depend on another's."""
    parser = ColumnParser(dict(schema), ReadOptions(), conventions, "request" if conventions.recorded else "stream")
    return _convert(frame[list(schema)], parser)


def without_marks(frame: pd.DataFrame, marks: tuple[str, ...]) -> pd.DataFrame:
    """The cells as they are, but for those that mean missing."""
    numbers = in_both_precisions(plain_numbers(pa.array(marks, pa.large_string())))
    found = {name: cells.isin(numbers) | as_text(cells).isin(marks) for name, cells in frame.items() if marks}
    return frame.assign(**{name: frame[name].mask(rows) for name, rows in found.items() if rows.any()})


def _convert(frame: pd.DataFrame, parser: ColumnParser) -> pd.DataFrame:
    frame = frame.reset_index(drop=True)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            parser.kinds.setdefault(name, "text")
    cells = {name: _cells(values, parser.kinds.get(name)) for name, values in frame.items()}
    batch = Batch(cells, "The table", lambda row: f"Row {row + 1}", None)
    return pd.DataFrame({name: _column(name, batch, parser) for name in frame}, frame.index, copy=False)


def _cells(values: pd.Series, kind: str | None) -> pa.Array:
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
        if guessed and not looks_like_date(batch.columns[name].drop_null()).all():
            warnings.warn(f"{error.cause} It is learned as text; convert it first if it is not.", stacklevel=7)
            parser.kinds[name] = "text"
            return parser.convert(name, batch)
        remedy = "Write dates as YYYY-MM-DD and numbers with a decimal point, and leave a missing value empty."
        raise InputError(error.cause, remedy) from None
