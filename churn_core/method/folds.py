"""Cross-validation fits, each of which scores the training rows that it leaves out."""

from dataclasses import dataclass, replace

import numpy as np

from churn_core.learners import adapter_for
from churn_core.learners.binned import BinnedSolver
from churn_core.learners.fitting import LearnerFailed
from churn_core.learners.nesting import single_threaded
from churn_core.learners.rows import take
from churn_core.method.operators import Operator
from churn_core.method.training_set import TrainingSet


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
        data, rows = self.data, self.data.apart_from(self.held)
        targets = self.operator.targets(self.anchor, data.y, len(data.classes), data.boundary)
        if self.operator.retargets:
            data.require_every_row()
        if data.sample and data.sample.whole:
            return data.sample.whole.fit(data, rows, self.seed, self.columns)[0].raw_scores(take(data.X, self.held))
        if solver := self._binned_solver():
            return solver.fold(targets, rows, self.held, self.seed)
        table = data.rows if self.columns is None else data.rows.narrowed(self.columns)
        train, held = table.part(rows), take(table.X, self.held)
        if data.supervised:
            labels = train.y if train.labels is None else train.labels[train.y]
            try:
                X, held = data.supervised.fitted_to(rows, labels, self.held)
            except Exception as error:
                raise LearnerFailed.because(data.supervised.steps, error) from error
            train = replace(train, X=X)
        predictor = adapter_for(data.learner).fit(single_threaded(data.learner), train, targets[rows], self.seed)
        return predictor.raw_scores(held)

    def _binned_solver(self) -> BinnedSolver | None:
        """Return the solver that shares a large table's bins, if its fit is the one that the learner would make."""
        data = self.data
        is_stock = adapter_for(data.learner).is_stock_booster(data.learner)
        if not (data.is_large and is_stock) or data.supervised or self.columns is not None:
            return None
        return solver if isinstance(solver := data.solver(), BinnedSolver) else None
