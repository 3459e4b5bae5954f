"""Models as MLflow stores them: a pyfunc with a signature, pinned requirements and the runtime's code."""

import hashlib
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
import pandas as pd
from mlflow.entities import LoggedModelOutput
from mlflow.entities.model_registry import ModelVersion
from mlflow.utils import environment
from pydantic import BaseModel

import churn_core
from churn_core import runtime
from churn_core.exports.contributions import input_means
from churn_core.findings import Finding, note
from churn_core.models.champion import Champion
from churn_core.models.formats import STORE_FORMAT
from churn_core.models.row_records import save_rows
from churn_core.models.storage import save_model
from churn_core.registry.connection import Store, if_present
from churn_core.registry.flavors import add_native_flavor
from churn_core.registry.locations import PRUNED
from churn_core.registry.records import PASSED_FOLDER, POPULATION_FILE, PROFILE_FILE, ROWS_FILE, Records
from churn_core.registry.runs import NOTE, PREFIX, Run
from churn_core.registry.signature import signature_of
from churn_core.report import markdown

DATA_FOLDER = "dechurn"
LEARNER_FILE = "learner.pkl"
OURS = f"{PREFIX}format"  # a logged model's tag


def log_records(
    records: Records, version: Champion, sample: pd.DataFrame | None, more: Mapping[str, BaseModel | None] | None = None
) -> None:
    """Store what later commands need to know of a version's rows, and `more` by file name. It goes beside the model."""
    documents = {PROFILE_FILE: version.profile, POPULATION_FILE: version.population, **(more or {})}
    with records.writing() as folder:
        if version.memory:
            save_rows(version.memory, folder / ROWS_FILE)
        for name, document in documents.items():
            if document:
                (folder / name).write_text(document.model_dump_json(by_alias=True), encoding="utf-8")
        if version.before_refit and (passed := version.before_refit()).memory:
            save_model(passed.model, passed.card, folder / PASSED_FOLDER, sample)
            save_rows(passed.memory, folder / PASSED_FOLDER / ROWS_FILE)


def log_model(run: Run, version: Champion, sample: pd.DataFrame | None) -> None:
    client, model, card = run.store.client, version.model, version.card
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        folder = Path(scratch)
        card = card.model_copy(update={"input_means": input_means(model, sample)})
        card = save_model(model, card, folder / DATA_FOLDER, sample)
        if version.learner:
            (folder / DATA_FOLDER / LEARNER_FILE).write_bytes(version.learner)
        pins = {"mlflow-skinny": mlflow.__version__, **card.libraries}
        code = [_copy_runtime(folder), *([_copy_package(folder)] if card.embeds_dechurn else [])]
        # An input example would put a user's row into the model.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        with _pins_unchecked():
            mlflow.pyfunc.save_model(
                str(folder / "model"),
                loader_module=f"{code[0].name}.serving",
                data_path=str(folder / DATA_FOLDER),
                code_paths=list(map(str, code)),
                signature=signature_of(version),
                pip_requirements=[f"{name}=={pin}" for name, pin in pins.items()],
            )
        add_native_flavor(model, folder / "model", card.libraries)
        load = markdown.code(f'mlflow.pyfunc.load_model("runs:/{run.id}/model")')
        note = f"A candidate for {markdown.as_text(version.name)}. Its source run says what was decided.\n\n{load}"
        tags = {OURS: str(STORE_FORMAT), NOTE: note}
        logged = client.create_logged_model(run.experiment, "model", run.id, tags=tags, params=run.params)
        run.store.once_visible(client.get_logged_model, logged.model_id)
        client.log_model_artifacts(logged.model_id, str(folder / "model"))
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, step=0)])
    run.log(model_uri=logged.model_uri)


@contextmanager
def _pins_unchecked() -> Iterator[None]:
    """Keep MLflow from listing every installed file to check the pins, which are the installed versions anyway."""
    name = "warn_dependency_requirement_mismatches"
    usual = getattr(environment, name, None)
    setattr(environment, name, lambda _: None)
    try:
        yield
    finally:
        setattr(environment, name, usual)


def is_stored(store: Store, model_id: str) -> bool:
    """Say whether a logged model has been neither deleted nor pruned."""
    logged = if_present(store.client.get_logged_model, model_id)
    return logged is not None and PRUNED not in logged.tags


def in_danger(store: Store, version: ModelVersion | None) -> list[Finding]:
    """Return a note if the logged model that holds a version's files has been deleted."""
    source = str(version.source) if version else ""
    if not (version and source.startswith("models:/m-")) or is_stored(store, source.removeprefix("models:/")):
        return []
    return [note("logged-model-deleted", model=version.name, version=int(version.version))]


def _copy_runtime(folder: Path) -> Path:
    """Name the copy after its content, so that a process can import those of several releases."""
    sources = {path.name: path.read_bytes() for path in sorted(Path(runtime.__file__).parent.glob("*.py"))}
    target = folder / f"dechurn_runtime_{hashlib.sha256(repr(sources).encode()).hexdigest()[:12]}"
    target.mkdir()
    for name, source in sources.items():
        (target / name).write_bytes(source)
    return target


def _copy_package(folder: Path) -> Path:
    """Copy dechurn, for a user's estimator with a StableClassifier inside. A process may import it, so it is whole."""
    target = folder / "churn_core"
    skip = shutil.ignore_patterns("__pycache__")
    package, *checkout = map(Path, churn_core.__path__)
    shutil.copytree(package, target, ignore=skip)
    for root in checkout:
        for layer in ("tasks", "flows", "deployments"):
            shutil.copytree(root / layer, target / layer, ignore=skip)
    return target
