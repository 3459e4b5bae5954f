"""Training rows in the form that a learner fits: an array, a sparse matrix, a DataFrame or a Series of text."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit

from churn_core.learners.shared import SharedForms

VALIDATION_SHARE = 0.1
LARGE_ROWS = 100_000  # from this many rows on, fits are costly enough to share bins, merge folds and use samples


@dataclass(frozen=True, eq=False)
class Rows:
    """`y` has their class codes. `probe` has, for a chain, the held-out rows on which it is watched."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    labels: np.ndarray | None = None  # the learner's own for each code, if it does not take the codes
    probe: Any = None
    blanks: bool = False  # whether a column that is left out must keep its place
    averaged: bool = False  # whether a chain's fits serve only for their mean on the probe rows
    shared: SharedForms = field(default_factory=SharedForms)
    plain_seed: int = 0  # the seed of the plain fit to these rows, on which its bins can depend
    keeps_bins: bool = False  # set for that fit, which then leaves its bins in `shared`
    earlier: "Rows | None" = None  # in a refit, the tested candidate's rows, if its bins serve for these too

    def part(self, chosen: np.ndarray) -> "Rows":
        names = ("y", "weights", "groups", "times")
        parts = {name: values[chosen] for name in names if (values := getattr(self, name)) is not None}
        return replace(self, X=take(self.X, chosen), probe=None, **parts)

    def narrowed(self, columns: np.ndarray) -> "Rows":
        """Return the rows with only these columns to learn from."""
        probe = None if self.probe is None else self._narrowed(self.probe, columns)
        return replace(self, X=self._narrowed(self.X, columns), probe=probe)

    def _narrowed(self, X: Any, columns: np.ndarray) -> Any:
        if X.ndim == 1 or len(columns) == X.shape[1]:
            return X
        if not self.blanks:
            return X.tocsr()[:, columns] if sparse.issparse(X) else X.take(columns, axis=1)
        return self.with_blanks(X, columns)

    def with_blanks(self, X: Any, columns: np.ndarray) -> Any:
        """Return some of the rows with a constant in every column but these."""
        if (kept := np.isin(np.arange(X.shape[1]), columns)).all():
            return X
        if sparse.issparse(X):
            return X @ sparse.diags(kept.astype(X.dtype), dtype=X.dtype)
        if isinstance(X, np.ndarray):
            return np.where(kept, X, _usual_row(self.X))
        blank = X.copy(deep=False)
        for place in np.flatnonzero(~kept):
            values = self.X.iloc[:, place]
            blank.isetitem(place, values.array.take(np.full(len(X), values.notna().argmax())))
        return blank

    def validation(self, seed: int, share: float = VALIDATION_SHARE) -> np.ndarray:
        """Mark the rows to stop early on: the newest, or whole groups, or else a share of each class."""
        rows, groups, y = len(self.y), self.groups, self.y if self.labels is None else self.labels[self.y]
        if self.times is not None:
            held = self.times > np.quantile(self.times, 1 - share, method="lower")
            held = held if groups is None else np.isin(groups, groups[held])
        if self.times is None or not 0 < held.mean() <= 0.5:
            counts = np.bincount(self.y)
            stratified = 1 not in counts and len(counts) <= min(share, 1 - share) * rows
            kind = StratifiedShuffleSplit if stratified else ShuffleSplit
            grouped = groups is not None and len(np.unique(groups)) > 1
            splitter = (GroupShuffleSplit if grouped else kind)(1, test_size=share, random_state=seed)
            held = np.isin(np.arange(rows), next(splitter.split(y, y, *([groups] if grouped else [])))[1])
        return held & np.isin(self.y, self.y[~held])  # a class with no other rows keeps these to train on


@dataclass(frozen=True, eq=False)
class Validation:
    """Training rows that a learner stops early on."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None


def take(X: Any, rows: np.ndarray) -> Any:
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.take(rows).reset_index(drop=True)
    return X.tocsr()[rows] if sparse.issparse(X) else X[rows]


def stacked(parts: list[Any]) -> Any:
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts, ignore_index=True)
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.vstack(parts)


def _usual_row(X: np.ndarray) -> np.ndarray:
    """Return each column's first value that is not missing."""
    return X[pd.notna(X).argmax(axis=0), np.arange(X.shape[1])]
