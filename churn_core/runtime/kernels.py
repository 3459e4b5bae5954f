"""RBF kernels by matrix products, which is several times faster than libsvm's row-by-row loop."""

from typing import Any

import numpy as np

from .cores import call_within_cores

BLOCK_CELLS = 2**18  # 2 MB at a time


def is_rbf_regressor(estimator: Any) -> bool:
    name = f"{type(estimator).__module__}.{type(estimator).__name__}"
    return name == "sklearn.svm._classes.SVR" and estimator.kernel == "rbf"


def exponent_factors(A: np.ndarray, B: np.ndarray, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return two matrices whose product is −γ‖a − b‖² for each pair of rows."""
    left = np.column_stack([A, np.einsum("ij,ij->i", A, A), np.ones(len(A))])
    right = gamma * np.column_stack([2 * B, -np.ones(len(B)), -np.einsum("ij,ij->i", B, B)])
    return left, np.ascontiguousarray(right.T)


def rbf_expansion(X: np.ndarray, support: np.ndarray, coefficients: np.ndarray, gamma: float) -> np.ndarray:
    """Return Σ coefficient × kernel(x, support vector) for each row, in bounded memory."""
    left, right = exponent_factors(X, support, gamma)
    total, rows = np.empty((len(X), *coefficients.shape[1:])), max(1, BLOCK_CELLS // max(1, len(support)))
    for start in range(0, len(X), rows):
        block = left[start : start + rows] @ right
        total[start : start + rows] = np.exp(block, out=block) @ coefficients
    return total


def predict(regressor: Any, X: Any) -> np.ndarray:
    # With a gamma that is a word, its width is not public.
    if not is_rbf_regressor(regressor) or isinstance(regressor.gamma, str) or not isinstance(X, np.ndarray):
        return call_within_cores(regressor, "predict", X)
    expansion = rbf_expansion(X, regressor.support_vectors_, regressor.dual_coef_[0], regressor.gamma)
    return expansion + regressor.intercept_[0]
