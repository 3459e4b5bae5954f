"""The families of learners, one a file. This table names them, and through them the presets."""

import sys
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from sklearn.base import clone

from churn_core.errors import InputError, listed
from churn_core.models.families.boosters import Boosters
from churn_core.models.families.forest import Forest
from churn_core.models.families.generic import Family
from churn_core.models.families.kernel import Kernel
from churn_core.models.families.linear import Linear
from churn_core.models.families.pipelines import Pipelines

FAMILIES = (Linear(), Forest(), Kernel(), Boosters(), Pipelines())
PRESETS = {name: preset for family in FAMILIES for name, preset in family.presets.items()}


def family_of(learner: Any) -> Family:
    return next((family for family in FAMILIES if family.owns(learner)), Family())


def make_learner(name: str, params: Mapping[str, Any] | None = None, *, classifier: bool = False) -> Any:
    """An unfitted estimator for a preset or a `package.module:factory` path.

    A preset gives its regressor, unless `classifier` is set or it only classifies.
    """
    if preset := PRESETS.get(name):
        learner = clone(preset.classifier if classifier or preset.regressor is None else preset.regressor)
    elif ":" in name:
        learner = _from_path(name)
    else:
        raise InputError(
            f'There is no learner "{name}".',
            f"Use one of {', '.join(PRESETS)}, or an import path such as lightgbm:LGBMRegressor.",
        )
    return with_parameters(learner, params or {})


def with_parameters(learner: Any, params: Mapping[str, Any]) -> Any:
    """Set these on the learner itself, refusing bad ones."""
    try:
        learner.set_params(**params)
        if params:
            _check_values(learner)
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
            clone(learner).fit(None, None)
        except Exception as error:
            if type(error).__name__ == "InvalidParameterError":
                raise


def _from_path(path: str) -> Any:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # last, so that the user's files shadow nothing
    try:
        found = resolve_name(path)
        return clone(found if hasattr(found, "fit") and not isinstance(found, type) else found())
    except Exception as error:
        raise InputError(
            f'Cannot make a learner from "{path}": {type(error).__name__}: {error}',
            "Name an importable scikit-learn-compatible class, or a function that returns such an estimator.",
        ) from error
