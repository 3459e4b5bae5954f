"""Gradient-boosted trees. Their versions cannot merge, so carry-over blends them."""

import threading
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from churn_core.models.balance import as_row_weights
from churn_core.models.families.generic import Family, Preset, Scores, Solver
from churn_core.models.libraries import library_of
from churn_core.models.libraries.base import fewer_rounds
from churn_core.models.libraries.lightgbm import LightGbm
from churn_core.models.rows import Rows
from churn_core.models.scores import to_probabilities, widen

_HISTOGRAMS = (HistGradientBoostingRegressor, HistGradientBoostingClassifier)


def _preset(**params: Any) -> Preset:
    return Preset(*(kind(early_stopping=False, **params) for kind in _HISTOGRAMS))


class Boosters(Family):
    presets: ClassVar = {
        "stumps": _preset(max_depth=1, max_iter=200, learning_rate=0.3),
        "boosting": _preset(),
        "lightgbm": Preset("lightgbm:LGBMRegressor", "lightgbm:LGBMClassifier"),
        "xgboost": Preset("xgboost:XGBRegressor", "xgboost:XGBClassifier"),
        "catboost": Preset("catboost:CatBoostRegressor", "catboost:CatBoostClassifier"),
    }

    def owns(self, learner: Any) -> bool:
        return isinstance(learner, _HISTOGRAMS) or library_of(learner).is_booster

    def light(self, learner: Any) -> dict[str, Any]:
        if not isinstance(learner, _HISTOGRAMS):
            return super().light(learner)
        return dict(
            zip(("max_iter", "learning_rate"), fewer_rounds(learner.max_iter, learner.learning_rate), strict=True)
        )

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        library = library_of(learner)
        if not isinstance(library, LightGbm) or library.stops_early(learner) or rows.y.max() > 1:
            return Solver(self, learner, rows)
        return (BinnedSolver if library.has_usual_loss(learner) else Solver)(self, learner, rows)


class BinnedSolver(Solver):
    """LightGBM's light steps for two classes. The table is binned once a thread, and a soft label replaces copies."""

    cheap = True  # LightGBM lets go of the interpreter

    def __init__(self, family: Family, learner: Any, rows: Rows) -> None:
        super().__init__(family, learner, rows)
        self.classifies, self.threads = is_classifier(learner), threading.local()
        light, self.weights = as_row_weights(self.light, rows.y if rows.labels is None else rows.labels[rows.y])
        self.weights *= 1 if rows.weights is None else rows.weights
        self.params, self.rounds = LightGbm().training_parameters(light)
        self.categories = LightGbm().categorical(learner, rows.X)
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
        part.set_label(to_probabilities(targets)[kept, 1] if self.classifies else targets[kept, 1])
        part.set_weight(self.weights[kept])
        usable = np.isin(np.arange(self.X.shape[1]), columns) * 1.0  # a split on any other column gains nothing
        params = {"seed": seed} | self.params | {"feature_contri": usable.tolist()}
        booster = lightgbm.train(params, part, self.rounds, keep_training_booster=True)

        def scores(X: Any) -> np.ndarray:
            said = np.asarray(booster.predict(X, num_threads=1))
            return widen(2 * said - 1 if self.classifies else said)

        return self._scores(scores(self.X), lambda _: scores(self.probe))


def _coded(X: Any) -> Any:
    """A table as numbers, with each category's code."""
    if not isinstance(X, pd.DataFrame):
        return X
    codes = {name: X[name].cat.codes.replace(-1, np.nan) for name in X.select_dtypes("category")}
    return np.ascontiguousarray(X.assign(**codes).to_numpy(float, na_value=np.nan))
