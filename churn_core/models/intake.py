"""How a user's own learner or model takes its table. Stored models name these classes, so they must not move."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from churn_core.errors import InputError, in_shell
from churn_core.tables.cells import as_text, spell
from churn_core.tables.compat import TEXT, as_usual, usual_text
from churn_core.tables.conventions import Conventions
from churn_core.tables.frames import read_frame
from churn_core.tables.labels import class_codes
from churn_core.tables.numbers import plain_numbers
from churn_core.tables.raw_columns import GAPS, raw_name
from churn_core.tables.schema import Kind, Schema, fold


@dataclass(frozen=True, eq=False)
class Column:
    """One column's cells as the user gave them and, where they came from a file, as dechurn read them."""

    name: str
    cells: pd.Series
    typed: pd.Series
    conventions: Conventions

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str, conventions: Conventions) -> "Column":
        return cls(name, frame.get(raw_name(name), frame[name]).rename(name), frame[name], conventions)

    def read(self, kind: Kind) -> pd.Series:
        return read_frame(self.typed.to_frame(), {self.name: kind}, self.conventions)[self.name].set_axis(
            self.cells.index
        )


@dataclass(frozen=True, eq=False)
class Form:
    """A column as its model's owner passes it. This one passes whatever is given."""

    def shaped(self, column: Column) -> pd.Series:
        return column.cells

    def learned(self, column: Column) -> "Form":
        """The same form for a new model, which trains on these cells."""
        return self


@dataclass(frozen=True, eq=False)
class Read(Form):
    """As dechurn reads it: 13.5% is 0.135, text is trimmed, and a date is a date."""

    kind: Kind

    def shaped(self, column: Column) -> pd.Series:
        return column.read(self.kind)


@dataclass(frozen=True, eq=False)
class Number(Form):
    dtype: Any = None
    percents: bool = False  # whether the model knows 13.5% as 0.135
    gap: float | None = None  # what fills one, for a learner that takes none
    finite: bool = False  # whether an infinity is a gap, for a learner that takes none

    def learned(self, column: Column) -> "Number":
        return replace(self, dtype=np.dtype(float)) if self.needs_floats(column).any() else self

    def needs_floats(self, column: Column) -> np.ndarray:
        """Mark the rows that its integer or boolean dtype cannot hold, such as those with a missing value."""
        if self.dtype is None or self.dtype.kind == "f" or column.cells.dtype == self.dtype:
            return np.zeros(len(column.cells), bool)
        return self._misfits(replace(self, dtype=None).shaped(column))

    def _misfits(self, cells: pd.Series) -> np.ndarray:
        numbers, plain = cells.to_numpy(float, na_value=np.nan), getattr(self.dtype, "numpy_dtype", self.dtype)
        with np.errstate(invalid="ignore"):
            return np.asarray((numbers.astype(plain) != numbers) & ~(np.isnan(numbers) & (plain is not self.dtype)))

    def shaped(self, column: Column) -> pd.Series:
        cells = column.cells
        if cells.dtype.kind not in "fiub":
            if not self.percents and len(shares := cells[as_text(cells).str.endswith("%", na=False)]):
                raise InputError(
                    f'The model takes numbers in "{column.name}", and "{shares.iloc[0]}" may be a fraction or not.',
                    "Give the numbers that it was trained on. "
                    f"If 5% was 0.05, adopt it with --number {in_shell(column.name)}.",
                )
            written = plain_numbers(pa.array(as_text(cells).to_numpy(), pa.large_string(), from_pandas=True))
            cells = column.read("number").mask(np.isinf(written), written)
        if self.finite and cells.dtype.kind == "f":
            cells = cells.replace([np.inf, -np.inf], np.nan)
        if self.gap is not None and not np.isfinite(cells.astype(float)).all():
            cells = cells.astype(float).replace([np.inf, -np.inf], np.nan).fillna(self.gap)
        if self.dtype is None or cells.dtype == self.dtype:
            return cells
        return cells if self.dtype.kind != "f" and self._misfits(cells).any() else cells.astype(self.dtype)


@dataclass(frozen=True, eq=False)
class Moment(Form):
    dtype: Any = None

    def shaped(self, column: Column) -> pd.Series:
        if column.cells.dtype.kind == "M":
            return column.cells
        moments, zone = column.read("date"), getattr(self.dtype, "tz", None)
        return moments.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else moments


@dataclass(frozen=True, eq=False)
class Words(Form):
    """Text with no gaps, as a vectorizer and CatBoost need it. "None" and "NA" are words.

    With a `number` format, such as "{:.15g}", a number is spelled by that and not as it was written.
    """

    gap: str = ""
    number: str | None = None
    truths: bool | None = None  # whether it was trained on truth values, which CatBoost knows as 1 and 0

    def learned(self, column: Column) -> "Words":
        return replace(self, truths=bool(self.gap) and types.infer_dtype(column.cells.dropna()) == "boolean")

    def shaped(self, column: Column) -> pd.Series:
        if column.cells.dtype == bool and self.gap and self.truths is None:
            return column.cells
        words = _text(column)
        if self.truths:
            words = words.str.strip().str.lower().map({"true": "1", "false": "0"}).astype(TEXT).fillna(words)
        if self.number:
            words = (
                pd.to_numeric(words, errors="coerce")
                .astype(float)
                .map(self.number.format, "ignore")
                .astype(TEXT)
                .fillna(words)
            )
        return words.fillna(as_text(column.typed)).fillna(self.gap)


@dataclass(frozen=True, eq=False)
class Values(Form):
    """Text, or the `known` values of an encoder, in its own types: a file does not tell 3 from "3"."""

    known: pd.Index = field(default_factory=lambda: pd.Index([], dtype=usual_text()))
    loose: bool = False  # whether a value that it does not know may be a known one, untidily written

    @property
    def is_text(self) -> bool:
        return self.known.dropna().inferred_type in ("string", "empty")

    def shaped(self, column: Column) -> pd.Series:
        cells = _text(column) if self.is_text else column.cells.astype(object)
        if self.is_text and len(words := self.known.intersection(GAPS)):  # pandas took them for gaps
            cells = cells.fillna(as_text(column.typed).where(lambda typed: typed.isin(words)))
        if len(self.known) and (odd := cells.notna() & ~cells.isin(self.known)).any():
            spellings = {self._key(value, known=True): value for value in self.known.dropna()}
            found = {value: spellings.get(self._key(value), value) for value in cells[odd].unique()}
            cells = cells.mask(odd, cells[odd].map(found))
        if any(value is None for value in self.known):  # scikit-learn's encoders tell it from NaN
            return cells.astype(object).where(cells.notna(), None)
        return cells if self.is_text or self.known.dtype == object else cells.infer_objects()

    def near_misses(self, column: Column) -> list[str]:
        known = {fold(value).rstrip(".") for value in self.known.dropna()}
        values = Values.shaped(self, column).dropna().unique() if known else ()
        return [value for value in values if value not in self.known and fold(value).rstrip(".") in known]

    def _key(self, value: Any, known: bool = False) -> str:
        """A known value's padding is put back, but a cell's is only taken off if the form is `loose`."""
        text = spell(value).strip() if known or self.loose or not self.is_text else str(value)
        return (text.lstrip("0") if text.isdecimal() else text).casefold() if self.loose else text


@dataclass(frozen=True, eq=False)
class Categories(Values):
    """A pandas category. An unknown value is a gap."""

    ordered: bool = False

    def shaped(self, column: Column) -> pd.Series:
        codes = self.known.astype(object).get_indexer(super().shaped(column).astype(object))
        return pd.Series(pd.Categorical.from_codes(codes, self.known, self.ordered), column.cells.index)

    def learned(self, column: Column) -> "Categories":
        exact = Values(self.known)
        found = pd.Index(pd.Categorical(exact.shaped(column)).categories.tolist() or [""])
        if found.dtype.kind == "f" and not (found % 1).any():
            found = found.astype(np.int64)
        chosen = self.ordered or not self.known.is_monotonic_increasing  # its owner gave them an order
        return replace(self, known=self.known.append(found.difference(self.known)) if chosen else found)


@dataclass(frozen=True, eq=False)
class Absent(Form):
    """A column that was dropped, but that the learner's parameters still name or count. It holds one value."""

    form: Form

    def filler(self, name: str, index: pd.Index, conventions: Conventions) -> pd.Series:
        form = self.form
        if isinstance(form, Values) and len(known := form.known.dropna()):
            value = known[0]
        elif isinstance(form, Moment) or getattr(form, "kind", "") == "date":
            value = pd.Timestamp(2000, 1, 1)
        else:
            value = "absent" if isinstance(form, Values | Words) or getattr(form, "kind", "") == "text" else 0
        return form.shaped(Column(name, cells := pd.Series(value, index, name=name), cells, conventions))


def _text(column: Column) -> pd.Series:
    cells = column.cells.astype(object) if column.cells.dtype == "category" else column.cells
    if types.infer_dtype(cells) == "string":
        return cells.astype(TEXT)
    if cells.dtype != object:
        return as_text(column.typed)
    is_string = np.array([isinstance(cell, str) for cell in cells], bool)  # which stays as it is, whatever is beside it
    return cells.where(is_string).astype(TEXT).where(is_string, as_text(column.typed).array)


def form_of(cells: pd.Series) -> Form:
    """The form that these cells have."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return Categories(cells.dtype.categories, ordered=bool(cells.dtype.ordered))
    if cells.isna().all():
        return Form()
    if cells.dtype.kind in "fiub":
        return Number(cells.dtype)
    if cells.dtype.kind == "M":
        return Moment(cells.dtype)
    if types.infer_dtype(cells) == "string":
        return Values(pd.Index(cells[cells.isin(GAPS)].unique(), dtype=usual_text()))
    return Form()


def with_former_names(former: Mapping[str, str] | None, names: Mapping[str, str]) -> dict[str, str] | None:
    """After columns get new `names`: for each that differs from the one that a fitted learner knows, that one."""
    known = {new: (former or {}).get(old, old) for old, new in names.items()}
    return {new: old for new, old in known.items() if new != old} or None


@dataclass(frozen=True, eq=False)
class Intake:
    """The columns in the order that their indexes refer to, and the learner's own names for the classes."""

    forms: dict[str, Form] = field(default_factory=dict)
    shape: Literal["frame", "array", "series"] = "frame"
    labels: dict[Any, Any] = field(default_factory=dict)
    former_names: Mapping[str, str] | None = None  # of renamed columns that the learner still knows by those

    def table(self, frame: pd.DataFrame, conventions: Conventions) -> pd.DataFrame:
        shaped = {
            name: form.filler(name, frame.index, conventions)
            if isinstance(form, Absent)
            else form.shaped(Column.of(frame, name, conventions))
            for name, form in self.forms.items()
        }
        # A learner may select columns by their type, so what its owner made a "string" does not become objects.
        strings = {name for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.StringDtype) and dtype != TEXT}
        columns = {name: cells if name in strings else as_usual(cells) for name, cells in shaped.items()}
        return pd.DataFrame(columns, frame.index, copy=False)

    def rows_by_dtype(self, frame: pd.DataFrame, conventions: Conventions) -> list[np.ndarray]:
        """Group row numbers by the dtypes that they need, the largest group first."""
        numbers = {name: form for name, form in self.forms.items() if isinstance(form, Number)}
        masks = (form.needs_floats(Column.of(frame, name, conventions)) for name, form in numbers.items())
        if not (mixed := [mask for mask in masks if mask.any()]):
            return [np.arange(len(frame))]
        return sorted(pd.Series(np.arange(len(frame))).groupby(mixed).indices.values(), key=len, reverse=True)

    def perhaps_integers(self, frame: pd.DataFrame, conventions: Conventions) -> list[str]:
        """List the columns of unknown dtype that may be floats only because some of their values are missing."""
        unknown = (name for name, form in self.forms.items() if type(form) is Form or getattr(form, "dtype", 0) is None)
        columns = {name: Column.of(frame, name, conventions).cells for name in unknown}
        floats = {name: cells for name, cells in columns.items() if cells.dtype.kind == "f" and cells.hasnans}
        return [name for name, cells in floats.items() if cells.count() and not (cells.dropna() % 1).any()]

    def named(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the names that the learner knows."""
        return table.rename(columns=self.former_names) if self.former_names else table

    def renamed(self, names: Mapping[str, str]) -> "Intake":
        former = with_former_names(self.former_names, {name: names.get(name, name) for name in self.forms})
        forms = {names.get(name, name): form for name, form in self.forms.items()}
        return replace(self, forms=forms, former_names=former)

    def learner_input(self, table: pd.DataFrame) -> Any:
        """A step that writes to its input must not reach the caller's table.

        The copy is deep: pandas 2 does not copy on write, and scikit-learn's `copy=False` gets round that of pandas 3.
        """
        if self.shape == "array":
            return table.to_numpy(copy=True)
        return (table if self.shape == "frame" else table.iloc[:, 0]).copy()

    def knowing(self, forms: Mapping[str, Form]) -> "Intake":
        return replace(self, forms={name: forms.get(name, form) for name, form in self.forms.items()})

    @property
    def texts(self) -> Schema:
        """The columns in which digits are not numbers."""
        known = [
            name for name, form in self.forms.items() if isinstance(form, Values) and len(form.known) and form.is_text
        ]
        return dict.fromkeys([*known, *(name for name, form in self.forms.items() if isinstance(form, Words))], "text")

    def labels_for(self, classes: Iterable[Any]) -> np.ndarray | None:
        """None unless it has a name for each."""
        codes = class_codes(classes, list(self.labels))
        return np.array(list(self.labels.values()))[codes] if self.labels and (codes >= 0).all() else None
