"""Small records, kept as tags of a model's experiment. Each is written atomically, and outlives any run or version."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from pydantic import BaseModel

from churn_core.models.formats import STORE_FORMAT, check_format
from churn_core.registry.connection import Store, if_present
from churn_core.registry.failures import status_of
from churn_core.registry.runs import HIDDEN

M = TypeVar("M", bound=BaseModel)
_PART = f"{HIDDEN}part."
LONGEST_TAG = 5000  # in MLflow 3.2
IN_PARTS_FORMAT = 3  # the format of a record that has fields in other tags


@dataclass(frozen=True)
class TagRecords(Generic[M]):
    """The records of one kind, keyed by id."""

    name: str
    kind: type[M]
    format: int = STORE_FORMAT

    def read(self, experiment: Experiment | None) -> dict[str, M]:
        found, prefix, tags = {}, self._key(""), experiment.tags if experiment else {}
        for key, value in tags.items():
            if key.startswith(prefix) and value and "." not in key.removeprefix(prefix):  # else it is another kind
                stored = json.loads(value)
                check_format(stored.pop("format"), "The model's history", max(self.format, IN_PARTS_FORMAT))
                for name, parts in stored.pop("parts", {}).items():
                    stored[name] = json.loads("".join(tags[_PART + part] for part in parts))
                found[key.removeprefix(prefix)] = self.kind.model_validate(stored)
        return found

    def put(self, store: Store, experiment: str, id: str, record: M) -> None:
        """Write a record as a tag, in the format that it names, or else in that of its kind.

        If it is too long, its longest fields are written first, to separate tags that are named by a hash of its id
        and their content.
        """
        stored = {
            "format": getattr(record, "format", self.format),
            **record.model_dump(mode="json", by_alias=True, exclude_defaults=True),
        }
        while len(_json(stored)) > LONGEST_TAG:
            name = max(stored.keys() - {"parts"}, key=lambda name: (len(_json(stored[name])), name))
            text, parts = _json(stored.pop(name)), list[str]()
            for piece in (text[at : at + LONGEST_TAG] for at in range(0, len(text), LONGEST_TAG)):
                parts.append(hashlib.sha256((id + piece).encode()).hexdigest()[:24])
                store.client.set_experiment_tag(experiment, _PART + parts[-1], piece)
            stored |= {"format": IN_PARTS_FORMAT, "parts": stored.get("parts", {}) | {name: parts}}
        store.client.set_experiment_tag(experiment, self._key(id), _json(stored))

    def drop(self, store: Store, experiment: str, id: str) -> None:
        _delete(store, experiment, self._key(id))

    def drop_with_parts(self, store: Store, experiment: str, ids: Collection[str]) -> None:
        """Delete records, and then those of their parts that no other record has."""
        tags = store.client.get_experiment(experiment).tags
        parts = {part for id in ids for part in _parts_of(tags.get(self._key(id)))}
        for id in ids:
            self.drop(store, experiment, id)
        if parts:
            leaving = {self._key(id) for id in ids}
            staying = " ".join(value for key, value in tags.items() if key not in leaving)
            for part in (part for part in parts if part not in staying):
                _delete(store, experiment, _PART + part)

    def _key(self, id: str) -> str:
        return f"{HIDDEN}{self.name}.{id}"


def _delete(store: Store, experiment: str, key: str) -> None:
    """Delete a tag.

    Some servers let only an administrator do that. There it is emptied, which readers treat as deleted.
    """
    try:
        if_present(store.client.delete_experiment_tag, experiment, key)
    except MlflowException as error:
        if status_of(error) != 403:
            raise
        store.client.set_experiment_tag(experiment, key, "")


def _parts_of(record: str | None) -> list[str]:
    return [part for parts in json.loads(record or "{}").get("parts", {}).values() for part in parts]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
