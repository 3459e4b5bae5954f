"""Recognise a file's format by its content, and read it as blocks of rows."""

import datetime as dt
import io
import itertools
import json
import lzma
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq

from churn_core.errors import InputError, listed
from churn_core.findings import note
from churn_core.runtime.arrow_frames import with_plain_types
from churn_core.runtime.names import fold, match_columns
from churn_core.runtime.values import spell
from churn_core.tables.delimited import read_delimited
from churn_core.tables.layout import SAMPLE_ROWS, Block, Request, check_names, data_rows, find_layout
from churn_core.tables.sources import Part
from churn_core.tables.text import Text

_BLOCK_ROWS = 65_536
# SyntaxError is the base of XML parse errors.
_DAMAGE = (EOFError, SyntaxError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, OSError)
_MAGIC = {
    "parquet": rb"PAR1[\0-\x08\x15\x16]",
    "arrow": rb"ARROW1\0",
    "arrow stream": rb"\xff{4}",
    "feather": rb"FEA1\0",
    "orc": rb"ORC.{0,40}[\0-\x08]",
    "avro": rb"Obj\x01",
    "stata": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0",
    "xlsx": rb"PK\x03\x04",
}
_NATIVE = {
    bool: "bool",
    int: "int",
    float: "float",
    dt.datetime: "date",
    dt.date: "date",
    dict: "nested",
    list: "nested",
}


def read_blocks(part: Part, request: Request) -> Iterator[Block]:
    """Read one file. A file with columns gives at least one block, though it may have no rows."""
    try:
        yield from _explained_blocks(part, request)
    except InputError:
        part.check_unchanged()  # a half-written file looks malformed
        raise
    part.check_unchanged()


def _explained_blocks(part: Part, request: Request) -> Iterator[Block]:
    try:
        with part.open() as stream:
            for block in _blocks(stream, part.name, request):
                part.check_unchanged()
                table = block.cells
                for key, value in part.partition.items():
                    if key not in table.column_names:
                        table = table.append_column(key, pa.repeat(value, len(table)))
                yield replace(block, cells=table)
    except UnicodeError as error:
        raise InputError(
            f"{part.name} cannot be decoded: {error}.",
            "Pass its encoding with --encoding, or save it as UTF-8.",
        ) from error
    except PermissionError as error:
        raise InputError(f"Cannot read {part.name}: permission denied.", "Check its permissions.") from error
    except pa.ArrowNotImplementedError as error:
        raise InputError(f"Cannot read {part.name}: {error}", "Export such a column with a more usual type.") from error
    except _DAMAGE as error:
        raise InputError(
            f"Cannot read {part.name}: {error}", "It may be damaged or cut short. Export or copy it again."
        ) from error


def _blocks(stream: Any, file: str, request: Request) -> Iterator[Block]:
    head = stream.peek(80)
    if kind := next((kind for kind, start in _MAGIC.items() if re.match(start, head, re.DOTALL)), None):
        seekable = stream if stream.seekable() else io.BytesIO(stream.read())
        return _read_workbook(seekable, file, request) if kind == "xlsx" else _read_typed(seekable, file, request, kind)
    text = Text(stream, file, request)
    if text.pending.startswith("version https://git-lfs"):
        raise InputError(f"{file} is a Git LFS pointer, not the data.", "Run git lfs pull.")
    if re.match(r"\s*<(!doctype|html|\?xml)", text.pending, re.I):
        raise InputError(f"{file} is HTML or XML, not a table.", "Export or download it as CSV.")
    if re.match(r'\s*(\[\s*)?\{\s*["}]', text.pending):
        return _read_json(text, file)
    return read_delimited(text, file, request)


def _typed_batches(
    stream: Any, kind: str, chosen: Callable[[pa.Schema], list[str]], row_groups: range | None
) -> tuple[pa.Schema, Iterator[Any]]:
    if kind == "parquet":
        parquet = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
        schema = parquet.schema_arrow
        batches = parquet.iter_batches(_BLOCK_ROWS, row_groups, columns=chosen(schema), use_threads=False)
        spans = [column.path for column in parquet.schema if column.converted_type == "INTERVAL"]
        return schema, (_with_intervals(pa.table(batch), spans) for batch in batches)
    if kind == "arrow":
        return (arrow := pa.ipc.open_file(stream)).schema, map(arrow.get_batch, range(arrow.num_record_batches))
    if kind == "arrow stream":
        return (reader := pa.ipc.open_stream(stream)).schema, iter(reader)
    if kind == "orc":
        from pyarrow.orc import ORCFile

        schema = pa.schema(map(_with_sparks_type, (orc := ORCFile(stream)).schema))
        return schema, (pa.table(orc.read_stripe(number)).cast(schema) for number in range(orc.nstripes))
    if kind == "avro":
        import fastavro

        table = pa.Table.from_pylist(list(fastavro.reader(stream)))
    elif kind == "feather":
        table = pyarrow.feather.read_table(stream)
    else:
        table = pa.Table.from_pandas(pd.read_stata(stream), preserve_index=False)
    return table.schema, iter([table])


def _with_sparks_type(field: pa.Field) -> pa.Field:
    """In ORC, Spark writes a time with no zone as an integer of microseconds, and names its real type beside it."""
    named = (field.metadata or {}).get(b"spark.sql.catalyst.type")
    return field.with_type(pa.timestamp("us")) if named == b"timestamp_ntz" else field


def _with_intervals(table: pa.Table, names: list[str]) -> pa.Table:
    """Decode Parquet's INTERVAL columns, whose months, days and milliseconds Arrow leaves as twelve bytes."""
    for name in set(names).intersection(table.column_names):
        parts = [each and struct.unpack("<3I", each) for each in table[name].to_pylist()]
        spans = pa.array([each and (*each[:2], each[2] * 10**6) for each in parts], pa.month_day_nano_interval())
        table = table.set_column(table.column_names.index(name), name, spans)
    return table


def _read_typed(stream: Any, file: str, request: Request, kind: str) -> Iterator[Block]:
    def chosen(schema: pa.Schema) -> list[str]:
        check_names([name.strip() for name in schema.names], file)
        names = [name for name in schema.names if not re.fullmatch(r"__index_level_\d+__", name)]
        return [name for name in names if request.only is None or fold(name) in request.only] or names[:1]

    try:
        schema, batches = _typed_batches(stream, kind, chosen, request.row_groups)
    except (ValueError, struct.error, IndexError) as error:
        raise error if isinstance(error, InputError) else EOFError(error) from None
    names = chosen(schema)
    tables = (with_plain_types(pa.table(batch).select(names)) for batch in batches)
    native = {name.strip(): _native_type(schema.field(name).type) for name in names}
    ranges = _named_ranges(schema)
    # Parquet stores a categorical column of numbers as plain numbers.
    described = (schema.pandas_metadata or {}).get("columns", [])
    categories = {column["field_name"] for column in described if column["pandas_type"] == "categorical"}
    dtypes = {column["field_name"]: column["numpy_type"] for column in described if column["field_name"] in names}
    dtypes = {name.strip(): dtype for name, dtype in dtypes.items() if re.fullmatch(r"U?Int\d+|boolean", dtype)}
    row = request.first_row
    for table in itertools.chain([next(tables, with_plain_types(schema.empty_table()))], tables):
        table = pa.table({n.strip(): table[n].dictionary_encode() if n in categories else table[n] for n in names})
        positions = np.arange(row, row + len(table))
        for name, index in ranges.items():
            table = table.add_column(0, name, pa.array(index["start"] + index["step"] * positions))
        types = native | dict.fromkeys(ranges, "int")
        yield Block(table, positions + 1, file, native=types, dtypes=dtypes, has_nulls=True)
        row += len(table)


def _named_ranges(schema: pa.Schema) -> dict[str, Any]:
    """Find a named RangeIndex, which pandas saves as metadata and not as a column."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = {str(index["name"]): index for index in indexes if isinstance(index, dict) and index["name"]}
    return {name: index for name, index in ranges.items() if name not in schema.names}


def _native_type(stored: pa.DataType) -> str:
    if pa.types.is_dictionary(stored):
        stored = stored.value_type
    if pa.types.is_decimal(stored):
        return "float" if stored.scale else "int"
    tests = {
        "bool": pa.types.is_boolean(stored),
        "int": pa.types.is_integer(stored),
        "float": pa.types.is_floating(stored),
        "date": pa.types.is_timestamp(stored) or pa.types.is_date(stored),
        "nested": pa.types.is_nested(stored),
    }
    return next((name for name, passed in tests.items() if passed), "text")


def _read_json(text: Text, file: str) -> Iterator[Block]:
    chunks, first = text.chunks(), 1
    head = next(chunks)
    if head.lstrip().startswith("["):
        records = _load(head + "".join(chunks), file, first)
        yield _record_block(dict(enumerate(records, 1)), file, "record")
        return
    for chunk in itertools.chain([head], chunks):
        lines = enumerate(chunk.split("\n"), first)
        yield _record_block({n: _load(line, file, n) for n, line in lines if line.strip()}, file, "line")
        first += chunk.count("\n")


def _load(text: str, file: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{file}, line {line + getattr(error, 'lineno', 1) - 1}: not valid JSON ({getattr(error, 'msg', error)}).",
            "Write one complete object a line.",
        ) from error


def _record_block(records: dict[int, Any], file: str, unit: str) -> Block:
    for number, record in records.items():
        if not isinstance(record, dict) or (record and all(isinstance(v, dict | list) for v in record.values())):
            raise InputError(
                f"{file}, {unit} {number}: not an object of column names and values.",
                'Write one object a row, as to_json(orient="records", lines=True) does.',
            )
    keys = list(dict.fromkeys(itertools.chain.from_iterable(records.values())))
    check_names([key.strip() for key in keys], file)
    columns = {key.strip(): [record.get(key) for record in records.values()] for key in keys}
    table = pa.table({key: _with_nulls(values) for key, values in columns.items()})
    native = {key: _native_of(values) for key, values in columns.items()}
    return Block(table, np.array(list(records), int), file, unit, native=native, has_nulls=True)


def _with_nulls(values: Sequence[Any]) -> pa.Array:
    words = (
        word if word or isinstance(value, str) else None for value, word in zip(values, _spelled(values), strict=True)
    )
    return pa.array(words, pa.large_string())


def _read_workbook(stream: Any, file: str, request: Request) -> Iterator[Block]:
    import openpyxl  # slow to import, and seldom needed

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it skips
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (KeyError, ValueError, TypeError) as error:
            raise InputError(f"{file} is a damaged workbook: {error}", "Save it again.") from error
        sheet = _pick_sheet(book.worksheets, file, request)
        skipped = request.options.skip_rows or 0
        values = list(sheet.iter_rows(min_row=skipped + 1, values_only=True))
    rows = [_spelled(row) for row in values]
    while rows and not any(rows[-1]):
        rows.pop()
    width = max(map(len, rows), default=0)
    layout = find_layout([row + [""] * (width - len(row)) for row in rows[:SAMPLE_ROWS]], file, request)
    columns = itertools.zip_longest(*values[layout.start :])
    native = {name: _native_of(column) for name, column in zip(layout.names, columns, strict=False) if name}
    lines = np.arange(layout.start, len(rows)) + skipped + 1
    block = Block(layout.table(rows[layout.start :]), lines, file, native=native)
    return data_rows([block], layout, request.notes)


def _pick_sheet(worksheets: list[Any], file: str, request: Request) -> Any:
    sheets = {sheet.title: sheet for sheet in worksheets}
    for sheet in worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size
    if wanted := request.options.sheet:
        if found := match_columns([wanted], sheets):
            return sheets[found[wanted]]
        raise InputError(f'{file} has no sheet "{wanted}".', f"Pass --sheet with one of {listed(sheets)}.")
    scores = {}
    for title, sheet in sheets.items():
        rows = [_spelled(row) for row in sheet.iter_rows(max_row=50, values_only=True)]
        if sheet.sheet_state == "visible" and any(map(any, rows)):
            is_table = sum(sum(map(bool, row)) > 1 for row in rows) > 2
            scores[title] = (max(map(request.hits, rows)), is_table)
    title = max(scores, key=scores.__getitem__, default=next(iter(sheets)))
    if len(scores) > 1:
        request.notes.append(note("sheet", sheet=title, sheets=list(scores)))
    return sheets[title]


def _spelled(values: Sequence[Any]) -> list[str]:
    # A huge float keeps its exponent, or it would pass for a long id.
    return [repr(v) if isinstance(v, float) and abs(v) > 2**53 else spell(v) for v in values]


def _native_of(values: Iterable[Any]) -> str:
    found = {_NATIVE.get(kind, "text") for kind in set(map(type, values)) - {type(None)}}
    return "float" if found == {"int", "float"} else found.pop() if len(found) == 1 else "text"
