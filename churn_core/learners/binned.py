"""A solver for boosters that reuses the plain fit's bins: in light chains, and in a large table's folds and refit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from churn_core.learners.balance import as_row_weights
from churn_core.learners.bin_coverage import covers
from churn_core.learners.nesting import seeded
from churn_core.learners.rows import Rows, take
from churn_core.learners.shared import BINS
from churn_core.learners.solver import Scores, Solver
from churn_core.runtime.scores import from_signed, normalized, to_signed, with_both_classes


def with_booster(template: Any, booster: Any) -> Any:
    """Return a copy of a fitted LightGBM or XGBoost estimator that predicts with another booster."""
    (fitted := copy(template))._Booster = booster
    return fitted


class BinnedSolver(Solver, ABC):
    """Fits two classes through the library's own training function, where a soft label replaces copies of a row."""

    cheap = True  # the libraries let go of the interpreter

    def __init__(self, learner: Any, rows: Rows) -> None:
        super().__init__(learner, rows)
        self.plain = seeded(learner, rows.plain_seed)
        self.classifies, labels = is_classifier(learner), rows.y if rows.labels is None else rows.labels[rows.y]
        self.full = as_row_weights(learner, labels)[0]
        self.unweighted_light, self.weights = as_row_weights(self.light, labels)
        self.weights *= 1 if rows.weights is None else rows.weights

    @abstractmethod
    def _train(
        self, learner: Any, kept: np.ndarray, labels: np.ndarray, columns: np.ndarray, seed: int
    ) -> Callable[[Any], np.ndarray]:
        """Fit these rows and columns, and return a function that gives the model's output for `_prepared` rows."""

    @abstractmethod
    def _binned(self, reference: Any) -> Any:
        """Bin the table as the plain fit does, with the bin edges of the `reference` table if there is one."""

    @abstractmethod
    def _plain_booster(self, labels: np.ndarray) -> Any:
        """Make the plain fit of a classifier on `bins`."""

    @property
    def bins(self) -> Any:
        """The plain fit's binned table. A process that did not make that fit, such as a Dask worker, bins it again."""
        return self.rows.shared.get(BINS, self.rows.X, lambda: self._binned(self._earlier_bins))

    @property
    def _earlier_bins(self) -> Any:
        return self.rows.earlier and type(self)(self.learner, self.rows.earlier).bins

    def suits_earlier_bins(self) -> bool:
        """Say whether the bin edges of the earlier rows serve for this table as well as its own would."""
        return bool(self.rows.earlier and covers(self.rows.earlier.X, self.rows.X))

    def plain_fit(self, template: Any) -> Any:
        """Return a copy of a fitted classifier with the plain fit to this table. Its own `fit` would find new bins."""
        y, labels = self.rows.y, self.rows.labels
        with self.adapter.default_threads(self.plain):
            return with_booster(template, self._plain_booster(y if labels is None else labels[y]))

    def _prepared(self, X: Any) -> Any:
        """Return rows in the form that is quickest to score."""
        return X

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int, light: bool) -> Scores:
        if not light:
            return super().step(targets, left_out, columns, seed, light)
        rows, kept = self.rows, np.delete(np.arange(len(targets)), left_out)
        scores = self._fitted(self.unweighted_light, targets, kept, columns, seed)

        def prepared(name: str, X: Any) -> Any:
            return rows.shared.get(name, X, lambda: self._prepared(X))

        train = targets[:0] if rows.averaged else scores(prepared("train", rows.X))
        return self._scores(train, lambda _: scores(prepared("probe", rows.probe)))

    def fold(self, targets: np.ndarray, kept: np.ndarray, held: np.ndarray, seed: int) -> np.ndarray:
        """Make a full fit to the `kept` rows, and return its raw scores on the `held` rows."""
        scores = self._fitted(self.full, targets, kept, np.arange(self.rows.X.shape[1]), seed)
        return scores(self._prepared(take(self.rows.X, held)))

    def _fitted(
        self, learner: Any, targets: np.ndarray, kept: np.ndarray, columns: np.ndarray, seed: int
    ) -> Callable[[Any], np.ndarray]:
        if not self.classifies:
            signed = self._train(learner, kept, to_signed(targets[kept])[:, 0], columns, seed)
            return lambda X: from_signed(signed(X))
        # Monotone constraints are on the learner's own second class, which may be the table's first.
        order = np.arange(2) if self.rows.labels is None else np.argsort(self.rows.labels)
        second = self._train(learner, kept, normalized(targets[kept])[:, order[1]], columns, seed)
        return lambda X: with_both_classes(second(X)[:, None])[:, order]
