"""The cut-off that flags a given share of rows."""

import numpy as np

_EDGE = 1e-12


def threshold_for(probabilities: np.ndarray, rate: float, near: float | None = None) -> float:
    """Midway between two rows' probabilities. Equal ones stay together, so the share may only be close.

    Given a threshold to stay `near`, it moves only as far as it must to flag the share within one standard error.
    """
    if near is not None:
        error = np.sqrt(rate * (1 - rate) / len(probabilities))
        return min(max(near, threshold_for(probabilities, rate + error)), threshold_for(probabilities, rate - error))
    values, counts = np.unique(probabilities, return_counts=True)
    flagged = 1 - np.cumsum(counts)[:-1] / len(probabilities)
    between = (values[:-1] + values[1:]) / 2
    best = between[np.abs(flagged - rate).argmin()] if len(between) else (values[0] + 1) / 2
    return float(np.clip(best, _EDGE, 1 - _EDGE))
