"""What every projector is given, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from churn_core.learners import adapter_for
from churn_core.learners.base import Adapter
from churn_core.learners.column_map import ColumnMap, column_maps
from churn_core.learners.rows import take
from churn_core.models.parts import Parts
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import HIGHEST_SCORE
from churn_core.runtime.model import Model
from churn_core.runtime.predictors import ClassifierPredictor

TINY = 1e-12
LEAST_WEIGHT = 0.01
MATCHED_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class Goal:
    """Rows with the scores that are wanted for them. Each array has a column for each of the plain fit's classes."""

    frame: pd.DataFrame
    probabilities: np.ndarray
    raw: np.ndarray  # the same, before calibration
    emphasis: np.ndarray  # each row's weight
    start: Classifier | None  # whose trees or coefficients may be reused
    seed: int

    @property
    def weights(self) -> np.ndarray:
        """How much an error in each log-odds matters: by the curvature of log loss, but never not at all."""
        curvature, classes = self.probabilities * (1 - self.probabilities), self.probabilities.shape[1]
        if classes == 2:
            return self.emphasis[:, None] * (curvature + LEAST_WEIGHT)
        # Most of many classes are very unlikely for a row. A floor would let those outweigh the runner-up.
        return self.emphasis[:, None] * (np.sqrt(curvature) + LEAST_WEIGHT / (5 * classes))


@dataclass(frozen=True, eq=False)
class Projector(ABC):
    """The result takes the `plain` fit's input, and is at most twice its size."""

    plain: Model
    parts: Parts

    @property
    def template(self) -> Any:
        return self.parts.estimators[0]

    @property
    def adapter(self) -> Adapter:
        return adapter_for(self.template)

    @property
    def folds_calibration(self) -> bool:
        """Whether the result gives the wanted probabilities by itself. If not, it gives the raw scores."""
        return True

    @property
    def gains_from_chains(self) -> bool:
        """Whether the mean of many fits is a better aim than one fit.

        A linear model's is not, and a forest is such a mean already. With many classes, a booster that is projected
        from the mean is less accurate than a plain fit.
        """
        return self.adapter.boosts and len(self.plain.classes) == 2

    @property
    def fits_steadily(self) -> bool:
        """Whether fits to nearly the same rows are nearly the same model."""
        return False

    @abstractmethod
    def applies(self) -> bool: ...

    @abstractmethod
    def project(self, goal: Goal) -> Model:
        """Return the model, with no calibration or cut-off."""

    @property
    def needs_shuffled_rows(self) -> bool:
        """Whether the model could match the training rows and still stray between them."""
        return True

    def _classifier(self, estimator: Any) -> Model:
        predictor = ClassifierPredictor(self.parts.around(estimator), len(self.plain.classes), codes=self.parts.order)
        return replace(self.plain, predictor=predictor, rule=HIGHEST_SCORE)

    def _maps_from(self, other: Parts, frame: pd.DataFrame, X: Any) -> list[ColumnMap | None]:
        """Map the columns of another model's input to those of `X`, which is the plain fit's input for `frame`."""
        rows = np.arange(0, len(frame), 1 + len(frame) // MATCHED_ROWS)
        old = other.input(frame.iloc[rows])
        return column_maps(old, other.names(old.shape[1]), take(X, rows), self.parts.names(X.shape[1]))


def log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return a classifier's outputs: one column for two classes, and otherwise the logarithm of each probability."""
    probabilities = np.clip(probabilities, TINY, 1 - TINY)
    return logit(probabilities[:, 1:]) if probabilities.shape[1] == 2 else np.log(probabilities)


def aligned(wanted: np.ndarray, current: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With many classes, add to each row of `wanted` what brings it nearest to `current`, but for an intercept.

    That changes no probability, and leaves less to be fitted.
    """
    if wanted.shape[1] == 1:
        return wanted
    intercepts = np.zeros(wanted.shape[1])
    for _ in range(10):
        shifted = wanted + np.average(current + intercepts - wanted, 1, weights)[:, None]
        intercepts = np.average(shifted - current, 0, weights)
    return shifted
