"""Reach MLflow: a team's server or database, or a SQLite store in the home."""

import getpass
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from typing import Any, TypeVar
from uuid import uuid4

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.entities import Experiment, ViewType
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException
from tenacity import Retrying, retry_if_exception, retry_if_result, stop_after_delay, wait_fixed

from churn_core.config import home, home_for_databases
from churn_core.errors import DechurnError, InputError
from churn_core.privacy import make_home
from churn_core.registry import locations
from churn_core.registry.failures import explained, status_of
from churn_core.runtime.masking import without_secrets

T = TypeVar("T")
BENCHMARK = ":benchmark"  # used as the model name of the benchmark's runs; MLflow lets no real model have it
REPLICA_SECONDS = 30
_UNSUPPORTED = re.compile(r"(databricks(-uc)?|uc)(:|$)|https?://[^/]*\.(databricks\.com|azuredatabricks\.net)([:/]|$)")


@dataclass(frozen=True, eq=False)
class Store:
    client: MlflowClient
    uri: str

    def find_experiment(self, model: str) -> Experiment | None:
        """Return a model's experiment, or None, even if either was renamed. A deleted experiment is returned too."""
        if found := self.client.get_experiment_by_name(locations.EXPERIMENTS + model):
            return found
        if model == BENCHMARK or (registered := self.find_model(model, lambda: None)) is None:
            return None
        query = f"tags.`{locations.LINEAGE}` = '{registered.creation_timestamp}'"
        return next(iter(self.client.search_experiments(ViewType.ALL, filter_string=query)), None)

    def find_model(self, name: str, experiment: Callable[[], Experiment | None]) -> RegisteredModel | None:
        """Return the registered model, or None if there is none.

        A server with authentication answers 403 for a model that does not exist. That counts as None if dechurn never
        registered the model. If it turns out to be somebody else's, creating it fails later.
        """
        try:
            return if_present(self.client.get_registered_model, name)
        except MlflowException as error:
            if status_of(error) != 403 or ((found := experiment()) and locations.LINEAGE in found.tags):
                raise
            return None

    def experiment(self, model: str) -> Experiment:
        """Return a model's experiment for writing, and create it if needed. Refuse one that is deleted."""
        found = self.find_experiment(model) or self._create_experiment(model)
        if found.lifecycle_stage == "deleted":
            address = "" if locations.is_shared(self.uri) else f"MLFLOW_TRACKING_URI={quote(self.uri)} "
            raise DechurnError(
                f'The MLflow experiment "{found.name}", which holds the history of {model}, is deleted.',
                f"Restore it: {address}mlflow experiments restore --experiment-id {found.experiment_id}",
            )
        return found

    def _create_experiment(self, model: str) -> Experiment:
        location = locations.for_new_experiment(self.uri)
        locations.require_shared(self.uri, location)
        if location:
            locations.names_in(location)  # an experiment keeps its location, so a mistyped bucket must fail first
        kind = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on the runs
        try:
            made = self.client.create_experiment(locations.EXPERIMENTS + model, artifact_location=location, tags=kind)
        except MlflowException:
            if raced := self.find_experiment(model):
                return raced
            raise
        return self.once_visible(self.client.get_experiment, made)

    @property
    def may_lag(self) -> bool:
        """Whether reads may lag behind writes, as they do when a server answers from a read replica."""
        return self.uri.startswith("http")

    def once_visible(self, read: Callable[..., T | None], *arguments: str) -> T:
        """Poll `read` until it shows what was just written, and return its result.

        A 403 is retried too, since a server with authentication forbids what its replica does not show yet.
        """
        poll = Retrying(
            retry=retry_if_result(lambda found: found is None) | retry_if_exception(_is_forbidden),
            stop=stop_after_delay(REPLICA_SECONDS),
            wait=wait_fixed(0.05),
            retry_error_callback=lambda last: last.outcome and last.outcome.result(),
        )
        if (found := poll(if_present, read, *arguments)) is None:
            raise DechurnError(
                f"MLflow at {self.uri} does not show what was written {REPLICA_SECONDS} s ago.",
                "If it reads from a replica, let that catch up. Then run again.",
            )
        return found

    def await_run(self, run_id: str) -> None:
        """Wait until a new run is visible.

        Call this before writing to the run: a server with authentication checks permissions against its replica.
        """
        if self.may_lag:
            self.once_visible(self.client.get_run, run_id)

    def download(self, uri: str, folder: Path) -> Path:
        return Path(download_artifacts(uri, dst_path=str(folder)))


def _opening() -> FileLock:
    make_home()
    (home() / "locks").mkdir(exist_ok=True)
    return FileLock(home() / "locks" / "create-mlflow.lock")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home_for_databases() / 'mlflow.db'}"


def separate_registry() -> str | None:
    """Return the registry's address without secrets, or None if it is the same as the tracking store's."""
    uri = os.environ.get("MLFLOW_REGISTRY_URI")
    return without_secrets(uri) if uri and uri != tracking_uri() else None


def current_user() -> str | None:
    """Return the login that this process has on MLflow's server, or else its account on this machine."""
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def _create_local_store() -> None:
    """Create the local database, unless it exists.

    It is built under a temporary name and then renamed, so that neither a race nor a kill leaves half of one.
    """
    database = home() / "mlflow.db"
    if database.exists():
        return
    for leftover in home().glob("mlflow.new*"):
        leftover.unlink()
    draft = database.with_suffix(f".new-{uuid4().hex}")  # MLflow remembers the addresses that it has set up
    MlflowClient(f"sqlite:///{draft}")
    draft.rename(database)
    make_home()


def _refuse_unsupported() -> None:
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        if _UNSUPPORTED.match(uri := os.environ.get(name, "").lower()):
            raise InputError(
                f"{name} is {uri}, but dechurn does not work with Databricks or Unity Catalog, which refuse its "
                "experiment names, aliases or tags. Nothing was written.",
                f"Set {name} to an open-source MLflow server or its database, or unset it to use the home.",
            )


@contextmanager
def open_store() -> Iterator[Store]:
    """Open the store, and turn its failures inside the block into errors that say what to do."""
    _refuse_unsupported()
    uri, local = tracking_uri(), not os.environ.get("MLFLOW_TRACKING_URI")
    registry = os.environ.get("MLFLOW_REGISTRY_URI") or uri
    try:
        with _opening():  # opening a store adds its default rows, which is not safe in a race
            if local:
                _create_local_store()
                os.environ["MLFLOW_TRACKING_URI"] = uri  # parts of MLflow ignore the client's own URI
            client = MlflowClient(uri, registry)
            locations.follow_moved_files(uri, registry)
        yield Store(client, uri)
    except Exception as error:
        if (failure := explained(uri, error)) is None:
            raise
        raise failure from None  # Prefect logs the whole chain of errors, and MLflow's own may hold a password
    finally:
        if local:
            os.environ.pop("MLFLOW_TRACKING_URI", None)


def if_present(read: Callable[..., T], *arguments: str) -> T | None:
    """Return `read(*arguments)`, or None if MLflow says that the resource does not exist. Other errors are raised."""
    try:
        return read(*arguments)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None


def pages(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    """Yield every result of one of the client's paginated searches."""
    page = search(*arguments, **options)
    yield from page
    while page.token:
        yield from (page := search(*arguments, **options, page_token=page.token))


def _is_forbidden(error: BaseException) -> bool:
    return isinstance(error, MlflowException) and status_of(error) == 403
