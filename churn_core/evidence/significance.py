"""The paper's win-loss test, and the planning figures of its Table 1."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta, binom, binomtest, norm

LEVEL = 0.05
POWER = 0.95


def min_wins(diffs: int) -> int | None:
    """The fewest wins among `diffs` that pass the test; None when even a clean sweep would not."""
    wins = int(binom.isf(LEVEL, diffs, 0.5)) + 1
    return wins if wins <= diffs else None


def true_wlr_needed(diffs: int) -> float | None:
    """The WLR at which a random draw of `diffs` passes with 95% chance."""
    wins = min_wins(diffs)
    if wins is None:
        return None
    rate = float(beta.ppf(POWER, wins, diffs - wins + 1))
    return rate / (1 - rate)


def chance_to_pass(win_rate: float, diffs: int = 100) -> float:
    """The chance that a random draw of `diffs` passes. At 100 diffs this is the paper's p_win."""
    wins = min_wins(diffs)
    return 0.0 if wins is None else WinLoss(wins, diffs - wins).p_above(win_rate)


def diffs_needed(win_rate: float) -> int:
    """The smallest sample that passes with 95% chance, for a win rate above one half."""
    spread = norm.isf(LEVEL) / 2 + norm.ppf(POWER) * math.sqrt(win_rate * (1 - win_rate))
    estimate = (spread / (win_rate - 0.5)) ** 2
    if estimate > 20_000:  # the normal approximation is then within a percent
        return math.ceil(estimate)
    diffs = max(1, int(0.9 * estimate))
    while chance_to_pass(win_rate, diffs) < POWER:
        diffs += 1
    return diffs


def share_interval(part: int, whole: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95% interval."""
    if not whole:
        return np.nan, np.nan
    low, high = binomtest(part, whole).proportion_ci(1 - LEVEL)
    return float(low), float(high)


@dataclass(frozen=True)
class WinLoss:
    """Diffs that only the new model gets right, and diffs that only the old one does.

    >>> round(WinLoss(59, 41).p_value, 3)
    0.044
    """

    wins: int
    losses: int

    @property
    def diffs(self) -> int:
        return self.wins + self.losses

    @property
    def wlr(self) -> float:
        """Infinite with no losses, and NaN with no diffs."""
        if not self.losses:
            return np.inf if self.wins else np.nan
        return self.wins / self.losses

    @property
    def p_value(self) -> float:
        """The exact one-sided binomial test that the new model is better."""
        return self.p_above(0.5)

    def p_above(self, win_rate: float) -> float:
        return float(binom.sf(self.wins - 1, self.diffs, win_rate))

    @property
    def wlr_interval(self) -> tuple[float, float]:
        if not self.diffs:
            return np.nan, np.nan
        low, high = share_interval(self.wins, self.diffs)
        return low / (1 - low), high / (1 - high) if self.losses else np.inf

    @property
    def p_worse(self) -> float:
        return WinLoss(self.losses, self.wins).p_value

    @property
    def p_win(self) -> float:
        return chance_to_pass(self.wins / self.diffs) if self.diffs else np.nan

    @property
    def more_diffs_needed(self) -> int | None:
        """How many more diffs would settle it, with 95% chance, if the observed ratio is the true one."""
        if self.wins == self.losses:
            return None
        return max(1, diffs_needed(max(self.wins, self.losses) / self.diffs) - self.diffs)


def not_worse_p_value(outcome: WinLoss, rows: int, margin: float, clustering: float = 1.0) -> float:
    """Tango's score test (1998) against "accuracy on `rows` paired rows falls by `margin` or more".

    `clustering` is the factor by which dependent rows inflate the variance.
    """
    wins, losses = outcome.wins, outcome.losses
    b = -wins - losses - (2 * rows - wins + losses) * margin
    if not rows or not b:
        return 1.0
    # The likeliest loss rate if accuracy fell by exactly the margin.
    loss_rate = (math.sqrt(max(0, b * b - 8 * rows * losses * margin * (margin + 1))) - b) / (4 * rows)
    variance = rows * (2 * loss_rate - margin * (margin + 1)) * clustering
    return float(norm.sf((wins - losses + rows * margin) / math.sqrt(variance)))
