"""Relate an estimator's margins and its own cut-off to probabilities."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax


def fit_sharpness(margins: np.ndarray, probabilities: np.ndarray) -> float:
    """Fit Platt scaling without an offset, so that calibrating a model never changes its predictions.

    The `probabilities` to match are smoothed, as Platt does, against separable data.
    """
    rows, n_classes = probabilities.shape
    smoothed = (probabilities * rows + 1) / (rows + n_classes)
    unit = float(np.abs(margins).mean()) or 1.0

    def loss(log_sharpness: float) -> float:
        return -float((smoothed * log_softmax(np.exp(log_sharpness) / unit * margins, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x) / unit)


def observed_threshold(values: np.ndarray, positive: np.ndarray, usual: float, estimator: Any) -> float | None:
    """Find the cut-off on `values` that explains which rows an estimator calls positive, unless the `usual` does."""
    if ((values > usual) == positive).all():
        return None
    below, above = values[~positive].max(initial=-np.inf), values[positive].min(initial=np.inf)
    final = estimator[-1] if hasattr(estimator, "steps") else estimator
    stated = [
        each for name in ("best_threshold_", "threshold") if isinstance(each := getattr(final, name, None), float)
    ]
    # Otherwise, its owner most likely typed the shortest number that fits.
    middles = (round(float(below + above) / 2, digits) for digits in range(1, 18) if np.isfinite(below + above))
    return next((float(each) for each in (*stated, *middles) if below < each <= above and each != 1), None)
