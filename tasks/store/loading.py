"""Load a registered version, whether dechurn or somebody else registered it."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from churn_core.errors import DechurnError
from churn_core.models.adoption import Hints
from churn_core.models.champion import Champion
from churn_core.models.model import Classifier, Unavailable
from churn_core.models.storage import Card, check_reproduces, load_card, load_model, load_profile, load_rows
from churn_core.tasks.store.connection import is_absent
from churn_core.tasks.store.foreign import wrap_mlflow_model
from churn_core.tasks.store.packaging import DATA_FOLDER, LEARNER_FILE, PASSED_FOLDER, PROFILE_FILE, ROWS_FILE
from churn_core.tasks.store.registry import Registry

WAYS_FORWARD = (
    "Restore its files and the library versions in its requirements.txt, or dechurn rollback. To train without "
    "running it, pass its stored scores with --anchor-scores FILE and --id, or --relaunch --promote always."
)


def read_folder(folder: Path, hints: Hints) -> tuple[Classifier, Card]:
    """The model in an MLflow model's folder."""
    data = folder / "data" / DATA_FOLDER
    if not data.is_dir():
        return wrap_mlflow_model(folder, hints), Card()
    model = load_model(data)
    check_reproduces(model, data)
    return model, load_card(data)


def read_learner(folder: Path) -> bytes | None:
    stored = folder / "data" / DATA_FOLDER / LEARNER_FILE
    return stored.read_bytes() if stored.exists() else None


def load_version(registry: Registry, number: int | None = None, *, required: bool = True) -> Champion:
    """A version, by default the champion. Unless `required`, one that cannot run comes back as Unavailable."""
    version = registry.version(number)
    what = f"{registry.name} version {version.version}"
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        folder = Path(scratch)
        try:
            folder = registry.store.download(f"models:/{registry.name}/{version.version}", folder)
            model, card = read_folder(folder, Hints())
        except Exception as error:
            if required and isinstance(error, DechurnError):
                raise type(error)(f"Cannot use {what}. {error.cause}", error.remedy) from error
            if required:
                raise DechurnError(f"Cannot load {what}: {type(error).__name__}: {error}", WAYS_FORWARD) from error
            data = folder / "data" / DATA_FOLDER
            model, card = Unavailable(), load_card(data) if (data / "card.json").exists() else Card()
        learner = read_learner(folder)
    if card.learner and card.param is None:
        card = _with_logged_learner(registry, version, card)
    return _with_records(registry, version, Champion(registry.name, int(version.version), model, card, None, learner))


def _with_logged_learner(registry: Registry, version: ModelVersion, card: Card) -> Card:
    """A card of format 1, with what its run says of the learner."""
    try:
        logged = registry.store.client.get_run(version.run_id).data.params if version.run_id else {}
    except MlflowException as error:
        if not is_absent(error):
            raise
        return card
    if not logged.get("param", "").endswith("]"):  # MLflow cuts a long value short
        return card
    classifier = logged["operator"] == "diplopia"
    return card.model_copy(update={"param": ast.literal_eval(logged["param"]), "classifier": classifier})


def _with_records(registry: Registry, version: ModelVersion, champion: Champion) -> Champion:
    """With what its run keeps of its rows, if that run is still there."""
    client, run = registry.store.client, str(version.run_id)
    try:
        stored = {artifact.path for artifact in client.list_artifacts(run)} if version.run_id else set()
    except MlflowException as error:
        if not is_absent(error):
            raise
        return champion

    def fetched(name: str, read: Callable[[Path], Any]) -> Any:
        with TemporaryDirectory(prefix="dechurn-") as scratch:
            return read(Path(client.download_artifacts(run, name, scratch))) if name in stored else None

    def passed(folder: Path) -> Champion:
        check_reproduces(model := load_model(folder), folder)
        return replace(champion, model=model, card=load_card(folder), memory=load_rows(folder / ROWS_FILE))

    return replace(
        champion,
        memory=fetched(ROWS_FILE, load_rows),
        profile=fetched(PROFILE_FILE, load_profile),
        before_refit=partial(fetched, PASSED_FOLDER, passed) if PASSED_FOLDER in stored else None,
    )
