"""Read a request's rows, in any form that MLflow passes on, as `dechurn predict` reads a file's."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from churn_core.errors import InputError
from churn_core.models.model import Classifier
from churn_core.tables.cells import as_text
from churn_core.tables.conventions import Conventions
from churn_core.tables.frames import from_arrow, read_frame
from churn_core.tables.quoting import quotes_all_text, quotes_header, with_doubled_quotes
from churn_core.tables.raw_columns import as_given, raw_name
from churn_core.tables.schema import match_columns


@dataclass(frozen=True)
class Csv:
    text: str


@dataclass(frozen=True)
class Split:
    """A `dataframe_split`: column names, and a list of values for each row."""

    body: Any


def rows_of(request: Any, model: Classifier) -> pd.DataFrame:
    if isinstance(request, Csv):
        return _as_from_a_file(model.own_columns(_csv_cells(request.text, model.conventions)), model)
    if isinstance(request, Split):
        return _from_split(request.body)
    if isinstance(request, pd.Series):
        return request.to_frame(model.columns[0] if request.name is None else request.name)
    if isinstance(request := from_arrow(request), pd.DataFrame):
        return request
    if isinstance(request, Mapping):
        lists = [pd.api.types.is_list_like(cells) and not isinstance(cells, Mapping) for cells in request.values()]
        if all(lists):
            return _from_columns(list(request), list(request.values()))
        return _from_records([request], model.columns)
    rows = list(request) if pd.api.types.is_list_like(request) else [request]
    if all(isinstance(row, Mapping) for row in rows):
        return _from_records(rows, model.columns)
    if len(model.columns) == 1 and not any(map(pd.api.types.is_list_like, rows)):
        return _from_columns(model.columns, [rows])
    raise InputError(
        "The model finds its columns by name, and the request has no names.",
        "Send an object for each row, a list for each column, or a dataframe_split.",
    )


def _from_split(body: Any) -> pd.DataFrame:
    names, rows = (body.get("columns"), body.get("data")) if isinstance(body, dict) else (None, None)
    if not (
        isinstance(names, list)
        and isinstance(rows, list)
        and all(isinstance(row, list) and len(row) == len(names) for row in rows)
    ):
        raise InputError(
            "The dataframe_split is not a table.",
            'Give it "columns", and in "data" a list of that length for each row.',
        )
    return _from_columns(names, [[row[n] for row in rows] for n in range(len(names))])


def _from_records(records: Sequence[Mapping[Any, Any]], wanted: list[str]) -> pd.DataFrame:
    """Each record's names are matched by themselves. One that it leaves out, and another has, is a gap."""
    keys_in = cache(lambda keys: match_columns(wanted, keys))
    rows = [{name: record[key] for name, key in keys_in(tuple(record)).items()} for record in records]
    names = [name for name in wanted if not rows or any(name in row for row in rows)]
    return _from_columns(names, [[row.get(name) for row in rows] for name in names])


def _from_columns(names: list[Any], columns: list[Any]) -> pd.DataFrame:
    if len(lengths := sorted(set(map(len, columns)))) > 1:
        raise InputError(
            f"The request's columns have from {lengths[0]} to {lengths[-1]} values.", "Give each one value a row."
        )
    cells = {number: _series(values).reset_index(drop=True) for number, values in enumerate(columns)}
    return pd.DataFrame(cells).set_axis(names, axis=1)


def _series(values: Any) -> pd.Series:
    """Beside a gap, pandas would make a float of a long whole number."""
    if isinstance(values, np.ndarray | pd.Series) and values.ndim == 1:
        return pd.Series(values)
    is_long = any(isinstance(value, int) and abs(value) >= 2**53 for value in values)
    return pd.Series(list(values), dtype=object if is_long else None)


def _csv_cells(text: str, conventions: Conventions) -> pd.DataFrame:
    text = next(with_doubled_quotes(iter([text + "\n"])))
    (header, _, rows), data = text.partition("\n"), text.encode()
    may_be_from_r = conventions.bare_na and not conventions.bare_text and quotes_header(header)
    options = (
        pyarrow.csv.ReadOptions(block_size=len(data), use_threads=False),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
    )
    try:
        names = pyarrow.csv.open_csv(io.BytesIO(data), *options).schema.names
        as_words = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=["NA"],
            strings_can_be_null=may_be_from_r and quotes_all_text(rows),
            quoted_strings_can_be_null=False,
        )
        return from_arrow(pyarrow.csv.read_csv(io.BytesIO(data), *options, as_words)).fillna("")
    except ValueError as error:
        raise InputError(
            f"Cannot read the request: {error}.", "Send a header and rows of equal length, separated by commas."
        ) from error


def _as_from_a_file(cells: pd.DataFrame, model: Classifier) -> pd.DataFrame:
    """A request's text as the file reader would hand it to this model: with twins, if it has code of the user's."""
    schema, conventions = model.schema, model.conventions
    if not model.takes_raw:
        return cells
    columns = {name: as_text(cells[name]) for name in cells} | dict(read_frame(cells, schema, conventions).items())
    for name in cells:
        comma = "," in (conventions.styles.get((name, mark)) for mark in ",.")
        words, is_text = pa.array(cells[name].to_numpy(), pa.large_string()), schema.get(name) == "text"
        given = as_given(words, columns[name], native=None, is_text=is_text, comma=comma, na=conventions.na)
        if given is not None:
            columns[raw_name(name)] = given
    return pd.DataFrame(columns)
