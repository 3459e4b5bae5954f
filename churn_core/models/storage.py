"""A model's stored form: a folder with the pickled model, a card that describes it and reference rows."""

import json
import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from pydantic import BaseModel

from churn_core import __version__
from churn_core.errors import DechurnError, InputError, told
from churn_core.legacy.pickles import Unpickler
from churn_core.masking import remember_pair
from churn_core.models.intake import Values
from churn_core.models.invented_rows import invented_rows
from churn_core.models.model import Classifier
from churn_core.models.pickling import installed_version, pickle_portably, without_users_modules
from churn_core.progress import progress
from churn_core.tables.compat import with_text, with_usual_text
from churn_core.tables.profiles import PROFILE_FORMAT, Profile
from churn_core.tables.raw_columns import raw_name
from churn_core.tables.schema import Schema
from churn_core.tables.splits import Fingerprints, RowKey, RowMemory

FORMAT = 1  # of row memories and caches
STORE_FORMAT = 2  # of runs and versions: decisions are in a ledger, and records lie outside the runs
TRIAL_FORMAT = 3  # a trial records what a review needs to see a collapse of recall, and class weights
MODEL_FORMAT = 3  # a model can have renamed columns, and its card says which features and rows its successor takes
CHECKED_ROWS, TOLERANCE = 32, 1e-4
WHOLE_PARAM = "param.pkl"  # in format 2, where a --param was a secret: the card has it masked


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
        _save_reference(model, sample.drop_duplicates(card.group) if card.group in sample else sample, folder)
    card = card.model_copy(update={"libraries": libraries})
    (folder / "card.json").write_text(card.model_dump_json(indent=1), encoding="utf-8")
    return card


def _save_reference(model: Classifier, sample: pd.DataFrame, folder: Path) -> None:
    """A model whose own steps refuse invented rows is stored with none."""
    cells = model.inputs(sample)
    cells = pd.DataFrame({name: cells.get(raw_name(name), cells[name]) for name in model.columns})
    forms = model.intake.forms.items() if model.intake else ()
    for known in ({}, {name: form.known for name, form in forms if isinstance(form, Values) and len(form.known)}):
        with suppress(Exception):
            rows = with_usual_text(invented_rows(cells, known))
            if rows.empty:
                continue
            rows.to_feather(folder / "reference.feather", compression="uncompressed")
            rows = _reference_rows(folder)  # a file does not keep every type
            said = {
                "predictions": list(map(str, model.predict(rows))),
                "scores": _reference_scores(model, rows).tolist(),
            }
            break
    else:
        (folder / "reference.feather").unlink(missing_ok=True)
        progress().say(
            "The model takes no invented rows, so it is stored without any to check itself on when it loads."
        )
        return
    (folder / "reference.json").write_text(json.dumps(said), encoding="utf-8")


def _reference_rows(folder: Path) -> pd.DataFrame:
    return with_text(pd.read_feather(folder / "reference.feather"))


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
        return Unpickler(file).load()


def _reference_scores(model: Classifier, rows: pd.DataFrame) -> np.ndarray:
    return model.scores(rows).max(axis=1) if len(model.classes) else np.empty(0)


def check_reproduces(model: Classifier, folder: Path) -> None:
    """Refuse a model that no longer gives the predictions that it gave when it was saved."""
    if not (folder / "reference.json").exists():
        return
    rows = _reference_rows(folder)
    expected = json.loads((folder / "reference.json").read_text(encoding="utf-8"))
    same = list(map(str, model.predict(rows))) == expected["predictions"]
    if same and np.allclose(_reference_scores(model, rows), expected["scores"], rtol=0, atol=TOLERANCE):
        return
    pins = [
        f"{name}=={saved}" for name, saved in load_card(folder).libraries.items() if installed_version(name) != saved
    ]
    remedy = (
        f"Install what it was saved with: pip install {' '.join(pins)}"
        if pins
        else "Restore its files, and set any secret that its learner refers to"
    )
    raise DechurnError(
        "It no longer reproduces its reference predictions.",
        f"{remedy}. Or train from its stored scores with --anchor-scores FILE, or with --relaunch --promote always.",
    )


def require_loadable(model: Classifier, folder: Path, sample: pd.DataFrame | None) -> None:
    """For a model that was just saved, so that one which could never be served as it was judged is not registered."""
    rows = pd.DataFrame() if sample is None else sample[:CHECKED_ROWS]
    try:
        with without_users_modules(model):
            check_reproduces(loaded := load_model(folder), folder)
            scores = _scores_among_other_rows(loaded, rows) if len(rows) else np.empty(0)
        if len(rows) and not np.allclose(scores, _reference_scores(model, rows), rtol=0, atol=TOLERANCE):
            raise ValueError("a row's prediction changes with the rows beside it")
    except Exception as error:
        remedy = (
            "Import your own modules at the top of their file, not inside a function, so that they are stored."
            if "halted; None in sys.modules" in str(error)
            else "Use a learner that survives pickling, and whose predictions depend on neither chance nor other rows."
        )
        raise InputError(
            f"The new model cannot be used once it is stored: {told(error)}. Nothing was registered.", remedy
        ) from error


def _scores_among_other_rows(model: Classifier, rows: pd.DataFrame) -> np.ndarray:
    batch = pd.concat([rows, rows.iloc[[0] * CHECKED_ROWS]], ignore_index=True)
    return _reference_scores(model, batch)[: len(rows)]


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
