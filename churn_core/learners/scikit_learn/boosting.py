"""scikit-learn's gradient boosting."""

from typing import Any, ClassVar

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from churn_core.learners.accepted import Accepts
from churn_core.learners.base import Adapter, Preset, fewer_rounds

_KINDS = (HistGradientBoostingRegressor, HistGradientBoostingClassifier)


def _preset(**params: Any) -> Preset:
    return Preset(*(kind(early_stopping=False, **params) for kind in _KINDS))


class HistogramBoosting(Adapter):
    presets: ClassVar = {"stumps": _preset(max_depth=1, max_iter=200, learning_rate=0.3), "boosting": _preset()}

    def owns(self, model: Any) -> bool:
        return isinstance(model, _KINDS)

    def accepts(self, learner: Any, nested: bool) -> Accepts:
        """It encodes the columns that its parameters list itself, so those may be text."""
        chosen = learner.categorical_features
        by_dtype, listed = isinstance(chosen, str), chosen is not None and not isinstance(chosen, str)
        return Accepts(text=listed, most_categories=learner.max_bins * by_dtype, missing=True, infinity=True)

    def light(self, learner: Any) -> dict[str, Any]:
        rounds, rate = fewer_rounds(learner.max_iter, learner.learning_rate)
        return {"max_iter": rounds, "learning_rate": rate}
