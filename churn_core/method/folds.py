"""Fits that score training rows which they leave out."""

from dataclasses import dataclass

import numpy as np

from churn_core.method.operators import Operator
from churn_core.method.training import TrainingSet
from churn_core.models.families import family_of
from churn_core.models.fitting import single_threaded


@dataclass(frozen=True, eq=False)
class Fit:
    """One model to fit on all but the `held` rows, and to score on them."""

    name: str
    data: TrainingSet
    operator: Operator
    anchor: np.ndarray | None
    held: np.ndarray
    seed: int
    columns: np.ndarray | None = None

    def run(self) -> np.ndarray:
        data, rows = self.data, np.delete(np.arange(len(self.data.y)), self.held)
        X = data.X if self.columns is None else data.X[:, self.columns]
        targets = self.operator.targets(self.anchor, data.y, len(data.classes), data.boundary)[rows]
        weights = None if data.weights is None else data.weights[rows]
        head = family_of(data.learner).fit(single_threaded(data.learner), X[rows], targets, weights, self.seed)
        return head.scores(X[self.held])
