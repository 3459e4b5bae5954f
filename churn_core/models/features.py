"""Turn a typed table into the matrix that a learner fits."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from churn_core.errors import InputError
from churn_core.models.intake import Intake, Number, with_former_names
from churn_core.tables.compat import with_usual_text
from churn_core.tables.conventions import Conventions
from churn_core.tables.schema import Schema

MAX_LEVELS = 100
DATE_PARTS = ("time", "month", "weekday", "hour")


@dataclass(frozen=True, eq=False)
class Encoder:
    """Standardizes numbers and date parts, fills gaps with the mean, and one-hot encodes text.

    Only a column's MAX_LEVELS commonest values get an indicator. Rare, unseen and missing
    values leave all of them at zero.
    """

    takes_raw: ClassVar[bool] = False
    schema: Schema
    mean: np.ndarray
    scale: np.ndarray
    levels: dict[str, tuple[str, ...]]

    @classmethod
    def fit(cls, frame: pd.DataFrame, schema: Schema, weights: np.ndarray | None = None) -> "Encoder":
        weights = np.ones(len(frame)) if weights is None else weights
        moments = [
            _moments(values, weights)
            for name, kind in schema.items()
            if kind != "text"
            for values in _numeric_parts(frame[name], kind)
        ]
        mean, scale = np.array(moments).reshape(-1, 2).T.copy()
        levels = {name: _commonest(frame[name], weights) for name, kind in schema.items() if kind == "text"}
        return cls(dict(schema), mean, scale, levels)

    @property
    def outputs(self) -> list[tuple[str, str]]:
        """The source column, and its part or level, behind each output column."""
        parts = {"number": ("",), "date": DATE_PARTS, "text": ()}
        numeric = [(name, part) for name, kind in self.schema.items() for part in parts[kind]]
        return numeric + [(name, level) for name, levels in self.levels.items() for level in levels]

    @property
    def sources(self) -> list[str]:
        return [name for name, _ in self.outputs]

    def owners(self) -> np.ndarray:
        """For each output column, the rank of its source column by name: a perturbation drops these whole."""
        return _ranks(self.schema, self.sources)

    def require_memory(self, rows: int) -> None:
        columns, installed = len(self.outputs), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if (needed := 8 * rows * columns) > installed / 2:  # a fit makes at least one copy
            raise InputError(
                f"Encoded, the table has {rows:,} rows of {columns:,} numbers, or {needed / 1e9:.0f} GB: "
                "more than half of this machine's memory.",
                "Train on fewer rows (--window), or --drop columns: each text column takes up to 100 numbers.",
            )

    def renamed(self, names: Mapping[str, str]) -> "Encoder":
        schema, levels = ({names[name]: value for name, value in each.items()} for each in (self.schema, self.levels))
        return replace(self, schema=schema, levels=levels)  # type: ignore[arg-type]

    def transform(self, frame: pd.DataFrame, *, missing: float = 0.0) -> np.ndarray:
        width = len(self.mean)
        matrix = np.zeros((len(frame), width + sum(map(len, self.levels.values()))))
        parts = [
            values
            for name, kind in self.schema.items()
            if kind != "text"
            for values in _numeric_parts(frame[name], kind)
        ]
        for start in range(0, len(frame) if parts else 0, 4096):  # blocks that stay in the CPU's cache
            rows = slice(start, start + 4096)
            block = (np.array([values[rows] for values in parts]).T - self.mean) / self.scale
            matrix[rows, :width] = np.where(np.isnan(block), missing, block)
        for name, levels in self.levels.items():
            codes = _level_codes(frame[name], levels)
            (seen,) = np.nonzero(codes >= 0)
            matrix[seen, width + codes[seen]] = 1
            width += len(levels)
        return matrix


@dataclass(frozen=True, eq=False)
class OwnEncoder:
    """The fitted front of a user's Pipeline that reads the table itself. Only models of format 1 have one."""

    schema: Schema
    transformer: Any
    width: int
    takes_raw: bool = True
    former_names: Mapping[str, str] | None = None

    def renamed(self, names: Mapping[str, str]) -> "OwnEncoder":
        schema = {names[name]: kind for name, kind in self.schema.items()}
        return replace(self, schema=schema, former_names=with_former_names(self.former_names, names))

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        table = frame[list(self.schema)].rename(columns=self.former_names or {})
        matrix = self.transformer.transform(with_usual_text(table))
        return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=float)


@dataclass(frozen=True, eq=False)
class GivenEncoder:
    """Hands a user's own learner the table in its owner's form, through the fitted `front` of its Pipeline, if any."""

    takes_raw: ClassVar[bool] = True
    schema: Schema
    intake: Intake
    conventions: Conventions
    dates: tuple[str, ...] = ()  # those that become their parts: the time in place, and the others at the end
    refused: str = ""  # the characters that the learner does not take in a name
    front: Any = None
    width: int = 0  # of the front's output

    @property
    def numbers(self) -> list[str] | None:
        """The columns that the learner gets, if they are the table's own numbers."""
        plain = self.front is None and all(isinstance(form, Number) for form in self.intake.forms.values())
        return list(self.intake.forms) if plain else None

    @property
    def sources(self) -> list[str]:
        """The table's column behind each of those that the learner's first step gets."""
        return [*self.intake.forms, *(name for name in self.dates for _ in DATE_PARTS[1:])]

    def owners(self) -> np.ndarray:
        return _ranks(self.schema, self.sources) if self.front is None else np.arange(self.width)

    def renamed(self, names: Mapping[str, str]) -> "GivenEncoder":
        return replace(
            self,
            schema={names[name]: kind for name, kind in self.schema.items()},
            intake=self.intake.renamed(names),
            conventions=self.conventions.renamed(names),
            dates=tuple(names.get(name, name) for name in self.dates),
        )

    def learner_input(self, frame: pd.DataFrame) -> Any:
        """What the learner's first step gets."""
        table = self.intake.named(self.intake.table(frame, self.conventions)).reset_index(drop=True)
        for name in ((self.intake.former_names or {}).get(name, name) for name in self.dates):
            time, *others = _numeric_parts(pd.to_datetime(table[name], utc=True).dt.tz_localize(None), "date")
            table[name] = time
            for part, values in zip(DATE_PARTS[1:], others, strict=True):
                table.insert(table.shape[1], f"{name} ({part})", values, allow_duplicates=True)
        if self.refused:
            names = [name.translate(dict.fromkeys(map(ord, self.refused), "_")) for name in table]
            clash = pd.Index(names).str.replace(" ", "_").duplicated()
            table.columns = [f"{name}_{n}" if clash[n] else name for n, name in enumerate(names)]
        return self.intake.learner_input(table)

    def transform(self, frame: pd.DataFrame) -> Any:
        return through([] if self.front is None else self.front.steps, self.learner_input(frame))


def through(steps: Sequence[tuple[str, Any]], X: Any) -> Any:
    """Step by step, since a Pipeline takes itself for unfitted if its last step has nothing to learn."""
    for _, step in steps:
        X = step.transform(X) if hasattr(step, "transform") else X
    return X


@dataclass(frozen=True)
class Translation:
    """Old column j equals `scale[j] * new column place[j] + shift[j]`. A place of −1 is a column of zeros."""

    place: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    width: int
    centred: bool = True  # whether 0 is a column's mean, which fills its gaps

    @classmethod
    def between(cls, old: object, new: object) -> "Translation | None":
        """None if the new encoder's output does not hold the old one's."""
        if isinstance(old, GivenEncoder) and isinstance(new, GivenEncoder) and old.numbers and new.numbers:
            place = pd.Index(new.numbers).get_indexer(old.numbers)
            return cls(place, np.ones(len(place)), np.zeros(len(place)), len(new.numbers), centred=False)
        if not (isinstance(old, Encoder) and isinstance(new, Encoder)):
            return None
        places = {output: place for place, output in enumerate(new.outputs)}
        place = np.array([places.get(output, -1) for output in old.outputs])
        scale, shift, numeric = np.ones(len(place)), np.zeros(len(place)), place[: len(old.mean)]
        scale[: len(numeric)] = new.scale[numeric] / old.scale
        shift[: len(numeric)] = (new.mean[numeric] - old.mean) / old.scale
        return cls(place, scale, shift, len(places))


def _ranks(schema: Schema, names: list[str]) -> np.ndarray:
    number = {name: rank for rank, name in enumerate(sorted(schema, key=str.casefold))}
    return np.array([number.get(name, 0) for name in names], dtype=np.intp)


def _numeric_parts(values: pd.Series, kind: str) -> list[np.ndarray]:
    if kind == "number":
        return [values.to_numpy(float)]
    dates = pd.DatetimeIndex(values)
    days = (dates.to_numpy() - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return [np.asarray(part, dtype=float) for part in (days, dates.month, dates.day_of_week, dates.hour)]


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The mean, and the deviation once gaps hold the mean."""
    present = ~np.isnan(values)
    values, shares = values[present], weights[present]
    if not shares.sum():
        return 0.0, 1.0
    mean = float((values * shares).sum() / shares.sum())
    deviation = float(np.sqrt(((values - mean) ** 2 * shares).sum() / weights.sum()))
    return mean, deviation if deviation > 1e-12 * abs(mean) else 1.0


def _commonest(values: pd.Series, weights: np.ndarray) -> tuple[str, ...]:
    # Shares, rounded so that ties stay ties, give the same levels at any scale of the weights.
    totals = pd.Series(weights / weights.sum(), index=values.index).groupby(values).agg(["sum", "size"])
    if len(totals) > MAX_LEVELS:
        totals = totals[totals["size"] > 1].round(12).nlargest(MAX_LEVELS, "sum")
    # An empty column keeps one indicator that never fires, so that the matrix always has a column.
    return tuple(sorted(totals.index)) or ("",)


def _level_codes(values: pd.Series, levels: tuple[str, ...]) -> np.ndarray:
    rows, distinct = pd.factorize(values)
    codes = pd.Index(levels).get_indexer(distinct)
    if (codes < 0).any():
        # An unseen value may be a known one in another letter case, or a code such as "007" that became a number.
        loose = {
            (level.lstrip("0") or "0" if level.isdecimal() else level).casefold(): n for n, level in enumerate(levels)
        }
        codes = np.where(codes >= 0, codes, distinct.str.casefold().map(loose).fillna(-1))
    return np.append(codes, -1).astype(np.intp)[rows]
