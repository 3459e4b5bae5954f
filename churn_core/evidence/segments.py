"""Cut rows into segments, and find those where churn concentrates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

MIN_SEGMENT_ROWS = 30
BY_CHANCE = 2e-4  # the significance level, which is low because many segments are searched
DISTINCT_NUMBERS = 20
SEARCHED_ROWS = 20_000
MISSING = "(missing)"


def segment_names(values: pd.Series) -> pd.Series:
    """Return each row's segment: its value, or its quartile for numbers and dates with many distinct values."""
    if values.dtype.kind not in "fM":
        return values.fillna(MISSING)

    def written(value: object) -> str:
        return f"{value:%Y-%m-%d}" if values.dtype.kind == "M" else f"{value:.10g}"

    codes, distinct = pd.factorize(values, sort=True)
    names = [written(value) for value in distinct] if len(distinct) <= DISTINCT_NUMBERS else []
    if len(distinct) > DISTINCT_NUMBERS:
        ends = np.unique(np.quantile(codes[codes >= 0], [0.25, 0.5, 0.75, 1], method="lower"))
        starts = [0, *(ends[:-1] + 1)]
        names = [f"{written(distinct[a])} to {written(distinct[b])}" for a, b in zip(starts, ends, strict=True)]
        codes = np.where(codes < 0, -1, np.searchsorted(ends, codes))
    return pd.Series(np.array([*names, MISSING], dtype=object)[codes], index=values.index)


@dataclass(frozen=True)
class Hotspot:
    column: str
    segment: str
    rows: int
    churn: float
    times_overall: float
    excess: float  # in standard errors


def hotspots(frame: pd.DataFrame, flipped: np.ndarray, most: int = 6) -> tuple[list[Hotspot], int]:
    """Return up to `most` segments that churn clearly more than the table does, one a column, and how many there are.

    For a long table, the columns are chosen on a sample. The reported figures always use every row.
    """
    others = 0
    if (every := len(frame) // SEARCHED_ROWS) > 1:
        columns = [spot.column for spot in _search(frame.iloc[::every], flipped[::every])]
        frame, others = frame[columns[:most]], len(columns[most:])
    found = _search(frame, flipped)
    return found[:most], len(found) + others


def _search(frame: pd.DataFrame, flipped: np.ndarray) -> list[Hotspot]:
    overall, found = flipped.mean() if len(flipped) else 0.0, []
    for column in frame if 0 < overall < 1 else ():
        codes, names = pd.factorize(segment_names(frame[column]))
        rows = np.bincount(codes)
        flips = np.bincount(codes, flipped)
        churn = flips / rows
        clear = (rows >= MIN_SEGMENT_ROWS) & (bdtrc(flips - 1, rows, overall) <= BY_CHANCE)
        excess = (churn - overall) / np.sqrt(overall * (1 - overall) / rows) * clear
        if excess[top := excess.argmax()] > 0:
            found.append(Hotspot(column, names[top], rows[top], churn[top], churn[top] / overall, excess[top]))
    return sorted(found, key=lambda spot: -spot.excess)
