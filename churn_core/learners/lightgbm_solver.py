"""A faster solver for the light steps of LightGBM's chains."""

import threading
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from churn_core.learners.balance import as_row_weights
from churn_core.learners.rows import Rows
from churn_core.learners.solver import Scores, Solver
from churn_core.runtime.scores import from_signed, normalized, to_signed, with_both_classes


class BinnedSolver(Solver):
    """LightGBM's light steps for two classes. The table is binned once a thread, and a soft label replaces copies."""

    cheap = True  # LightGBM lets go of the interpreter

    def __init__(self, learner: Any, rows: Rows) -> None:
        super().__init__(learner, rows)
        adapter: Any = self.adapter
        self.classifies, self.threads = is_classifier(learner), threading.local()
        light, self.weights = as_row_weights(self.light, rows.y if rows.labels is None else rows.labels[rows.y])
        self.weights *= 1 if rows.weights is None else rows.weights
        self.params, self.rounds = adapter.training_parameters(light)
        self.categories = adapter.categorical(learner, rows.X)
        self.params["objective"] = "cross_entropy" if self.classifies else "regression"
        self.X, self.probe = _coded(rows.X), _coded(rows.probe)

    def step(self, targets: np.ndarray, left_out: np.ndarray, columns: np.ndarray, seed: int, light: bool) -> Scores:
        if not light:
            return super().step(targets, left_out, columns, seed, light)
        import lightgbm

        if not hasattr(self.threads, "bins"):
            self.threads.bins = lightgbm.Dataset(self.X, categorical_feature=self.categories, params=self.params)
        kept = np.delete(np.arange(len(targets)), left_out)
        part = self.threads.bins.subset(kept).construct()
        part.set_label(normalized(targets)[kept, 1] if self.classifies else to_signed(targets)[kept, 0])
        part.set_weight(self.weights[kept])
        usable = np.isin(np.arange(self.X.shape[1]), columns) * 1.0  # a split on any other column gains nothing
        params = {"seed": seed} | self.params | {"feature_contri": usable.tolist()}
        booster = lightgbm.train(params, part, self.rounds, keep_training_booster=True)

        def scores(X: Any) -> np.ndarray:
            outputs = np.asarray(booster.predict(X, num_threads=1))
            return with_both_classes(outputs[:, None]) if self.classifies else from_signed(outputs)

        return self._scores(targets[:0] if self.rows.averaged else scores(self.X), lambda _: scores(self.probe))


def _coded(X: Any) -> Any:
    """Return a table as numbers, with each category's code."""
    if not isinstance(X, pd.DataFrame):
        return X
    codes = {name: X[name].cat.codes.replace(-1, np.nan) for name in X.select_dtypes("category")}
    return np.ascontiguousarray(X.assign(**codes).to_numpy(float, na_value=np.nan))
