"""The steps of a chain, for any learner. An adapter may have a faster solver of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from churn_core.learners import adapter_for
from churn_core.learners.rows import Rows


class Scores(NamedTuple):
    train: np.ndarray  # may be empty for rows that are `averaged`
    watched: np.ndarray  # on the probe rows; without any, on the training rows


class Solver:
    """Does a chain's steps: fits to some rows and columns, then scores all the training and probe rows."""

    cheap = False  # whether steps are too quick to be worth a worker process

    def __init__(self, learner: Any, rows: Rows) -> None:
        self.adapter, self.rows = adapter_for(learner), rows
        if rows.averaged and (params := self.adapter.randomized(learner)):
            learner = self.adapter.clone(learner, **params)
        self.learner = learner
        params = self.adapter.light(learner, bool(rows.y.max() > 1))
        self.light = self.adapter.clone(learner, **params) if params else learner

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int, light: bool) -> Scores:
        rows, kept = self.rows.narrowed(columns), np.delete(np.arange(len(targets)), left_out)
        predictor = self.adapter.fit(self.light if light else self.learner, rows.part(kept), targets[kept], seed)
        train = targets[:0] if rows.averaged else predictor.raw_scores(rows.X)
        return self._scores(train, lambda _: predictor.raw_scores(rows.probe))

    def _scores(self, train: np.ndarray, score: Callable[[np.ndarray], np.ndarray]) -> Scores:
        return Scores(train, train if self.rows.probe is None else score(self.rows.probe))
