"""Find the table in a grid of cells, as delimited text and spreadsheets hold it."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.errors import InputError, listed
from churn_core.findings import Finding, note
from churn_core.runtime.names import fold
from churn_core.tables.dates import looks_like_date
from churn_core.tables.footers import footer_rows
from churn_core.tables.limits import MAX_COLUMNS
from churn_core.tables.numbers import is_missing, matches
from churn_core.tables.options import ReadOptions

SAMPLE_ROWS = 200
Row = list[str]


@dataclass
class Request:
    """The settings and shared state of a file reader. ``known``, ``verbatim`` and ``only`` hold folded column names."""

    options: ReadOptions
    known: frozenset[str]
    verbatim: frozenset[str]
    only: frozenset[str] | None
    notes: list[Finding]
    code_page: str | None  # the model's at first, and the file's once that is known
    bare_na: bool  # as in Conventions
    bare_text: bool
    row_groups: range | None = None  # of a Parquet file, if not all
    first_row: int = 0  # of those, counted from 0

    def hits(self, row: Row) -> int:
        """Count the known column names in a row."""
        return len(self.known.intersection(map(fold, row)))


@dataclass(frozen=True)
class Block:
    """Rows as a file holds them, with the line or row number of each."""

    cells: pa.Table
    lines: np.ndarray
    file: str
    unit: str = "row"
    sep: str | None = None
    native: dict[str, str] = field(default_factory=dict)
    dtypes: dict[str, str] = field(default_factory=dict)  # nullable dtypes, if pandas wrote the file
    has_nulls: bool = False  # whether its format tells a missing value from an empty string, which a CSV does not

    def select(self, rows: slice | np.ndarray) -> "Block":
        """Return the rows that a slice or a mask selects."""
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.filter(rows)
        return replace(self, cells=cells, lines=self.lines[rows])


@dataclass(frozen=True)
class Layout:
    """The row where data starts, and a name for each cell of a row: None for those to drop."""

    start: int
    names: list[str | None]

    def table(self, rows: Sequence[Row]) -> pa.Table:
        """Turn rows into columns, padding short rows."""
        columns = itertools.islice(itertools.zip_longest(*rows, fillvalue=""), len(self.names))
        arrays = [pa.array(column, pa.large_string()) for column in columns]
        arrays += [pa.array([""] * len(rows), pa.large_string())] * (len(self.names) - len(arrays))
        return pa.table(arrays, names=[str(number) for number in range(len(arrays))])


def check_names(names: Sequence[str], file: str) -> None:
    """Refuse too many columns, or two columns with the same name."""
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{file} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.",
            "Keep only the columns that the model needs.",
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(
            f"{file} has more than one column named {listed(repeated)}.",
            "Rename or remove the copies. If that row is not the header, pass --skip-rows or --names.",
        )


def find_layout(sample: list[Row], file: str, request: Request) -> Layout:
    """Work out the header from the first rows."""
    rows = [[" ".join(cell.strip().strip("\ufeff").splitlines()) for cell in row] for row in sample]
    if not any(map(any, rows)):
        raise InputError(f"{file} is empty.", "Check that the export finished, and any --skip-rows.")
    options = request.options
    top = next(number for number, row in enumerate(rows) if any(row))
    if options.skip_rows is None:
        top = _first_table_row(rows, request)
    header, body = rows[top], [row for row in rows[top + 1 :] if any(row)]
    body = [row for row in body if row != header or _filled(header) == 1]
    check_names([""] * len(header), file)
    if titles := sum(map(any, rows[:top])):
        request.notes.append(note("title-lines", lines=titles))
    if options.names:
        if not any(options.names):
            raise InputError("--names gives no column a name.", "List the names with commas, as in --names a,b,c.")
        return _named_layout(header, body, top, file, request)
    if options.skip_rows is None and request.hits(header) * 2 < _filled(header) and _is_data(header, body):
        raise InputError(
            f"{file} seems to have no header: it starts with {listed(header, 5)}.",
            f"Name its {_extent(header)} column(s) with --names a,b,c. "
            f"If that row is the header, pass --skip-rows {top}.",
        )
    if body and all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body):
        firsts = {row[0] for row in body}
        if len(firsts) == len(body) and all(map(str.isdigit, firsts)):  # R gives row names no header cell
            header = ["", *header]
    names: list[str | None] = []
    for number, name in enumerate(header):
        if name and (fold(name) in request.known or (number, name) != (0, "Unnamed: 0")):
            names.append(name)
        elif not any(row[number] for row in body if number < len(row)):
            names.append(None)
        elif number == 0:
            names.append(None)
            request.notes.append(note("saved-index"))
        else:
            names.append(f"column_{number + 1}")
            request.notes.append(note("unnamed-column", number=number + 1, name=names[-1]))
    check_names([name for name in names if name], file)
    start = top + 1
    if len(body) > 1 and rows[start] == body[0] and _is_units(body[0], body[1:]):
        request.notes.append(note("units-row", units=list(filter(None, body[0]))))
        start += 1
    return Layout(start, names)


def _named_layout(first: Row, body: list[Row], top: int, file: str, request: Request) -> Layout:
    names = request.options.names
    check_names(names, "--names")
    if not _extent(first) <= len(names) <= max(map(len, [first, *body])):
        raise InputError(
            f"--names gives {len(names)} names, but {file} has {_extent(first)} columns.",
            "Give one name for each column, or pass --sep or --skip-rows if the count is wrong.",
        )
    repeats_names = set(map(fold, filter(None, first))) == set(map(fold, names))
    if repeats_names:
        return Layout(top + 1, [name or None for name in first])
    numeric = _number_columns(first, body)
    if numeric and not any(_is_value(first)[numeric] | is_missing(pa.array(first))[numeric]):
        request.notes.append(note("header-replaced", header=first))
        top += 1
    return Layout(top, [name or None for name in names] + [None] * (len(first) - len(names)))


def _first_table_row(rows: list[Row], request: Request) -> int:
    used = [number for number, row in enumerate(rows) if any(row)]
    width = np.quantile([_filled(rows[number]) for number in used], 0.75, method="higher")

    lengths = {len(rows[number]) for number in used if not rows[number][0].startswith("#")}

    def is_title(number: int) -> bool:
        row = rows[number]
        if row[0].startswith("#") and lengths and len(row) not in lengths:
            return True
        if _filled(row) >= width or (not row[0] and _filled(row) == width - 1):
            return False
        if request.options.names:
            return len(row) < len(request.options.names) and _filled(row) * 2 <= width
        wider = next(below for below in used if _filled(rows[below]) >= width)
        set_apart = number < wider and not any(rows[wider - 1]) and not _is_value(rows[wider]).any()
        return _filled(row) * 2 <= width or row[0].endswith(":") or set_apart

    top = next((number for number in used if not is_title(number)), used[0])
    best = max(used[:50], key=lambda number: (request.hits(rows[number]), _filled(rows[number])))
    hits = request.hits(rows[best])
    if request.options.names or hits <= request.hits(rows[top]):
        return top
    return best if hits > 1 or _filled(rows[best]) > _filled(rows[top]) else top


def _is_data(first: Row, body: list[Row]) -> bool:
    """Return whether the first row looks like the data below it, and so is not a header."""
    if not first[0] and _filled(first) == _extent(first) - 1 and body and body[0][0] in ("0", "1"):
        return False  # a saved index
    numeric = _number_columns(first, body)
    if not numeric:
        recurring = sum(any(row[n : n + 1] == [cell] for row in body) for n, cell in enumerate(first) if cell)
        return recurring * 2 > _filled(first)
    digits = [int(cell) for cell in first if cell.isdecimal() and len(cell) < 9]
    if len(digits) > 2 and digits == list(range(digits[0], digits[0] + len(digits))):
        return False  # columns named 0, 1, 2 or by year
    values = _is_value(first)[numeric]
    return bool(values.any() and (values | is_missing(pa.array(first))[numeric]).all())


def _is_units(row: Row, body: list[Row]) -> bool:
    """Return whether a row holds only units such as "(kg)" or "-", some of them above numbers."""
    is_unit = matches(pa.array(row), r"^(\(\D+\)|\[\D+\]|[-%\p{Sc}]|)$")
    return bool(len(row) > 2 and is_unit.all() and any(row[number] for number in _number_columns(row, body)))


def _number_columns(first: Row, body: list[Row]) -> list[int]:
    is_value = [_is_value((row + [""] * len(first))[: len(first)]) for row in body[:20]]
    return np.flatnonzero(np.mean(is_value, axis=0) > 0.5).tolist() if is_value else []


def _is_value(row: Row) -> np.ndarray:
    words = pa.array(row, pa.string())
    return matches(words, r"^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$") | looks_like_date(row)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _extent(row: Row) -> int:
    return max((number + 1 for number, cell in enumerate(row) if cell), default=0)


def data_rows(blocks: Iterable[Block], layout: Layout, notes: list[Finding]) -> Iterator[Block]:
    """Name the columns, and drop empty rows, repeated headers and closing totals."""
    named = {number: name for number, name in enumerate(layout.names) if name}
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        for number in range(min(named) + 1, len(layout.names)):
            if number not in named and not (empty := _rows_like(block.cells, {number: ""})).all():
                raise InputError(
                    f"{block.file}, {block.unit} {block.lines[empty.argmin()]}: there is a value "
                    f"in column {number + 1}, which has no name.",
                    "Name the column in the header, or remove the value.",
                )
        unwanted = {}
        if len(named) > 1:
            unwanted["repeated-headers"] = _rows_like(block.cells, named)
        if len(layout.names) > 1:
            unwanted["empty-rows"] = _rows_like(block.cells, dict.fromkeys(range(len(layout.names)), ""))
        dropped = np.logical_or.reduce(list(unwanted.values()))
        notes.extend(note(code) for code, rows in unwanted.items() if rows.any())
        block = block.select(~dropped) if dropped.any() else block
        if following is None and len(named) > 1 and 0 < (footer := footer_rows(block.cells)) < len(block.lines):
            notes.append(note("footer", unit=block.unit, start=block.lines[-footer]))
            block = block.select(slice(0, -footer))
        yield replace(block, cells=block.cells.select(list(named)).rename_columns(list(named.values())))


def _rows_like(cells: pa.Table, wanted: dict[int, str]) -> np.ndarray:
    rows = np.ones(len(cells), bool)
    for number, text in wanted.items():
        rows &= pc.equal(pc.utf8_trim(cells.column(number), " \t\xa0\ufeff"), text).to_numpy()
        if not rows.any():
            break
    return rows
