"""Labelled rows, as both the estimator and the flows train on them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import UNKNOWN, Schema
from churn_core.tables.cells import as_text
from churn_core.tables.compat import TEXT
from churn_core.tables.fingerprints import row_hashes

_POSITION = "\0position"  # no column of a user's has this name


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed rows and their labels. `codes` index `classes`, and are UNKNOWN where a row has no label."""

    frame: pd.DataFrame
    classes: np.ndarray
    codes: np.ndarray
    schema: Schema  # of every column
    features: Schema = field(default_factory=dict)  # those to learn from: the champion's first, in its order
    added: tuple[str, ...] = ()  # features that joined after the launch, oldest first
    ignored: tuple[str, ...] = ()  # columns that are no features only because the champion does not read them
    conventions: Conventions = field(default_factory=Conventions)
    weights: np.ndarray | None = None
    time: str | None = None  # the column that orders the rows
    group: str | None = None  # the column whose rows are not independent
    raw: pd.DataFrame | None = None  # the rows as the user gave them, where that was a DataFrame
    given: pd.DataFrame | None = None  # where it was a file: the twins of its columns
    name: str = "the table"
    notes: tuple[str, ...] = ()
    nested: frozenset[str] = frozenset()
    native: dict[str, str] = field(default_factory=dict)  # as in `Table`
    copies: np.ndarray | None = None  # a mask of the rows that repeat an earlier one, where any are still here
    originals: np.ndarray | None = None  # where copies are still here: a number that a row shares with its copies
    mature_until: Any = None  # the newest time at which labels are known, if they take time
    with_copies: tuple[str, str] | None = None  # the table's fingerprints before any were left out
    unlabelled: "Dataset | None" = None  # the rows that were left out for having no label

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def labels(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, categories=self.classes)

    @property
    def present_classes(self) -> np.ndarray:
        return self.classes[np.unique(self.codes[self.codes != UNKNOWN])]

    def in_time_order(self) -> "Dataset":
        """Take the order of the rows for their time."""
        return replace(self, frame=self.frame.assign(**{_POSITION: np.arange(len(self))}), time=_POSITION)

    def view(self, raw: bool = True) -> pd.DataFrame:
        """The rows for a model, which may want them as they were given."""
        if raw and self.given is not None:
            return pd.concat([self.frame, self.given], axis=1)
        return self.raw if raw and self.raw is not None else self.frame

    def rows(self, chosen: np.ndarray) -> "Dataset":
        """The chosen rows, which keep their row numbers in the file as their index."""
        return replace(
            self,
            frame=self.frame.iloc[chosen],
            codes=self.codes[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            copies=None if self.copies is None else self.copies[chosen],
            originals=None if self.originals is None else self.originals[chosen],
            raw=None if self.raw is None else self.raw.iloc[chosen],
            given=None if self.given is None else self.given.iloc[chosen],
        )

    def once(self) -> "Dataset":
        """Without its copies."""
        if self.copies is None:
            return self
        return replace(self.rows(np.flatnonzero(~self.copies)), copies=None, originals=None)

    @cached_property
    def shuffled(self) -> np.ndarray:
        """Row numbers in a random order that follows from the rows' content, and not from their place in the file."""
        hashes = row_hashes(self.frame, sorted(self.features or self.frame))
        content = pd.DataFrame({"row": hashes, "label": self.codes})
        content["repeat"] = content.groupby(["row", "label"]).cumcount()
        return np.argsort(pd.util.hash_pandas_object(content, index=False).to_numpy(), kind="stable")

    def ids(self, column: str | None) -> np.ndarray:
        """Each row's id or, where it has none, its number in the file."""
        numbers = pd.Series(self.frame.index + 1, self.frame.index).astype(TEXT)
        return (as_text(self.frame[column]).fillna("row " + numbers) if column in self.frame else numbers).to_numpy(
            object
        )

    def noting(self, *notes: str) -> "Dataset":
        return replace(self, notes=(*self.notes, *notes))
