"""The libraries that learners come from. None but scikit-learn is imported until one of its objects is met."""

from typing import Any

from churn_core.models.libraries.base import Library
from churn_core.models.libraries.catboost import CatBoost
from churn_core.models.libraries.lightgbm import LightGbm
from churn_core.models.libraries.xgboost import XgBoost

LIBRARIES = (LightGbm(), XgBoost(), CatBoost())


def library_of(model: Any) -> Library:
    modules = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    return next((library for library in LIBRARIES if library.module in modules), Library())
