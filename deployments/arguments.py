"""Turn a Python call's arguments into settings, which hold names and paths in place of objects."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, get_origin

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
from pydantic import BaseModel

from churn_core.errors import InputError, told
from churn_core.learners.nesting import adjusted
from churn_core.learners.passed_estimators import registered_for_call
from churn_core.runtime.arrow_frames import as_arrow
from churn_core.runtime.names import match_columns
from churn_core.settings_file import PATH_SETTINGS, frame_file, load_settings
from churn_core.tables.text_values import as_text

S = TypeVar("S", bound=BaseModel)
ROLES = ("target", "id", "group", "time", "weight")


@contextmanager
def settings_from(
    kind: type[S], given: Mapping[str, Any], roles: Callable[[S], Collection[str] | None] = lambda _: ()
) -> Iterator[S]:
    """Yield validated settings, with frames written to temporary files and estimators replaced by names.

    `roles` returns the names of the index levels that count as columns, or None for all. It is called only if a frame
    has a named index.
    """
    with ExitStack() as stack:
        folder, frames, values = Path(stack.enter_context(TemporaryDirectory(prefix="dechurn-"))), {}, {}
        for name, value in given.items():
            if isinstance(value, PathLike):
                value = fspath(value)
            elif isinstance(value, date):
                value = value.isoformat()
            if value is None or isinstance(value, str):
                pass
            elif name in (*PATH_SETTINGS, "file"):
                path = folder / frame_file(name)
                frames[path], value = _frame(name, value), str(path)
            elif name in ("learner", "source"):
                value = stack.enter_context(registered_for_call(_unfitted(value) if name == "learner" else value))
            values[name] = _as_typed(kind, name, value)
        settings = load_settings(kind, values.pop("config", None), **values)
        wanted = cache(lambda: roles(settings))
        for path, frame in frames.items():
            table = _as_table(with_index(frame, wanted)) if isinstance(frame, pd.DataFrame) else frame
            pyarrow.feather.write_feather(table, path, compression="uncompressed")
        yield settings


def _frame(name: str, value: Any) -> pd.DataFrame | pa.Table:
    if (table := as_arrow(value)) is not None:
        return table
    if not isinstance(value, pd.DataFrame):
        raise InputError(
            f"{'labels' if name == 'file' else name} is a {type(value).__name__}, not a table.",
            "Pass a path, a URL, or a frame of pandas, Polars, DuckDB or PyArrow; collect a lazy one first. "
            "Labels are a column of it, which target names.",
        )
    return value


def _unfitted(learner: Any) -> Any:
    try:
        if isinstance(learner, type) or not all(hasattr(learner, each) for each in ("fit", "get_params")):
            raise TypeError("it is no instance with fit and get_params")
        return adjusted(learner)
    except Exception as error:
        raise InputError(
            f"Cannot use this {type(learner).__name__} as the learner: {told(error)}.",
            "Pass a scikit-learn-compatible estimator, such as LGBMClassifier(). A fitted booster can be adopted.",
        ) from error


def _as_typed(kind: type[BaseModel], name: str, value: Any) -> Any:
    """Convert a Python argument to the form that its flag would give.

    Column names and missing-value markers may be numbers, and a single value may stand for a list of one.
    """
    if value is None or name not in kind.model_fields or name in ("param", "max_flip", "min_recall"):
        return [value] if name == "param" and isinstance(value, str) else value
    if get_origin(kind.model_fields[name].annotation) is not list:
        return _column_name(name, value) if name in ROLES else value
    if isinstance(value, Mapping):
        return [f"{found}={meant}" for found, meant in value.items()]
    return list(map(str, value if pd.api.types.is_list_like(value) else [value]))


def _column_name(role: str, value: Any) -> Any:
    if pd.api.types.is_list_like(value) and not isinstance(value, tuple):
        raise InputError(
            f"{role} is a {type(value).__name__}, not a column's name.",
            f'Make it a column of the table, as in frame.assign({role}=values), and pass {role}="{role}".',
        )
    return str(value) if isinstance(value, int | np.integer | tuple) else value


def with_index(frame: pd.DataFrame, wanted: Callable[[], Collection[str] | None]) -> pd.DataFrame:
    """Return the frame with the `wanted` levels of its index as columns. An index is not a feature by default."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels and (names := wanted()) is not None:
        levels = [name for name in levels if match_columns(names, [str(name)])]
    return frame.reset_index(levels) if levels else frame


def _as_table(frame: pd.DataFrame) -> pa.Table:
    """Convert a frame to Arrow, with the part of pandas' metadata that identifies nullable dtypes such as Int64."""
    names = list(map(str, frame.columns))
    described = [
        {"field_name": name, "pandas_type": None, "numpy_type": str(dtype)}
        for name, dtype in zip(names, frame.dtypes, strict=True)
    ]
    metadata = {"pandas": json.dumps({"columns": described})}
    return pa.table([_as_array(values) for _, values in frame.items()], names=names, metadata=metadata)


def _as_array(values: pd.Series) -> pa.Array:
    """Convert a column to Arrow as a Parquet file would store it.

    Values with no file type, such as mixed types or intervals, become text.
    """
    try:
        array = pa.array(values)
        if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    strings = pa.array(as_text(values), pa.large_string())
    return strings.dictionary_encode() if isinstance(values.dtype, pd.CategoricalDtype) else strings
