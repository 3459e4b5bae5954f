"""Scores are an (rows, classes) matrix on the paper's scale: +1 for, −1 against, 2p − 1 for a probability.

With two classes the columns mirror each other, and the second is the paper's f(x).
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

_MIRROR = np.array([[-1.0, 1.0]])


def top_class(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 2:  # several times faster than argmax
        return (scores[:, 1] > scores[:, 0]).astype(np.intp)
    return scores.argmax(axis=1)


def label_scores(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The scores of a model that is sure of `codes`."""
    return (2 * np.eye(n_classes) - 1).take(codes, axis=0)


def widen(outputs: np.ndarray) -> np.ndarray:
    """Give a single two-class output its mirror column."""
    outputs = np.column_stack([np.asarray(outputs, dtype=float)])
    return np.dot(outputs, _MIRROR) if outputs.shape[1] == 1 else outputs


def narrow(scores: np.ndarray) -> np.ndarray:
    """The columns that a regressor must learn: one for two classes, else all."""
    return scores[:, 1:] if scores.shape[1] == 2 else scores


def to_probabilities(scores: np.ndarray) -> np.ndarray:
    shares = np.clip((scores + 1) / 2, 0, 1)
    shares[shares.sum(axis=1) == 0] = 1
    return shares / shares.sum(axis=1, keepdims=True)


def from_margins(margins: np.ndarray, sharpness: float) -> np.ndarray:
    return 2 * softmax(sharpness * margins, axis=1) - 1


def fit_sharpness(margins: np.ndarray, shares: np.ndarray) -> float:
    """Platt scaling without an offset, so that calibrating a model never changes its predictions.

    `shares` are the probabilities to match; they are smoothed, as Platt does, against separable data.
    """
    rows, n_classes = shares.shape
    smoothed = (shares * rows + 1) / (rows + n_classes)
    unit = float(np.abs(margins).mean()) or 1.0

    def loss(log_sharpness: float) -> float:
        return -float((smoothed * log_softmax(np.exp(log_sharpness) / unit * margins, axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), method="bounded").x) / unit)
