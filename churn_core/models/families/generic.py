"""What works for any learner. A family overrides the parts that it can do better."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from churn_core.models.features import Translation
from churn_core.models.fitting import fit_head
from churn_core.models.heads import Head
from churn_core.models.libraries import library_of
from churn_core.models.rows import Rows


class Preset(NamedTuple):
    """Each is an estimator or, from a library that may not be installed, its import path."""

    regressor: Any  # None if it only classifies
    classifier: Any


class Scores(NamedTuple):
    train: np.ndarray
    watched: np.ndarray  # on the probe rows; without any, on the training rows


class Solver:
    """Does a chain's steps: fits to some rows and columns, then scores all the training and probe rows."""

    cheap = False  # whether steps are too quick to be worth a worker process

    def __init__(self, family: "Family", learner: Any, rows: Rows) -> None:
        self.family, self.learner, self.rows = family, learner, rows
        self.light = library_of(learner).updated(learner, **params) if (params := family.light(learner)) else learner

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int, light: bool) -> Scores:
        rows, kept = self.rows.narrowed(columns), np.delete(np.arange(len(targets)), left_out)
        head = self.family.fit(self.light if light else self.learner, rows.part(kept), targets[kept], seed)
        return self._scores(head.scores(rows.X), lambda _: head.scores(rows.probe))

    def _scores(self, train: np.ndarray, score: Callable[[np.ndarray], np.ndarray]) -> Scores:
        return Scores(train, train if self.rows.probe is None else score(self.rows.probe))


class Family:
    """Learners that share their presets, a fast solver, a lighter fit and a way to merge."""

    presets: ClassVar[Mapping[str, Preset]] = {}
    has_fast_solver: ClassVar[bool] = False

    def owns(self, learner: Any) -> bool:
        """Whether this family fits and solves for the learner."""
        return False

    def fit(self, learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Head:
        return fit_head(learner, rows, targets, seed)

    def light(self, learner: Any) -> dict[str, Any]:
        """The parameters of a rougher and quicker fit, for models that are only averaged."""
        return library_of(learner).light(learner)

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        """The fastest solver that gives the results of `fit`."""
        return Solver(self, learner, rows)

    def merge(self, old: Head, fresh: Head, by: Translation, share: float) -> Head | None:
        """One bounded head that is `share` of `old` and the rest `fresh`; None unless both are this family's."""
        return None
