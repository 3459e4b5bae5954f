"""A table cut into equal periods, as it would have grown."""

from dataclasses import dataclass

import numpy as np

from churn_core.errors import InputError
from churn_core.tables.dataset import Dataset
from churn_core.tables.loading import MIN_ROWS
from churn_core.tables.profiles import in_time_order

FIRST = 2  # periods that the first version trains on


@dataclass(frozen=True, eq=False)
class Periods:
    """Period n has the rows `order[ends[n] : ends[n + 1]]`. Without times, the file's order stands in."""

    table: Dataset
    order: np.ndarray
    ends: list[int]

    @classmethod
    def cut(cls, table: Dataset, count: int) -> "Periods":
        """It never parts equal times."""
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
        return cls(table, order, [*starts.tolist(), len(order)])

    @property
    def scored(self) -> range:
        """For each version, the period that follows its training rows."""
        return range(FIRST, len(self.ends) - 1)

    def before(self, period: int, history: int | None) -> np.ndarray:
        """The rows of the `history` periods before this one, or of all, oldest first."""
        return self.order[self.ends[max(0, period - (history or period))] : self.ends[period]]

    def during(self, period: int) -> Dataset:
        return self.table.rows(self.order[self.ends[period] : self.ends[period + 1]])
