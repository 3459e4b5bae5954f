"""Retrain classifiers so that few predictions change."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors; at run time each is imported on first use
    from churn_core.comparison import compare
    from churn_core.deployments.api import (
        adopt,
        approve,
        backtest,
        diffs,
        export,
        load,
        promote,
        reject,
        review,
        rollback,
        train,
    )
    from churn_core.estimator import StableClassifier

__version__ = "0.2.0"
__all__ = [
    "StableClassifier",
    "adopt",
    "approve",
    "backtest",
    "compare",
    "diffs",
    "export",
    "load",
    "promote",
    "reject",
    "review",
    "rollback",
    "train",
]

# In a source checkout, flows/, tasks/ and deployments/ sit beside this package.
_root = Path(__file__).resolve().parent.parent
if (_root / "pyproject.toml").is_file() and (_root / "flows" / "__init__.py").is_file():
    __path__.append(str(_root))

import_module("churn_core.legacy.modules").install()  # so that old pickles load

_HOMES = {"StableClassifier": "churn_core.estimator", "compare": "churn_core.comparison"}


def __getattr__(name: str) -> Any:
    # Lazy, so that `dechurn --help` does not wait for scikit-learn.
    if name in __all__:
        return getattr(import_module(_HOMES.get(name, "churn_core.deployments.api")), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
