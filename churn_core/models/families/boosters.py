"""Gradient-boosted trees. Their versions cannot merge, so carry-over blends them."""

from typing import Any, ClassVar

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from churn_core.models.families.generic import Family, Preset


def _preset(**params: Any) -> Preset:
    kinds = (HistGradientBoostingRegressor, HistGradientBoostingClassifier)
    return Preset(*(kind(early_stopping=False, **params) for kind in kinds))


class Boosters(Family):
    presets: ClassVar = {"stumps": _preset(max_depth=1, max_iter=200, learning_rate=0.3), "boosting": _preset()}
