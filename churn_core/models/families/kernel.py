"""Support vector machines with an RBF kernel."""

from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVC, SVR

from churn_core.models.families.generic import Family, Preset, Scores, Solver
from churn_core.models.heads import Head
from churn_core.models.kernels import is_rbf_regressor, rbf_expansion, rbf_matrix
from churn_core.models.rows import Rows
from churn_core.models.scores import narrow, widen

MAX_KERNEL_BYTES = 2**29  # for each worker; larger tables take the general path


def _with_width(svr: SVR, X: np.ndarray) -> SVR:
    """A clone whose gamma is the number that it would work out for X."""
    named = {"scale": 1 / (X.shape[1] * variance) if (variance := float(X.var())) else 1.0, "auto": 1 / X.shape[1]}
    return clone(svr).set_params(gamma=named.get(svr.gamma, svr.gamma))


class Kernel(Family):
    presets: ClassVar = {"svm": Preset(SVR(), SVC())}
    has_fast_solver = True

    def owns(self, learner: Any) -> bool:
        return is_rbf_regressor(learner)

    def fit(self, learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Head:
        learner = _with_width(learner, rows.X) if isinstance(rows.X, np.ndarray) else learner
        return super().fit(learner, rows, targets, seed)

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        fits = standardized and 8 * len(rows.y) ** 2 <= MAX_KERNEL_BYTES
        return (KernelSolver if fits else Solver)(self, learner, rows)


class KernelSolver(Solver):
    """Hands the regressor a kernel that one matrix product computes for all classes."""

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int, light: bool) -> Scores:
        X, kept = self.rows.X.take(columns, axis=1), np.delete(np.arange(len(targets)), left_out)
        svr = _with_width(self.learner, X[kept]).set_params(kernel="precomputed")
        kernel, outputs = rbf_matrix(X[kept], svr.gamma), narrow(targets)[kept]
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
        return self._scores(widen(train), lambda probe: widen(expand(probe.take(columns, axis=1))))
