"""Models that lack scikit-learn's methods, given them. Stored models name these classes, so they must not move."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Adapted:
    """It predicts whatever numbers the model inside does."""

    inner: Any

    def predict(self, X: Any) -> np.ndarray:
        return self._numbers(X)

    def _numbers(self, X: Any) -> np.ndarray:
        if type(self.inner).__module__.startswith("xgboost"):
            from xgboost import DMatrix

            return self.inner.predict(DMatrix(X, enable_categorical=True))
        return self.inner.predict(X)


@dataclass(frozen=True, eq=False)
class Probable(Adapted):
    """Those numbers are probabilities: of the second class, or of each."""

    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        shares = np.asarray(self._numbers(X), float).reshape(len(X), -1)
        return np.column_stack([1 - shares, shares]) if shares.shape[1] == 1 else shares

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class Marginal(Adapted):
    """Those numbers are margins, as under a custom objective."""

    classes_: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        if type(self.inner).__module__.startswith("xgboost"):
            from xgboost import DMatrix

            return self.inner.predict(DMatrix(X, enable_categorical=True), output_margin=True)
        return self.inner.predict(X, raw_score=True)

    def predict(self, X: Any) -> np.ndarray:
        margins = self.decision_function(X)
        return self.classes_[margins.argmax(axis=1) if margins.ndim == 2 else (margins > 0).astype(int)]


def unadapted(model: Any) -> Any:
    return model.inner if isinstance(model, Adapted) else model
