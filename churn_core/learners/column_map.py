"""Find where each column of the champion's input lies in a new fit's input, and how its values are written there.

Both inputs are made from the same rows, so the relation is read from the data. That covers any encoder: category
codes that have shifted, a scaler with new means, and columns that were added, dropped or moved.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

SAME_COLUMN = 0.9  # the least correlation between a column's old and new values


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """An old column is now at `place`, where the values `old` have become `new`. With neither, they are the same."""

    place: int
    old: np.ndarray | None = None
    new: np.ndarray | None = None
    categories: int = 0  # how many the new column has, if it is a pandas category

    @property
    def keeps_order(self) -> bool:
        return self.new is None or (len(self.new) > 1 and bool((np.diff(self.new) >= 0).all()))

    @property
    def slope(self) -> float:
        """How much the old value rises when the new one rises by 1."""
        if self.old is None or self.new is None:
            return 1.0
        return float(np.ptp(self.old) / np.ptp(self.new)) if self.keeps_order and np.ptp(self.new) else 0.0

    def thresholds(self, old: np.ndarray) -> np.ndarray:
        if self.old is None or self.new is None:
            return old
        beyond = old - np.clip(old, self.old[0], self.old[-1])
        return np.interp(old, self.old, self.new) + beyond / (self.slope or 1)

    def recoded(self, listed: np.ndarray, with_unknown: bool) -> np.ndarray:
        """Return the new codes of these categories. `with_unknown` adds those that the champion took for missing."""
        if self.old is None or self.new is None:
            return listed
        unknown = np.setdiff1d(np.arange(self.categories * with_unknown), self.new)
        return np.union1d(self.new[np.isin(self.old, listed)], unknown).astype(int)


def column_maps(
    old: Any, old_names: Sequence[Hashable], new: Any, new_names: Sequence[Hashable]
) -> list[ColumnMap | None]:
    """Return a map for each old column, or None for one that the new input does not have."""
    places = {name: place for place, name in enumerate(new_names)}
    if sparse.issparse(old) or sparse.issparse(new):  # indicators and counts, which stay as they are
        return [ColumnMap(places[name]) if name in places else None for name in old_names]
    old, new = pd.DataFrame(old), pd.DataFrame(new)
    return [
        _between(old.iloc[:, n], new.iloc[:, places[name]], places[name]) if name in places else None
        for n, name in enumerate(old_names)
    ]


def _between(old: pd.Series, new: pd.Series, place: int) -> ColumnMap | None:
    if "category" in (str(old.dtype), str(new.dtype)):
        if old.dtype.name != new.dtype.name or old.cat.ordered != new.cat.ordered:
            return None
        codes = new.cat.categories.get_indexer(old.cat.categories)
        return ColumnMap(place, np.flatnonzero(codes >= 0), codes[codes >= 0], len(new.cat.categories))
    if old.equals(new):
        return ColumnMap(place)
    if old.dtype.kind not in "fiub" or new.dtype.kind not in "fiub":
        return None
    before, now = (each.to_numpy(float, na_value=np.nan) for each in (old, new))
    both = np.isfinite(before) & np.isfinite(now)
    before, now = before[both], now[both]
    if np.array_equal(before, now):
        return ColumnMap(place)
    if not (np.ptp(before) and np.ptp(now)) or np.corrcoef(before, now)[0, 1] < SAME_COLUMN:
        return None
    values, first = np.unique(before, return_index=True)
    return ColumnMap(place, values, np.maximum.accumulate(now[first]))
