"""The result of a paired test, and helpers that the paired tests share."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from churn_core.evidence.significance import LEVEL, WinLoss
from churn_core.findings import Finding, finding


@dataclass(frozen=True)
class TestResult:
    """One-sided p-values, and the independent votes behind them."""

    __test__ = False  # stops pytest from collecting this class because of its name

    votes: WinLoss
    p_better: float
    p_worse: float
    p_not_worse: float = 1.0  # against "the metric falls by the margin or more"
    awaiting: int = 0  # diffs whose labels could still settle it
    unit: str = "diffs"
    objection: Finding | None = None  # why the votes cannot be taken at face value
    metrics: dict[str, float] = field(default_factory=dict)
    notes: tuple[Finding, ...] = ()
    metric: str = "accuracy"
    weighted: bool = False
    # Where wins and losses do not decide: the metric "before" and "after", or its mean change "per_diff".
    change: dict[str, float] = field(default_factory=dict)
    one_sided: Finding | None = None  # why the labels cover only some directions of flip

    @property
    def figures(self) -> dict[str, Any]:
        """The figures of this test that a finding quotes."""
        votes = {"wins": self.votes.wins, "losses": self.votes.losses, "by_group": self.unit == "groups"}
        return {"metric": self.metric, "weighted": self.weighted, **votes, **self.change}

    def by_group(self, net_rows: float) -> "TestResult":
        """Mark the result as counted by group, and cancel a significant win if the rows as a whole do not gain.

        Most groups may gain a little while a few large ones lose more, which is no improvement.
        """
        if self.p_better <= LEVEL and net_rows <= 0:
            return replace(self, unit="groups", p_better=1.0, objection=finding("large-groups-lose"))
        return replace(self, unit="groups")


def count_votes(gains: np.ndarray) -> WinLoss:
    return WinLoss(int((gains > 0).sum()), int((gains < 0).sum()))


def group_numbers(groups: pd.Series) -> np.ndarray:
    """Return each row's group number. A row with no group gets a number of its own."""
    numbers = pd.factorize(groups)[0]
    return np.where(numbers < 0, -1 - np.arange(len(numbers)), numbers)


def voters(groups: pd.Series | None, ids: pd.Series | None) -> pd.Series | None:
    """Return the unit in which each row votes, or None if every row votes alone.

    Rows that share a group or an id belong to the same unit.
    """
    if ids is None or ids.dropna().is_unique:
        return groups
    if groups is None:
        return ids
    rows = len(ids)
    left, right = (pd.factorize(group_numbers(each))[0] for each in (groups, ids))
    edges = coo_array((np.ones(rows), (left, rows + right)), shape=(2 * rows, 2 * rows))
    return pd.Series(connected_components(edges, directed=False)[1][left], ids.index)
