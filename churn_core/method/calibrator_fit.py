"""Fit a calibrator to cross-fitted scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from churn_core.runtime.decision import Calibrator, calibrator_inputs, logits_by_class

MOST_PIECES, ROWS_A_PIECE = 8, 30
MOST_CELLS = 200_000
SMOOTHNESS, PRIOR = 2.0, 0.05  # penalties on a change of log-slope from piece to piece, and on its size
TAIL = 5.0  # log-odds that a score can gain beyond those that were fitted, however far out it is


def fit_calibrator(
    scores: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, *, of_probabilities: bool, keep_classes: bool
) -> Calibrator:
    """Fit the calibrator under which `scores` best predict `probabilities`, which may be one-hot labels.

    The weights must add up to the number of independent rows. With `keep_classes`, a two-class raw score of 0.5 maps
    to a probability of 0.5, so calibration does not change the predicted class.
    """
    every = 1 + scores.size // MOST_CELLS
    x, probabilities, weights = (
        calibrator_inputs(scores[::every], of_probabilities),
        probabilities[::every],
        weights[::every],
    )
    rows, usual = weights.sum(), 1.0 if of_probabilities else 2.0
    if not rows:
        return Calibrator(np.array([-10.0, 10.0]), usual * np.array([-10.0, 10.0]), of_probabilities)
    probabilities = (probabilities * rows + 1) / (
        rows + probabilities.shape[1]
    )  # Platt's smoothing, which keeps the fit finite if the classes are separable
    knots = _knots(x, probabilities, weights)
    widths, zero = np.diff(knots), int(np.searchsorted(knots, 0))
    piece = np.clip(np.searchsorted(knots, x, side="right") - 1, 0, len(widths) - 1)
    along = (x - knots[piece]) / widths[piece]
    shifts = x.shape[1] == 1 and not keep_classes

    def values_of(free: np.ndarray) -> np.ndarray:
        values = np.append(0, np.cumsum(usual * np.exp(free[1:]) * widths))
        return values - values[zero] + shifts * free[0]

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalised log loss and its gradient. `free` holds the offset, then each piece's log-slope."""
        values, slopes, bends = values_of(free), free[1:], np.diff(free[1:])
        rises = np.diff(values)
        logs = log_softmax(logits_by_class(values[piece] + along * rises[piece]), axis=1)
        errors = (weights[:, None] * (np.exp(logs) - probabilities))[:, -x.shape[1] :]
        in_piece, within = (np.bincount(piece.ravel(), e.ravel(), len(rises)) for e in (errors, errors * along))
        beyond = errors.sum() * (np.arange(len(rises)) >= zero) - np.cumsum(in_piece)
        gradient = rises * (within + beyond) + 2 * PRIOR * slopes
        gradient -= 2 * SMOOTHNESS * np.diff(bends, prepend=0, append=0)
        total = PRIOR * slopes @ slopes + SMOOTHNESS * bends @ bends - weights @ (probabilities * logs).sum(axis=1)
        return total / rows, np.append(shifts * errors.sum(), gradient) / rows

    bounds = [(-50, 50), *[(-7, 7)] * len(widths)]
    best = minimize(loss, np.zeros(len(knots)), jac=True, bounds=bounds, options={"ftol": 1e-11, "gtol": 1e-7})
    values, reach = values_of(best.x), 10 * (knots[-1] - knots[0])
    return Calibrator(
        np.array([knots[0] - reach, *knots, knots[-1] + reach]),
        np.array([values[0] - TAIL, *values, values[-1] + TAIL]),
        of_probabilities,
    )


def _knots(x: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the calibrator's knots: 0, the extreme scores, and weighted quantiles between them.

    Scores for and against a class get the same total weight, however rare the class is.
    """
    pieces = int(
        np.clip(weights.sum() * (1 - np.average(probabilities, 0, weights).max()) / ROWS_A_PIECE, 2, MOST_PIECES)
    )
    sides = [weights[:, None] * side[:, -x.shape[1] :] for side in (probabilities, 1 - probabilities)]
    mass = sum(side / side.sum() for side in sides)
    inner = weighted_quantiles(x.ravel(), np.ravel(mass), np.linspace(0, 1, pieces + 1))
    knots = np.unique(np.round([0, *inner], 6))
    return knots if len(knots) > 1 else np.array([0.0, 1.0])


def weighted_quantiles(values: np.ndarray, weights: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return weighted quantiles by the inverted CDF. NumPy's `quantile` takes weights only from version 2."""
    order = np.argsort(values)
    order = order[weights[order] > 0]
    below = weights[order].cumsum(dtype=np.float64)
    return values[order[np.searchsorted(below / below[-1], probabilities)]]
