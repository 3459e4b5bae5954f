"""Check whether histogram bins that were found on most of a table's rows suit the whole table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

RANGE_ROWS = 50  # a column is checked in ranges of values that hold about this many rows
FEWEST_ROWS = 20  # fewer than this seldom get a split of their own
LEAST_SHARE = 0.5  # of the rows that a range would have had among the earlier ones, if all rows were alike


def covers(earlier: Any, X: Any) -> bool:
    """Say whether the `earlier` rows have every category of the table `X`, and every range of values that it fills."""
    if not isinstance(X, pd.DataFrame | np.ndarray) or _layout(earlier) != _layout(X):
        return False
    return all(_covers(np.sort(old), np.sort(new)) for old, new in zip(_columns(earlier), _columns(X), strict=True))


def sparse_share(X: Any) -> float:
    """Return the share of the columns that have one value in four fifths of the rows, as one-hot columns do."""
    return float(np.mean([_is_sparse(values[:: 1 + len(values) // 1_000]) for values in _columns(X)]))


def is_constant(X: Any, place: int) -> bool:
    return bool(pd.DataFrame(X, copy=False).iloc[:, place].nunique(dropna=False) == 1)


def _is_sparse(values: np.ndarray) -> bool:
    return bool(np.unique(values, return_counts=True)[1].max() >= 0.8 * len(values))


def _layout(X: Any) -> Any:
    if not isinstance(X, pd.DataFrame):
        return type(X), X.shape[1:]
    return [(name, list(getattr(kind, "categories", ()))) for name, kind in X.dtypes.items()]


def _columns(X: Any) -> Iterator[np.ndarray]:
    """Yield each column as numbers, with each category's code."""
    for _, values in pd.DataFrame(X, copy=False).items():
        coded = values.cat.codes if isinstance(values.dtype, pd.CategoricalDtype) else values
        yield coded.to_numpy(float, na_value=np.nan)


def _covers(old: np.ndarray, new: np.ndarray) -> bool:
    """Compare two sorted columns. Each edge is a range by itself, and so are the missing values, which sort last."""
    if np.isnan(new[-1]) and not np.isnan(old[-1]):
        return False
    extremes = [old[0], old[np.searchsorted(old, np.nan) - 1], new[-1]]
    edges = np.unique(np.append(new[::RANGE_ROWS], extremes))
    before, now = _counts(old, edges), _counts(new, edges)
    return not np.any((now >= FEWEST_ROWS) & (before < LEAST_SHARE * now * len(old) / len(new)))


def _counts(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    ends = np.column_stack([np.searchsorted(values, edges, "left"), np.searchsorted(values, edges, "right")])
    return np.diff(ends.ravel(), prepend=0)
