"""Cut a Parquet folder into partitions of whole row groups, which workers read one at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.parquet as pq

from churn_core.runtime.names import fold
from churn_core.tables.formats import read_blocks
from churn_core.tables.layout import Block, Request
from churn_core.tables.options import ReadOptions
from churn_core.tables.schemes import is_database
from churn_core.tables.sources import Part, find_parts

PARTITION_VALUES = 8_000_000


@dataclass(frozen=True, eq=False)
class Partition:
    file: Part
    row_groups: range
    first_row: int
    rows: int
    columns: int

    def blocks(self, options: ReadOptions, only: Iterable[str] | None = None) -> Iterator[Block]:
        wanted = None if only is None else frozenset(map(fold, only))
        request = Request(options, frozenset(), frozenset(), wanted, [], None, False, False)
        return read_blocks(self.file, replace(request, row_groups=self.row_groups, first_row=self.first_row))


def partitions_of(source: str, options: ReadOptions, one_file: bool) -> list[Partition]:
    """Read the footers of the Parquet files in a folder or a glob, or of `one_file`. Other sources give none."""
    if is_database(source) or source.lower().startswith(("http://", "https://")):
        return []
    files, found = find_parts(source, [], options), list[Partition]()
    if len(files) == 1 and source.endswith(files[0].name) and not one_file:
        return []
    for file in (each for each in files if each.filesystem.size(each.path)):
        try:
            with file.filesystem.open(file.path, "rb") as stream:
                found += _of_file(file, pq.read_metadata(stream))
        except (pa.ArrowInvalid, OSError):  # the usual reader says what is wrong with it, if anything is
            return []
    return found


def _of_file(file: Part, footer: pq.FileMetaData) -> Iterator[Partition]:
    first = first_row = rows = 0
    for end in range(1, footer.num_row_groups + 1):
        rows += footer.row_group(end - 1).num_rows
        if rows and (rows * footer.num_columns >= PARTITION_VALUES or end == footer.num_row_groups):
            yield Partition(file, range(first, end), first_row, rows, footer.num_columns)
            first, first_row, rows = end, first_row + rows, 0
