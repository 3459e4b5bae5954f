"""A solver does one step of a chain: fit to a draw, then score the training and probe rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import Ridge

from churn_core.method.perturbation import Draw
from churn_core.method.training import TrainingSet
from churn_core.models.features import Encoder
from churn_core.models.fitting import fit_head, single_threaded
from churn_core.models.kernels import is_rbf_regressor, rbf_expansion, rbf_gamma, rbf_matrix
from churn_core.models.scores import narrow, widen

BLOCK_ROWS = 1024
MAX_KERNEL_BYTES = 2**29  # for each worker; larger tables take the general path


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
        # A forest's trees search one column at a time, which is quicker when columns are contiguous.
        kept = np.asfortranarray(X[rows]) if hasattr(self.learner, "bootstrap") else X[rows]
        head = fit_head(self.learner, kept, targets[rows], weights, draw.seed)
        train = head.scores(X)
        return Scores(train, head.scores(data.probe.X.take(columns, axis=1)) if data.probe else train)


class RidgeSolver(Solver):
    """Ridge regression by downdating one Gram matrix: a step only reads the rows that it leaves out."""

    cheap = True

    def __init__(self, data: TrainingSet) -> None:
        super().__init__(data)
        self.weights = np.ones(len(data.y)) if data.weights is None else data.weights
        self.gram, self.sums = self._moments(np.arange(len(data.y)))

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

    def _moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted Gram matrix and column sums of some rows."""
        gram: Any = 0
        sums: Any = 0
        for start in range(0, max(1, len(rows)), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            X, weights = self.data.X.take(block, axis=0), self.weights[block]
            sums = sums + weights @ X
            X = X if self.data.weights is None else X * np.sqrt(weights[:, None])
            gram = gram + X.T @ X
        return gram, sums

    def step(self, targets: np.ndarray, draw: Draw) -> Scores:
        data = self.data
        out, columns = draw.rows_left_out(data), draw.columns_kept(data)
        gram_out, sums_out = self._moments(out)
        gram, sums = self.gram - gram_out, (self.sums - sums_out)[columns]
        weights = self.weights.copy()
        weights[out] = 0
        weighted = narrow(targets).T * weights
        total = weights.sum()
        means, target_means = sums / total, weighted.sum(axis=1) / total
        system = gram.take(columns, axis=0).take(columns, axis=1) - np.outer(sums, means)
        system.flat[:: len(columns) + 1] += data.learner.alpha
        products = np.dot(weighted, data.X)[:, columns] - np.outer(target_means, sums)
        _, solution, failed = dposv(system.T, products.T, lower=True, overwrite_a=True)  # no copy for LAPACK
        if failed:
            return super().step(targets, draw)
        coefficients = np.zeros((data.X.shape[1], len(weighted)))
        coefficients[columns] = solution
        intercept = target_means - means @ solution
        train = widen(data.X @ coefficients + intercept)
        return Scores(train, widen(data.probe.X @ coefficients + intercept) if data.probe else train)


class KernelSolver(Solver):
    """An RBF support vector regressor, handed a kernel that one matrix product computes for all classes."""

    @staticmethod
    def handles(data: TrainingSet) -> bool:
        return is_rbf_regressor(data.learner) and 8 * len(data.y) ** 2 <= MAX_KERNEL_BYTES

    def step(self, targets: np.ndarray, draw: Draw) -> Scores:
        data = self.data
        out, columns = draw.rows_left_out(data), draw.columns_kept(data)
        rows = np.delete(np.arange(len(data.y)), out)
        X = data.X.take(columns, axis=1)
        gamma = rbf_gamma(data.learner, X[rows])
        kernel = rbf_matrix(X[rows], gamma)
        outputs = narrow(targets)[rows]
        duals, intercept = np.zeros(outputs.shape), np.empty(outputs.shape[1])
        with config_context(assume_finite=True):
            for number, y in enumerate(outputs.T):
                svr = clone(data.learner).set_params(kernel="precomputed", gamma=gamma)
                svr.fit(kernel, y, sample_weight=None if data.weights is None else data.weights[rows])
                duals[svr.support_, number], intercept[number] = svr.dual_coef_[0], svr.intercept_[0]
        support = duals.any(axis=1)

        def expand(others: np.ndarray) -> np.ndarray:
            return rbf_expansion(others, X[rows[support]], duals[support], gamma) + intercept

        train = np.empty((len(X), outputs.shape[1]))
        train[rows], train[out] = kernel @ duals + intercept, expand(X[out])
        return Scores(widen(train), widen(expand(data.probe.X.take(columns, axis=1)) if data.probe else train))


def make_solver(data: TrainingSet) -> Solver:
    """The fastest solver that gives the general path's results."""
    return next((fast for fast in (RidgeSolver, KernelSolver) if fast.handles(data)), Solver)(data)
