"""Read a request's rows, in any form that MLflow passes on."""

import io
from collections.abc import Mapping, Sequence
from functools import cache
from types import NoneType, SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from .arrow_frames import from_arrow
from .classifier import Classifier
from .columns import Column, Columns, Rows, find_columns
from .csv_requests import columns_of_csv
from .errors import InputError
from .names import match_columns
from .values import Array, array_of


def rows_of(request: Any, model: Classifier) -> Rows:
    """CSV comes as a StringIO, and a `dataframe_split` as a namespace: types that every release's runtime shares."""
    if isinstance(request := from_arrow(request), pd.DataFrame):
        return request
    wanted = model.columns
    if isinstance(request, io.StringIO):
        return columns_of_csv(request.getvalue(), model)
    if isinstance(request, SimpleNamespace):
        return _from_split(request.dataframe_split, wanted)
    if isinstance(request, pd.Series):
        return request.to_frame(wanted[0] if request.name is None else request.name)
    if isinstance(request, Mapping):
        if all(pd.api.types.is_list_like(values) and not isinstance(values, Mapping) for values in request.values()):
            return _from_columns(list(request), list(request.values()), wanted)
        return _from_records([request], wanted)
    rows = list(request) if pd.api.types.is_list_like(request) else [request]
    if all(isinstance(row, Mapping) for row in rows):
        return _from_records(rows, wanted)
    if len(wanted) == 1 and not any(map(pd.api.types.is_list_like, rows)):
        return _from_columns(wanted, [rows], wanted)
    raise InputError(
        "The model finds its columns by name, and the request has no names.",
        "Send an object for each row, a list for each column, or a dataframe_split.",
    )


def _from_split(body: Any, wanted: list[str]) -> Columns:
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
    return _from_columns(names, [[row[n] for row in rows] for n in range(len(names))], wanted)


def _from_records(records: Sequence[Mapping[Any, Any]], wanted: list[str]) -> Columns:
    """Match each record's names by themselves. A name that it leaves out, and another has, is a missing value."""
    keys_in = cache(lambda keys: match_columns(wanted, keys))
    rows = [{name: record[key] for name, key in keys_in(tuple(record)).items()} for record in records]
    names = [name for name in wanted if not rows or any(name in row for row in rows)]
    return _from_columns(names, [[row.get(name) for row in rows] for name in names], wanted)


def _from_columns(names: list[Any], columns: list[Any], wanted: list[str]) -> Columns:
    if len(lengths := sorted(set(map(len, columns)))) > 1:
        raise InputError(
            f"The request's columns have from {lengths[0]} to {lengths[-1]} values.", "Give each one value a row."
        )
    places = zip(wanted, find_columns(wanted, list(map(str, names))), strict=True)
    return Columns({name: Column(name, _array(columns[place])) for name, place in places}, lengths[0])


def _array(values: Any) -> Array:
    """Give values the dtype that pandas would, but keep every digit of a long whole number beside a missing value."""
    if isinstance(values, np.ndarray | pd.Series) and values.ndim == 1:
        return array_of(pd.Series(values))
    types = set(map(type, values := list(values)))
    if any(isinstance(value, int) and abs(value) >= 2**53 for value in values):
        return array_of(pd.Series(values, dtype=object))
    if types & {int, float} and types <= {int, float, NoneType}:
        return np.array(values, np.int64 if types == {int} else float)
    return array_of(pd.Series(values))
