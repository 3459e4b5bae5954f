"""Tests of a mean gain that hold for few rows, rare classes and skewed weights.

A t-test or a sign test is fooled when the large losses are rare and none has happened yet. These tests are told the
worst that a row could have lost, and allow for it.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import logsumexp, ndtr

from churn_core.evidence.paired import group_numbers

STRETCHES = 10
STAKES = np.geomspace(0.01, 0.8, 12)


@dataclass(frozen=True, eq=False)
class Gains:
    """Per-row gains in a metric from the old model to the new one. Each value stands for `count` rows.

    `worst` and `best` are the most that any row could have lost and gained, had its label been different.
    """

    values: np.ndarray
    count: np.ndarray
    worst: float
    best: float

    def __neg__(self) -> "Gains":
        return Gains(-self.values, self.count, self.best, self.worst)

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.count))

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return float(np.sqrt(self.count @ (self.values - self.mean) ** 2) / self.count.sum())

    @property
    def serial_error(self) -> float:
        """The standard error for single rows in time order, allowing for correlation between neighbouring rows."""
        if len(self.values) < STRETCHES**2:
            return self.error
        means = [stretch.mean() for stretch in np.array_split(self.values, STRETCHES)]
        return max(self.error, float(np.std(means, ddof=1) / np.sqrt(STRETCHES)))

    def by_group(self, groups: pd.Series) -> "Gains":
        sums = pd.Series(self.values * self.count).groupby(group_numbers(groups)).sum().to_numpy()
        largest = float(np.abs(sums).max(initial=0))
        return Gains(sums, np.ones(len(sums)), max(self.worst, largest), max(self.best, largest))

    def plus(self, margins: np.ndarray | float, worst: float = 0.0) -> "Gains":
        return replace(self, values=self.values + margins, worst=max(self.worst, worst))

    def p_value(self) -> float:
        """Return the p-value of Gaffke's test that the mean gain is above 0.

        Each row, plus one extra row with the worst loss, gets a random exponential weight. The p-value is the
        probability that the weighted sum is not positive. For gains of ±1, that is the exact binomial test. It is
        computed with a saddlepoint approximation, whose relative error is within 5%.
        """
        values, count = np.append(self.values, -self.worst), np.append(self.count, 1)
        if self.values.max(initial=0) <= 0:
            return 1.0
        if values.min() >= 0:
            return 0.5 ** float(count[values > 0].sum())
        values = values / np.abs(values).max()
        edges = (1 - 1e-13) / values.min(), (1 - 1e-13) / values.max()
        tilt = brentq(lambda t: count @ (values / (1 - t * values)), *edges, xtol=1e-14, maxiter=500)
        root = np.sign(tilt) * np.sqrt(max(0, 2 * count @ np.log1p(-tilt * values)))
        if abs(root) < 1e-4:
            return float(ndtr((count @ values**3) / (count @ values**2) ** 1.5 / 3))
        spread = tilt * np.sqrt(count @ (values / (1 - tilt * values)) ** 2)
        return float(ndtr(root + np.log(spread / root) / root))

    def anytime_p_value(self) -> float:
        """Return a p-value that stays valid however often it is checked. Values must be single rows in arrival order.

        This is a betting test: it stakes a fraction of its wealth on each row, averaged over the fractions in STAKES.
        An early lead counts only while the total gain is still positive.
        """
        if self.values.sum() <= 0:
            return 1.0
        unit = self.worst or float(self.values.max())
        wealth = logsumexp(np.cumsum(np.log1p(np.outer(self.values / unit, STAKES)), axis=0), axis=1, b=1 / len(STAKES))
        return float(np.exp(-max(0, wealth.max())))
