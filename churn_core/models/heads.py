"""A head is a fitted learner: it maps the encoded matrix to scores."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np

from churn_core.models.kernels import predict
from churn_core.models.libraries.native import unadapted
from churn_core.models.scores import from_margins, widen


class Head(Protocol):
    def scores(self, X: Any) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class RegressionHead:
    """One regressor for all score columns, or one for each."""

    estimators: tuple[Any, ...]

    def scores(self, X: Any) -> np.ndarray:
        return widen(np.column_stack([predict(estimator, X) for estimator in self.estimators]))


@dataclass(frozen=True, eq=False)
class ClassifierHead:
    """A classifier fitted on class codes, or on labels of its own for these `codes`.

    One that has only margins is calibrated by `sharpness`, and decides at `offset`.
    """

    estimator: Any
    n_classes: int
    sharpness: float | None = None
    codes: np.ndarray | None = None
    offset: float = 0.0

    def scores(self, X: Any) -> np.ndarray:
        if self.sharpness is not None:
            own = from_margins(widen(self.estimator.decision_function(X) - self.offset), self.sharpness)
        elif hasattr(self.estimator, "predict_proba"):
            own = 2 * np.asarray(self.estimator.predict_proba(X), float) - 1
        else:
            own = 2.0 * (self.estimator.predict(X)[:, None] == self.estimator.classes_) - 1
        scores = np.full((len(own), self.n_classes), -1.0)
        scores[:, self.estimator.classes_ if self.codes is None else self.codes] = own
        return scores


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Linear models merged into one. It reads gaps as NaN, and `gaps` is what each one adds."""

    reads_gaps: ClassVar[bool] = True
    coefficients: np.ndarray
    intercept: np.ndarray
    gaps: np.ndarray
    logits: bool  # whether the sums are a classifier's logits, not scores

    def scores(self, X: Any) -> np.ndarray:
        X = np.asarray(X, float)
        sums = X @ self.coefficients + self.intercept
        if len(rows := np.flatnonzero(np.isnan(sums[:, 0]))):
            missing = np.isnan(X[rows])
            sums[rows] = np.where(missing, 0, X[rows]) @ self.coefficients + missing @ self.gaps + self.intercept
        return from_margins(widen(sums), 1.0) if self.logits else widen(sums)


@dataclass(frozen=True, eq=False)
class ForestHead:
    """Weighted trees from several versions, oldest first. Each sends a gap (NaN) the way its own mean went."""

    reads_gaps: ClassVar[bool] = True
    trees: tuple[Any, ...]
    weights: np.ndarray
    votes: bool  # whether the leaves hold class shares, not scores

    def scores(self, X: Any) -> np.ndarray:
        X = np.ascontiguousarray(X, dtype=np.float32)
        total = sum(
            weight * tree.predict(X).reshape(len(X), -1) for tree, weight in zip(self.trees, self.weights, strict=True)
        )
        return 2 * np.asarray(total) - 1 if self.votes else widen(np.asarray(total))


def estimators_of(head: Head) -> tuple[Any, ...]:
    """The fitted learners in a head. A merged one has none."""
    if isinstance(head, ClassifierHead):
        return (unadapted(head.estimator),)
    return head.estimators if isinstance(head, RegressionHead) else ()


def is_reordered(head: Head) -> bool:
    """Whether its learner has the classes in an order of its own."""
    codes = head.codes if isinstance(head, ClassifierHead) else None
    return codes is not None and bool((np.diff(codes) < 0).any())
