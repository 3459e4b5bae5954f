"""What a table's columns usually look like, and how much that varies along it: enough to know a broken one by."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pydantic import BaseModel

from churn_core.tables.dataset import Dataset

PROFILE_FORMAT = 1
BLOCK_ROWS, MOST_BLOCKS, LATEST_BLOCKS = 200, 40, 3
FEWEST_VALUES = 30
MOST_CATEGORIES = 100
KEPT_RUNS = 6
MIXED = 0.25  # the share of every block that must differ from its commonest value


class ColumnProfile(BaseModel):
    """The least share of a block's rows that have a value, and that have another than its commonest."""

    kind: str
    present: float
    varied: float
    size: list[float] | None = None  # the latest `sizes`
    wander: float | None = None  # how far those have ranged; None if neighbours share a value, as of a monthly index
    categories: list[str] | None = None  # where a few lasting values cover nearly all rows


class Profile(BaseModel):
    """A version's table. `skills` are AUCs on rows that a model had not seen, and `arrivals` counts of new rows."""

    format: int = PROFILE_FORMAT
    rows: int
    window: str | None = None
    time: str | None = None
    newest: float | None = None
    columns: dict[str, ColumnProfile]
    class_shares: dict[str, float] = {}  # of the latest rows
    skills: list[float] = []
    arrivals: list[int] = []

    @classmethod
    def of(cls, table: Dataset, window: str | None = None) -> "Profile":
        order = by_time(table)
        count = int(np.clip(len(order) // BLOCK_ROWS, 1, MOST_BLOCKS))
        blocks = [part[-BLOCK_ROWS:] for part in np.array_split(order, count)]
        frame, numbers = table.frame.iloc[np.concatenate(blocks)], np.repeat(range(count), list(map(len, blocks)))
        latest = table.codes[order[-max(BLOCK_ROWS, len(order) // 4) :]] if table.time else table.codes
        shares = np.bincount(latest, minlength=len(table.classes)) / len(latest)
        return cls(
            rows=len(table),
            window=window,
            time=table.time,
            newest=newest_time(table),
            columns={name: _column(frame[name], kind, numbers) for name, kind in table.features.items()},
            class_shares=dict(zip(map(str, table.classes), shares.tolist(), strict=True)),
        )

    def continuing(self, before: "Profile | None", skills: Iterable[float | None], arrived: int) -> "Profile":
        """With the record of the latest runs."""
        known = [*(before.skills if before else ()), *(each for each in skills if each and np.isfinite(each))]
        arrivals = [*(before.arrivals if before else ()), *([arrived] if arrived else ())]
        return self.model_copy(update={"skills": known[-2 * KEPT_RUNS :], "arrivals": arrivals[-KEPT_RUNS:]})


def in_time_order(table: Dataset) -> np.ndarray:
    """Row numbers, oldest first. Without times, the file's order stands in."""
    if not table.time:
        return np.arange(len(table))
    return np.argsort(table.frame[table.time].rank(na_option="top").to_numpy(), kind="stable")


def by_time(table: Dataset) -> np.ndarray:
    """The same with the rows of one time shuffled, since a file may have them sorted by anything."""
    if not table.time:
        return np.arange(len(table))
    ties = np.random.default_rng(0).permutation(len(table))
    return np.lexsort((ties, table.frame[table.time].rank(na_option="top").to_numpy()))


def newest_time(table: Dataset) -> float | None:
    """A date counts in seconds."""
    newest = table.frame[table.time].max() if table.time else np.nan
    return None if pd.isna(newest) else newest.timestamp() if isinstance(newest, pd.Timestamp) else float(newest)


def varied_share(values: pd.Series) -> float:
    return float((values.count() - (values.value_counts().max() if values.count() else 0)) / len(values))


def sizes(values: pd.Series) -> np.ndarray | None:
    """The quartiles of the log magnitudes of the numbers that are not 0. A change of unit shifts all three alike."""
    magnitudes = np.abs(values.to_numpy(float, na_value=np.nan))
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)]
    return np.quantile(np.log(magnitudes), [0.25, 0.5, 0.75]) if len(magnitudes) >= FEWEST_VALUES else None


def _column(values: pd.Series, kind: str, blocks: np.ndarray) -> ColumnProfile:
    first = blocks[values.notna().argmax()]
    first = min(first + (first > 0), blocks[-1])  # a column that was added later is judged from then on
    parts = [part for number, part in values.groupby(blocks) if number >= first]
    profile = ColumnProfile(
        kind=kind, present=min(part.notna().mean() for part in parts), varied=min(map(varied_share, parts))
    )
    if kind == "number":
        usable = values[values.notna() & (values != 0)]
        if quartiles := [each for each in map(sizes, _runs(usable, 2 * BLOCK_ROWS)) if each is not None]:
            profile.size = np.median(quartiles[-LATEST_BLOCKS:], axis=0).tolist()
            if min(map(varied_share, _runs(usable, BLOCK_ROWS // 2))) >= MIXED:
                profile.wander = float(np.median(np.ptp(quartiles, axis=0)))
    elif kind == "text":
        common, (older, newer) = values.value_counts()[:MOST_CATEGORIES], np.array_split(values.dropna().to_numpy(), 2)
        lasting = pd.Series(newer).isin(older).mean() >= 0.8
        if lasting and common.sum() >= 0.9 * values.count() and len(common) <= values.count() / 5:
            profile.categories = sorted(map(str, common.index))
    return profile


def _runs(values: pd.Series, length: int) -> list[pd.Series]:
    """At least three where there are values enough, since one cannot show a range."""
    count = max(1, len(values) // length, min(3, len(values) // FEWEST_VALUES))
    return [values.iloc[rows] for rows in np.array_split(np.arange(len(values)), count)]
