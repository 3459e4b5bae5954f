"""Support vector machines with an RBF kernel."""

from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVC, SVR

from churn_core.learners.base import Adapter, Preset
from churn_core.learners.rows import Rows
from churn_core.learners.solver import Scores, Solver
from churn_core.runtime.kernels import exponent_factors, is_rbf_regressor, rbf_expansion
from churn_core.runtime.predictors import Predictor
from churn_core.runtime.scores import from_signed, to_signed

MAX_KERNEL_BYTES = 2**29  # for each worker; larger tables take the general path


def _with_width(svr: SVR, X: np.ndarray) -> SVR:
    """Return a clone whose gamma is the number that it would work out for X."""
    named = {"scale": 1 / (X.shape[1] * variance) if (variance := float(X.var())) else 1.0, "auto": 1 / X.shape[1]}
    return clone(svr).set_params(gamma=named.get(svr.gamma, svr.gamma))


def rbf_matrix(X: np.ndarray, gamma: float) -> np.ndarray:
    """Return the kernel among the rows of X. It is symmetric, so only half is computed."""
    left, right = exponent_factors(X, X, gamma)
    kernel, rows = np.empty((len(X), len(X))), 256
    for start in range(0, len(X), rows):
        block = left[start : start + rows] @ right[:, start:]
        np.exp(block, out=block)
        kernel[start : start + rows, start:] = block
        kernel[start:, start : start + rows] = block.T
    np.fill_diagonal(kernel, 1)
    return kernel


class Kernel(Adapter):
    presets: ClassVar = {"svm": Preset(SVR(), SVC())}
    has_fast_solver = True

    def owns(self, learner: Any) -> bool:
        return is_rbf_regressor(learner)

    def fit(self, learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Predictor:
        learner = _with_width(learner, rows.X) if isinstance(rows.X, np.ndarray) else learner
        return super().fit(learner, rows, targets, seed)

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        fits = standardized and 8 * len(rows.y) ** 2 <= MAX_KERNEL_BYTES
        return (KernelSolver if fits else Solver)(learner, rows)


class KernelSolver(Solver):
    """Hands the regressor a kernel that one matrix product computes for all classes."""

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int, light: bool) -> Scores:
        X, kept = self.rows.X.take(columns, axis=1), np.delete(np.arange(len(targets)), left_out)
        svr = _with_width(self.learner, X[kept]).set_params(kernel="precomputed")
        kernel, outputs = rbf_matrix(X[kept], svr.gamma), to_signed(targets)[kept]
        duals, intercept = np.zeros(outputs.shape), np.empty(outputs.shape[1])
        with config_context(assume_finite=True):
            for number, y in enumerate(outputs.T):
                svr.fit(kernel, y, sample_weight=None if self.rows.weights is None else self.rows.weights[kept])
                duals[svr.support_, number], intercept[number] = svr.dual_coef_[0], svr.intercept_[0]
        support = duals.any(axis=1)

        def expand(others: np.ndarray) -> np.ndarray:
            return rbf_expansion(others, X[kept[support]], duals[support], svr.gamma) + intercept

        train = np.empty((len(X), outputs.shape[1]))
        train[kept], train[left_out] = kernel @ duals + intercept, expand(X[left_out])
        return self._scores(from_signed(train), lambda probe: from_signed(expand(probe.take(columns, axis=1))))
