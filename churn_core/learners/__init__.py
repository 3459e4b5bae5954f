"""One adapter for each library of learners, and the fitting that goes through them.

No library but scikit-learn is imported until one of its objects is met.
"""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from churn_core.learners.base import Adapter

# They are named as text, since an adapter may itself look up the adapters of the estimators within its learner.
ADAPTERS = (
    "churn_core.learners.lightgbm:LightGbm",
    "churn_core.learners.xgboost:XgBoost",
    "churn_core.learners.catboost:CatBoost",
    "churn_core.learners.scikit_learn.linear:Linear",
    "churn_core.learners.scikit_learn.forest:Forest",
    "churn_core.learners.scikit_learn.kernel:Kernel",
    "churn_core.learners.scikit_learn.boosting:HistogramBoosting",
    "churn_core.learners.scikit_learn.boosting:GradientBoosting",
)


@cache
def adapters() -> tuple["Adapter", ...]:
    """Return each of ADAPTERS, and last the one for any other estimator that follows scikit-learn's conventions."""
    return tuple(resolve_name(path)() for path in (*ADAPTERS, "churn_core.learners.base:Adapter"))


def adapter_for(model: Any) -> "Adapter":
    """Return the adapter of a learner or a fitted model."""
    return next((adapter for adapter in adapters() if adapter.owns(model)), adapters()[-1])
