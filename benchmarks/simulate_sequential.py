"""How often the anytime-valid test passes equal models, and how many labels it needs for better ones.

Usage: python benchmarks/simulate_sequential.py
"""

import numpy as np
import pandas as pd

from churn_core.evidence.sequential import log_evidence
from churn_core.evidence.significance import LEVEL, diffs_needed

RUNS, LABELS = 20_000, 6_000


def wins_to_pass() -> np.ndarray:
    """For each number of labels, the fewest wins that pass. Evidence grows with the wins, so bisect."""
    labels = np.arange(1, LABELS + 1)
    low, high = np.zeros(LABELS, int), labels + 1
    while (low < high).any():
        middle = np.minimum((low + high) // 2, labels)
        passes = log_evidence(middle, labels - middle) >= -np.log(LEVEL)
        low, high = np.where(passes, low, middle + 1), np.where(passes, middle, high)
    return high


def labels_used(win_rate: float, needed: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    passes = ((rng.random(LABELS) < win_rate).cumsum() >= needed for _ in range(RUNS))
    return np.array([run.argmax() + 1 if run.any() else np.inf for run in passes])


if __name__ == "__main__":
    needed, rows = wins_to_pass(), []
    print(f"Equal models pass in {np.isfinite(labels_used(0.5, needed)).mean():.2%} of {RUNS:,} runs.")
    for wlr in (1.24, 1.5, 2):
        used, fixed = labels_used(wlr / (1 + wlr), needed), diffs_needed(wlr / (1 + wlr))
        batches = {f"median, batches of {size}": np.median(np.ceil(used / size) * size) for size in (25, 100)}
        figures = {"median": np.median(used), "share": np.median(used) / fixed, "95th": np.quantile(used, 0.95)}
        rows.append({"wlr": wlr, "fixed": fixed, **figures, **batches})
    print(pd.DataFrame(rows).round(2).to_string(index=False))
