"""XGBoost's fits to parts of a table, which share the bins of one QuantileDMatrix."""

from collections.abc import Callable
from copy import deepcopy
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

        own, params = self.rows.with_blanks(take(self.rows.X, kept), columns), training_parameters(learner)
        part = QuantileDMatrix(own, labels, weight=self.weights[kept], ref=self.bins, **self._form)
        booster = train({"random_state": seed} | params | {"verbosity": 0}, part, learner.get_num_boosting_rounds())
        return lambda X: np.asarray(booster.inplace_predict(X, missing=learner.missing), float)

    def _binned(self, reference: Any) -> Any:
        from xgboost import QuantileDMatrix

        return QuantileDMatrix(self.rows.X, weight=self.rows.weights, ref=reference, **self._form)

    def _plain_booster(self, labels: np.ndarray) -> Any:
        from xgboost import train

        self.bins.set_label(labels)
        return train(training_parameters(self.plain), self.bins, self.plain.get_num_boosting_rounds())

    @property
    def _form(self) -> dict[str, Any]:
        learner, X = self.learner, self.rows.X
        has_categories = isinstance(X, pd.DataFrame) and any(kind == "category" for kind in X.dtypes)
        types = None if has_categories else learner.feature_types
        form = {"missing": learner.missing, "max_bin": learner.max_bin, "feature_types": types}
        return form | {"enable_categorical": True, "nthread": learner.n_jobs}


def training_parameters(learner: Any) -> dict[str, Any]:
    """Return the parameters for `xgboost.train`. Asking draws from a `random_state` generator, so a copy is asked."""
    return {name: value for name, value in deepcopy(learner).get_xgb_params().items() if value is not None}
