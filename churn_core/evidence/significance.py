"""The paper's win-loss test, and the planning figures of its Table 1.

A diff is a row on which two models predict different classes. It is a win if only the new model is right, and a loss
if only the old one is. The win-loss ratio (WLR) is wins / losses, and the win rate is wins / (wins + losses). The
functions here count only diffs that are a win or a loss. The test is one-sided, at the 5% level.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta, binom, binomtest, norm

LEVEL = 0.05
POWER = 0.95


def min_wins(diffs: int) -> int | None:
    """Return the fewest wins among `diffs` that pass the win-loss test.

    Parameters
    ----------
    diffs : int
        The number of labelled diffs.

    Returns
    -------
    int or None
        None if even winning every diff would not be significant.

    Examples
    --------
    >>> min_wins(100)
    59
    >>> min_wins(4) is None
    True
    """
    wins = int(binom.isf(LEVEL, diffs, 0.5)) + 1
    return wins if wins <= diffs else None


def true_wlr_needed(diffs: int) -> float | None:
    """Return the true win-loss ratio at which a random sample of `diffs` passes the test with 95% probability.

    Parameters
    ----------
    diffs : int
        The number of labelled diffs.

    Returns
    -------
    float or None
        None if so few diffs can never pass.

    Examples
    --------
    >>> round(true_wlr_needed(100), 2)
    1.97
    """
    wins = min_wins(diffs)
    if wins is None:
        return None
    rate = float(beta.ppf(POWER, wins, diffs - wins + 1))
    return rate / (1 - rate)


def chance_to_pass(win_rate: float, diffs: int = 100) -> float:
    """Return the probability that a random sample of `diffs` passes the test, which is the test's power.

    Parameters
    ----------
    win_rate : float
        The true share of diffs that the new model wins, from 0 to 1.
    diffs : int, default=100
        The number of labelled diffs. At 100, the result is the paper's p_win.

    Returns
    -------
    float
        The probability, which is 0 if so few diffs can never pass.

    Examples
    --------
    >>> round(chance_to_pass(0.6), 2)
    0.62
    """
    wins = min_wins(diffs)
    return 0.0 if wins is None else WinLoss(wins, diffs - wins).p_above(win_rate)


def diffs_needed(win_rate: float) -> int:
    """Return the smallest number of diffs that passes the test with 95% probability.

    Parameters
    ----------
    win_rate : float
        The true share of diffs that the new model wins. It must be above 0.5 and at most 1.

    Returns
    -------
    int
        The sample size. Above 20,000 it is a normal approximation, which is accurate to 1%.

    Raises
    ------
    ValueError
        If `win_rate` is outside that range, since no number of diffs would then be enough.

    Examples
    --------
    >>> diffs_needed(0.6)
    268
    """
    if not 0.5 < win_rate <= 1:
        raise ValueError(f"A win rate of {win_rate:g} shows no gain. Give one above 0.5, and at most 1.")
    spread = norm.isf(LEVEL) / 2 + norm.ppf(POWER) * math.sqrt(win_rate * (1 - win_rate))
    estimate = (spread / (win_rate - 0.5)) ** 2
    if estimate > 20_000:  # the normal approximation is then within a percent
        return math.ceil(estimate)
    diffs = max(1, int(0.9 * estimate))
    while chance_to_pass(win_rate, diffs) < POWER:
        diffs += 1
    return diffs


def share_interval(part: int, whole: int) -> tuple[float, float]:
    """Return the exact (Clopper-Pearson) 95% confidence interval for the proportion `part / whole`.

    Parameters
    ----------
    part : int
        The number of successes, such as changed predictions.
    whole : int
        The number of trials, such as rows.

    Returns
    -------
    low, high : float
        The ends of the interval. Both are NaN if `whole` is 0.

    Raises
    ------
    ValueError
        If `whole` is not 0, and `part` is not between 0 and `whole`.

    Examples
    --------
    >>> [round(end, 3) for end in share_interval(5, 100)]
    [0.016, 0.113]
    """
    if not whole:
        return np.nan, np.nan
    low, high = binomtest(part, whole).proportion_ci(1 - LEVEL)
    return float(low), float(high)


@dataclass(frozen=True)
class WinLoss:
    """The counts of wins and losses between two models, and the statistics that follow from them.

    Parameters
    ----------
    wins : int
        The number of diffs that only the new model gets right.
    losses : int
        The number of diffs that only the old model gets right.

    Attributes
    ----------
    diffs : int
        Wins plus losses.
    wlr : float
        The win-loss ratio. It is infinite with wins but no losses, and NaN with no diffs.
    wlr_interval : tuple of float
        The exact 95% confidence interval for `wlr`. Both ends are NaN with no diffs.
    p_value : float
        The p-value of the exact one-sided binomial test that the new model is better.
    p_worse : float
        The p-value of the same test that the new model is worse.
    p_win : float
        The probability that 100 diffs would pass the test at the observed win rate. It is NaN with no diffs.
    more_diffs_needed : int or None
        How many more diffs would settle the test at the observed ratio. It is None if wins equal losses.

    Examples
    --------
    >>> outcome = WinLoss(wins=59, losses=41)
    >>> round(outcome.wlr, 2), round(outcome.p_value, 3)
    (1.44, 0.044)
    """

    wins: int
    losses: int

    @property
    def diffs(self) -> int:
        return self.wins + self.losses

    @property
    def wlr(self) -> float:
        """The win-loss ratio. It is infinite with wins but no losses, and NaN with no diffs."""
        if not self.losses:
            return np.inf if self.wins else np.nan
        return self.wins / self.losses

    @property
    def p_value(self) -> float:
        """The p-value of the exact one-sided binomial test that the new model is better."""
        return self.p_above(0.5)

    def p_above(self, win_rate: float) -> float:
        """Return the p-value of the exact binomial test that the true win rate is above `win_rate`.

        Parameters
        ----------
        win_rate : float
            The win rate under the null hypothesis, from 0 to 1.

        Returns
        -------
        float
            The probability of at least this many wins at that rate.

        Examples
        --------
        >>> WinLoss(wins=3, losses=0).p_above(0.5)
        0.125
        """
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
        """How many more diffs would settle the test with 95% probability, if the observed ratio is the true one."""
        if self.wins == self.losses:
            return None
        return max(1, diffs_needed(max(self.wins, self.losses) / self.diffs) - self.diffs)


def not_worse_p_value(outcome: WinLoss, rows: int, margin: float, clustering: float = 1.0) -> float:
    """Return the p-value of Tango's (1998) score test that the new model's accuracy is not worse by `margin`.

    The null hypothesis is that accuracy falls by `margin` or more, so a small p-value rules out such a fall.

    Parameters
    ----------
    outcome : WinLoss
        The wins and losses among the rows.
    rows : int
        The number of labelled rows, including those on which the models agree.
    margin : float
        The fall in accuracy to rule out. 0.005 is half a percentage point.
    clustering : float, default=1.0
        The factor by which dependence between rows inflates the variance.

    Returns
    -------
    float
        The one-sided p-value, which is 1 if there are no rows.

    Examples
    --------
    >>> not_worse_p_value(WinLoss(wins=50, losses=50), rows=10_000, margin=0.005) < 0.05
    True
    """
    wins, losses = outcome.wins, outcome.losses
    b = -wins - losses - (2 * rows - wins + losses) * margin
    if not rows or not b:
        return 1.0
    # The likeliest loss rate if accuracy fell by exactly the margin.
    loss_rate = (math.sqrt(max(0, b * b - 8 * rows * losses * margin * (margin + 1))) - b) / (4 * rows)
    variance = rows * (2 * loss_rate - margin * (margin + 1)) * clustering
    return float(norm.sf((wins - losses + rows * margin) / math.sqrt(variance)))
