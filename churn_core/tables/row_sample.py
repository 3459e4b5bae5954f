"""The sample that stands for a table too large to hold. A row's hash decides if it is in, so it stays in or out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.tables.fingerprints import row_hashes


@dataclass(frozen=True)
class RowSample:
    """A `share` of the rows, chosen by their values in `columns`, or of whole groups."""

    columns: tuple[str, ...]
    group: str | None
    share: float
    time: str | None = None
    newest: float = 0.0  # of the times that were trained on, in seconds if they are dates

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.columns, *filter(None, [self.group])]))

    def fits(self, frame: pd.DataFrame) -> bool:
        return all(name in frame for name in self.names)

    def holds(self, frame: pd.DataFrame) -> np.ndarray:
        hashes = row_hashes(frame, self.columns)
        if self.group:
            hashes = np.where(frame[self.group].isna(), hashes, row_hashes(frame, [self.group]))
        return hashes % 2**32 < self.share * 2**32  # the high bits choose the hold-out

    def leaves_unknown(self, frame: pd.DataFrame) -> np.ndarray:
        """Mark the rows that may have been in the table, but not in this sample of it."""
        outside = ~self.holds(frame) if self.fits(frame) else np.ones(len(frame), bool)
        return outside & ~(as_numbers(frame[self.time]) > self.newest).to_numpy() if self.time in frame else outside

    def renamed(self, names: Mapping[str, str]) -> "RowSample":
        group, time = (each and names.get(each, each) for each in (self.group, self.time))
        return replace(self, columns=tuple(names.get(each, each) for each in self.columns), group=group, time=time)


def as_numbers(times: pd.Series) -> pd.Series:
    return (times - pd.Timestamp(0)).dt.total_seconds() if times.dtype.kind == "M" else pd.to_numeric(times, "coerce")


def narrowest(samples: tuple[RowSample, ...]) -> tuple[RowSample, ...]:
    """Merge the samples that choose rows by the same columns, keeping what all of them leave known."""
    merged: dict[object, RowSample] = {}
    for each in samples:
        other = merged.get(key := (each.columns, each.group, each.time), each)
        merged[key] = replace(each, share=min(each.share, other.share), newest=max(each.newest, other.newest))
    return tuple(merged.values())
