"""How much of the metric a setting gives up against the plain retrain, judged from few rows.

Counting wins and losses on a thousand rows is too noisy to tell settings apart. A small model of
the label, given the champion's and the plain retrain's scores, says instead what each changed
prediction is worth on average.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from churn_core.evidence.metrics import ClassMetric, Metric, Predictions, TrueLabels

DRAWS = 40


@dataclass(frozen=True)
class MetricLoss:
    """An estimated loss in the metric, with its standard error."""

    expected: float
    error: float


class LabelModel:
    """A conditional logit with one weight for each model's scores and, for two classes, an offset."""

    def __init__(self, scores: list[np.ndarray], y: np.ndarray) -> None:
        offset = [np.broadcast_to([-0.5, 0.5], scores[0].shape)] if scores[0].shape[1] == 2 else []
        self.features = np.stack([*scores, *offset], axis=2)
        chosen = self.features[np.arange(len(y)), y].sum(axis=0)
        penalty = 0.01  # keeps the weights finite when the scores are equal or separate the classes

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(self.features @ weights, axis=1)
            gradient = np.einsum("rc,rcf->f", np.exp(logs), self.features) - chosen + penalty * weights
            return -logs[np.arange(len(y)), y].sum() + penalty * weights @ weights / 2, gradient

        weights = minimize(loss, np.zeros(len(chosen)), jac=True, method="L-BFGS-B").x
        probabilities = softmax(self.features @ weights, axis=1)
        centred = self.features - np.einsum("rc,rcf->rf", probabilities, self.features)[:, None]
        curvature = np.einsum("rc,rcf,rcg->fg", probabilities, centred, centred) + penalty * np.eye(len(weights))
        draws = np.random.default_rng(0).multivariate_normal(weights, np.linalg.inv(curvature), DRAWS)
        self.weights = np.vstack([weights, draws]).T

    def expected_loss(self, metric: ClassMetric, plain: np.ndarray, other: np.ndarray, truth: TrueLabels) -> MetricLoss:
        """Estimate the loss in the metric from predicting the classes `other` instead of `plain`.

        Both must be predictions for the rows that this model was fitted to.
        """
        (changed,) = np.nonzero(plain != other)
        worth = softmax(self.features[changed] @ self.weights, axis=1) * metric.stakes(truth)[:, None]
        rows = np.arange(len(changed))
        losses = truth.weight[changed] @ (worth[rows, plain[changed]] - worth[rows, other[changed]]) / len(plain)
        return MetricLoss(float(losses[0]), float(losses[1:].std()))


def counted_loss(
    metric: Metric, plain: Predictions, other: Predictions, truth: TrueLabels, timed: bool = False
) -> MetricLoss:
    """Measure the loss in the metric of `other` against `plain` directly from the labels.

    This is noisier than `LabelModel.expected_loss`, but assumes nothing. Pass `timed` if the rows are in time order.
    """
    losses = metric.changes(other, plain, truth)
    return MetricLoss(losses.mean, losses.serial_error if timed else losses.error)
