"""Project onto one linear model, by weighted least squares from the champion's coefficients."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from churn_core.learners.scikit_learn.linear import coefficients_of, gives_softmax, is_linear
from churn_core.method.projectors.base import Goal, Projector, aligned, log_odds
from churn_core.models.parts import parts_within
from churn_core.runtime.decision import HIGHEST_SCORE
from churn_core.runtime.model import Model
from churn_core.runtime.names import class_codes
from churn_core.runtime.predictors import ClassifierPredictor, RegressorPredictor
from churn_core.runtime.scores import to_signed

# In rows' worth of evidence. It keeps a coefficient where it was if the rows hardly determine it.
RIDGE = 0.1
USUAL_ROWS = 0.95
MOST_DENSE_COLUMNS = 2_000  # beyond them, the normal equations cost more than iterating does


@dataclass(frozen=True, eq=False)
class LinearProjector(Projector):
    def applies(self) -> bool:
        constrained = getattr(self.template, "positive", False)
        return all(map(is_linear, self.parts.estimators)) and not constrained and not self._offset

    @property
    def _offset(self) -> float:
        return getattr(self.plain.predictor, "offset", 0.0)

    @property
    def folds_calibration(self) -> bool:
        """A regressor's or a margin's calibration is a curve, which no coefficients can hold."""
        return isinstance(self.plain.predictor, ClassifierPredictor) and self.plain.predictor.sharpness is None

    @property
    def fits_steadily(self) -> bool:
        return True

    @property
    def needs_shuffled_rows(self) -> bool:
        """They would also mislead: shuffling columns that move together gives scores that no real row has."""
        return False

    def project(self, goal: Goal) -> Model:
        X, order, predictor = self.parts.input(goal.frame), self.parts.order, self.plain.predictor
        matrix = sparse.csr_matrix(X, dtype=float) if sparse.issparse(X) else np.asarray(X, float)
        own = np.vstack([coefficients_of(each) for each in self.parts.estimators])
        start = self._champions_coefficients(goal, X, own.shape)
        start = own if start is None else start
        weights = goal.weights[:, order[-len(own) :]]
        if isinstance(predictor, RegressorPredictor):
            wanted = to_signed(goal.raw)
        elif sharpness := getattr(predictor, "sharpness", None):  # two classes share the margin, each with its sign
            wanted = log_odds(goal.raw[:, order]) / (sharpness * (2 if len(order) == 2 else 1))
            wanted = aligned(wanted, matrix @ start.T, weights)
        else:
            wanted = aligned(log_odds(goal.probabilities[:, order]), matrix @ start.T, weights)
        # A feature that an L1 penalty has left out of both models stays out.
        used = np.flatnonzero(own.any(axis=0) | start.any(axis=0))
        coefficients, intercepts = start.copy(), np.zeros(len(own))
        for output, residual in enumerate((wanted - matrix @ start.T).T):
            change, intercepts[output] = _least_squares(matrix[:, used], residual, weights[:, output])
            coefficients[output, used] += change
        return self._with(coefficients, intercepts)

    def _champions_coefficients(self, goal: Goal, X: Any, shape: tuple[int, ...]) -> np.ndarray | None:
        """Rewrite those of the champion's newest member for the plain fit's input, if that member is linear too."""
        newest = [*parts_within(goal.start)][-1:]
        if not (newest and (parts := newest[0]).estimators and all(map(is_linear, parts.estimators))):
            return None
        old = np.vstack([coefficients_of(each) for each in parts.estimators])
        places = class_codes(self.plain.classes[self.parts.order], parts.model.classes[parts.order])
        if len(old) != shape[0] or (places != np.arange(len(places))).any():
            return None
        new = np.zeros(shape)
        for column, found in enumerate(self._maps_from(parts, goal.frame, X)):
            if found:
                new[:, found.place] = found.slope * old[:, column]
        return new

    def _with(self, coefficients: np.ndarray, intercepts: np.ndarray) -> Model:
        fitted, template = self.parts.estimators, self.template
        if self.folds_calibration and not gives_softmax(template):
            logistic = LogisticRegression()
            known = ("classes_", "n_features_in_", "feature_names_in_")
            vars(logistic).update({name: getattr(template, name) for name in known if hasattr(template, name)})
            logistic.coef_, logistic.intercept_ = coefficients, intercepts
            return self._classifier(logistic)
        estimators = [copy(each) for each in fitted]
        for each, rows in zip(estimators, np.split(np.arange(len(intercepts)), len(fitted)), strict=True):
            each.coef_, each.intercept_ = coefficients[rows].reshape(each.coef_.shape), intercepts[rows]
        if self.folds_calibration:
            return self._classifier(estimators[0])
        predictor, whole = self.plain.predictor, tuple(map(self.parts.around, estimators))
        if isinstance(predictor, ClassifierPredictor):
            return replace(self.plain, predictor=replace(predictor, estimator=whole[0]), rule=HIGHEST_SCORE)
        return replace(self.plain, predictor=RegressorPredictor(whole), rule=HIGHEST_SCORE)


def _least_squares(X: Any, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    # A linear model's score has no bound, so a few rows with extreme values would otherwise decide the fit.
    sizes = np.abs(y - np.median(y))
    weights = weights / np.maximum(1, sizes / (np.quantile(sizes, USUAL_ROWS) + 1e-3)) ** 2
    weights = weights / weights.mean()
    if not X.shape[1]:
        return np.zeros(0), float(np.average(y, weights=weights))
    if sparse.issparse(X):  # words and indicators, of which a rare one is no surer for being rare
        scales = np.full(X.shape[1], np.sqrt(np.mean(X.data**2)) if X.nnz else 1.0)
        scaled = X / scales[0]
    else:
        scales = np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1.0)
        scaled = X / scales
    iterates = sparse.issparse(X) or X.shape[1] > MOST_DENSE_COLUMNS
    fitted = Ridge(RIDGE, solver="sparse_cg" if iterates else "cholesky", copy_X=False).fit(scaled, y, weights)
    return fitted.coef_ / scales, float(fitted.intercept_)
