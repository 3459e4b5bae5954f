"""Learner presets, and estimators named by import path."""

import sys
from collections.abc import Callable, Mapping
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.svm import LinearSVR

from churn_core.errors import InputError, listed

_BOOSTING = ("ensemble:HistGradientBoostingRegressor", "ensemble:HistGradientBoostingClassifier")

# name: (regressor, classifier, hyper-parameters), all from scikit-learn
PRESETS: dict[str, tuple[str | None, str, dict[str, Any]]] = {
    "ridge": ("linear_model:Ridge", "linear_model:RidgeClassifier", {"alpha": 1.0}),
    "forest": (
        "ensemble:RandomForestRegressor",
        "ensemble:RandomForestClassifier",
        {"n_estimators": 100, "max_features": "sqrt", "min_samples_leaf": 3},
    ),
    "svm": ("svm:SVR", "svm:SVC", {"C": 1.0}),
    "linear-svm": ("svm:LinearSVR", "svm:LinearSVC", {"C": 0.1, "max_iter": 5_000}),
    "stumps": (*_BOOSTING, {"max_depth": 1, "max_iter": 200, "learning_rate": 0.3, "early_stopping": False}),
    "boosting": (*_BOOSTING, {"early_stopping": False}),
    "logistic": (None, "linear_model:LogisticRegression", {"max_iter": 1_000}),
}


def make_learner(name: str, params: Mapping[str, Any] | None = None, *, classifier: bool = False) -> Any:
    """An unfitted estimator for a preset or a `package.module:factory` path.

    A preset gives its regressor, unless `classifier` is set or it only classifies.
    """
    if name in PRESETS:
        regressor, twin, defaults = PRESETS[name]
        learner = _resolve(f"sklearn.{twin if classifier or not regressor else regressor}")(**defaults)
        if isinstance(learner, LinearSVR):  # on targets of ±1, its absolute loss collapses onto one feature or none
            learner.set_params(loss="squared_epsilon_insensitive", epsilon=0.1)
    elif ":" in name:
        learner = _from_path(name)
    else:
        raise InputError(
            f'There is no learner "{name}".',
            f"Use one of {', '.join(PRESETS)}, or an import path such as lightgbm:LGBMRegressor.",
        )
    try:
        learner.set_params(**(params or {}))
        if hasattr(learner, "_parameter_constraints"):  # scikit-learn would only check these in fit
            learner._validate_params()
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Bad hyper-parameter for {type(learner).__name__}: {error}",
            f"Pass --param NAME=VALUE, with a name from {listed(learner.get_params(), 30)}.",
        ) from error
    return learner


def _resolve(path: str) -> Callable[..., Any]:
    module, _, attribute = path.partition(":")
    return reduce(getattr, attribute.split("."), import_module(module))  # type: ignore[return-value]


def _from_path(path: str) -> Any:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that the user's files shadow nothing
    try:
        found = _resolve(path)
        return clone(found if hasattr(found, "fit") and not isinstance(found, type) else found())
    except Exception as error:
        raise InputError(
            f'Cannot make a learner from "{path}": {type(error).__name__}: {error}',
            "Name an importable scikit-learn-compatible class, or a function that returns such an estimator.",
        ) from error
