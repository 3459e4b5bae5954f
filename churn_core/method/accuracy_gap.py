"""How much accuracy a setting gives up against the plain retrain, judged from few rows.

Counting wins and losses on a thousand rows is too noisy to tell settings apart. A small model of
the label, given the champion's and the plain retrain's scores, says instead what each changed
prediction is worth on average.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from churn_core.evidence.metrics import ACCURACY

DRAWS = 40


@dataclass(frozen=True)
class Gap:
    """Accuracy lost, with its standard error."""

    expected: float
    error: float


class LabelModel:
    """A conditional logit with one weight for each model's scores and, for two classes, an offset."""

    def __init__(self, scores: list[np.ndarray], y: np.ndarray) -> None:
        offset = [np.broadcast_to([-0.5, 0.5], scores[0].shape)] if scores[0].shape[1] == 2 else []
        self.features = np.stack([*(np.clip(each, -1.5, 1.5) for each in scores), *offset], axis=2)
        chosen = self.features[np.arange(len(y)), y].sum(axis=0)
        penalty = 0.01  # keeps the weights finite when the scores are equal or separate the classes

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(self.features @ weights, axis=1)
            gradient = np.einsum("rc,rcf->f", np.exp(logs), self.features) - chosen + penalty * weights
            return -logs[np.arange(len(y)), y].sum() + penalty * weights @ weights / 2, gradient

        weights = minimize(loss, np.zeros(len(chosen)), jac=True, method="L-BFGS-B").x
        chances = softmax(self.features @ weights, axis=1)
        centred = self.features - np.einsum("rc,rcf->rf", chances, self.features)[:, None]
        curvature = np.einsum("rc,rcf,rcg->fg", chances, centred, centred) + penalty * np.eye(len(weights))
        draws = np.random.default_rng(0).multivariate_normal(weights, np.linalg.inv(curvature), DRAWS)
        self.weights = np.vstack([weights, draws]).T

    def gap(self, plain: np.ndarray, other: np.ndarray) -> Gap:
        """For two sets of predicted classes on the rows that the model was fitted to."""
        (changed,) = np.nonzero(plain != other)
        chances, rows = softmax(self.features[changed] @ self.weights, axis=1), np.arange(len(changed))
        losses = (chances[rows, plain[changed]] - chances[rows, other[changed]]).sum(axis=0) / len(plain)
        return Gap(float(losses[0]), float(losses[1:].std()))


def counted_gap(plain: np.ndarray, other: np.ndarray, y: np.ndarray) -> Gap:
    """From the labels alone: noisy, but it assumes nothing."""
    losses = ACCURACY.gains(other, plain, y)
    return Gap(float(losses.mean()), float(losses.std() / np.sqrt(len(y))))
