"""A model's stored form: a folder with the pickled model, a card that describes it and reference rows."""

import io
import json
import platform
import re
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from pydantic import BaseModel

from churn_core import __version__
from churn_core.errors import DechurnError, InputError, told
from churn_core.masking import masked_pair, remember_pair
from churn_core.models.model import Classifier
from churn_core.tables.compat import with_text, with_usual_text
from churn_core.tables.given import twins_in
from churn_core.tables.profiles import PROFILE_FORMAT, Profile
from churn_core.tables.schema import Schema
from churn_core.tables.splits import Fingerprints, RowKey, RowMemory

FORMAT = 1  # of row memories and caches
STORE_FORMAT = 2  # of runs and versions: decisions are in a ledger, and records lie outside the runs
TRIAL_FORMAT = 3  # a trial records what a review needs to see a collapse of recall, and class weights
MODEL_FORMAT = 3  # a model can have renamed columns, and its card says which features and rows its successor takes
REFERENCE_ROWS = 32
WHOLE_PARAM = "param.pkl"  # only if the card, which MLflow's UI displays, has a secret masked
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

    format: int = MODEL_FORMAT
    dechurn: str = __version__
    python: str = platform.python_version()
    libraries: dict[str, str] = {}
    target: str | None = None
    learner: str | None = None
    param: list[str] | None = None  # format 1 has these in its run alone
    classifier: bool = False  # which of a preset's two learners it was
    id: str | None = None
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    mature_after: str | None = None
    features: list[str] | None = None  # formats 1 and 2 have these in the model alone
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
    conversion: str | None = None  # how an adopted model's output becomes a score
    kinds: Schema = {}  # of the feature, key and time columns

    @property
    def was_adopted_with_threshold(self) -> bool:
        """On a probability or a margin. Format 1 records that in its `conversion` alone."""
        return bool(re.search("threshold (?!0 )", self.conversion or ""))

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


def check_format(found: int, what: str, newest: int = FORMAT) -> None:
    if found > newest:
        raise DechurnError(
            f"{what} is in format {found}, and dechurn {__version__} reads formats up to {newest}.",
            "Upgrade dechurn.",
        )


def save_model(model: Classifier, card: Card, folder: Path, sample: pd.DataFrame | None) -> Card:
    """Write the folder, and return the card with the libraries that the model needs."""
    folder.mkdir(parents=True)
    pickled, libraries = pickle_portably(model)
    (folder / "model.pkl").write_bytes(pickled)
    if sample is not None:
        _save_reference(model, model.inputs(sample), folder)
    card = card.model_copy(update={"libraries": libraries})
    _save_card(card, folder)
    return card


def _save_reference(model: Classifier, cells: pd.DataFrame, folder: Path) -> None:
    """Each cell is drawn on its own. They are real values all the same, and a narrow row can be a whole record."""
    rng = np.random.default_rng(0)
    drawn = {name: rng.integers(len(cells), size=REFERENCE_ROWS) for name in cells}
    drawn |= {twin: drawn[name] for name, twin in twins_in(cells, drawn).items()}
    rows = pd.DataFrame({name: values.array[drawn[name]] for name, values in cells.items()})
    with_usual_text(rows).to_feather(folder / "reference.feather", compression="uncompressed")
    rows = _reference_rows(folder)  # a file does not keep every type
    expected = {"predictions": list(map(str, model.predict(rows))), "scores": _reference_scores(model, rows).tolist()}
    (folder / "reference.json").write_text(json.dumps(expected), encoding="utf-8")


def _reference_rows(folder: Path) -> pd.DataFrame:
    return with_text(pd.read_feather(folder / "reference.feather"))


def _save_card(card: Card, folder: Path) -> None:
    if card.param and (shown := list(map(masked_pair, card.param))) != card.param:
        (folder / WHOLE_PARAM).write_bytes(cloudpickle.dumps(list(map(str, card.param))))
        card = card.model_copy(update={"param": shown})
    (folder / "card.json").write_text(card.model_dump_json(indent=1), encoding="utf-8")


def load_card(folder: Path) -> Card:
    stored = json.loads((folder / "card.json").read_text(encoding="utf-8"))
    check_format(stored["format"], "This model", MODEL_FORMAT)
    if (folder / WHOLE_PARAM).exists():
        stored["param"] = list(map(remember_pair, cloudpickle.loads((folder / WHOLE_PARAM).read_bytes())))
    return Card(**stored)


def load_model(folder: Path) -> Classifier:
    """Unpickling runs code, so load only from a registry that you trust."""
    load_card(folder)
    with (folder / "model.pkl").open("rb") as file:
        return cloudpickle.load(file)


def _reference_scores(model: Classifier, rows: pd.DataFrame) -> np.ndarray:
    return model.scores(rows).max(axis=1) if len(model.classes) else np.empty(0)


def check_reproduces(model: Classifier, folder: Path) -> None:
    """Refuse a model that no longer gives the predictions that it gave when it was saved."""
    if not (folder / "reference.json").exists():
        return
    rows = _reference_rows(folder)
    expected = json.loads((folder / "reference.json").read_text(encoding="utf-8"))
    same = list(map(str, model.predict(rows))) == expected["predictions"]
    if same and np.allclose(_reference_scores(model, rows), expected["scores"], rtol=0, atol=1e-4):
        return
    pins = [
        f"{name}=={saved}" for name, saved in load_card(folder).libraries.items() if installed_version(name) != saved
    ]
    remedy = (
        f"Install what it was saved with: pip install {' '.join(pins)}" if pins else "Restore its files from a backup"
    )
    raise DechurnError(
        "It no longer reproduces its reference predictions.",
        f"{remedy}. Or train from its stored scores with --anchor-scores FILE, or with --relaunch --promote always.",
    )


def require_loadable(folder: Path) -> None:
    """For a model that was just saved, so that one which could never be used is not registered."""
    try:
        check_reproduces(load_model(folder), folder)
    except Exception as error:
        raise InputError(
            f"The new model cannot be used once it is stored: {told(error)}. Nothing was registered.",
            "Use a learner that survives pickling, and whose predictions are not random.",
        ) from error


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


class Needs:
    """Something that needs these distributions, though its pickle names nothing of theirs."""

    requirements: tuple[str, ...] = ()


class Recorder(cloudpickle.Pickler):
    """Notes the module of every class and function that it pickles."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        self.distributions: set[str] = set()

    def reducer_override(self, obj: Any) -> Any:
        if callable(obj) and isinstance(module := getattr(obj, "__module__", None), str):
            self.modules.add(module.partition(".")[0])
        elif isinstance(obj, ModuleType):  # one that the user's code calls into
            self.modules.add(obj.__name__.partition(".")[0])
        elif isinstance(obj, Needs):
            self.distributions.update(obj.requirements)
        return super().reducer_override(obj)


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(metadata.packages_distributions())


def _is_users(name: str) -> bool:
    """A compiled module may go by a name that no distribution lists, as `_loss` of scikit-learn 1.6 does."""
    if name in _distributions() or name not in sys.modules:
        return False
    return not isinstance(getattr(sys.modules[name], "__loader__", None), ExtensionFileLoader)


def pickle_portably(value: Any, pickler: type[Recorder] = Recorder) -> tuple[bytes, dict[str, str]]:
    """Pickle `value`, and list the library versions needed to load it.

    Classes from the user's own modules, which no requirement could supply, go in by value.
    """
    own: set[str] = set()
    try:
        while True:
            buffer = io.BytesIO()
            recorder = pickler(buffer)
            recorder.dump(value)
            others = recorder.modules - sys.stdlib_module_names - {*_RUNTIME, "churn_core", "__main__"} - own
            loose = {name for name in others if _is_users(name)}
            if not loose:
                needed = [*_RUNTIME.values(), *(d for name in others for d in _distributions().get(name, []))]
                needed += filter(installed_version, recorder.distributions)
                return buffer.getvalue(), {name: metadata.version(name) for name in sorted(set(needed))}
            for name in loose:
                cloudpickle.register_pickle_by_value(sys.modules[name])
                own.add(name)
    finally:
        for name in own:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def save_rows(memory: RowMemory, path: Path) -> None:
    everything = (*memory.own, *memory.inherited)
    keys = [[each.key.columns, each.key.numbered] for each in everything]
    header = {"format": FORMAT, "keys": keys, "own": len(memory.own), "complete": memory.complete}
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header))}
    for number, each in enumerate(everything):
        arrays |= {f"trained{number}": each.trained, f"held{number}": each.held}
    np.savez(path, **arrays)


def load_rows(path: Path) -> RowMemory:
    with np.load(path) as stored:
        header = json.loads(str(stored["header"]))
        check_format(header["format"], "The record of the champion's rows")
        everything = tuple(
            Fingerprints(RowKey(tuple(columns), numbered), stored[f"trained{n}"], stored[f"held{n}"])
            for n, (columns, numbered) in enumerate(header["keys"])
        )
    return RowMemory(everything[: header["own"]], everything[header["own"] :], header["complete"])


def load_profile(path: Path) -> Profile:
    stored = json.loads(path.read_text(encoding="utf-8"))
    check_format(stored["format"], "The profile of the champion's table", PROFILE_FORMAT)
    return Profile(**stored)
