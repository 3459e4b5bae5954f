"""Make a learner from its name: a preset of one of the adapters, or an import path."""

import pickle
import re
from collections.abc import Mapping
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from sklearn.base import clone

from churn_core.errors import InputError, listed
from churn_core.learners import adapter_for, adapters
from churn_core.learners.model_files import search_current_folder
from churn_core.learners.nesting import adjusted
from churn_core.learners.passed_estimators import PASSED_ESTIMATORS

PRESETS = {name: preset for adapter in adapters() for name, preset in adapter.presets.items()}


def make_learner(name: str, params: Mapping[str, Any] | None = None, *, classifier: bool | None = None) -> Any:
    """Make an unfitted estimator from a preset, a `package.module:factory` path, or a passed estimator's name.

    A preset gives its regressor, unless `classifier` is set or it only classifies. One named after a library
    gives its classifier, unless `classifier` is False.
    """
    if preset := PRESETS.get(name):
        classifies = isinstance(preset.classifier, str) if classifier is None else classifier
        chosen = preset.classifier if classifies or preset.regressor is None else preset.regressor
        learner = _from_library(chosen) if isinstance(chosen, str) else clone(chosen)
    elif name in PASSED_ESTIMATORS:
        learner = pickle.loads(PASSED_ESTIMATORS[name])
    elif ":" in name:
        learner = _from_path(name)
    else:
        raise InputError(
            f'There is no learner "{name}".',
            f"Use one of {', '.join(PRESETS)}, or an import path such as lightgbm:LGBMRegressor.",
        )
    return with_parameters(learner, params or {})


def is_own(name: str | None) -> bool:
    """Say whether a learner of this name gets the table as its user would pass it, and not dechurn's matrix."""
    return name not in PRESETS or isinstance(PRESETS[name].classifier, str)


def with_parameters(learner: Any, params: Mapping[str, Any]) -> Any:
    """Set hyper-parameters on a learner, and refuse bad ones."""
    try:
        adapter = adapter_for(learner)
        learner = adapter.clone(learner, **params) if adapter.is_booster else learner.set_params(**params)
        if params:
            _check_values(learner)
    except InputError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Bad hyper-parameter for {type(learner).__name__}: {error}",
            f"Pass --param NAME=VALUE, with a name from {listed(learner.get_params(), 30)}.",
        ) from error
    return learner


def _check_values(learner: Any) -> None:
    """scikit-learn checks hyper-parameters at the start of `fit`, so a fit with no data shows a bad one."""
    if any(base.__module__.startswith("sklearn.") and "fit" in vars(base) for base in type(learner).__mro__):
        try:
            adjusted(learner).fit(None, None)
        except Exception as error:
            if type(error).__name__ == "InvalidParameterError":
                raise


def _from_library(path: str) -> Any:
    if not find_spec(name := re.split("[.:]", path)[0]):
        raise InputError(f"The learner {name} is not installed.", f"Install it: pip install {name}")
    return resolve_name(path)()


def _from_path(path: str) -> Any:
    search_current_folder()
    try:
        found = resolve_name(path)
        learner = found if hasattr(found, "fit") and not isinstance(found, type) else found()
        learner.get_params()
        return adjusted(learner)
    except Exception as error:
        raise InputError(
            f'Cannot make a learner from "{path}": {type(error).__name__}: {error}',
            "Name an importable scikit-learn-compatible class, or a function that returns such an estimator.",
        ) from error
