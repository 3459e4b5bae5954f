"""Scores are an (rows, classes) matrix on the paper's scale: +1 for, −1 against, 2p − 1 for a probability.

With two classes the columns mirror each other, and the second is the paper's f(x).
"""

import numpy as np

_MIRROR = np.array([[-1.0, 1.0]])


def top_class(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 2:  # several times faster than argmax
        return (scores[:, 1] > scores[:, 0]).astype(np.intp)
    return scores.argmax(axis=1)


def label_scores(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the scores of a model that is sure of `codes`."""
    return (2 * np.eye(n_classes) - 1).take(codes, axis=0)


def widen(outputs: np.ndarray) -> np.ndarray:
    """Give a single two-class output its mirror column."""
    outputs = np.column_stack([np.asarray(outputs, dtype=float)])
    return np.dot(outputs, _MIRROR) if outputs.shape[1] == 1 else outputs


def narrow(scores: np.ndarray) -> np.ndarray:
    """Return the columns that a regressor must learn: one for two classes, else all."""
    return scores[:, 1:] if scores.shape[1] == 2 else scores


def to_probabilities(scores: np.ndarray) -> np.ndarray:
    probabilities = np.minimum(np.maximum((scores + 1) / 2, 0), 1)
    probabilities[probabilities.sum(axis=1) == 0] = 1
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def from_margins(margins: np.ndarray, sharpness: float) -> np.ndarray:
    return 2 * softmax(sharpness * margins) - 1
