"""Find the threshold that flags a given share of rows."""

import numpy as np

_EDGE = 1e-12


def threshold_for(probabilities: np.ndarray, rate: float, near: float | None = None) -> float:
    """Return the threshold that flags a share `rate` of the rows, midway between two rows' probabilities.

    Tied rows stay on one side, so the share may only be close. Given a threshold to stay `near`, move it only as far
    as is needed to flag the share within one standard error.
    """
    if near is not None:
        error = np.sqrt(rate * (1 - rate) / len(probabilities))
        return min(max(near, threshold_for(probabilities, rate + error)), threshold_for(probabilities, rate - error))
    values, counts = np.unique(probabilities, return_counts=True)
    flagged = 1 - np.cumsum(counts)[:-1] / len(probabilities)
    between = (values[:-1] + values[1:]) / 2
    best = between[np.abs(flagged - rate).argmin()] if len(between) else (values[0] + 1) / 2
    return float(np.clip(best, _EDGE, 1 - _EDGE))
