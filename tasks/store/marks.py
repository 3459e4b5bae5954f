"""Small records, kept as tags of a model's experiment. Each is written atomically, and outlives any run or version."""

import json
from dataclasses import dataclass
from typing import Generic, TypeVar

from mlflow.entities import Experiment
from pydantic import BaseModel

from churn_core.models.storage import STORE_FORMAT, check_format
from churn_core.tasks.store.connection import Store, if_present

M = TypeVar("M", bound=BaseModel)
_HIDDEN = "mlflow.dechurn."  # MLflow's UI neither shows nor edits the tags that start with its name


@dataclass(frozen=True)
class Marks(Generic[M]):
    """The records of one kind, by their ids."""

    name: str
    kind: type[M]

    def read(self, experiment: Experiment | None) -> dict[str, M]:
        found, prefix = {}, self._key("")
        for key, value in experiment.tags.items() if experiment else ():
            if key.startswith(prefix):
                stored = json.loads(value)
                check_format(stored.pop("format"), "The model's history", STORE_FORMAT)
                found[key.removeprefix(prefix)] = self.kind.model_validate(stored)
        return found

    def put(self, store: Store, experiment: str, id: str, record: M) -> None:
        stored = {"format": STORE_FORMAT, **record.model_dump(mode="json", exclude_defaults=True)}
        value = json.dumps(stored, ensure_ascii=False, separators=(",", ":"))
        store.client.set_experiment_tag(experiment, self._key(id), value)

    def drop(self, store: Store, experiment: str, id: str) -> None:
        if_present(store.client.delete_experiment_tag, experiment, self._key(id))

    def _key(self, id: str) -> str:
        return f"{_HIDDEN}{self.name}.{id}"
