"""Summarise what a table's columns usually look like and how much they vary, so as to recognise a broken table."""

from collections.abc import Iterable, Mapping
from itertools import groupby

import numpy as np
import pandas as pd
from pydantic import BaseModel

from churn_core.runtime.names import Schema
from churn_core.stored_names import stored_as
from churn_core.tables.compat import TEXT
from churn_core.tables.dataset import Dataset
from churn_core.tables.leaks import FEW_VALUES, NEARLY, leaking_features

PROFILE_FORMAT = 1
BLOCK_ROWS, MOST_BLOCKS, LATEST_BLOCKS = 200, 40, 3
FEWEST_VALUES = 30
MOST_CATEGORIES = 100
KEPT_RUNS = 6
MIXED = 0.25  # `drift` is measured only if this share of every block differs from its commonest value
ASSUMED_DRIFT = 0.4  # the drift in log magnitude that is assumed when there is no time column


class ColumnProfile(BaseModel):
    """Statistics of one column, measured over blocks of rows.

    `present` is the lowest share of a block's rows that have a value. `varied` is the lowest share that have a value
    other than the block's commonest.
    """

    model_config = stored_as(quartiles="size", drift="wander", distinct_values="levels")

    kind: str
    present: float
    varied: float
    quartiles: list[float] | None = None  # of the log magnitudes in the latest rows
    drift: float | None = None  # how far those move between blocks; None if neighbouring rows share a value
    categories: list[str] | None = None  # set if a few values persist and cover nearly all rows
    distinct_values: list[str] | None = None  # without a time column: all distinct values, if they are few
    extremes: list[float] | None = None  # without a time column: the range of log magnitudes, outliers aside


class Profile(BaseModel):
    """A summary of a version's training table.

    `aucs` and `new_row_counts` are those of recent runs, each on the rows that were new to its model.
    """

    model_config = stored_as(
        class_frequencies="class_shares", leaking="copying", aucs="skills", new_row_counts="arrivals"
    )

    format: int = PROFILE_FORMAT
    rows: int  # 0 if only a sample of an adopted model's columns is known
    window: str | None = None
    mature_after: str | None = None
    time: str | None = None
    newest: float | None = None
    columns: dict[str, ColumnProfile]
    class_frequencies: dict[str, float] = {}  # of the latest rows
    leaking: list[str] | None = None  # features that already nearly leak the label, so are not reported later
    aucs: list[float] = []
    new_row_counts: list[int] = []

    @classmethod
    def of(cls, table: Dataset, window: str | None = None, mature_after: str | None = None) -> "Profile":
        order = by_time(table)
        count = int(np.clip(len(order) // BLOCK_ROWS, 1, MOST_BLOCKS))
        blocks = [part[-BLOCK_ROWS:] for part in np.array_split(order, count)]
        frame, numbers = table.frame.iloc[np.concatenate(blocks)], np.repeat(range(count), list(map(len, blocks)))
        latest = table.codes[order[-max(BLOCK_ROWS, len(order) // 4) :]] if table.time else table.codes
        class_frequencies = np.bincount(latest, minlength=len(table.classes)) / len(latest)
        columns = {name: _column(frame[name], kind, numbers) for name, kind in table.features.items()}
        if not table.time:
            columns = {name: _without_times(column, frame[name]) for name, column in columns.items()}
        return cls(
            rows=table.scaled(len(table)),
            window=window,
            mature_after=mature_after,
            time=table.time,
            newest=newest_time(table),
            columns=columns,
            leaking=leaking_features(table, NEARLY, smooth=True),
            class_frequencies=dict(zip(map(str, table.classes), class_frequencies.tolist(), strict=True)),
        )

    @classmethod
    def of_sample(cls, frame: pd.DataFrame, schema: Schema, columns: Iterable[str]) -> "Profile":
        """Profile a sample that may not be typical, keeping only each column's missing rate and scale."""
        features = {name: schema[name] for name in columns if name in schema}
        whole = cls.of(Dataset(frame, np.zeros(1), np.zeros(len(frame), np.intp), features, features))
        vague = {"varied": 0.0, "categories": None}
        return cls(rows=0, columns={name: column.model_copy(update=vague) for name, column in whole.columns.items()})

    def allowing(self, latest: "Profile", before: "Profile") -> "Profile":
        """Return this profile, loosened to allow for the variation in the `latest` rows and in the profile `before`.

        Without a time column, only the batches in which the rows arrived show how far a column moves.
        """
        columns = {}
        for name, column in self.columns.items():
            seen = [column, latest.columns[name], *filter(None, [before.columns.get(name)])]
            lasting = set(seen[1].distinct_values or ()) <= set(seen[-1].distinct_values or ()) and seen[-1].categories
            least = {field: min(getattr(each, field) for each in seen) for field in ("present", "varied")}
            moved = {
                "quartiles": seen[1].quartiles or column.quartiles,
                "categories": column.categories if lasting else None,
            }
            columns[name] = column.model_copy(update=least | moved)
        return self.model_copy(update={"columns": columns})

    def renamed(self, names: Mapping[str, str]) -> "Profile":
        columns = {names.get(name, name): column for name, column in self.columns.items()}
        leaking = self.leaking and [names.get(name, name) for name in self.leaking]
        time = self.time and names.get(self.time, self.time)
        return self.model_copy(update={"columns": columns, "leaking": leaking, "time": time})

    def continuing(self, before: "Profile | None", aucs: Iterable[float | None], arrived: int) -> "Profile":
        """Return this profile with the recent AUCs and counts of new rows: those of `before`, then the given ones."""
        known = [*(before.aucs if before else ()), *(each for each in aucs if each and np.isfinite(each))]
        new_row_counts = [*(before.new_row_counts if before else ()), *([arrived] if arrived else ())]
        return self.model_copy(update={"aucs": known[-2 * KEPT_RUNS :], "new_row_counts": new_row_counts[-KEPT_RUNS:]})


def in_time_order(table: Dataset) -> np.ndarray:
    """Return row numbers, oldest first. Without a time column, use the file's order."""
    if not table.time:
        return np.arange(len(table))
    return np.argsort(table.frame[table.time].rank(na_option="top").to_numpy(), kind="stable")


def by_time(table: Dataset) -> np.ndarray:
    """Return row numbers, oldest first, shuffling rows that have the same time or none.

    The file's order is not used for them, since it may be sorted by anything.
    """
    if table.time and table.frame[table.time].is_unique:
        return in_time_order(table)
    order = table.shuffled
    if not table.time:
        return order
    return order[np.argsort(table.frame[table.time].rank(na_option="top").to_numpy()[order], kind="stable")]


def newest_time(table: Dataset) -> float | None:
    """Return the newest value of the time column, in seconds if it is a date, or None if there is none."""
    newest = table.frame[table.time].max() if table.time else np.nan
    return None if pd.isna(newest) else newest.timestamp() if isinstance(newest, pd.Timestamp) else float(newest)


def varied_share(values: pd.Series) -> float:
    return float(_shares(values, np.array([len(values)]))[1][0])


def _shares(values: pd.Series | np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each block's share of rows that have a value, and of those that have another than its commonest."""
    if values.dtype.kind != "f":
        values = np.where((codes := pd.factorize(values)[0]) < 0, np.nan, codes)
    places, blocks = np.arange(sizes.max()), np.full((len(sizes), sizes.max()), np.nan)
    blocks[places < sizes[:, None]] = values
    blocks.sort()
    starts = np.maximum.accumulate((blocks[:, 1:] != blocks[:, :-1]) * places[1:], axis=1)  # of the runs of one value
    present, commonest = (~np.isnan(blocks)).sum(axis=1), 1 + (places[1:] - starts).max(axis=1, initial=0)
    return present / sizes, np.maximum(present - commonest, 0) / sizes


def log_magnitudes(values: pd.Series | np.ndarray) -> np.ndarray:
    """Return the log magnitudes of the finite numbers that are not 0."""
    magnitudes = np.abs(np.asarray(values, float))
    return np.log(magnitudes[np.isfinite(magnitudes) & (magnitudes > 0)])


def magnitude_quartiles(values: pd.Series) -> np.ndarray | None:
    """Return the quartiles of `log_magnitudes`, or None for too few values. A change of unit shifts all three alike."""
    logs = log_magnitudes(values)
    return _quartiles([logs])[0] if len(logs) >= FEWEST_VALUES else None


def _without_times(column: ColumnProfile, values: pd.Series) -> ColumnProfile:
    """Adjust the profile of a column whose table has no time column, since shuffled rows hide drift.

    A column with few distinct values may have one for each month, as an interest rate does.
    """
    distinct = values.dropna().drop_duplicates()
    few = len(distinct) <= min(MOST_CATEGORIES, values.count() / 5)
    column.distinct_values = sorted(distinct.astype(TEXT)) if few else None
    if column.quartiles:
        column.drift = None if len(distinct) <= FEW_VALUES else max(column.drift or 0, ASSUMED_DRIFT)
        column.extremes = np.quantile(log_magnitudes(values), [0.005, 0.995]).tolist()
    return column


def _column(values: pd.Series, kind: str, blocks: np.ndarray) -> ColumnProfile:
    present = values.notna().to_numpy()
    first = blocks[present.argmax()]
    first = min(first + (first > 0), blocks[-1])  # a column that was added later is judged from then on
    shares = _shares(values, np.bincount(blocks))
    profile = ColumnProfile(kind=kind, present=shares[0][first:].min(), varied=shares[1][first:].min())
    if kind == "number":
        usable = (numbers := values.to_numpy(float, na_value=np.nan))[present & (numbers != 0)]
        logs = [each for each in map(log_magnitudes, _runs(usable, 2 * BLOCK_ROWS)) if len(each) >= FEWEST_VALUES]
        if logs:
            quartiles = _quartiles(logs)
            profile.quartiles = np.median(quartiles[-LATEST_BLOCKS:], axis=0).tolist()
            if _shares(usable, np.array(list(map(len, _runs(usable, BLOCK_ROWS // 2)))))[1].min() >= MIXED:
                profile.drift = float(np.median(np.ptp(quartiles, axis=0)))
    elif kind == "text":
        common = values.value_counts()[:MOST_CATEGORIES]
        older, newer = np.array_split(values.factorize()[0][present], 2)
        lasting = pd.Series(newer).isin(older).mean() >= 0.8
        if lasting and common.sum() >= 0.9 * values.count() and len(common) <= values.count() / 5:
            profile.categories = sorted(map(str, common.index))
    return profile


def _quartiles(runs: list[np.ndarray]) -> np.ndarray:
    """Return a row of quartiles for each run. Neighbours of one length share a call, which is most of the cost."""
    return np.vstack([np.quantile(list(alike), [0.25, 0.5, 0.75], axis=1).T for _, alike in groupby(runs, len)])


def _runs(values: np.ndarray, length: int) -> list[np.ndarray]:
    """Split values into runs of about `length`: at least three if there are enough, since one cannot show a range."""
    return np.array_split(values, max(1, len(values) // length, min(3, len(values) // FEWEST_VALUES)))
