"""Write a table batch by batch, replacing the target only once all of it is written."""

import gzip
import itertools
import json
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from churn_core.errors import DechurnError, InputError
from churn_core.tables.compat import with_usual_text
from churn_core.tables.spreadsheets import write_workbook

_ARROW, _JSON = (".parquet", ".pq", ".feather", ".arrow"), (".jsonl", ".ndjson")


def write_batches(path: Path, frames: Iterable[pd.DataFrame]) -> int:
    """Write frames with the same columns as one table, and return the number of rows.

    The suffix picks Parquet, Feather, JSON Lines, xlsx or TSV; anything else is CSV. A further ``.gz``
    compresses the text formats.
    """
    zipped, suffix = path.suffix.lower() == ".gz", _format_of(path)
    if path.is_dir() or suffix == ".xls":
        what = "is a folder" if path.is_dir() else "names an old kind of workbook, which dechurn does not write"
        raise InputError(f"{path} {what}.", "Name a .csv, .tsv, .xlsx, .parquet, .feather or .jsonl file.")
    if zipped and suffix in (*_ARROW, ".xlsx"):
        raise InputError(f"{path} would be gzipped, and only text formats can be.", "Leave the .gz out of its name.")
    rows = 0

    def counted() -> Iterator[pd.DataFrame]:
        nonlocal rows
        for frame in frames:
            rows += len(frame)
            yield frame

    target = path.resolve()
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        if path.exists() and not path.is_file():  # a pipe or device cannot be replaced
            _write(path, counted(), suffix, zipped)
            return rows
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(target.stat().st_mode & 0o777 | 0o200 if target.exists() else 0o666)  # a private file stays so
            _write(draft, counted(), suffix, zipped)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DechurnError(
            f"Cannot write {path}: {error.strerror or error}.",
            "Check the folder's permissions and free space, or write elsewhere.",
        ) from error
    return rows


def is_delimited(path: Path) -> bool:
    """Return whether a table written to this path is CSV or TSV, whose cells have no types."""
    return _format_of(path) not in (*_ARROW, *_JSON, ".xlsx")


def _format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _write(path: Path, frames: Iterator[pd.DataFrame], suffix: str, zipped: bool) -> None:
    if suffix in _ARROW:
        _write_arrow(path, frames, parquet=suffix in (".parquet", ".pq"))
    elif suffix == ".xlsx":
        write_workbook(path, frames)
    else:
        with (gzip.open if zipped else open)(path, "wt", encoding="utf-8", newline="") as text:
            _write_text(text, frames, suffix)


def _write_text(stream: IO[str], frames: Iterator[pd.DataFrame], suffix: str) -> None:
    for number, frame in enumerate(frames):
        if suffix in _JSON:
            # DataFrame.to_json would round floats.
            for row in pa.Table.from_pandas(frame, preserve_index=False).to_pylist():
                stream.write(json.dumps(row, ensure_ascii=False, default=str) + "\n")
        else:
            sep = "\t" if suffix == ".tsv" else ","
            # A carriage return is quoted only if lines end with one, so write CRLF, then change it to LF.
            pieces = frame.to_csv(sep=sep, index=False, header=number == 0, lineterminator="\r\n").split('"')
            pieces[::2] = [unquoted.replace("\r\n", "\n") for unquoted in pieces[::2]]
            stream.write('"'.join(pieces))


def _write_arrow(path: Path, frames: Iterator[pd.DataFrame], parquet: bool) -> None:
    tables = (pa.Table.from_pandas(with_usual_text(frame), preserve_index=False) for frame in frames)
    first = next(tables, pa.table({}))
    schema = pa.schema(field.with_type(_lasting_type(field.type)) for field in first.schema)
    with (pq.ParquetWriter if parquet else pa.ipc.new_file)(str(path), schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table.select(schema.names).cast(schema))


def _lasting_type(first: pa.DataType) -> pa.DataType:
    """Pick a type that later batches fit too, though the first was empty or had few categories."""
    if pa.types.is_null(first):
        return pa.large_string()
    return first.value_type if pa.types.is_dictionary(first) else first
