"""Candidates that keep facing one champion on one hold-out: how often one that is no better passes, and the power.

Rows differ in difficulty, and each model is right on a row by a chance of its own. A candidate keeps the champion's
answer on four rows in five, and draws the others afresh.

Usage: python benchmarks/simulate_reuse.py
"""

import numpy as np
import pandas as pd
from scipy.stats import binom

from churn_core.evidence.reuse import level_for
from churn_core.evidence.significance import LEVEL

HISTORIES, RUNS, ROWS, REDRAWN = 4_000, 52, 2_000, 0.2


def p_values(rng: np.random.Generator, gain: float = 0.0) -> np.ndarray:
    """The win-loss test of each run in one history. Each candidate is `gain` more accurate than the champion."""
    chance = rng.beta(4, 1, ROWS)
    champion = rng.random(ROWS) < chance
    better = chance + (1 - chance) * gain / REDRAWN / 0.2
    candidates = np.where(rng.random((RUNS, ROWS)) < REDRAWN, rng.random((RUNS, ROWS)) < better, champion)
    wins, losses = (candidates & ~champion).sum(axis=1), (~candidates & champion).sum(axis=1)
    return binom.sf(wins - 1, wins + losses, 0.5)


if __name__ == "__main__":
    rng, levels = np.random.default_rng(0), np.array([level_for(number) for number in range(1, RUNS + 1)])
    equal = np.array([p_values(rng) for _ in range(HISTORIES)])
    for name, level in (("5% each time", LEVEL), ("the gate", levels)):
        print(f"{name}: an equal candidate passes in {(equal <= level).any(axis=1).mean():.1%} of the histories")
    power = {}
    for gain in (0.01, 0.015, 0.02):
        better = np.array([p_values(rng, gain) for _ in range(HISTORIES // 10)])
        power[f"{100 * gain:g} points"] = {n: (better <= levels[n - 1]).mean() for n in (1, 2, 5, 12, 52)}
    print(f"The chance that a better candidate passes, by its number:\n{pd.DataFrame(power).T.round(2)}")
