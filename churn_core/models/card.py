"""A version's training state, which is stored beside its model."""

import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from churn_core import __version__
from churn_core.models.formats import MODEL_FORMAT, check_format
from churn_core.runtime.names import Schema

CARD_FILE = "card.json"


class Card(BaseModel):
    """How a version was made: what the next one needs to know, besides the model."""

    format: int = MODEL_FORMAT
    dechurn: str = __version__
    python: str = platform.python_version()
    libraries: dict[str, str] = {}
    target: str | None = None
    learner: str | None = None
    param: list[str] | None = None  # None if the record of them is lost
    classifier: bool = False  # which of a preset's two learners it was
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    mature_after: str | None = None
    features: list[str] | None = None  # None if only the model knows them
    added: list[str] = []  # the features that joined after the launch, oldest first
    dropped: list[str] = []
    segments: list[str] = []  # of all runs so far, which --add '*' passes over
    trained_until: str | None = None  # of an adopted model: the newest time that it trained on
    holdout: float | None = None
    refit: bool | None = None  # only if it was set
    refitted: bool = False  # whether it has also trained on the rows that its candidate was judged on
    key_columns: list[str] = []
    key_numbered: bool = False
    positive: str | None = None
    threshold: float | None = None  # the model has its cut-off too, but may no longer load
    flag_rate: float | None = None
    metric: str | None = None  # only if one was named
    grades: list[float] = []  # the upper edges of its risk grades, on the probability of `positive`
    adopted_with_threshold: bool = False  # on a probability or a margin
    embeds_dechurn: bool = False  # whether a user's own estimator in it has a StableClassifier inside
    input_means: list[float] | None = None  # of a linear model's input, from which its contributions are measured
    kinds: Schema = {}  # of the feature, key and time columns

    @property
    def roles(self) -> dict[str, str]:
        named = {role: getattr(self, role) for role in ("target", "id", "group", "time", "weight")}
        return {role: name for role, name in named.items() if name}

    def renamed(self, names: Mapping[str, str]) -> "Card":
        changes: dict[str, Any] = {role: names.get(name, name) for role, name in self.roles.items()}
        for field in ("features", "added", "dropped", "segments", "key_columns"):
            changes[field] = getattr(self, field) and [names.get(name, name) for name in getattr(self, field)]
        kinds = {names.get(name, name): kind for name, kind in self.kinds.items()}
        return self.model_copy(update=changes | {"kinds": kinds})


def load_card(folder: Path) -> Card:
    stored = json.loads((folder / CARD_FILE).read_text(encoding="utf-8"))
    check_format(stored["format"], "This model", MODEL_FORMAT)
    return Card(**stored)
