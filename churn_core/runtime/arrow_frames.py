"""Take the frames of other libraries, such as Polars and DuckDB. Only these need PyArrow, so it is imported late."""

import re
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from .errors import InputError


def as_arrow(table: Any) -> Any:
    """Return a `pyarrow.Table`; None for a frame of pandas, a single column, and all that is no frame."""
    if isinstance(table, pd.DataFrame | pd.Series) or not hasattr(table, "__arrow_c_stream__"):
        return None
    import pyarrow as pa

    is_column = hasattr(table, "dtype") or hasattr(table, "type")
    try:
        return None if is_column and not hasattr(table, "columns") else with_plain_types(pa.table(table))
    except pa.ArrowInvalid as error:
        raise InputError(f"Arrow cannot read the frame: {error}", "Cast such a column, as Int128 to Int64.") from error


def from_arrow(table: Any) -> Any:
    """Make a DataFrame of any other frame that Arrow can take. All else is left as it is."""
    if (arrow := as_arrow(table)) is None:
        return table
    import pyarrow as pa
    import pyarrow.compute as pc

    def as_series(column: Any) -> pd.Series:
        too_long_for_floats = pa.types.is_integer(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53
        return column.to_pandas(date_as_object=False, integer_object_nulls=too_long_for_floats)

    return pd.DataFrame(dict(enumerate(map(as_series, arrow)))).set_axis(arrow.column_names, axis=1)


def with_plain_types(table: Any) -> Any:
    """Replace Polars' views and unsigned codes, and DuckDB's intervals and infinite dates, which pandas lacks."""
    import pyarrow as pa

    def without_views(kind: Any) -> Any:
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(without_views(field.type)) for field in kind])
        if pa.types.is_nested(kind) or pa.types.is_dictionary(kind):
            inner = without_views(kind.value_type)
            return inner if pa.types.is_dictionary(kind) else pa.large_list(inner)
        return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(kind), kind)

    def plain(values: Any) -> Any:
        if pa.types.is_dictionary(values.type):
            return pa.DictionaryArray.from_arrays(values.indices.cast(pa.int32()), plain(values.dictionary))
        if pa.types.is_interval(values.type):
            spans = [each and timedelta(30 * each[0] + each[1], each[2] / 1e9) for each in values.to_pylist()]
            return pa.array(spans, pa.duration("us"))
        if str(values.type).startswith(("date32", "timestamp")):  # infinity is the largest integer of its width
            counts = values.view(f"int{(bits := values.type.bit_width)}").fill_null(0).to_numpy()
            infinite = abs(counts) == 2 ** (bits - 1) - 1
            return values.take(pa.array(np.arange(len(values)), mask=infinite)) if infinite.any() else values
        return pa.array(values.to_pylist(), without_views(values.type)) if "_view" in str(values.type) else values

    def plain_column(column: Any) -> Any:
        if str(column.type) == "time64[us]" and 86_400 * 10**6 in column.cast("int64").to_numpy():  # 24:00:00
            return column.cast("int64").cast("duration[us]")
        may_change = column.chunks and re.search("dictionary|_view|interval|^date32|^timestamp", str(column.type))
        return pa.chunked_array(list(map(plain, column.chunks))) if may_change else column

    return pa.table(list(map(plain_column, table.columns)), names=table.column_names)
