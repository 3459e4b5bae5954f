"""Linear models. Versions merge into one set of coefficients, and ridge has a solver of its own."""

from copy import copy
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.linalg.lapack import dposv
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.svm import LinearSVC, LinearSVR

from churn_core.learners.base import Adapter, Preset
from churn_core.learners.fitting import estimators_of
from churn_core.learners.matrix import Translation
from churn_core.learners.rows import Rows
from churn_core.learners.solver import Scores, Solver
from churn_core.runtime.decision import logits_by_class
from churn_core.runtime.predictors import ClassifierPredictor, MergedLinear, Predictor
from churn_core.runtime.scores import from_signed, softmax, to_signed

BLOCK_ROWS = 1024


class Linear(Adapter):
    presets: ClassVar = {
        "ridge": Preset(Ridge(), RidgeClassifier()),
        "linear-svm": Preset(
            # On targets of ±1, the absolute loss collapses onto one feature or none.
            LinearSVR(C=0.1, max_iter=5_000, loss="squared_epsilon_insensitive", epsilon=0.1),
            LinearSVC(C=0.1, max_iter=5_000),
        ),
        "logistic": Preset(None, LogisticRegression(max_iter=1_000)),
    }
    has_fast_solver = True

    def owns(self, learner: Any) -> bool:
        return type(learner) is Ridge

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        """Downdating is accurate on standardized columns, with a penalty that keeps the system well posed."""
        plain = learner.solver in ("auto", "cholesky") and learner.fit_intercept and not learner.positive
        well_posed = np.ndim(learner.alpha) == 0 and learner.alpha >= 0.01 and rows.X.shape[1] <= len(rows.y)
        return (RidgeSolver if standardized and plain and well_posed else Solver)(learner, rows)

    def merge(self, old: Predictor, fresh: Predictor, by: Translation, share: float) -> Predictor | None:
        if (a := _as_linear(old)) and (b := _as_linear(fresh)) and a.logits == b.logits:
            return _merge_linear(a, b, by, share)
        return None


class RidgeSolver(Solver):
    """Ridge regression by downdating one Gram matrix: a step only reads the rows that it leaves out."""

    cheap = True

    def __init__(self, learner: Any, rows: Rows) -> None:
        super().__init__(learner, rows)
        self.weights = np.ones(len(rows.X)) if rows.weights is None else rows.weights
        self.gram, self.sums = self._moments(np.arange(len(rows.X)))

    def _moments(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weighted Gram matrix and column sums of some rows."""
        gram: Any = 0
        sums: Any = 0
        for start in range(0, max(1, len(rows)), BLOCK_ROWS):
            block = rows[start : start + BLOCK_ROWS]
            X, weights = self.rows.X.take(block, axis=0), self.weights[block]
            sums = sums + weights @ X
            X = X if self.rows.weights is None else X * np.sqrt(weights[:, None])
            gram = gram + X.T @ X
        return gram, sums

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int, light: bool) -> Scores:
        X = self.rows.X
        gram_out, sums_out = self._moments(left_out)
        gram, sums = self.gram - gram_out, (self.sums - sums_out)[columns]
        weights = self.weights.copy()
        weights[left_out] = 0
        weighted = to_signed(targets).T * weights
        total = weights.sum()
        means, target_means = sums / total, weighted.sum(axis=1) / total
        system = gram.take(columns, axis=0).take(columns, axis=1) - np.outer(sums, means)
        system.flat[:: len(columns) + 1] += self.learner.alpha
        products = np.dot(weighted, X)[:, columns] - np.outer(target_means, sums)
        _, solution, failed = dposv(system.T, products.T, lower=True, overwrite_a=True)  # no copy for LAPACK
        if failed:
            return super().step(targets, left_out, columns, seed, light)
        coefficients = np.zeros((X.shape[1], len(weighted)))
        coefficients[columns] = solution
        intercept = target_means - means @ solution

        def scores(X: np.ndarray) -> np.ndarray:
            return from_signed(X @ coefficients + intercept)

        return self._scores(scores(X), scores)


def is_linear(model: Any) -> bool:
    """Say whether a fitted estimator's output is its input times `coef_`, plus `intercept_`."""
    kinds = ("sklearn.linear_model", "sklearn.discriminant_analysis")
    known = type(model).__module__.startswith(kinds) or type(model) in (LinearSVC, LinearSVR)
    return known and "coef_" in vars(model) and not type(model).__module__.endswith(".glm")


def coefficients_of(model: Any) -> np.ndarray:
    """Return a linear model's coefficients, of shape (n_outputs, n_features)."""
    return np.atleast_2d(model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_).astype(float)


def gives_softmax(model: Any) -> bool:
    """Say whether a linear classifier's outputs are the log-odds of its probabilities."""
    if not hasattr(model, "predict_proba"):
        return False
    blank = copy(model)
    vars(blank).pop("feature_names_in_", None)
    blank.intercept_ = np.linspace(0.5, 1, len(coefficients_of(model)))
    expected = softmax(logits_by_class(blank.intercept_[None]))
    return np.allclose(blank.predict_proba(np.zeros((1, model.n_features_in_))), expected)


def _as_linear(predictor: Predictor) -> MergedLinear | None:
    if isinstance(predictor, MergedLinear):
        return predictor
    estimators = estimators_of(predictor)
    if not estimators or not all(isinstance(getattr(each, "coef_", None), np.ndarray) for each in estimators):
        return None
    coefficients = np.vstack([each.coef_ for each in estimators]).T
    intercept = np.hstack([getattr(each, "intercept_", 0.0) for each in estimators])
    logits, factor = isinstance(predictor, ClassifierPredictor), 1.0
    if isinstance(predictor, ClassifierPredictor):  # a two-class logit is split between the mirrored columns
        factor = predictor.sharpness or (0.5 if coefficients.shape[1] == 1 else 1.0)
    linear = MergedLinear(factor * coefficients, factor * intercept, np.zeros(coefficients.shape, np.float32), logits)
    # Having coefficients does not make a model linear, so check.
    X = np.random.default_rng(0).normal(size=(16, len(coefficients)))
    if hasattr(estimators[0], "feature_names_in_"):
        X = pd.DataFrame(X, columns=estimators[0].feature_names_in_)
    try:
        return linear if np.allclose(linear.raw_scores(X), predictor.raw_scores(X), atol=1e-7) else None
    except ValueError:
        return None


def _merge_linear(old: MergedLinear, fresh: MergedLinear, by: Translation, share: float) -> MergedLinear:
    kept = by.place >= 0
    coefficients, if_missing = (1 - share) * fresh.coefficients, np.zeros(fresh.coefficients.shape)
    shifts = by.shift[:, None] * old.coefficients
    coefficients[by.place[kept]] += share * (by.scale[:, None] * old.coefficients)[kept]
    if_missing[by.place[kept]] = (
        share * (old.if_missing - shifts)[kept]
    )  # a missing value still means the old mean to the old part
    intercept = share * (old.intercept + shifts.sum(axis=0)) + (1 - share) * fresh.intercept
    return MergedLinear(coefficients, intercept, if_missing.astype(np.float32), fresh.logits)
