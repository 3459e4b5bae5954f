"""Load a registered version, whether dechurn or somebody else registered it."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from churn_core.errors import DechurnError, InputError, told
from churn_core.learners.model_files import require_same_versions
from churn_core.legacy import versions as legacy
from churn_core.models.adoption import Hints
from churn_core.models.anchors import Unavailable
from churn_core.models.card import CARD_FILE, Card, load_card
from churn_core.models.champion import Champion
from churn_core.models.formats import check_format
from churn_core.models.row_records import load_profile, load_rows
from churn_core.models.storage import load_model, load_reference_rows
from churn_core.registry.approvals import waiting_for_approval
from churn_core.registry.connection import if_present
from churn_core.registry.external_models import wrap_mlflow_model
from churn_core.registry.failures import is_outage
from churn_core.registry.ledger import Entry
from churn_core.registry.locations import require_reachable
from churn_core.registry.packaging import DATA_FOLDER, LEARNER_FILE, is_stored
from churn_core.registry.records import PASSED_FOLDER, POPULATION_FILE, PROFILE_FILE, ROWS_FILE, Records
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import RegistryState
from churn_core.registry.trials import latest_trial
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.external import ExternalModel
from churn_core.tables.population import POPULATION_FORMAT, Population

WAYS_FORWARD = (
    "Restore its files and the library versions in its requirements.txt, or dechurn rollback. To train without "
    "running it, pass its stored scores with --anchor-scores FILE and --id, or --relaunch --promote always."
)


def read_folder(folder: Path, hints: Hints) -> tuple[Classifier, Card]:
    """Load the model in an MLflow model's folder, with its card."""
    data = folder / "data" / DATA_FOLDER
    if not data.is_dir():
        return wrap_mlflow_model(folder, hints), Card()
    return _read_ours(data)


def _read_ours(folder: Path) -> tuple[Classifier, Card]:
    card = _read_card(folder)  # first, since it refuses a newer format
    return legacy.load_pickled_model(folder) if legacy.is_pickled(folder) else load_model(folder), card


def _read_card(folder: Path) -> Card:
    return legacy.completed_card(load_card(folder), folder) if legacy.is_pickled(folder) else load_card(folder)


def read_learner(folder: Path) -> bytes | None:
    stored = folder / "data" / DATA_FOLDER / LEARNER_FILE
    return stored.read_bytes() if stored.exists() else None


def load_version(registry: Registry, number: int | str | None = None, *, required: bool = True) -> Champion:
    """Load a version, by default the champion. Unless it is `required`, one that cannot run is Unavailable.

    The version "candidate" is the one that waits for approval or labels.
    """
    if isinstance(number, str):
        return _load_candidate(registry)
    version = registry.version(number)
    what = f"{registry.name} version {version.version}"
    location = registry.store.client.get_model_version_download_uri(registry.name, version.version)
    root = location.rpartition("/models/")[0]  # of the experiment that logged it, whatever the model is called now
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        folder = Path(scratch)
        try:
            folder = registry.store.download(f"models:/{registry.name}/{version.version}", folder)
            model, card = read_folder(folder, Hints())
            if (
                required and isinstance(model, ExternalModel) and not card.libraries
            ):  # nobody has checked its predictions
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
            model, card = Unavailable(), _read_card(data) if (data / CARD_FILE).exists() else Card()
        learner = read_learner(folder)
        rows = None if isinstance(model, Unavailable) else load_reference_rows(folder / "data" / DATA_FOLDER)
    if card.learner and card.param is None:
        run = if_present(registry.store.client.get_run, version.run_id) if version.run_id else None
        card = legacy.with_logged_learner(card, run.data.params if run else {})
    champion = Champion(registry.name, int(version.version), model, card, None, learner, reference_rows=rows)
    ours = root and version.run_id and card.libraries
    return _with_records(Records(registry.store, root, str(version.run_id)), champion) if ours else champion


def readable_card(registry: Registry, number: int) -> Card | None:
    """Return a version's card without loading its model, or None if that fails for any reason.

    A rollback asks this of the version that it leaves, and must go ahead however damaged that version is.
    """
    with suppress(Exception), TemporaryDirectory(prefix="dechurn-") as scratch:
        location = registry.store.client.get_model_version_download_uri(registry.name, str(number))
        return load_card(registry.store.download(f"{location}/data/{DATA_FOLDER}/{CARD_FILE}", Path(scratch)).parent)
    return None


def with_population(registry: Registry, version: Champion) -> Champion:
    """Add the reference for the stability index, if the version's run recorded one."""
    stored = registry.records(version.run).read(POPULATION_FILE, Path.read_bytes) if version.run else None
    if stored is None:
        return version
    population = Population.model_validate_json(stored)
    check_format(population.format, "The record of the version's training rows", POPULATION_FORMAT)
    return replace(version, population=population)


def waiting_candidate(state: RegistryState) -> Entry:
    """Return the decision by which a candidate waits for approval or, if none does, for labels."""
    trial = latest_trial(state)
    if entry := waiting_for_approval(state) or (trial.start if trial and trial.state == "pending" else None):
        return entry
    raise InputError(
        f"{state.name} has no candidate that waits for approval or labels.",
        f"Name a version by its number. dechurn history --model {quote(state.name)} lists the decisions.",
    )


def _load_candidate(registry: Registry) -> Champion:
    state = registry.state()
    if not state.ledger:
        registry.version()  # raises the error for an unknown model
    entry = waiting_candidate(state)
    loaded = replace(require_runnable(registry, entry), is_candidate=True)
    return _with_records(registry.records(str(entry.candidate)), loaded)


def require_runnable(registry: Registry, candidate: Entry) -> Champion:
    """Load a decision's model, without its records. Production must never be pointed at one that cannot run."""
    what, remedy = f"the candidate of run {candidate.candidate}", "Train it again with dechurn train --force."
    if not is_stored(registry.store, candidate.model_id):
        raise InputError(f"The model of {what} has been pruned or deleted.", remedy)
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        try:
            folder = registry.store.download(str(candidate.model_uri), Path(scratch))
            model, card = read_folder(folder, Hints())
        except Exception as error:
            if is_outage(error):
                raise
            require_reachable(registry.store.uri, registry.records(candidate.id).root, registry.name)
            raise DechurnError(f"Cannot load {what}: {told(error)}.", remedy) from error
        learner, rows = read_learner(folder), load_reference_rows(folder / "data" / DATA_FOLDER)
    return Champion(registry.name, candidate.candidate_version or 0, model, card, None, learner, reference_rows=rows)


def _with_records(records: Records, champion: Champion) -> Champion:
    def passed(folder: Path) -> Champion:
        model, card = _read_ours(folder)
        return replace(champion, model=model, card=card, memory=load_rows(folder / ROWS_FILE))

    return replace(
        champion,
        run=records.run,
        memory=records.read(ROWS_FILE, load_rows),
        profile=records.read(PROFILE_FILE, load_profile),
        before_refit=(lambda: records.read(PASSED_FOLDER, passed) or champion) if PASSED_FOLDER in records else None,
    )
