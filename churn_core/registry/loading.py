"""Load a registered version, whether dechurn or somebody else registered it."""

import ast
from dataclasses import replace
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from mlflow.entities.model_registry import ModelVersion

from churn_core.errors import DechurnError, InputError, told
from churn_core.models.adoption import Hints
from churn_core.models.champion import Champion
from churn_core.models.foreign import Foreign
from churn_core.models.model import Classifier, Unavailable
from churn_core.models.sources import require_same_versions
from churn_core.models.storage import Card, check_reproduces, load_card, load_model, load_profile, load_rows
from churn_core.registry.connection import if_present
from churn_core.registry.external_models import wrap_mlflow_model
from churn_core.registry.failures import is_outage
from churn_core.registry.ledger import Entry
from churn_core.registry.locations import require_reachable
from churn_core.registry.packaging import DATA_FOLDER, LEARNER_FILE, is_stored
from churn_core.registry.records import PASSED_FOLDER, PROFILE_FILE, ROWS_FILE, Records
from churn_core.registry.registered_model import Registry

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
    location = registry.store.client.get_model_version_download_uri(registry.name, version.version)
    root = location.rpartition("/models/")[0]  # of the experiment that logged it, whatever the model is called now
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        folder = Path(scratch)
        try:
            folder = registry.store.download(f"models:/{registry.name}/{version.version}", folder)
            model, card = read_folder(folder, Hints())
            if required and isinstance(model, Foreign) and not card.libraries:  # nobody has checked its predictions
                adopt = f"dechurn adopt models:/{quote(registry.name)}/{version.version} --model {quote(registry.name)}"
                require_same_versions(model.other_version, adopt)
        except Exception as error:
            if is_outage(error):  # which says nothing of the model
                raise
            if required:
                require_reachable(registry.store.uri, location, what)
            if required and isinstance(error, DechurnError):
                raise type(error)(f"Cannot use {what}. {error.cause}", error.remedy) from error
            if required:
                raise DechurnError(f"Cannot load {what}: {type(error).__name__}: {error}", WAYS_FORWARD) from error
            data = folder / "data" / DATA_FOLDER
            model, card = Unavailable(), load_card(data) if (data / "card.json").exists() else Card()
        learner = read_learner(folder)
    if card.learner and card.param is None:
        card = _with_logged_learner(registry, version, card)
    champion = Champion(registry.name, int(version.version), model, card, None, learner)
    ours = root and version.run_id and card.libraries
    return _with_records(Records(registry.store, root, str(version.run_id)), champion) if ours else champion


def require_runnable(registry: Registry, candidate: Entry) -> None:
    """Never point production at a model that cannot run."""
    what, remedy = f"the candidate of run {candidate.id}", "Train it again with dechurn train --force."
    if not is_stored(registry.store, candidate.model_id):
        raise InputError(f"The model of {what} has been pruned or deleted.", remedy)
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        try:
            read_folder(registry.store.download(str(candidate.model_uri), Path(scratch)), Hints())
        except Exception as error:
            if is_outage(error):
                raise
            require_reachable(registry.store.uri, registry.records(candidate.id).root, registry.name)
            raise DechurnError(f"Cannot load {what}: {told(error)}.", remedy) from error


def _with_logged_learner(registry: Registry, version: ModelVersion, card: Card) -> Card:
    """A card of format 1, with what its run says of the learner."""
    run = if_present(registry.store.client.get_run, version.run_id) if version.run_id else None
    logged = run.data.params if run else {}
    if not logged.get("param", "").endswith("]"):  # MLflow cuts a long value short
        return card
    classifier = logged["operator"] == "diplopia"
    return card.model_copy(update={"param": ast.literal_eval(logged["param"]), "classifier": classifier})


def _with_records(records: Records, champion: Champion) -> Champion:
    def passed(folder: Path) -> Champion:
        check_reproduces(model := load_model(folder), folder)
        return replace(champion, model=model, card=load_card(folder), memory=load_rows(folder / ROWS_FILE))

    return replace(
        champion,
        memory=records.read(ROWS_FILE, load_rows),
        profile=records.read(PROFILE_FILE, load_profile),
        before_refit=(lambda: records.read(PASSED_FOLDER, passed) or champion) if PASSED_FOLDER in records else None,
    )
