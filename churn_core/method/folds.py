"""Fits that score training rows which they leave out."""

from dataclasses import dataclass

import numpy as np

from churn_core.method.operators import Operator
from churn_core.method.training import TrainingSet
from churn_core.models.families import family_of
from churn_core.models.learners import single_threaded
from churn_core.models.rows import take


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
        table = data.rows if self.columns is None else data.rows.narrowed(self.columns)
        targets = self.operator.targets(self.anchor, data.y, len(data.classes), data.boundary)[rows]
        head = family_of(data.learner).fit(single_threaded(data.learner), table.part(rows), targets, self.seed)
        return head.scores(take(table.X, self.held))
