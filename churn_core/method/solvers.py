"""A solver does one step of a chain: fit to a draw, then score the training and probe rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn.linear_model import Ridge

from churn_core.method.perturbation import Draw
from churn_core.method.training import TrainingSet
from churn_core.models.features import Encoder
from churn_core.models.fitting import fit_head, single_threaded
from churn_core.models.scores import narrow, widen

BLOCK_ROWS = 4096


class Scores(NamedTuple):
    train: np.ndarray
    watched: np.ndarray  # on the probe rows; without a probe, on the training rows


class Solver:
    """The general path, for any learner."""

    cheap = False  # whether steps are too quick to be worth a worker process

    def __init__(self, data: TrainingSet) -> None:
        self.data = data
        self.learner = single_threaded(data.learner)

    def step(self, targets: np.ndarray, draw: Draw) -> Scores:
        data = self.data
        rows = np.delete(np.arange(len(data.y)), draw.rows_left_out(data))
        columns = draw.columns_kept(data)
        X = data.X.take(columns, axis=1)
        weights = None if data.weights is None else data.weights[rows]
        head = fit_head(self.learner, X[rows], targets[rows], weights, draw.seed)
        train = head.scores(X)
        return Scores(train, head.scores(data.probe.X.take(columns, axis=1)) if data.probe else train)


class RidgeSolver(Solver):
    """Ridge regression by downdating one Gram matrix: a step only reads the rows that it leaves out."""

    cheap = True

    def __init__(self, data: TrainingSet) -> None:
        super().__init__(data)
        self.weights = np.ones(len(data.y)) if data.weights is None else data.weights
        self.gram = self._gram(slice(None))

    @staticmethod
    def handles(data: TrainingSet) -> bool:
        """Downdating is accurate on standardized columns, with a penalty that keeps the system well posed."""
        ridge = data.learner
        return (
            type(ridge) is Ridge
            and isinstance(data.encoder, Encoder)
            and ridge.solver in ("auto", "cholesky")
            and ridge.fit_intercept
            and not ridge.positive
            and np.ndim(ridge.alpha) == 0
            and ridge.alpha >= 0.01
            and data.X.shape[1] <= len(data.y)
        )

    def _gram(self, rows: np.ndarray | slice) -> np.ndarray:
        X = self.data.X[rows]
        if self.data.weights is not None:
            X = X * np.sqrt(self.weights[rows, None])
        return X.T @ X

    def step(self, targets: np.ndarray, draw: Draw) -> Scores:
        data = self.data
        out, columns = draw.rows_left_out(data), draw.columns_kept(data)
        outputs = narrow(targets).T
        # One pass over X gives its weighted column sums (first row) and its products with the targets.
        weighted = np.empty((1 + len(outputs), len(data.y)))
        weighted[0] = self.weights
        weighted[0, out] = 0
        np.multiply(outputs, weighted[0], out=weighted[1:])
        totals = weighted.sum(axis=1)
        products = np.array([row @ data.X for row in weighted]) if len(outputs) == 1 else weighted @ data.X
        sums, target_means = products[0, columns], totals[1:] / totals[0]
        means = sums / totals[0]

        gram = self.gram - sum(self._gram(out[at : at + BLOCK_ROWS]) for at in range(0, len(out), BLOCK_ROWS))
        system = gram.take(columns, axis=0).take(columns, axis=1) - np.outer(sums, means)
        system.flat[:: len(columns) + 1] += data.learner.alpha
        _, solution, failed = dposv(system, products[1:, columns].T - np.outer(sums, target_means))
        if failed:
            return super().step(targets, draw)
        coefficients = np.zeros((data.X.shape[1], len(outputs)))
        coefficients[columns] = solution
        intercept = target_means - means @ solution
        train = widen(data.X @ coefficients + intercept)
        return Scores(train, widen(data.probe.X @ coefficients + intercept) if data.probe else train)


def make_solver(data: TrainingSet) -> Solver:
    """The fastest solver that gives the general path's results."""
    return RidgeSolver(data) if RidgeSolver.handles(data) else Solver(data)
