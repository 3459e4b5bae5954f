"""A model's stored form: a folder with the pickled model, a card that describes it and reference rows."""

import io
import json
import platform
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

from churn_core import __version__
from churn_core.errors import DechurnError
from churn_core.models.model import Classifier
from churn_core.tables.schema import Schema
from churn_core.tables.splits import Fingerprints, RowKey, RowMemory

FORMAT = 1
# What this package needs to load a model and predict. Not dechurn itself: its code travels with the model.
_RUNTIME = {
    "numpy": "numpy",
    "pandas": "pandas",
    "pyarrow": "pyarrow",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "cloudpickle": "cloudpickle",
    "pydantic": "pydantic",
}


class Card(BaseModel):
    """How a version was made: what the next one needs to know, besides the model."""

    format: int = FORMAT
    dechurn: str = __version__
    python: str = platform.python_version()
    libraries: dict[str, str] = {}
    target: str | None = None
    learner: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    dropped: list[str] = []
    holdout: float | None = None
    key_columns: list[str] = []
    key_numbered: bool = False
    kinds: Schema = {}  # of the feature, key and time columns


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise DechurnError(
            f"{what} is in format {found}, and dechurn {__version__} reads formats up to {FORMAT}.",
            "Upgrade dechurn.",
        )


def save_model(model: Classifier, card: Card, folder: Path) -> Card:
    """Write the folder, and return the card with the libraries that the model needs."""
    folder.mkdir(parents=True)
    pickled, libraries = pickle_portably(model)
    (folder / "model.pkl").write_bytes(pickled)
    card = card.model_copy(update={"libraries": libraries})
    (folder / "card.json").write_text(card.model_dump_json(indent=1), encoding="utf-8")
    return card


def load_card(folder: Path) -> Card:
    stored = json.loads((folder / "card.json").read_text(encoding="utf-8"))
    check_format(stored["format"], "This model")
    return Card(**stored)


def load_model(folder: Path) -> Classifier:
    """Unpickling runs code, so load only from a registry that you trust."""
    load_card(folder)
    with (folder / "model.pkl").open("rb") as file:
        return cloudpickle.load(file)


class _Recorder(cloudpickle.Pickler):
    """Notes the module of every class and function that it pickles."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        if callable(obj) and isinstance(module := getattr(obj, "__module__", None), str):
            self.modules.add(module.partition(".")[0])
        return super().reducer_override(obj)


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def pickle_portably(value: Any) -> tuple[bytes, dict[str, str]]:
    """Pickle `value`, and list the library versions needed to load it.

    Classes from the user's own modules, which no requirement could supply, go in by value.
    """
    own: set[str] = set()
    try:
        while True:
            buffer = io.BytesIO()
            recorder = _Recorder(buffer)
            recorder.dump(value)
            others = recorder.modules - sys.stdlib_module_names - {*_RUNTIME, "churn_core", "__main__"} - own
            loose = {name for name in others if name not in _distributions() and name in sys.modules}
            if not loose:
                needed = [*_RUNTIME.values(), *(d for name in others for d in _distributions().get(name, []))]
                return buffer.getvalue(), {name: metadata.version(name) for name in sorted(set(needed))}
            for name in loose:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                own.add(name)
    finally:
        for name in own:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def save_rows(memory: RowMemory, path: Path) -> None:
    keys = [[prints.key.columns, prints.key.numbered] for prints in memory.prints]
    arrays: dict[str, Any] = {"header": np.array(json.dumps({"format": FORMAT, "keys": keys}))}
    for number, prints in enumerate(memory.prints):
        arrays |= {f"trained{number}": prints.trained, f"held{number}": prints.held}
    np.savez(path, **arrays)


def load_rows(path: Path) -> RowMemory:
    with np.load(path) as stored:
        header = json.loads(str(stored["header"]))
        check_format(header["format"], "The record of the champion's rows")
        return RowMemory(
            tuple(
                Fingerprints(RowKey(tuple(columns), numbered), stored[f"trained{n}"], stored[f"held{n}"])
                for n, (columns, numbered) in enumerate(header["keys"])
            )
        )
