"""The rows to predict, as columns that are found by name and parsed once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .conventions import Conventions
from .errors import InputError, listed
from .names import Kind, Schema, match_columns
from .numbers import in_both_precisions, is_missing, plain_number
from .styles import MEANING, STYLES, Readings, marks_in
from .values import Array, array_of, as_floats, distinct, mapped, objects, series_of, tidy

MAX_CELL_BYTES = 1 << 20
_RAW_PREFIX = "\x1fgiven:"
_FEW_ROWS = 50
_HOW_TO_WRITE = "Write dates as YYYY-MM-DD and numbers with a decimal point, and leave a missing value empty."


def raw_name(name: str) -> str:
    """Name the column in which the file reader passes a column's values as `pandas.read_csv` would give them."""
    return _RAW_PREFIX + name


class Column:
    """One column: its `raw` values as the user gave them, and its `loaded` ones as the file reader parsed them.

    The two are the same unless the rows came from a file. `read_as` is the kind and the missing-value markers that
    the values have been read with already.
    """

    def __init__(self, name: str, raw: Array, loaded: Array = None, read_as: tuple[Kind, Any] | None = None) -> None:
        self.name, self.raw, self.loaded, self.read_as = name, raw, raw if loaded is None else loaded, read_as

    @cached_property
    def tidy_text(self) -> np.ndarray:
        """The values as stripped text, with None for a missing one."""
        return mapped(self.loaded, tidy)

    @cached_property
    def raw_text(self) -> np.ndarray:
        """The same, but what the user gave as text is just as they wrote it, and NA among numbers is missing."""
        if self.raw.dtype.kind not in "OU":
            return np.where(pd.isna(self.raw), np.array(None), self.tidy_text)
        codes, items = distinct(self.raw)
        is_text, words = np.array([item is None or isinstance(item, str) for item in items]), objects(items)[codes]
        return words if is_text.all() else np.where(is_text[codes], words, self.tidy_text)

    def read(self, kind: Kind, conventions: Conventions) -> np.ndarray:
        """Return floats, UTC dates or stripped text, as the training table's column was read."""
        values = self.loaded
        if self.read_as == (kind, conventions.na):
            return values
        if kind == "number" and values.dtype.kind in "fiub":
            values = as_floats(values)
        elif kind == "date" and values.dtype.kind == "M":
            utc = values if isinstance(values, np.ndarray) else pd.to_datetime(values, utc=True).tz_localize(None)
            values = np.asarray(utc, "datetime64[us]")
        else:
            codes, items = distinct(values)
            words = [None if (word := tidy(item)) in conventions.na else word for item in items]
            if any(word and len(word) > MAX_CELL_BYTES for word in words):
                raise InputError(f'"{self.name}" has a value of more than {MAX_CELL_BYTES >> 20} MiB.', "Shorten it.")
            if kind == "text":
                return objects(words)[codes]
            values = self._parse(objects([word or "" for word in words]), codes, kind, conventions)[codes]
        missing = np.isinf(values) if kind == "number" else np.isnat(values)
        if conventions.na:
            missing |= np.isin(values, conventions.marked_values(self.name, kind))
        return np.where(missing, np.array(None, values.dtype), values) if missing.any() else values

    def _parse(self, words: np.ndarray, codes: np.ndarray, kind: Kind, conventions: Conventions) -> np.ndarray:
        conventions.require_clear_percents(self.name, words, "Write the numbers as in training, without the sign.")
        styles = STYLES[kind][: 1 + bool(marks_in(words, kind))]
        readings, style = {each: conventions.parse(words, kind, each) for each in styles}, None
        if len(readings) > 1:
            try:
                style = Readings(f'The table: column "{self.name}"', kind, words, readings).settle(
                    lambda mark: conventions.styles.get((self.name, mark)),
                    lambda mark: styles[0] if mark == "." else None,
                    "request" if conventions.recorded else "stream",
                )
            except InputError as error:  # its remedy names flags, and there are none here
                raise InputError(error.cause, _HOW_TO_WRITE) from None
        values = readings[style or styles[0]]
        if not (unread := np.isnan(values) & ~is_missing(words)).any():
            return values
        code = codes[row := int(unread[codes].argmax())]
        other = next((each for each in styles if not np.isnan(readings[each][code])), None)
        fault = f'holds {kind}s, but "{words[code][:60]}" is not one'
        fault = f'has "{words[code]}", with {MEANING[other]}, unlike its other values' if other else fault
        raise InputError(f'Row {row + 1}: column "{self.name}" {fault}.', _HOW_TO_WRITE)

    def without(self, markers: Sequence[str]) -> "Column":
        """Return the column as it is, but for the values that are missing-value markers."""
        numbers = in_both_precisions(np.array(list(map(plain_number, markers))))

        def is_marker(value: Any) -> bool:
            return tidy(value) in markers or (isinstance(value, int | float | np.number) and value in numbers)

        def unmarked(values: Array) -> Array:
            is_number = values.dtype.kind in "fiub"
            marked = np.isin(as_floats(values), numbers) if is_number else mapped(values, is_marker).astype(bool)
            return array_of(series_of(values).mask(marked)) if marked.any() else values

        return Column(self.name, unmarked(self.raw), None if self.raw is self.loaded else unmarked(self.loaded))


@dataclass(frozen=True, eq=False)
class Columns:
    """A table's columns by name, and its number of rows."""

    by_name: dict[str, Column]
    length: int

    @classmethod
    def of(cls, rows: "Rows", names: Sequence[str]) -> "Columns":
        """Find the columns with these names, or refuse. Any others are ignored."""
        if isinstance(rows, Columns):
            present = list(rows.by_name)
            if present == names:
                return rows
            found = (rows.by_name[present[place]] for place in find_columns(names, present))
            same = (Column(name, c.raw, c.loaded, c.read_as) for name, c in zip(names, found, strict=True))
            return cls({column.name: column for column in same}, rows.length)
        labels = rows.columns.tolist()
        present, dtypes = list(map(str, labels)), rows.dtypes.tolist()
        # Making a Series of each column would cost more than scoring a few rows of numbers does.
        are_numbers = len(rows) <= _FEW_ROWS and all(isinstance(d, np.dtype) and d.kind in "fiub" for d in set(dtypes))
        numbers, has_name, columns = rows.to_numpy(object) if are_numbers else None, set(present), {}
        for name, place in zip(names, find_columns(names, present), strict=True):
            loaded = array_of(rows[labels[place]]) if numbers is None else numbers[:, place].astype(dtypes[place])
            raw = raw_name(present[place])
            columns[name] = Column(name, array_of(rows[raw]) if raw in has_name else loaded, loaded)
        return cls(columns, len(rows))

    def __getitem__(self, name: str) -> Column:
        return self.by_name[name]

    def __len__(self) -> int:
        return self.length

    def take(self, rows: np.ndarray | slice) -> "Columns":
        parts = {
            name: Column(name, each.raw[rows], None if each.raw is each.loaded else each.loaded[rows], each.read_as)
            for name, each in self.by_name.items()
        }
        return Columns(parts, len(range(self.length)[rows] if isinstance(rows, slice) else rows))

    def read(self, schema: Schema, conventions: Conventions) -> "Columns":
        """Parse each column of `schema` as its kind."""
        parsed = {
            name: Column(name, self.by_name[name].read(kind, conventions), read_as=(kind, conventions.na))
            for name, kind in schema.items()
        }
        return Columns(parsed, self.length)

    def without(self, markers: Sequence[str]) -> "Columns":
        return Columns({name: each.without(markers) for name, each in self.by_name.items()}, self.length)


Rows: TypeAlias = pd.DataFrame | Columns


def find_columns(names: Sequence[str], present: list[str]) -> Iterable[int]:
    """Return the position of each of a model's columns among a table's, or refuse."""
    if present == names:
        return range(len(names))
    found, places = match_columns(names, present), {name: place for place, name in enumerate(present)}
    if missing := [name for name in names if name not in found]:
        raise InputError(
            f"The model reads {listed(missing)}, which the table lacks.",
            "Rename it if it has another name, or else add it. Its cells may be empty where no value is known.",
        )
    if len(places) < len(present) and (repeated := [name for name in found.values() if present.count(name) > 1]):
        raise InputError(f"The table has more than one {listed(repeated)}.", "Keep one column a name.")
    return [places[found[name]] for name in names]
