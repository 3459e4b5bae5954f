"""An encoder turns a table's columns into the input of a fitted learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .columns import Columns, Rows
from .conventions import Conventions
from .input_schema import InputSchema
from .names import Schema
from .values import Array, as_floats, distinct, loosely

DATE_PARTS = ("time", "month", "weekday", "hour")
_BLOCK_ROWS = 4096  # so many stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class MatrixEncoder:
    """Standardizes numbers and the parts of dates, fills missing ones with the mean, and one-hot encodes text.

    Only the values in `levels` have an indicator. Rare, unseen and missing values leave all of them at zero.
    """

    takes_raw: ClassVar[bool] = False
    schema: Schema
    mean: np.ndarray
    scale: np.ndarray
    levels: dict[str, tuple[str, ...]]

    def transform(self, rows: Rows, *, missing: float = 0.0) -> np.ndarray:
        """Encode rows whose columns have been parsed."""
        columns, width = Columns.of(rows, list(self.schema)), len(self.mean)
        matrix = np.zeros((len(columns), width + sum(map(len, self.levels.values()))))
        parts = [part for name, kind in self.schema.items() for part in numeric_parts(columns[name].loaded, kind)]
        for start in range(0, len(columns) if parts else 0, _BLOCK_ROWS):
            chosen = slice(start, start + _BLOCK_ROWS)
            block = (np.array([part[chosen] for part in parts]).T - self.mean) / self.scale
            matrix[chosen, :width] = np.where(np.isnan(block), missing, block)
        for name, (exact, loose) in self._level_codes.items():
            places, words = distinct(columns[name].loaded)
            codes = np.array([exact.get(word, loose.get(word and loosely(word), -1)) for word in words], int)[places]
            (seen,) = np.nonzero(codes >= 0)
            matrix[seen, width + codes[seen]] = 1
            width += len(exact)
        return matrix

    @cached_property
    def _level_codes(self) -> dict[str, tuple[dict[str, int], dict[str, int]]]:
        """An unseen value may be a known one in another letter case, or a code such as "007" that became a number."""
        return {
            name: ({level: n for n, level in enumerate(levels)}, {loosely(each): n for n, each in enumerate(levels)})
            for name, levels in self.levels.items()
        }


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """Gives a user's own learner the table as its owner would, through the first steps of its Pipeline, if any."""

    takes_raw: ClassVar[bool] = True
    schema: Schema
    input_schema: InputSchema
    conventions: Conventions
    dates: tuple[str, ...] = ()  # those that become their parts: the time in place, and the others at the end
    refused: str = ""  # the characters that the learner does not take in a name
    preprocessor: Any = None  # those first steps, fitted
    width: int = 0  # of their output
    dense: bool = False  # whether that output is made a dense matrix of floats

    @cached_property
    def _names(self) -> list[str]:
        names = dict(zip(self.input_schema.specs, self.input_schema.learner_names, strict=True))
        every = [*names.values(), *(f"{names[name]} ({part})" for name in self.dates for part in DATE_PARTS[1:])]
        if not self.refused:
            return every
        every = [name.translate(dict.fromkeys(map(ord, self.refused), "_")) or "_" for name in every]
        clash = pd.Index(every).str.replace(" ", "_").duplicated()
        return [f"{name}_{n}" if clash[n] else name for n, name in enumerate(every)]

    def learner_input(self, rows: Rows, estimator: Any = None, copy: bool = True) -> Any:
        """Return what the learner's first step gets."""
        arrays, later = self.input_schema.convert(Columns.of(rows, list(self.schema)), self.conventions), []
        for name in self.dates:
            arrays[name], *others = numeric_parts(arrays[name], "date")
            later += others
        return self.input_schema.assemble([*arrays.values(), *later], estimator, self._names, copy)

    def transform(self, rows: Rows, estimator: Any = None) -> Any:
        """Return what the learner's last step, the `estimator`, gets."""
        if self.preprocessor is None:
            return self.learner_input(rows, estimator)
        X = transform_by_steps(getattr(self.preprocessor, "steps", [("", self.preprocessor)]), self.learner_input(rows))
        return np.asarray(X.toarray() if hasattr(X, "toarray") else X, float) if self.dense else X


def transform_by_steps(steps: Sequence[tuple[str, Any]], X: Any) -> Any:
    """Go step by step, since a Pipeline takes itself for unfitted if its last step has nothing to learn."""
    for _, step in steps:
        X = step.transform(X) if hasattr(step, "transform") else X
    return X


def numeric_parts(values: Array, kind: str) -> list[np.ndarray]:
    """Return a number as it is, a date as its DATE_PARTS, and nothing for text."""
    if kind != "date":
        return [as_floats(values)] if kind == "number" else []
    dates, epoch = np.asarray(values), np.datetime64(0, "us")
    whole_days, months = dates.astype("datetime64[D]"), dates.astype("datetime64[M]").astype(int)
    days, hours = (dates - epoch) / np.timedelta64(1, "D"), np.floor((dates - whole_days) / np.timedelta64(1, "h"))
    parts = months % 12 + 1, (whole_days.astype(int) + 3) % 7  # 1970 began on a Thursday
    return [days, *(np.where(np.isnat(dates), np.nan, part) for part in parts), hours]
