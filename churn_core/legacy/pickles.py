"""Load stored models whose pickles name a class by a path that it no longer has."""

import pickle
from typing import Any

MOVED_MODULES = {"churn_core.tasks.store.foreign": "churn_core.registry.external_models"}


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(MOVED_MODULES.get(module, module), name)
