"""What works for any learner. A family overrides the parts that it can do better."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from churn_core.models.features import Encoder, OwnEncoder, Translation
from churn_core.models.fitting import fit_head
from churn_core.models.heads import Head
from churn_core.tables.dataset import Dataset


class Preset(NamedTuple):
    regressor: Any  # None if it only classifies
    classifier: Any


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded training rows and, for a chain, the held-out rows on which it is watched."""

    X: np.ndarray
    weights: np.ndarray | None = None
    probe: np.ndarray | None = None


class Scores(NamedTuple):
    train: np.ndarray
    watched: np.ndarray  # on the probe rows; without any, on the training rows


class Solver:
    """Does a chain's steps: fits to some rows and columns, then scores all the training and probe rows."""

    cheap = False  # whether steps are too quick to be worth a worker process

    def __init__(self, family: "Family", learner: Any, rows: Rows) -> None:
        self.family, self.learner, self.rows = family, learner, rows

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int) -> Scores:
        X, kept = self.rows.X.take(columns, axis=1), np.delete(np.arange(len(targets)), left_out)
        weights = None if self.rows.weights is None else self.rows.weights[kept]
        head = self.family.fit(self.learner, X[kept], targets[kept], weights, seed)
        return self._scores(head.scores(X), lambda probe: head.scores(probe.take(columns, axis=1)))

    def _scores(self, train: np.ndarray, score: Callable[[np.ndarray], np.ndarray]) -> Scores:
        return Scores(train, train if self.rows.probe is None else score(self.rows.probe))


class Family:
    """Learners that share their presets, the form of their input, a fast solver and a way to merge."""

    presets: ClassVar[Mapping[str, Preset]] = {}

    def owns(self, learner: Any) -> bool:
        """Whether this family encodes, fits and solves for the learner."""
        return False

    def encode(self, learner: Any, dataset: Dataset, seed: int) -> tuple[Any, Encoder | OwnEncoder, np.ndarray]:
        """The learner that is left to fit, the fitted preprocessing, and the rows as a matrix."""
        encoder = Encoder.fit(dataset.frame, dataset.features, dataset.weights)
        encoder.require_memory(len(dataset))
        return learner, encoder, encoder.transform(dataset.frame)

    def fit(self, learner: Any, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, seed: int) -> Head:
        return fit_head(learner, X, targets, weights, seed)

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        """The fastest solver that gives the results of `fit`."""
        return Solver(self, learner, rows)

    def merge(self, old: Head, fresh: Head, by: Translation, share: float) -> Head | None:
        """One bounded head that is `share` of `old` and the rest `fresh`; None unless both are this family's."""
        return None
