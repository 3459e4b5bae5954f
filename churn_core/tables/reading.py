"""Read any supported source as typed columns, with notes on what was guessed. All tables are read here."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_core.errors import InputError, listed
from churn_core.findings import Finding, note
from churn_core.runtime.columns import raw_name
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import Kind, Schema, fold, match_columns
from churn_core.runtime.styles import Extent
from churn_core.tables.columns import Batch, ColumnParser, as_strings, has_values
from churn_core.tables.formats import read_blocks
from churn_core.tables.layout import Block, Request, check_names
from churn_core.tables.options import ReadOptions
from churn_core.tables.raw_columns import as_raw_column, record_gaps
from churn_core.tables.sources import Part, display_name, find_parts

BATCH_ROWS = 200_000


@dataclass(frozen=True)
class Table:
    """A typed table.

    Attributes
    ----------
    frame : DataFrame
        Columns of float64, ``str`` or datetime64[us] in UTC, under a RangeIndex.
    schema : Schema
        The kind of each column.
    notes : tuple of Finding
        The guesses made in reading.
    name : str
        The source's name, for messages.
    native : dict
        How a typed format stored each verbatim or ignored column: "int", "float", "bool", "date" or "text".
    conventions : Conventions
        How its values are written.
    nested : frozenset of str
        The columns whose values are records or lists, converted to text.
    given : DataFrame
        If requested, the raw columns, for those columns that pandas would read differently.
    na_among_numbers : bool
        Whether it writes a missing number or date as NA.
    """

    frame: pd.DataFrame
    schema: Schema
    notes: tuple[Finding, ...]
    name: str
    native: dict[str, str]
    conventions: Conventions
    nested: frozenset[str]
    given: pd.DataFrame
    na_among_numbers: bool = False

    @property
    def view(self) -> pd.DataFrame:
        """The typed and the raw columns together, which any model can predict from."""
        return pd.concat([self.frame, self.given], axis=1)


def read_table(source: str | Path, options: ReadOptions | None = None, **columns: Any) -> Table:
    """Read a whole table.

    Columns named in any argument are matched ignoring case, and take the spelling given there.
    Naming an absent column is not an error.

    Parameters
    ----------
    source : str or Path
        A file, a folder or glob of parts, an fsspec URL, or with ``options.query`` a SQLAlchemy URL.
    options : ReadOptions, optional
        Overrides for guesses. A kind forced there wins over ``schema``.
    schema : Schema, optional
        The kinds that columns must take.
    conventions : Conventions, optional
        A model's conventions, which settle what ``options`` and the table itself leave open.
    verbatim : iterable of str
        Ids, labels and the like, which are read as text.
    expect : iterable of str
        Other expected columns, which help to find the header.
    only : iterable of str, optional
        The columns to return. The default is all.
    ignore : iterable of str
        Columns returned as text with no guessing, and in which missing-value markers are ignored.
    given : iterable of str or "all", optional
        Also return raw columns, as pandas would read them. The columns named here are for a model that parses
        them itself, so one that is neither clearly numbers nor clearly dates is read as text instead of refused.
    used : iterable of str, optional
        If given, nothing reads the columns that neither this nor another argument names. Those too are then text
        where they are unclear. Unlike the other arguments, it leaves a column's name as the table spells it.
    blocks : list of Block, optional
        Rows of the source that have been read already. Only these are parsed.
    time : str, optional
        The column of the rows' times, which is parsed even if it is stored as a category.

    Raises
    ------
    InputError
        If the table is missing, has no rows, or is malformed or ambiguous.
    """
    reader = _Reader(source, options or ReadOptions(), "whole", **columns)
    return reader.table(list(reader.blocks()))


def read_batches(
    source: str | Path, options: ReadOptions | None = None, *, rows: int = BATCH_ROWS, **columns: Any
) -> Iterator[Table]:
    """Read a table ``rows`` at a time, with the arguments of `read_table`.

    Every batch has the same columns and kinds, and the notes so far. A kind that is not given is
    decided by the first batch that has values in the column. A file that contradicts the
    ``conventions`` is refused, unless ``options`` say how it is written.
    """
    reader = _Reader(source, options or ReadOptions(), "stream", **columns)
    reader.survey_parts()
    for blocks in _in_batches(reader.blocks(), rows):
        reader.look_ahead(blocks, rows)
        yield reader.table(blocks)


class _Reader:
    """The state of one reading: its parts, the columns met so far, and their kinds."""

    def __init__(
        self,
        source: str | Path,
        options: ReadOptions,
        extent: Extent,
        schema: Schema | None = None,
        conventions: Conventions | None = None,
        verbatim: Iterable[str] = (),
        expect: Iterable[str] = (),
        only: Iterable[str] | None = None,
        ignore: Iterable[str] = (),
        given: Iterable[str] | None = None,
        used: Iterable[str] | None = None,
        blocks: list[Block] | None = None,
        time: str | None = None,
    ) -> None:
        schema, conventions = schema or {}, conventions or Conventions()
        self.name, self.verbatim, ignore = display_name(source), list(verbatim), list(ignore)
        only = None if only is None else list(only)
        self.known = list(dict.fromkeys([*self.verbatim, *schema, *expect, *ignore, *(only or ())]))
        self.forced = forced_kinds(options)
        self.notes: list[Finding] = []
        self.request = Request(
            options,
            known=frozenset(map(fold, [*self.known, *self.forced])),
            verbatim=frozenset(map(fold, self.verbatim)),
            only=None if only is None else frozenset(map(fold, only)),
            notes=self.notes,
            code_page=conventions.code_page,
            bare_na=conventions.bare_na,
            bare_text=conventions.bare_text and extent != "whole",
        )
        self.as_text: Schema = dict.fromkeys([*self.verbatim, *ignore], "text")
        self.parser = ColumnParser(schema | self.as_text, options, conventions, extent, set(ignore))
        self.texts = [name for name, kind in (schema | self.forced).items() if kind == "text"]
        self.wants_raw, self.lenient = given is not None, None if given == "all" else set(given or ())
        self.learned = {*schema, *(self.lenient or ())}  # the columns that a model has already
        self.strict, self.used = set(schema), None if used is None else {*map(fold, [*self.known, *used])}
        self.parts, self.read_already = [] if blocks else find_parts(source, self.notes, options), blocks or []
        self.columns: dict[str, None] = {}
        self.fixed, self.time = False, time

    def blocks(self) -> Iterator[Block]:
        """Yield every block that has rows, with its columns under their final names."""
        empty = True
        for block in chain(map(self._named, self.read_already), *map(self._part_blocks, self.parts)):
            if len(block.lines):
                empty = False
                yield block
        if empty:
            raise InputError(f"{self.name} has no rows.", "Check that the export finished.")

    def _part_blocks(self, part: Part) -> Iterator[Block]:
        if len(self.parts) == 1 or part.filesystem.size(part.path):
            yield from (self._named(block, part) for block in read_blocks(part, self.request))

    def _named(self, block: Block, part: Part | None = None) -> Block:
        present = block.cells.column_names
        names = dict(zip(present, present, strict=True))
        for wanted in (self.columns, self.known):
            names.update({old: new for new, old in match_columns(wanted, present).items()})
        kept = [old for old in present if self.request.only is None or fold(old) in self.request.only]
        check_names([names[old] for old in kept], block.file)
        if new := [names[old] for old in kept if names[old] not in self.columns]:
            self._add_columns(new, block.file, part)
        return replace(
            block,
            cells=block.cells.select(kept).rename_columns([names[old] for old in kept]),
            native={names[old]: kind for old, kind in block.native.items() if old in names},
            dtypes={names[old]: dtype for old, dtype in block.dtypes.items() if old in names},
        )

    def _add_columns(self, new: list[str], file: str, part: Part | None) -> None:
        if self.fixed:
            raise InputError(
                f"{file} brings in {listed(new)} only after many rows.",
                "Give every column in the first record, with null where it is missing.",
            )
        if self.columns:
            self.notes.append(note("partial-columns", columns=new))
        self.columns.update(dict.fromkeys(new))
        undecided = [name for name in new if name not in self.parser.kinds and not match_columns(self.forced, [name])]
        if digits := match_columns(part.digits if part else (), undecided).values():
            self.notes.append(note("database-text", columns=list(digits)))
        for name in match_columns(part.texts if part else (), new).values():
            self.parser.kinds.setdefault(name, "text")
        for forced_name, name in match_columns(self.forced, new).items():
            if name not in self.as_text:
                self.parser.kinds[name] = self.forced[forced_name]
                self.strict.add(name)

    def survey_parts(self) -> None:
        """Learn the columns of every part, so that the first batch has them all."""
        for part in self.parts if len(self.parts) > 1 else ():
            next(self._part_blocks(part), None)

    def look_ahead(self, blocks: list[Block], rows: int) -> None:
        """Use later batches to infer the kinds of the columns that are empty in the first one."""
        if self.fixed:
            return
        guessed = [name for name in self.columns if name not in self.parser.kinds]
        first = self._batch(blocks, guessed).columns
        waiting = {name for name in guessed if not has_values(first[name])}
        for later in _in_batches(self.blocks(), rows) if waiting else ():
            batch = self._batch(later, self.columns)
            for name in [name for name in waiting if has_values(batch.columns[name])]:
                self._convert(name, batch)
                waiting.remove(name)
            if not waiting:
                break
        self.fixed = True

    def _batch(self, blocks: list[Block], names: Iterable[str]) -> Batch:
        places = [(block.file, block.unit, block.lines) for block in blocks]

        def place(row: int) -> str:
            for file, unit, lines in places:
                if row < len(lines):
                    return f"{file}, {unit} {lines[row]}"
                row -= len(lines)
            return self.name

        pieces = [dict(zip(block.cells.column_names, block.cells.columns, strict=True)) for block in blocks]
        nulls = [pa.chunked_array([pa.nulls(len(block.lines))]) for block in blocks]
        columns = {
            name: [piece.get(name, missing) for piece, missing in zip(pieces, nulls, strict=True)] for name in names
        }
        return Batch({name: _joined(column) for name, column in columns.items()}, self.name, place, blocks[0].sep)

    def table(self, blocks: list[Block]) -> Table:
        """Parse blocks into one typed table."""
        batch = self._batch(blocks, self.columns)
        index = pd.RangeIndex(sum(len(block.lines) for block in blocks))
        stored = {name: kind for block in blocks for name, kind in block.native.items()}
        native = {name: kind for name, kind in stored.items() if name in self.as_text}
        nested = frozenset(name for block in blocks for name, kind in block.native.items() if kind == "nested")
        dtypes = {raw_name(name): dtype for name, dtype in blocks[0].dtypes.items() if len(self.parts) == 1}
        has_nulls = np.repeat([block.has_nulls for block in blocks], [len(block.lines) for block in blocks])
        blocks.clear()  # the batch holds a copy of their values
        values = {name: self._convert(name, batch) for name in self.columns}
        raw = pd.DataFrame(dict(self._raw_columns(batch, values, stored, has_nulls)) if self.wants_raw else {}, index)
        raw = raw.astype({name: dtype for name, dtype in dtypes.items() if name in raw})
        notes = [*self.notes, *self.parser.notes()]
        absent = set(self.forced).difference(match_columns(self.forced, self.columns))
        if absent and self.request.only is None:
            notes.append(note("absent-typed-columns", columns=sorted(absent), table=self.name))
        schema = {name: self.parser.kinds[name] for name in self.columns}
        frame, request = pd.DataFrame(values, index), self.request
        conventions = replace(self.parser.conventions, code_page=request.code_page, bare_text=request.bare_text)
        found = tuple(dict.fromkeys(notes))
        return Table(frame, schema, found, self.name, native, conventions, nested, raw, self.parser.na_among_numbers)

    def _convert(self, name: str, batch: Batch) -> Any:
        if name == self.time and pa.types.is_dictionary(batch.columns[name].type):
            batch.columns[name] = batch.columns[name].dictionary_decode()
        try:
            return self.parser.convert(name, batch)
        except InputError:
            unused = self.used is not None and fold(name) not in self.used
            if name in self.strict or not (unused or self.lenient is None or name in self.lenient):
                raise
            self.parser.kinds[name] = "text"
            return self.parser.convert(name, batch)

    def _raw_columns(
        self, batch: Batch, values: dict[str, Any], stored: dict[str, str], has_nulls: np.ndarray
    ) -> Iterator[tuple[str, pd.Series]]:
        conventions, texts = self.parser.conventions, match_columns(self.texts, values).values()
        for name in (name for name in values if name not in self.as_text):
            comma = "," in (conventions.styles.get((name, mark)) for mark in ",.")
            about: dict[str, Any] = {"native": stored.get(name), "is_text": name in texts, "na": conventions.na}
            stored_as_text = has_nulls & (stored.get(name) == "text")
            about["keeps_empty"] = self._keeps_empty(name, stored_as_text)
            if (raw := as_raw_column(batch.columns[name], values[name], comma=comma, **about)) is not None:
                if name not in self.learned and stored_as_text.any():  # a retrain reads a column as its champion does
                    record_gaps(conventions, name, raw[stored_as_text])
                yield raw_name(name), raw

    def _keeps_empty(self, name: str, stored_as_text: np.ndarray) -> np.ndarray:
        """Mark the rows in which an empty string is a value. It is missing for a model that learned it so."""
        conventions = self.parser.conventions
        style = conventions.styles.get((name, ""))
        is_value = conventions.keeps_empty or style is not None or name not in self.learned
        return np.where(stored_as_text, is_value, style == "text")


def forced_kinds(options: ReadOptions) -> Schema:
    forced: Schema = {}
    names_by_kind: dict[Kind, list[str]] = {"text": options.text, "number": options.number, "date": options.date}
    for kind, names in names_by_kind.items():
        for name in names:
            if forced.setdefault(name, kind) != kind:
                raise InputError(f'"{name}" is given to both --{forced[name]} and --{kind}.', "Keep one.")
    return forced


def _in_batches(blocks: Iterable[Block], rows: int) -> Iterator[list[Block]]:
    batch: list[Block] = []
    room = rows
    for block in blocks:
        while len(block.lines) >= room:
            yield [*batch, block.select(slice(0, room))]
            block, batch, room = block.select(slice(room, None)), [], rows
        if len(block.lines):
            batch.append(block)
            room -= len(block.lines)
    if batch:
        yield batch


def _joined(pieces: list[pa.ChunkedArray]) -> pa.Array:
    """Concatenate a column's pieces, converting them to text if their types differ."""
    types = {piece.type for piece in pieces} - {pa.null()} or {pa.null()}
    chunks = [chunk for piece in pieces for chunk in piece.chunks]
    if len(types) > 1:
        return pa.concat_arrays([as_strings(chunk) for chunk in chunks])
    common = types.pop()
    if common == pa.string():
        common = pa.large_string()
    return pa.concat_arrays([chunk.cast(common) for chunk in chunks])
