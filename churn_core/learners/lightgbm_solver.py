"""LightGBM's fits to parts of a table, as subsets of one binned Dataset."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from churn_core.learners.bin_coverage import is_constant, sparse_share
from churn_core.learners.binned import BinnedSolver

MOST_SPARSE = 0.5  # the share of the columns


class LightGbmSolver(BinnedSolver):
    def _train(
        self, learner: Any, kept: np.ndarray, labels: np.ndarray, columns: np.ndarray, seed: int
    ) -> Callable[[Any], np.ndarray]:
        import lightgbm

        adapter: Any = self.adapter
        (params, rounds), X = adapter.training_parameters(learner), self.rows.X
        params["objective"] = "cross_entropy" if self.classifies else "regression"
        with self.rows.shared.lock:
            part = self.bins.subset(kept, params).construct()
        part.set_label(labels)
        part.set_weight(self.weights[kept])
        usable = np.isin(np.arange(X.shape[1]), columns) * 1.0  # a split on any other column gains nothing
        own = {"seed": seed} | params | {"feature_contri": usable.tolist()}
        booster = lightgbm.train(own, part, rounds, keep_training_booster=True)
        return lambda X: np.asarray(booster.predict(X, num_threads=1))

    def _binned(self, reference: Any) -> Any:
        import lightgbm

        adapter: Any = self.adapter
        X, params = self.rows.X, adapter.training_parameters(self.plain)[0]
        categories = adapter.categorical(self.plain, X)
        return lightgbm.Dataset(X, reference=reference, categorical_feature=categories, params=params).construct()

    def suits_earlier_bins(self) -> bool:
        X = self.rows.X
        # On another table's bins, LightGBM does not bundle sparse columns, and with many of them it trains slower.
        if not super().suits_earlier_bins() or sparse_share(X) > MOST_SPARSE:
            return False
        # It gives no bins to a column that had too few rows for a split, and the new rows may be enough.
        bins = self._earlier_bins
        return all(bins.feature_num_bin(place) or is_constant(X, place) for place in range(X.shape[1]))

    def _plain_booster(self, labels: np.ndarray) -> Any:
        codes, weights = np.unique(labels, return_inverse=True)[1], self.rows.weights
        by_class = compute_sample_weight(self.plain.class_weight, labels)
        return self.booster("binary", codes, by_class if weights is None else by_class * weights)

    def booster(self, objective: str, targets: np.ndarray, weights: np.ndarray) -> Any:
        """Make a full fit to every row, on `bins`."""
        import lightgbm

        adapter: Any = self.adapter
        params, rounds = adapter.training_parameters(self.plain)
        self.bins.set_label(targets)
        self.bins.set_weight(weights)
        return lightgbm.train({"objective": objective} | params, self.bins, rounds)

    def _prepared(self, X: Any) -> Any:
        """Return a table as numbers, with each category's code."""
        if not isinstance(X, pd.DataFrame):
            return X
        numbers = np.empty(X.shape)
        for place, (_, values) in enumerate(X.items()):
            coded = values.cat.codes.replace(-1, np.nan) if isinstance(values.dtype, pd.CategoricalDtype) else values
            numbers[:, place] = coded.to_numpy(float, na_value=np.nan)
        return numbers
