"""Labelled rows, as both the estimator and the flows train on them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from churn_core.findings import Finding
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import UNKNOWN, Schema
from churn_core.tables.compat import TEXT
from churn_core.tables.fingerprints import hash_set, row_hashes
from churn_core.tables.row_sample import RowSample
from churn_core.tables.text_values import as_text

_POSITION = "\0position"  # no column of a user's has this name


class WholeTable(Protocol):
    """A table that only a cluster's workers hold. A run has a `sample` of it."""

    @property
    def sample(self) -> RowSample: ...

    @property
    def digest(self) -> str:
        """A fingerprint of all its rows, in any order."""

    @property
    def scale(self) -> float:
        """How many of its rows each sampled row stands for."""

    def has(self, sample: "Dataset", frame: pd.DataFrame, key: Any) -> np.ndarray:
        """Mark the rows of another table that it has too, by a RowKey."""

    def fit(self, data: Any, kept: np.ndarray, seed: int, columns: np.ndarray | None = None) -> tuple[Any, int]:
        """Fit the `kept` rows of a sample's TrainingSet, and the like of them outside the sample.

        Return the predictor, and the number of rows that it was fitted to.
        """


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed rows and their labels. `codes` index `classes`, and are UNKNOWN where a row has no label."""

    frame: pd.DataFrame
    classes: np.ndarray
    codes: np.ndarray
    schema: Schema  # of every column
    features: Schema = field(default_factory=dict)  # the columns to learn from: the champion's first, in its order
    added: tuple[str, ...] = ()  # features added after the first version, oldest first
    ignored: tuple[str, ...] = ()  # columns that would be features if the champion read them
    conventions: Conventions = field(default_factory=Conventions)
    weights: np.ndarray | None = None
    time: str | None = None  # the column that orders the rows
    group: str | None = None  # the column whose rows are not independent
    raw: pd.DataFrame | None = None  # the raw columns, if the user gave a DataFrame
    given: pd.DataFrame | None = None  # the raw columns, if the user gave a file (see `raw_columns`)
    name: str = "the table"
    notes: tuple[Finding, ...] = ()
    nested: frozenset[str] = frozenset()
    missing_na: frozenset[str] = frozenset()  # text columns whose "NA" marks a missing value; `frame` keeps the word
    native: dict[str, str] = field(default_factory=dict)  # as in `Table`
    duplicates: np.ndarray | None = None  # a mask of the duplicate rows, if any remain
    originals: np.ndarray | None = None  # if duplicates remain: a group number that a row shares with its duplicates
    mature_until: Any = None  # the newest time at which labels are known, if they take time
    fingerprints_with_duplicates: tuple[str, str] | None = None  # from before duplicate rows were left out
    unlabelled: "Dataset | None" = None  # the rows that were left out for having no label
    whole: WholeTable | None = None  # set if these rows are a sample

    def __len__(self) -> int:
        return len(self.frame)

    def scaled(self, rows: int) -> int:
        """Return how many rows of the table so many of these rows stand for."""
        return round(rows * self.whole.scale) if self.whole else rows

    @property
    def labels(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, categories=self.classes)

    @property
    def present_classes(self) -> np.ndarray:
        return self.classes[np.unique(self.codes[self.codes != UNKNOWN])]

    def in_time_order(self) -> "Dataset":
        """Return a dataset whose time column is each row's position."""
        return replace(self, frame=self.frame.assign(**{_POSITION: np.arange(len(self))}), time=_POSITION)

    def view(self, raw: bool = True) -> pd.DataFrame:
        """Return the frame to pass to a model. With `raw`, it has the raw columns, which some models need."""
        if raw and self.given is not None:
            return pd.concat([self.frame, self.given], axis=1)
        return self.raw if raw and self.raw is not None else self.frame

    def rows(self, chosen: np.ndarray) -> "Dataset":
        """Return the chosen rows, which keep their row numbers in the file as their index."""
        return replace(
            self,
            frame=self.frame.iloc[chosen],
            codes=self.codes[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            duplicates=None if self.duplicates is None else self.duplicates[chosen],
            originals=None if self.originals is None else self.originals[chosen],
            raw=None if self.raw is None else self.raw.iloc[chosen],
            given=None if self.given is None else self.given.iloc[chosen],
        )

    def deduplicated(self) -> "Dataset":
        """Return the dataset without its duplicate rows."""
        if self.duplicates is None:
            return self
        return replace(self.rows(np.flatnonzero(~self.duplicates)), duplicates=None, originals=None)

    @cached_property
    def shuffled(self) -> np.ndarray:
        """Row numbers in a random order that depends on the rows' content, not on their position in the file."""
        hashes = row_hashes(self.frame, sorted(self.features or self.frame))
        content = pd.DataFrame({"row": hashes, "label": self.codes, "repeat": 0})
        if len(hash_set(hashes)) < len(hashes):
            content["repeat"] = content.groupby(["row", "label"], sort=False).cumcount()
        return np.argsort(pd.util.hash_pandas_object(content, index=False).to_numpy(), kind="stable")

    def ids(self, column: str | None) -> np.ndarray:
        """Return each row's id or, where it has none, its number in the file."""
        numbers = pd.Series(self.frame.index + 1, self.frame.index).astype(TEXT)
        return (as_text(self.frame[column]).fillna("row " + numbers) if column in self.frame else numbers).to_numpy(
            object
        )

    def with_notes(self, *notes: Finding) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))
