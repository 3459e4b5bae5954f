"""Raw columns: a file's values as pandas would read them, for models that were not trained on dechurn's parsing.

They are kept beside the typed columns, under names that no user's column has. A DataFrame needs no extra columns, since
its own are already raw.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.runtime.columns import raw_name
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.csv_requests import NOT_A_PLAIN_NUMBER, TRUTHS
from churn_core.runtime.specs import PANDAS_NA
from churn_core.tables.compat import TEXT
from churn_core.tables.numbers import matches


def raw_columns_in(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` that has a raw column in `frame` to that column's name."""
    return {name: raw_name(name) for name in names if raw_name(name) in frame.columns}


def as_raw_column(
    cells: pa.Array,
    typed: np.ndarray | pd.Series,
    *,
    native: str | None,
    is_text: bool,
    comma: bool,
    na: Iterable[str],
    keeps_empty: np.ndarray,
) -> pd.Series | None:
    """Return a column as pandas would read it, or None if that is the same as `typed`.

    `native` is its type in a format that has types, `is_text` says that digits in it are not numbers, `comma` says that
    its decimal mark is a comma, and `keeps_empty` marks the rows in which an empty string is a value, and not missing.
    """
    if pa.types.is_decimal(cells.type) and typed.dtype.kind == "f":  # no learner takes Python's decimals
        return None
    if cells.type != pa.large_string():
        as_typed = cells.type == pa.null() or (cells.type == pa.float64() and not pc.any(pc.is_inf(cells)).as_py())
        return None if as_typed else _stored(cells)
    if native == "date" and typed.dtype.kind == "M":
        return None
    missing = pc.is_in(cells, pa.array(PANDAS_NA if native is None else [""], cells.type))
    if keeps_empty.any():
        missing = pc.and_not(missing, pc.and_(pc.equal(cells, ""), pa.array(keeps_empty)))
    if na := list(na):
        missing = pc.or_(missing, pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(na, cells.type)))
    cells = pc.if_else(missing, None, cells)
    if native != "text":
        if typed.dtype.kind == "f" and not matches(cells, NOT_A_PLAIN_NUMBER["," if comma else "."]).any():
            whole = not np.isnan(typed).any() and not matches(cells, "[.,eE]").any() and np.abs(typed).max() < 2**53
            return pd.Series(typed.astype(np.int64)) if whole else None
        if pc.all(pc.is_in(cells.drop_null(), pa.array(list(TRUTHS), cells.type))).as_py():
            return pd.Series(cells.to_pandas().map(TRUTHS))
        for number in () if is_text else (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                pc.cast(cells[:100], number)  # a cast that fails is slow, so try a few first
                return pc.cast(cells, number).to_pandas()
    return pd.Series(pd.array(cells, dtype=TEXT))


def record_gaps(conventions: Conventions, name: str, raw: pd.Series) -> None:
    """Record that a text column has empty strings, and whether they or its nulls are what a CSV's empty cell means."""
    empty, missing = (raw == "").sum(), raw.isna().sum()
    if empty or (missing and (name, "") in conventions.styles):
        conventions.styles[name, ""] = "text" if empty > missing else "missing"


def _stored(values: pa.Array) -> pd.Series:
    if pa.types.is_dictionary(values.type):  # the order of its categories would depend on the batch
        return values.dictionary_decode().to_pandas(integer_object_nulls=True).astype("category")
    return values.to_pandas()
