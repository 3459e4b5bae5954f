"""The paper's win-loss test, and the planning figures of its Table 1."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv, ndtri

LEVEL = 0.05
POWER = 0.95


def _chance_of_at_least(wins: int, diffs: int, win_rate: float) -> float:
    """P(Binomial(diffs, win_rate) ≥ wins)."""
    return 1.0 if wins <= 0 else float(betainc(wins, diffs - wins + 1, win_rate))


def min_wins(diffs: int) -> int | None:
    """The fewest wins among `diffs` that pass the test; None when even a clean sweep would not."""
    wins = max(0, int(diffs / 2 - ndtri(LEVEL) * math.sqrt(diffs) / 2) - 2)
    while wins <= diffs and _chance_of_at_least(wins, diffs, 0.5) > LEVEL:
        wins += 1
    return wins if wins <= diffs else None


def true_wlr_needed(diffs: int) -> float | None:
    """The WLR at which a random draw of `diffs` passes with 95% chance."""
    wins = min_wins(diffs)
    if wins is None:
        return None
    rate = float(betaincinv(wins, diffs - wins + 1, POWER))
    return rate / (1 - rate)


def chance_to_pass(win_rate: float, diffs: int = 100) -> float:
    """The chance that a random draw of `diffs` passes. At 100 diffs this is the paper's p_win."""
    wins = min_wins(diffs)
    return 0.0 if wins is None else _chance_of_at_least(wins, diffs, win_rate)


def diffs_needed(win_rate: float) -> int:
    """The smallest sample that passes with 95% chance, for a win rate above one half."""
    spread = ndtri(1 - LEVEL) / 2 + ndtri(POWER) * math.sqrt(win_rate * (1 - win_rate))
    estimate = (spread / (win_rate - 0.5)) ** 2
    if estimate > 20_000:  # the normal approximation is then within a percent
        return math.ceil(estimate)
    diffs = max(1, int(0.9 * estimate))
    while chance_to_pass(win_rate, diffs) < POWER:
        diffs += 1
    return diffs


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
        return _chance_of_at_least(self.wins, self.diffs, 0.5)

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
