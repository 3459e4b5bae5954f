"""XGBoost's fits to parts of a table, which share the bins of one QuantileDMatrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from churn_core.learners.binned import BinnedSolver
from churn_core.learners.rows import take


class XgBoostSolver(BinnedSolver):
    def _train(
        self, learner: Any, kept: np.ndarray, labels: np.ndarray, columns: np.ndarray, seed: int
    ) -> Callable[[Any], np.ndarray]:
        from xgboost import QuantileDMatrix, train

        X, params = self.rows.X, {name: value for name, value in learner.get_xgb_params().items() if value is not None}
        own = self.rows.with_blanks(take(X, kept), columns)
        part = QuantileDMatrix(own, labels, weight=self.weights[kept], ref=self.bins, **self._form)
        booster = train({"random_state": seed} | params | {"verbosity": 0}, part, learner.get_num_boosting_rounds())
        return lambda X: np.asarray(booster.inplace_predict(X, missing=learner.missing), float)

    def _binned(self) -> Any:
        from xgboost import QuantileDMatrix

        return QuantileDMatrix(self.rows.X, weight=self.rows.weights, **self._form)

    @property
    def _form(self) -> dict[str, Any]:
        learner = self.learner
        types = None if isinstance(self.rows.X, pd.DataFrame) else learner.feature_types
        form = {"missing": learner.missing, "max_bin": learner.max_bin, "feature_types": types}
        return form | {"enable_categorical": True, "nthread": 1}
