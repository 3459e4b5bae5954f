"""Line up streamed tables by id or by position, in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_core.errors import InputError, listed
from churn_core.findings import Finding, note
from churn_core.tables.compat import TEXT

PARTITIONS = 64
Streams = Mapping[str, Iterator[pd.DataFrame]]


@dataclass
class JoinLog:
    """Rows that did not line up, counted by problem and table."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def record(self, problem: str, table: str, ids: pd.Index | pd.Series) -> None:
        if len(ids):
            self.counts[problem, table] += len(ids)
            self.examples.setdefault((problem, table), list(ids[:3]))

    def total(self, *problems: str) -> int:
        return sum(count for (problem, _), count in self.counts.items() if problem in problems)

    def notes(self) -> list[Finding]:
        return [
            note("unjoined-rows", table=table, problem=problem, count=count, ids=self.examples[problem, table])
            for (problem, table), count in self.counts.items()
        ]


def join_by_position(streams: Streams) -> Iterator[pd.DataFrame]:
    """Join streams row by row, whatever the sizes of their batches, with the row number as `id`."""
    done, held = 0, dict.fromkeys(streams, pd.DataFrame())
    while True:
        held = {name: rows if len(rows) else next(streams[name], rows) for name, rows in held.items()}
        if not (size := min(map(len, held.values()))):
            break
        joined = pd.concat([rows.iloc[:size].reset_index(drop=True) for rows in held.values()], axis=1)
        yield joined.assign(id=np.arange(done + 1, done + size + 1))
        done, held = done + size, {name: rows.iloc[size:] for name, rows in held.items()}
    if any(map(len, held.values())):
        raise InputError(f"{listed(streams)} differ in their number of rows.", "Join them by id, with --id COLUMN.")


def join_by_id(streams: Streams, optional: str | None, log: JoinLog) -> Iterator[pd.DataFrame]:
    """Join text tables on `id`. Rows must be in every stream but the `optional` one.

    Tables of more than one batch are first spread over files by a hash of the id.
    """
    heads = {name: list(islice(stream, 2)) for name, stream in streams.items()}
    if all(len(head) == 1 for head in heads.values()):
        yield _join({name: head[0] for name, head in heads.items()}, optional, log)
        return
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        folders = {name: Path(scratch, str(number)) for number, name in enumerate(streams)}
        for name, folder in folders.items():
            _partition(chain(heads.pop(name), streams[name]), folder)
        for part in range(PARTITIONS):
            tables = {name: pa.ipc.open_stream(pa.OSFile(str(folder / str(part)))) for name, folder in folders.items()}
            yield _join(
                {name: table.read_all().to_pandas().astype(TEXT) for name, table in tables.items()}, optional, log
            )


def _partition(batches: Iterator[pd.DataFrame], folder: Path) -> None:
    folder.mkdir()
    with ExitStack() as stack:
        writers: list[pa.ipc.RecordBatchStreamWriter] = []
        for batch in batches:
            schema = pa.schema([(name, pa.large_string()) for name in batch])
            if not writers:
                writers = [
                    stack.enter_context(pa.ipc.new_stream(str(folder / str(n)), schema)) for n in range(PARTITIONS)
                ]
            parts = pd.util.hash_array(batch["id"].fillna("").to_numpy(object), categorize=False) % PARTITIONS
            table = pa.Table.from_pandas(batch, schema, preserve_index=False).take(np.argsort(parts, kind="stable"))
            sizes = np.bincount(parts.astype(np.intp), minlength=PARTITIONS)
            for writer, start, size in zip(writers, sizes.cumsum() - sizes, sizes, strict=True):
                writer.write_table(table.slice(start, size))


def _join(tables: dict[str, pd.DataFrame], optional: str | None, log: JoinLog) -> pd.DataFrame:
    # Encode the ids as integers, which makes the join fast.
    codes, ids = pd.factorize(pd.concat([table["id"] for table in tables.values()]))
    rows, start = {}, 0
    for name, table in tables.items():
        rows[name] = _row_of_each_id(name, table, codes[start : start + len(table)], ids, log)
        start += len(table)
    required = np.array([found for name, found in rows.items() if name != optional])
    matched, conflicting = (required >= 0).all(axis=0), (required == _CONFLICT).any(axis=0)
    columns = {"id": ids.array[matched]}
    for name, table in tables.items():
        log.record("unmatched", name, ids[(rows[name] >= 0) & ~matched & ~conflicting])
        chosen = np.maximum(rows[name][matched], -1)
        columns |= {column: table[column].array.take(chosen, allow_fill=True) for column in table if column != "id"}
    return pd.DataFrame(columns)


_ABSENT, _CONFLICT = -1, -2


def _row_of_each_id(name: str, table: pd.DataFrame, codes: np.ndarray, ids: pd.Index, log: JoinLog) -> np.ndarray:
    log.record("blank", name, table["id"][codes < 0])
    (present,) = np.nonzero(codes >= 0)
    rows = np.full(len(ids), _ABSENT)
    rows[codes[present]] = present
    repeated = present[np.bincount(codes[present], minlength=len(ids))[codes[present]] > 1]
    duplicates = table.iloc[repeated].duplicated().to_numpy()
    log.record("repeated", name, table["id"].iloc[repeated[duplicates]])
    conflicts = np.flatnonzero(np.bincount(codes[repeated[~duplicates]], minlength=len(ids)) > 1)
    log.record("conflicting", name, ids[conflicts])
    rows[conflicts] = _CONFLICT
    return rows
