"""A head is a fitted learner: it maps the encoded matrix to scores."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from churn_core.models.kernels import predict
from churn_core.models.scores import from_margins, widen


class Head(Protocol):
    def scores(self, X: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class RegressionHead:
    """One regressor for all score columns, or one for each."""

    estimators: tuple[Any, ...]

    def scores(self, X: np.ndarray) -> np.ndarray:
        return widen(np.column_stack([predict(estimator, X) for estimator in self.estimators]))


@dataclass(frozen=True, eq=False)
class ClassifierHead:
    """A classifier fitted on class codes. `sharpness` calibrates one that has only margins."""

    estimator: Any
    n_classes: int
    sharpness: float | None = None

    def scores(self, X: np.ndarray) -> np.ndarray:
        if self.sharpness is not None:
            own = from_margins(widen(self.estimator.decision_function(X)), self.sharpness)
        elif hasattr(self.estimator, "predict_proba"):
            own = 2 * self.estimator.predict_proba(X) - 1
        else:
            own = 2.0 * (self.estimator.predict(X)[:, None] == self.estimator.classes_) - 1
        scores = np.full((len(X), self.n_classes), -1.0)
        scores[:, self.estimator.classes_] = own
        return scores
