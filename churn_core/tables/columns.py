"""Decide what each column of a table holds, and convert it the same way in every batch."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.errors import InputError, in_shell, listed
from churn_core.findings import Finding, note
from churn_core.runtime.columns import MAX_CELL_BYTES
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.dates import SHORT_YEAR, order_of, to_moments
from churn_core.runtime.names import Kind, Schema, match_columns
from churn_core.runtime.numbers import CLOCK, CURRENCY, MISSING_MARKS, PLAIN, written_numbers
from churn_core.runtime.styles import MEANING, STYLES, Extent, Readings, marks_in
from churn_core.tables.compat import TEXT
from churn_core.tables.dates import PERIOD, looks_like_date
from churn_core.tables.numbers import as_floats, as_words, is_missing, loses_digits_as_float, matches
from churn_core.tables.options import ReadOptions
from churn_core.tables.text_values import as_text

_SAMPLE = 1000
_DAY_COUNT = re.compile(r"[1-6]\d{4}([.,]\d+)?")
_FEW_TERMS = 5  # so few values such as "30 days" are the names of a loan's terms, and more are durations
_COMMON_MISSING_MARKERS = pa.array(
    [*MISSING_MARKS, "NA", "N/A", "NULL", "NaN", "None", "#N/A", "\\N"], pa.large_string()
)
# Numbers whose decimal mark cannot be a thousands mark.
_PROOF = {
    ".": r"^[-+]?(0\.\d+|\d{4,}\.\d+|[\d,]*\d\.(\d\d?|\d{4,})|\d{1,3}(,\d{3}){2,})$",
    ",": r"^[-+]?(0,\d+|\d{4,},\d+|[\d.]*\d,(\d\d?|\d{4,})|\d{1,3}(\.\d{3}){2,},\d+)$",
}
# The code of the note on a column that has each pattern or style.
_NUMBER_NOTES = {CLOCK: "read-as-seconds", r"\d ?%$": "read-as-fractions", CURRENCY: "currency-signs"}
_DATE_NOTES = {PERIOD: "read-as-months"}
_STYLE_NOTES = {".": "thousands-commas", ",": "decimal-comma", "day": "day-first", "month": "month-first"}


@dataclass
class Batch:
    """Columns that are not parsed yet. ``place`` names a row's file and line; ``sep`` is the file's separator."""

    columns: dict[str, pa.Array]
    name: str
    place: Callable[[int], str]
    sep: str | None

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the batch's unambiguous numbers agree on, or None."""
        proven = set()
        for column in filter(_is_text, self.columns.values()):
            words = pc.utf8_trim_whitespace(column[:_SAMPLE])
            marked = words.filter(matches(words, "[.,]"))
            if len(marked) and matches(marked, r"^[-+]?[\d.,]+$").all():
                proven |= {mark for mark, proof in _PROOF.items() if matches(marked, proof).any()}
        return proven.pop() if len(proven) == 1 else None

    def usual_style(self, kind: Kind, mark: str) -> str | None:
        """Return the style that the other columns or the separator suggest for a number or date that contains `mark`.

        A style is the decimal mark of a number, or whether the day or the month comes first in a date.
        """
        if kind == "number":
            return self.decimal or ("." if self.sep == "," or (mark == "." and self.sep != ";") else None)
        proofs = {"day": r"^ *(1[3-9]|[23]\d)[-/]\d\d?[-/]\d\d", "month": r"^ *\d\d?[-/](1[3-9]|[23]\d)[-/]\d\d"}
        columns = [c for c in self.columns.values() if _is_text(c) and looks_like_date(as_words(c[:_SAMPLE])).any()]
        proven = [order for order, proof in proofs.items() if any(matches(c, proof).any() for c in columns)]
        return "day" if mark == "." else proven[0] if len(proven) == 1 else None


class ColumnParser:
    """Converts columns. A column's kind and style stay as first decided, and `conventions` records them."""

    def __init__(
        self, kinds: Schema, options: ReadOptions, given: Conventions, extent: Extent, untouched: Collection[str] = ()
    ) -> None:
        self.kinds, self._extent, self._untouched = kinds, extent, untouched
        self.conventions = options.on_top_of(given)
        self._stated = {"number": options.decimal, "date": order_of(options.date_format)}
        self._settled: dict[str, str] = {}
        self._missing_markers = pa.array(self.conventions.na, pa.large_string())
        self._guessed: set[str] = set()
        self._stated_numbers, self._with_percents = options.number, set[str]()
        self._noted: dict[Finding, dict[str, None]] = {}  # the columns that each note is about
        self.na_among_numbers = False  # whether a missing number or date was written as NA

    def convert(self, name: str, batch: Batch) -> np.ndarray | pd.Series:
        """Return one column as numbers, dates or text, inferring its kind if that is not yet known."""
        column, kind = batch.columns[name], self.kinds.get(name)
        if kind is None:
            self._guessed.add(name)
        if pa.types.is_dictionary(column.type):
            column, kind = column.dictionary_decode(), kind or "text"
        values = self._from_typed(name, column, kind)
        if values is None:
            words = self._words(name, column, batch)
            values = None if kind == "text" else self._from_words(name, words, kind, batch)
            if values is None:
                self.kinds[name] = "text"
                return as_text(pd.Series(pd.array(words, dtype=TEXT)))
            self.na_among_numbers = self.na_among_numbers or bool(pc.any(pc.equal(words, "NA")).as_py())
        kind = self.kinds[name] = "date" if values.dtype.kind == "M" else "number"
        if stated := self._stated[kind]:
            self.conventions.styles[name, stated if kind == "number" else "/"] = stated
        missing = np.isinf(values) if kind == "number" else np.zeros(len(values), bool)
        if missing.any():
            self._found("infinities", name)
        if len(self._missing_markers):
            missing |= np.isin(values, self.conventions.marked_values(name, kind))
        if kind == "number" and name not in self._with_percents:
            self._record_scale(name, values[~missing] if missing.any() else values)
        if kind == "date" and (values[~missing] >= np.datetime64("9000")).any():
            self._found("far-dates", name)
        return (
            np.where(missing, np.array("NaT" if kind == "date" else "nan", values.dtype), values)
            if missing.any()
            else values
        )

    def _record_scale(self, name: str, unsigned: np.ndarray) -> None:
        """Record whether a training table's numbers that have no percent sign are too large to be fractions."""
        if self._extent == "whole" and 2 * np.count_nonzero((sizes := abs(unsigned)) > 1) > np.count_nonzero(sizes > 0):
            self.conventions.styles[name, "%"] = "unsigned"

    def _check_percents(self, name: str, words: pa.Array, values: np.ndarray) -> None:
        if not (signed := matches(words, "%$") & ~np.isnan(values)).any():
            return
        self._with_percents.add(name)
        self._record_scale(name, values[~signed])
        if match_columns(self._stated_numbers, [name]):
            self.conventions.styles.pop((name, "%"), None)
        remedy = f"Write its numbers without the sign. If 5% does mean 0.05, pass --number {in_shell(name)}."
        self.conventions.require_clear_percents(name, as_words(words)[signed], remedy)

    def _found(self, code: str, name: str, **figures: int) -> None:
        self._noted.setdefault(note(code, **figures), {})[name] = None

    def notes(self) -> list[Finding]:
        """Return a note for each kind of guess so far, with the columns that it was made in."""
        return [note(each.code, columns=list(names), **each.figures) for each, names in self._noted.items()]

    def _from_typed(self, name: str, column: pa.Array, kind: Kind | None) -> np.ndarray | None:
        if kind in (None, "date") and (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
            return column.cast(pa.timestamp("us"), safe=False).to_numpy(zero_copy_only=False)
        exact = pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)
        if kind in (None, "number") and (exact or pa.types.is_floating(column.type) or column.type == pa.bool_()):
            values = as_floats(column).to_numpy(zero_copy_only=False)
            if not (exact and kind is None and (np.abs(values) >= 2**53).any()):
                return values
        return None

    def _words(self, name: str, column: pa.Array, batch: Batch) -> pa.Array:
        words = pc.utf8_trim_whitespace(as_strings(column))
        if (pc.max(pc.binary_length(words)).as_py() or 0) > MAX_CELL_BYTES:
            row = pc.index(pc.greater(pc.binary_length(words), MAX_CELL_BYTES), True).as_py()
            raise InputError(
                f'{batch.place(row)}: column "{name}" has a cell of more than {MAX_CELL_BYTES >> 20} MiB.',
                "Shorten it, or remove the column.",
            )
        if len(self._missing_markers) and name not in self._untouched:
            words = pc.if_else(pc.is_in(words, self._missing_markers), None, words)
        return words

    def _from_words(self, name: str, strings: pa.Array, kind: Kind | None, batch: Batch) -> np.ndarray | None:
        """Parse strings as numbers or dates. Return None for a column that turns out to be text."""
        present = pc.if_else(pc.is_in(strings, _COMMON_MISSING_MARKERS), None, strings)
        if present.null_count == len(present):
            if kind is None and matches(strings, r"^[^?]").any():
                return None
            return np.full(len(strings), None, "datetime64[us]" if kind == "date" else np.float64)
        if kind is None and (date_format := self.conventions.date_format):
            sample = as_words(present.drop_null()[:_SAMPLE])
            kind = "date" if pd.notna(to_moments(sample, date_format)).mean() > 0.9 else None
        if kind is None and loses_digits_as_float(present):
            if all(map(PLAIN.fullmatch, as_words(present.drop_null()[:_SAMPLE]))):
                self._found("digits-as-text", name)
            return None
        if kind != "date" and (values := self._plain(name, present, batch)) is not None:
            return values

        encoded = pc.dictionary_encode(present, null_encoding="encode")
        words, codes = encoded.dictionary, encoded.indices.to_numpy()
        blank = is_missing(words)
        guess = kind or _likely_kind(as_words(words.filter(~blank)[:_SAMPLE]))
        if guess == "text":
            return None
        values = self._in_style(name, words, guess, batch)
        unparsed = np.isnan(values) & ~blank
        if not unparsed.any():
            self._check_percents(name, words, values)
            return values[codes]
        row = int(unparsed[codes].argmax())
        self._refuse_other_style(name, as_words(words.filter(unparsed)), guess, batch.place(row))
        if kind is None and not _is_nearly_all(values, unparsed, codes):
            self._found("mixed-as-text", name)
            return None
        word = strings[row].as_py()[:60]
        if guess == "date" and _DAY_COUNT.fullmatch(word) and unparsed.sum() > 1:
            raise InputError(
                f'{batch.place(row)}: column "{name}" has numbers such as {word} for dates. These may be serial dates, '
                "which spreadsheets, R and SAS each count from another day.",
                "Format the column as dates, such as 2024-03-15, and export it again.",
            )
        fixes = [f"If it means missing, pass --na {in_shell(word)}."]
        if name in self._guessed:
            fixes.append(f"If the column holds categories, pass --text {in_shell(name)}.")
        if guess == "date":
            fixes.append("If dates are written another way, pass --date-format.")
        others = [other[:60] for other in words.filter(unparsed).to_pylist()[1:]]
        raise InputError(
            f'{batch.place(row)}: column "{name}" holds {guess}s, but "{word}" is not one.'
            + (f" Nor is {listed(others, 4)}." if others else ""),
            " ".join(fixes),
        )

    def _refuse_other_style(self, name: str, unparsed: np.ndarray, kind: Kind, place: str) -> None:
        """Refuse unparsed values that are numbers or dates in another style than a flag or their column sets.

        They must not be mistaken for categories.
        """
        for style in STYLES[kind]:
            if (readable := ~np.isnan(self.conventions.parse(unparsed, kind, style))).mean() > 0.5:
                flag = "--decimal" if kind == "number" else "--date-format"
                raise InputError(
                    f'{place}: column "{name}" has "{unparsed[readable.argmax()]}", with {MEANING[style]}, '
                    + (f"but {flag} says otherwise." if self._stated[kind] else "unlike its other values."),
                    f"Write all {kind}s one way{f', or leave out {flag}' if self._stated[kind] else ''}. "
                    f"If the column holds categories, pass --text {in_shell(name)}.",
                )

    def _plain(self, name: str, words: pa.Array, batch: Batch) -> np.ndarray | None:
        """Parse a column of plain numbers with one fast cast. Return None if it needs the slower parser."""
        decimal = self._stated["number"] or self._settled.get(name)
        if not decimal:
            decimal = batch.decimal or (None if batch.sep == ";" else ".")
            if self.conventions.styles.get((name, decimal or "."), decimal) != decimal:
                return None
        if decimal != "." and pc.any(pc.match_substring(words, ".")).as_py():
            return None
        commas = decimal == "," and pc.any(pc.match_substring(words, ",")).as_py()
        words = pc.replace_substring(words, ",", ".") if commas else words
        try:
            pc.cast(words[:_SAMPLE], pa.float64())  # a cast that fails is slow, so try a few first
            values = pc.cast(words, pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        if decimal and (commas or (decimal, batch.sep) == (".", ";")):
            self._record(name, "number", decimal, [decimal])
        return values

    def _in_style(self, name: str, words: pa.Array, kind: Kind, batch: Batch) -> np.ndarray:
        """Parse a column's distinct strings in the style set by a flag, by the model or by the strings themselves."""
        spelled = as_words(words)
        styles, marks = self.conventions.styles, marks_in(spelled, kind)
        style = self._stated[kind] or self._settled.get(name)
        values = {
            each: self.conventions.parse(spelled, kind, each)
            for each in ([style] if style else STYLES[kind][: 1 + bool(marks)])
        }
        if len(values) > 1:
            readings = Readings(f'{batch.name}: column "{name}"', kind, spelled, values)
            style = readings.settle(
                lambda mark: styles.get((name, mark)), partial(batch.usual_style, kind), self._extent
            )
        if style:
            self._record(name, kind, style, marks)
        for pattern, code in (_NUMBER_NOTES if kind == "number" else _DATE_NOTES).items():
            if matches(words, pattern).any():
                self._found(code, name)
        if kind == "date" and ("%y" in (self.conventions.date_format or "") or matches(words, SHORT_YEAR).any()):
            self._found("two-digit-years", name, first_year=self.conventions.first_year)
        return values[style or STYLES[kind][0]]

    def _record(self, name: str, kind: Kind, style: str, marks: list[str]) -> None:
        self._settled[name] = style
        self.conventions.styles.update({(name, mark): style for mark in marks})
        if not self._stated[kind] and (style != "." or "," in marks):
            self._found(_STYLE_NOTES[style], name)


def as_strings(cells: pa.Array) -> pa.Array:
    """Convert a column of any Arrow type to text, as ``as_text`` would."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if _is_text(cells) or pa.types.is_integer(cells.type) or pa.types.is_null(cells.type):
        return cells.cast(pa.large_string())
    values = pd.Series(cells.to_pylist(), dtype=object) if pa.types.is_nested(cells.type) else cells.to_pandas()
    words = pa.array(as_text(values), pa.large_string())
    return words.combine_chunks() if isinstance(words, pa.ChunkedArray) else words


def has_values(cells: pa.Array) -> bool:
    """Return whether a column's kind can be inferred, from its type or from a value that is not missing."""
    if _is_text(cells):
        return any(not is_missing(pc.utf8_trim_whitespace(some)).all() for some in (cells[:_SAMPLE], cells))
    return not pa.types.is_null(cells.type)


def _is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _likely_kind(words: np.ndarray) -> Kind:
    if looks_like_date(words).sum() * 2 > len(words):
        return "date"
    numbers = ~np.isnan(written_numbers(words, ".")) | ~np.isnan(written_numbers(words, ","))
    if len(words) <= _FEW_TERMS and not any(":" in word for word in words[numbers]):
        numbers &= np.array(["day" not in word for word in words], bool)
    return "number" if numbers.sum() * 2 > len(words) else "text"


def _is_nearly_all(values: np.ndarray, unparsed: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether nearly all values were parsed.

    This tells a measurement with a few stray words from category codes such as 0, 1, 2, "4+".
    """
    parsed = ~np.isnan(values)
    distinct = int(parsed.sum())
    if unparsed.sum() > max(min(10, distinct / 4), distinct / 100):
        return False
    measured = values.dtype.kind == "M" or (np.round(values[parsed]) != values[parsed]).any()
    return bool(distinct > 20 or (distinct >= 8 and (measured or distinct * 2 > parsed[codes].sum())))
