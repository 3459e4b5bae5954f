"""Load a registered version of format 1 or 2, whose model is one pickle."""

import ast
import json
import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from churn_core.findings import Finding, note
from churn_core.masking import remember_pair
from churn_core.models.card import CARD_FILE, Card, load_card
from churn_core.runtime import mlflow_hooks
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.manifest import check_reproduces
from churn_core.runtime.serving import ServedModel
from churn_core.tables.compat import with_text


def is_pickled(folder: Path) -> bool:
    return (folder / "model.pkl").exists()


def load_pickled_model(folder: Path) -> Classifier:
    """Load the model, and check it on its reference rows."""
    libraries = load_card(folder).libraries
    model = pickle.loads((folder / "model.pkl").read_bytes())
    if (folder / "reference.json").exists():
        expected = json.loads((folder / "reference.json").read_text(encoding="utf-8"))
        check_reproduces(model, with_text(pd.read_feather(folder / "reference.feather")), expected, libraries)
    return model


def completed_card(card: Card, folder: Path) -> Card:
    """Add what an old card left elsewhere. Format 2 masked a secret --param there, and pickled it whole."""
    card, stored = card.model_copy(), json.loads((folder / CARD_FILE).read_text(encoding="utf-8"))
    card.adopted_with_threshold |= bool(re.search("threshold (?!0 )", stored.get("conversion") or ""))
    if (folder / "param.pkl").exists():
        card.param = list(map(remember_pair, pickle.loads((folder / "param.pkl").read_bytes())))
    return card


def with_logged_learner(card: Card, logged: Mapping[str, str]) -> Card:
    """Add the hyper-parameters that format 1 kept only as its run's parameters."""
    if not logged.get("param", "").endswith("]"):  # MLflow cuts a long value short
        return card
    classifier = logged["operator"] == "diplopia"
    return card.model_copy(update={"param": ast.literal_eval(logged["param"]), "classifier": classifier})


def notes_on_probabilities(card: Card) -> list[Finding]:
    return [note("uncalibrated")] if card.format == 1 and card.learner else []


def _load_pyfunc(path: str) -> ServedModel:
    """MLflow calls this in a process that had imported dechurn before. Any other runs the version's own copy."""
    mlflow_hooks.install("churn_core.models.serving")
    return ServedModel(load_pickled_model(Path(path)))


OLD_NAMES = {"_load_pyfunc": _load_pyfunc}
