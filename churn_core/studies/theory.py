"""Check the paper's Theorems 1 and 3 by experiments with ridge regression."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from churn_core.evidence.comparison import smooth_churn
from churn_core.method.training_set import TrainingSet
from churn_core.studies.paper import labelled

SIZES = (250, 500, 1_000, 2_000, 4_000)
PAIRS = 10
PENALTY = 0.1  # λ
GAMMA = 1.0


def measure_bounds(table: pd.DataFrame, seed: int) -> list[dict[str, float]]:
    """Fit pairs on disjoint sets of m rows, and compare them on other rows.

    As Theorem 3 assumes, there is no free intercept, λ is fixed, and κ = 1: each row, with a
    constant appended, is scaled to length 1.
    """
    rng, data = np.random.default_rng(seed), TrainingSet.encode(labelled(table[:40_000]), Ridge())
    X, signs = normalize(np.column_stack([data.X, np.ones(len(data.y))])), 2.0 * data.y - 1
    rows = []
    for m in (size for size in SIZES if 3 * size <= len(X)):
        samples = []
        for _ in range(PAIRS):
            first, second, test = np.split(rng.permutation(len(X)), [m, 2 * m])
            f, g = (Ridge(PENALTY * m, fit_intercept=False).fit(X[part], signs[part]) for part in (first, second))
            scores = f.predict(X[test]), g.predict(X[test]), signs[test]
            error = np.mean((f.predict(X[first]) - signs[first]) ** 2)
            samples.append((smooth_churn(*scores, GAMMA), smooth_churn(*scores, GAMMA, power=2), error))
        churn, squared, error = np.mean(samples, axis=0).tolist()
        rows.append(
            {"m": m, "smooth_churn": churn, "squared_churn": squared, "bound": 2 * error / (m * (PENALTY * GAMMA) ** 2)}
        )
    return rows


def slope(rows: list[dict[str, float]]) -> float:
    """Estimate the exponent of m in the smooth churn, for which Theorem 1 gives −1/2."""
    sizes, churn = (np.log([row[name] for row in rows]) for name in ("m", "smooth_churn"))
    return float(np.polyfit(sizes, churn, 1)[0])
