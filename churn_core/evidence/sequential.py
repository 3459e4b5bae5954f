"""A win-loss test that stays valid however often it is checked.

It bets against the null with a Beta(10, 10) mixture over the win rates above it. By Ville's
inequality, that bet ever grows twentyfold with a chance of at most 5%.
"""

import numpy as np
from scipy.special import betainc, betaln

from churn_core.evidence.significance import LEVEL

PRIOR = 10.0


def log_evidence(wins: np.ndarray, losses: np.ndarray, null: float = 0.5) -> np.ndarray:
    """Return the log of the mixture's likelihood ratio against a win rate of `null`."""

    def log_mass_above(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return betaln(a, b) + np.log(betainc(b, a, 1 - null))

    likelihood = wins * np.log(null) + losses * np.log1p(-null)
    return log_mass_above(PRIOR + wins, PRIOR + losses) - log_mass_above(PRIOR, PRIOR) - likelihood


def anytime_p_values(votes: np.ndarray, null: float = 0.5) -> np.ndarray:
    """Return the p-value after each vote (+1 a win, −1 a loss) for "the win rate is above `null`"."""
    evidence = log_evidence(np.cumsum(votes > 0), np.cumsum(votes < 0), null)
    return np.exp(-np.maximum.accumulate(np.maximum(evidence, 0)))


def anytime_p_value(votes: np.ndarray, null: float = 0.5) -> float:
    """Return the p-value after the last vote. An early lead counts only while the win rate is still above `null`."""
    wins, losses = int((votes > 0).sum()), int((votes < 0).sum())
    if wins <= null * (wins + losses):
        return 1.0
    return float(anytime_p_values(votes, null)[-1])


def detectable_wlr(labels: int) -> float | None:
    """Return the win-loss ratio at which `labels` diffs pass at least half the time, or None if they never can."""
    wins = np.arange(labels + 1)
    passing = wins[log_evidence(wins, labels - wins) >= -np.log(LEVEL)]
    if not len(passing):
        return None
    return float(passing[0] / (labels - passing[0])) if passing[0] < labels else np.inf
