"""How often each metric's test passes a model that is no better, and one that is.

Usage: python benchmarks/simulate_metrics.py [RUNS [METRIC ...]]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from churn_core.evidence.comparison import Comparison, DecisionCriteria
from churn_core.evidence.metrics import METRICS

POPULATION = 100_000
# The share of positives, the rows, the spread of the log of the weights, and the rows in a group.
CASES = {
    "2% positives": (0.02, 3000, 0, 1),
    "2% positives, 200 rows": (0.02, 200, 0, 1),
    "40 rows": (0.3, 40, 0, 1),
    "skewed weights": (0.1, 1000, 2, 1),
    "2%, skewed weights": (0.02, 500, 2, 1),
    "groups of 10": (0.1, 2000, 0, 10),
}


class World:
    """Many rows with known risks. Two models see them through noise, and the old one may also be biased."""

    def __init__(self, share: float, spread: float, metric: str, seed: int = 0) -> None:
        rng = np.random.default_rng(seed)
        signal, *self.noise = rng.normal(size=(3, POPULATION))
        self.logits = 1.5 * signal + brentq(lambda shift: expit(1.5 * signal + shift).mean() - share, -10, 10)
        self.label = (rng.random(POPULATION) < expit(self.logits)) * 1
        self.weight = rng.lognormal(0, spread, POPULATION) if spread else None
        self.standard = DecisionCriteria(metric=metric, positive="1", threshold=share)

    def comparison(self, old: tuple[float, float], new: tuple[float, float]) -> Comparison:
        """Each model is its noise and its bias."""
        shares = [expit(self.logits + s * noise + b) for (s, b), noise in zip((old, new), self.noise, strict=True)]
        codes = [(logit(p) >= logit(self.standard.threshold)) * 1 for p in shares]
        old_shares, new_shares = (np.column_stack([1 - p, p]) for p in shares)
        more = {"old_probabilities": old_shares, "new_probabilities": new_shares, "weight": self.weight}
        return Comparison(("0", "1"), *codes, self.label, np.ones(POPULATION, int), standard=self.standard, **more)

    def level(self, old: tuple[float, float], new_bias: float, handicap: float = 0.0) -> Comparison | None:
        """With the new model's noise set so that it is worse on all the rows by exactly `handicap`."""

        def lead(noise: float) -> float:
            pair = self.comparison(old, (noise, new_bias))
            before, now, truth = pair.judged
            return pair.metric.sign * (pair.metric.measure(now, truth) - pair.metric.measure(before, truth)) + handicap

        return self.comparison(old, (brentq(lead, 0, 30, xtol=1e-3), new_bias)) if lead(0) > 0 > lead(30) else None


def pass_rate(pair: Comparison, rows: int, group: int, runs: int, margin: float = 0.0) -> float:
    """A group is copies of one row, which is as dependent as rows can be."""
    rng, passes = np.random.default_rng(1), 0
    for _ in range(runs):
        chosen = np.repeat(rng.integers(POPULATION, size=rows // group), group)
        sample = pair.part(chosen)
        if group > 1:
            vars(sample)["groups"] = pd.Series(np.arange(len(chosen)) // group)
        test = sample.test(margin)
        passes += (test.p_not_worse if margin else test.p_better) <= 0.05
    return passes / runs


def simulate(case: str, metric: str, runs: int) -> dict[str, float]:
    share, rows, spread, group = CASES[case]
    world, margin = World(share, spread, metric), METRICS[metric].margin(share)
    pairs = {
        "alike": world.level((0.7, 0), 0),
        "flags fewer": world.level((1.0, 0.4), -0.4),
        "flags more": world.level((1.0, -0.2), 0.2),
        "on the margin": world.level((0.7, 0), 0, margin),
        "better": world.comparison((1.0, 0), (0.3, 0)),
    }
    return {
        name: pass_rate(pair, rows, group, runs, margin * (name == "on the margin")) if pair else np.nan
        for name, pair in pairs.items()
    }


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    for metric, case in product(sys.argv[2:] or METRICS, CASES):
        rates = ", ".join(f"{name} {rate:.1%}" for name, rate in simulate(case, metric, runs).items())
        print(f"{metric}, {case}: {rates}", flush=True)
    print(f"One standard error at 5% is {np.sqrt(0.05 * 0.95 / runs):.1%}.")
