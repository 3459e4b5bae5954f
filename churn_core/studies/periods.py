"""Cut a table into equal periods, to replay how it would have grown."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from churn_core.errors import InputError
from churn_core.tables.dataset import Dataset
from churn_core.tables.loading import MIN_ROWS
from churn_core.tables.profiles import in_time_order

FIRST = 2  # periods that the first version trains on


@dataclass(frozen=True, eq=False)
class Periods:
    """A table's rows in time order, cut into periods.

    Period n has the rows `order[ends[n] : ends[n + 1]]`. Without times, the file's order is used.
    """

    table: Dataset
    order: np.ndarray
    ends: list[int]
    mature: list[int]  # for each period, how many rows have a mature label when it begins

    @classmethod
    def cut(cls, table: Dataset, count: int, delay: Any = None) -> "Periods":
        """Cut a table into up to `count` periods, keeping rows with equal times together.

        A label becomes known `delay` after its row's time.
        """
        order = in_time_order(table)
        times = table.frame[table.time].iloc[order] if table.time else None
        if times is not None and times.isna().any():
            raise InputError(
                f'{times.isna().sum():,} rows have no "{table.time}".', "Fill it in, or remove those rows."
            )
        ordered = order if times is None else times.to_numpy()
        starts = np.unique(np.searchsorted(ordered, ordered[np.arange(count) * len(order) // count]))
        if len(starts) < 4 or len(order) < MIN_ROWS * len(starts):
            raise InputError(
                f"{table.name} gives {len(starts)} periods of about {len(order) // len(starts):,} rows.",
                f"A backtest needs at least 4 periods of {MIN_ROWS} rows: use fewer --periods, or a finer --time.",
            )
        ends = mature = [*starts.tolist(), len(order)]
        if times is not None and delay is not None:
            mature = [0, *(int(times.searchsorted(times.iloc[end - 1] - delay, side="right")) for end in ends[1:])]
        periods = cls(table, order, ends, mature)
        if len(periods.scored) < 2:
            raise InputError(
                f"{table.name} covers too short a time to replay a retrain on labels that take so long to mature.",
                "Use a table with a longer history.",
            )
        return periods

    @property
    def scored(self) -> range:
        """The period on which each version is scored: the one that follows its training rows."""
        return range(bisect_left(self.mature, self.ends[FIRST]), len(self.ends) - 1)

    def before(self, period: int, history: int | None) -> np.ndarray:
        """Return the positions of the rows whose labels are mature when `period` begins, oldest first.

        With `history`, return only the newest of them, as many as that number of periods holds.
        """
        end, rows = self.mature[period], self.ends[period] - self.ends[max(0, period - (history or period))]
        return self.order[max(0, end - rows) : end]

    def during(self, period: int) -> Dataset:
        return self.table.rows(self.order[self.ends[period] : self.ends[period + 1]]).deduplicated()
