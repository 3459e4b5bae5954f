"""A predictor is a fitted learner, seen as a map from its encoded input to raw scores."""

from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from .cores import call_within_cores
from .kernels import predict
from .scores import from_signed, mirrored, softmax


@dataclass(frozen=True, eq=False)
class RegressorPredictor:
    """Regressors of signed scores: one for all classes, or one for each."""

    takes_missing: ClassVar[bool] = False
    estimators: tuple[Any, ...]

    def raw_scores(self, X: Any) -> np.ndarray:
        return from_signed(np.column_stack([predict(estimator, X) for estimator in self.estimators]))


@dataclass(frozen=True, eq=False)
class ClassifierPredictor:
    """A classifier fitted on class codes, or on labels of its own for these `codes`.

    One that has only margins is calibrated by `sharpness`, and decides at `offset`.
    """

    takes_missing: ClassVar[bool] = False
    estimator: Any
    n_classes: int
    sharpness: float | None = None
    codes: np.ndarray | None = None
    offset: float = 0.0

    @property
    def estimators(self) -> tuple[Any, ...]:
        return (self.estimator,)

    def raw_scores(self, X: Any) -> np.ndarray:
        if self.sharpness is not None:
            own = softmax(self.sharpness * mirrored(self.estimator.decision_function(X) - self.offset))
        elif hasattr(self.estimator, "predict_proba"):
            own = np.asarray(call_within_cores(self.estimator, "predict_proba", X), float)
        else:
            own = self.estimator.predict(X)[:, None] == self.estimator.classes_
        scores = np.zeros((len(own), self.n_classes))
        scores[:, self.estimator.classes_ if self.codes is None else self.codes] = own
        return scores


@dataclass(frozen=True, eq=False)
class MergedLinear:
    """Linear models of several versions, merged into one."""

    takes_missing: ClassVar[bool] = True
    estimators: ClassVar[tuple[Any, ...]] = ()
    coefficients: np.ndarray
    intercept: np.ndarray
    if_missing: np.ndarray  # what a missing value in each column adds
    logits: bool  # whether the sums are a classifier's logits, not signed scores

    def raw_scores(self, X: Any) -> np.ndarray:
        X = np.asarray(X, float)
        sums = X @ self.coefficients + self.intercept
        if len(rows := np.flatnonzero(np.isnan(sums[:, 0]))):
            missing = np.isnan(X[rows])
            sums[rows] = np.where(missing, 0, X[rows]) @ self.coefficients + missing @ self.if_missing + self.intercept
        return softmax(mirrored(sums)) if self.logits else from_signed(sums)


@dataclass(frozen=True, eq=False)
class MergedForest:
    """Weighted trees from several versions, oldest first. Each sends a missing value the way that its own mean went."""

    takes_missing: ClassVar[bool] = True
    estimators: ClassVar[tuple[Any, ...]] = ()
    trees: tuple[Any, ...]
    weights: np.ndarray
    votes: bool  # whether the leaves hold class probabilities, not signed scores

    def raw_scores(self, X: Any) -> np.ndarray:
        X = np.ascontiguousarray(X, dtype=np.float32)
        total = sum(
            weight * tree.predict(X).reshape(len(X), -1) for tree, weight in zip(self.trees, self.weights, strict=True)
        )
        return np.asarray(total) if self.votes else from_signed(np.asarray(total))


Predictor: TypeAlias = RegressorPredictor | ClassifierPredictor | MergedLinear | MergedForest
