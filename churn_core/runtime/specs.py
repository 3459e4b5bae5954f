"""A column spec converts one column to the form in which a user's own learner or model takes it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .columns import Column
from .conventions import Conventions
from .errors import InputError, in_shell
from .names import Kind
from .numbers import PLAIN, plain_number
from .values import (
    USUAL_TEXT,
    Array,
    array_of,
    as_floats,
    distinct,
    loosely,
    mapped,
    objects,
    series_of,
    spell,
    text_array,
    tidy,
    with_usual_dtype,
)

# What `pandas.read_csv` takes for a missing value.
PANDAS_NA = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)


@dataclass(frozen=True, eq=False)
class ColumnSpec:
    """The spec of a column of which nothing is known: it is passed as the user gave it."""

    def convert(self, column: Column, conventions: Conventions) -> Array:
        return with_usual_dtype(column.raw)


@dataclass(frozen=True, eq=False)
class Parsed(ColumnSpec):
    """As dechurn reads it: 13.5% is 0.135, text is trimmed, and a date is a date."""

    kind: Kind

    def convert(self, column: Column, conventions: Conventions) -> Array:
        values = column.read(self.kind, conventions)
        return text_array(values, column.loaded) if self.kind == "text" else values


@dataclass(frozen=True, eq=False)
class Loaded(ColumnSpec):
    """A file's column as the file reader parsed it, and a DataFrame's as it is."""

    spellings: pd.Index | None = None  # an encoder's, which may be " Private" with its space, or "?"
    as_category: bool = False  # whether text becomes a pandas category

    def convert(self, column: Column, conventions: Conventions) -> Array:
        values = with_usual_dtype(column.loaded)
        if self.spellings is not None:
            by_text = {tidy(each): each for each in reversed(self.spellings)}
            codes, items = distinct(values)
            exact, by_text[None] = set(self.spellings.dropna()), by_text.get(None, np.nan)
            values = objects([each if each in exact else by_text.get(tidy(each), tidy(each)) for each in items])[codes]
        is_text = values.dtype == object or isinstance(values.dtype, pd.StringDtype)
        return pd.Categorical(values) if self.as_category and is_text else values


@dataclass(frozen=True, eq=False)
class Number(ColumnSpec):
    dtype: Any = None
    percents: bool = False  # whether the model knows 13.5% as 0.135
    fill: float | None = None  # replaces a missing value, for a learner that takes none
    finite: bool = False  # whether an infinity counts as missing, for a learner that takes none

    def convert(self, column: Column, conventions: Conventions) -> Array:
        values = column.raw if column.raw.dtype.kind in "fiub" else self._from_text(column, conventions)
        if self.finite and values.dtype.kind == "f" and (infinite := np.isinf(as_floats(values))).any():
            values = array_of(series_of(values).mask(infinite))
        if self.fill is not None and not (finite := np.isfinite(as_floats(values))).all():
            values = np.where(finite, as_floats(values), self.fill)
        if self.dtype is None or values.dtype == self.dtype or (self.dtype.kind != "f" and self._misfits(values).any()):
            return values
        if isinstance(values, np.ndarray) and isinstance(self.dtype, np.dtype):
            return values.astype(self.dtype)
        return array_of(series_of(values).astype(self.dtype))

    def _from_text(self, column: Column, conventions: Conventions) -> np.ndarray:
        codes, items = distinct(column.raw)
        words = [tidy(item) or "" for item in items]
        if not self.percents and (percent := next((word for word in words if word.endswith("%")), None)):
            raise InputError(
                f'The model takes numbers in "{column.name}", and "{percent}" may be a fraction or not.',
                "Give the numbers that it was trained on. "
                f"If 5% was 0.05, adopt it with --number {in_shell(column.name)}.",
            )
        written = np.array(list(map(plain_number, words)))[codes]
        return np.where(np.isinf(written), written, column.read("number", conventions))

    def needs_floats(self, column: Column, conventions: Conventions) -> np.ndarray:
        """Mark the rows that its integer or boolean dtype cannot hold, such as those with a missing value."""
        if self.dtype is None or self.dtype.kind == "f" or column.raw.dtype == self.dtype:
            return np.zeros(len(column.raw), bool)
        return self._misfits(replace(self, dtype=None).convert(column, conventions))

    def _misfits(self, values: Array) -> np.ndarray:
        numbers, plain = as_floats(values), getattr(self.dtype, "numpy_dtype", self.dtype)
        with np.errstate(invalid="ignore"):
            misfits = numbers.astype(plain) != numbers
        return misfits if plain is self.dtype else misfits & ~np.isnan(numbers)


@dataclass(frozen=True, eq=False)
class Datetime(ColumnSpec):
    timezone: str | None = None

    def convert(self, column: Column, conventions: Conventions) -> Array:
        if column.raw.dtype.kind == "M":
            return column.raw
        moments = column.read("date", conventions)
        return pd.array(moments).tz_localize("UTC").tz_convert(self.timezone) if self.timezone else moments


@dataclass(frozen=True, eq=False)
class Text(ColumnSpec):
    """Text with no missing values, as a vectorizer and CatBoost need it."""

    fill: str = ""  # replaces a missing value
    number_format: str | None = None  # such as "{:.15g}"; without one, a number is spelled as it was written
    truths: bool | None = None  # whether it was trained on truth values, which CatBoost knows as 1 and 0
    na_words: bool = True  # whether a file's "None" and "NA" are words, and not missing as they are to pandas

    def convert(self, column: Column, conventions: Conventions) -> Array:
        if column.raw.dtype == bool and self.fill and self.truths is None:
            return column.raw
        words = mapped(column.raw_text, self._spelled) if self.truths or self.number_format else column.raw_text
        if (missing := pd.isna(words)).any():
            written = np.where(pd.isna(column.tidy_text), self.fill, column.tidy_text) if self.na_words else self.fill
            words = np.where(missing, written, words)
        return text_array(words, column.loaded)

    def _spelled(self, word: str) -> str:
        word = {"true": "1", "false": "0"}.get(word.strip().lower(), word) if self.truths else word
        return self.number_format.format(float(word)) if self.number_format and PLAIN.fullmatch(word.strip()) else word


@dataclass(frozen=True, eq=False)
class KnownValues(ColumnSpec):
    """Text, or the `known` values of an encoder in its own types, since a file does not tell 3 from "3"."""

    known: pd.Index = field(default_factory=lambda: pd.Index([], dtype=USUAL_TEXT))
    loose: bool = False  # whether an unknown value may be a known one with other spaces, case or leading zeros

    @cached_property
    def is_text(self) -> bool:
        return self.known.dropna().inferred_type in ("string", "empty")

    @cached_property
    def _knows_dates(self) -> bool:
        return self.known.dropna().inferred_type in ("datetime", "datetime64")

    @cached_property
    def _codes(self) -> dict[Any, int]:
        return {value: code for code, value in enumerate(self.known.tolist()) if not pd.isna(value)}

    @cached_property
    def _spellings(self) -> dict[str, Any]:
        return {self._key(value, strip=True): value for value in self._codes}

    def _key(self, value: Any, strip: bool) -> str:
        text = spell(value).strip() if strip else str(value)
        return loosely(tidy(text) or text) if self.loose else text

    def respelled(self, column: Column, conventions: Conventions) -> tuple[np.ndarray, list[Any]]:
        """Return `distinct` of the column, with each value spelled as the model knows it."""
        holds_text = pd.api.types.infer_dtype(getattr(column.raw, "categories", column.raw)) == "string"
        values = column.raw_text if self.is_text and not holds_text else column.raw
        if values.dtype.kind == "O" and self._knows_dates:
            values = column.read("date", conventions)
        if self.is_text and column.raw is not column.loaded and (words := self._codes.keys() & PANDAS_NA):
            lost = pd.isna(values) & mapped(column.tidy_text, words.__contains__).astype(bool)
            values = np.where(lost, column.tidy_text, values)  # pandas took these known values for missing ones
        (codes, items), strip = distinct(values), self.loose or not self.is_text
        return codes, [
            each if each is None or each in self._codes else self._spellings.get(self._key(each, strip), each)
            for each in items
        ]

    def convert(self, column: Column, conventions: Conventions) -> Array:
        codes, items = self.respelled(column, conventions)
        if self.is_text and self._missing is not None:
            return text_array(objects(items)[codes], column.loaded)
        values = objects([self._missing if item is None else item for item in items])[codes]
        if self.known.dtype.kind in "mM" and pd.isna(values).all():
            return array_of(pd.Series(pd.NaT, range(len(values)), self.known.dtype))
        return values if self.known.dtype == object else array_of(series_of(values).infer_objects())

    @cached_property
    def _missing(self) -> Any:
        """The missing value that the encoder knows, since it tells None, NaN and NaT apart."""
        known = (each for each in self.known[self.known.isna()] if each is None or each is pd.NaT)
        return next(known, pd.NaT if self.known.dtype.kind in "mM" else np.nan)


@dataclass(frozen=True, eq=False)
class Categories(KnownValues):
    """A pandas category. An unknown value is missing."""

    ordered: bool = False

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(self.known, self.ordered)

    def convert(self, column: Column, conventions: Conventions) -> Array:
        rows, items = self.respelled(column, conventions)
        codes = np.array([self._codes.get(item, -1) for item in items], int)[rows]
        return pd.Categorical.from_codes(codes, dtype=self._dtype, validate=False)


@dataclass(frozen=True, eq=False)
class Dropped(ColumnSpec):
    """A column that was dropped, but that the learner's parameters still name or count. It holds one value."""

    spec: ColumnSpec

    def constant(self, name: str, length: int, conventions: Conventions) -> Array:
        spec, kind = self.spec, getattr(self.spec, "kind", None)
        if isinstance(spec, KnownValues) and len(known := spec.known.dropna()):
            value = known[0]
        elif isinstance(spec, Datetime) or kind == "date":
            value = pd.Timestamp(2000, 1, 1)
        else:
            value = "absent" if isinstance(spec, KnownValues | Text) or kind == "text" else 0
        return spec.convert(Column(name, array_of(pd.Series(value, range(length)))), conventions)
