"""Serve the modules that old pickles and old MLflow models name, and that no longer exist."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_OF_MODELS = "carry deadband decision features foreign heads intake libraries libraries.native link model"
_OF_CLASSES = [
    *(f"models.{name}" for name in _OF_MODELS.split()),
    "tables.conventions",
    "tasks.store",
    "tasks.store.foreign",
]
# Each old module, and the one that has its names now.
OLD_MODULES = {f"churn_core.{name}": "churn_core.legacy.classes" for name in _OF_CLASSES}
OLD_MODULES["churn_core.models.serving"] = "churn_core.legacy.versions"


class _OldModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in OLD_MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(import_module(OLD_MODULES[module.__name__]).OLD_NAMES)


def install() -> None:
    sys.meta_path.append(_OldModules())
