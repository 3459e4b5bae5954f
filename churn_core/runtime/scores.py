"""A member's raw scores are its probabilities before calibration, as a matrix of shape (n_rows, n_classes).

A regressor learns the paper's signed score, 2p − 1, so its targets go through `to_signed` and its outputs through
`from_signed`. Its raw scores may lie a little outside 0 to 1.
"""

import numpy as np

_MIRROR = np.array([[-1.0, 1.0]])


def top_class(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 2:  # several times faster than argmax
        return (scores[:, 1] > scores[:, 0]).astype(np.intp)
    return scores.argmax(axis=1)


def one_hot(codes: np.ndarray, n_classes: int) -> np.ndarray:
    return np.eye(n_classes).take(codes, axis=0)


def mirrored(margins: np.ndarray) -> np.ndarray:
    """Give a single two-class margin its negative, as the first class's."""
    margins = np.column_stack([np.asarray(margins, dtype=float)])
    return np.dot(margins, _MIRROR) if margins.shape[1] == 1 else margins


def with_both_classes(probabilities: np.ndarray) -> np.ndarray:
    """Give a single two-class probability its complement, as the first class's."""
    return np.hstack([1 - probabilities, probabilities]) if probabilities.shape[1] == 1 else probabilities


def to_signed(scores: np.ndarray) -> np.ndarray:
    """Return the columns that a regressor must learn: the second of two classes, or else all."""
    return 2 * (scores[:, 1:] if scores.shape[1] == 2 else scores) - 1


def from_signed(outputs: np.ndarray) -> np.ndarray:
    return (mirrored(outputs) + 1) / 2


def normalized(scores: np.ndarray) -> np.ndarray:
    """Clip raw scores to between 0 and 1, and make each row add up to 1."""
    probabilities = np.minimum(np.maximum(scores, 0.0), 1.0)
    probabilities[probabilities.sum(axis=1) == 0] = 1
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
