"""Reach MLflow: a team's server, or a SQLite store in the home."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from churn_core.config import home
from churn_core.errors import DechurnError

STORE_ERRORS = (MlflowException, SQLAlchemyError)


@dataclass(frozen=True, eq=False)
class Store:
    client: MlflowClient
    uri: str

    def lock(self, name: str) -> FileLock:
        """A lock among this home's processes. The system frees it when its holder dies."""
        return _lock(hashlib.sha256(f"{self.uri} {name}".encode()).hexdigest()[:16])

    def find_experiment(self, model: str) -> str | None:
        found = self.client.get_experiment_by_name(f"dechurn/{model}")
        if found and found.lifecycle_stage == "deleted":
            raise DechurnError(
                f'The MLflow experiment "{found.name}", which holds the history of {model}, is deleted.',
                f"Restore it: mlflow experiments restore --experiment-id {found.experiment_id}",
            )
        return found.experiment_id if found else None

    def experiment(self, model: str) -> str:
        if found := self.find_experiment(model):
            return found
        # Without a server to decide, MLflow would put artifacts under the current directory.
        served = self.uri.startswith(("http", "databricks"))
        location = None if served else (home() / "artifacts").as_uri()
        kind = {"mlflow.experimentKind": "custom_model_development"}  # the UI then opens on the runs
        try:
            return self.client.create_experiment(f"dechurn/{model}", artifact_location=location, tags=kind)
        except MlflowException:
            if raced := self.find_experiment(model):
                return raced
            raise

    def download(self, uri: str, folder: Path) -> Path:
        return Path(download_artifacts(uri, dst_path=str(folder)))


def _lock(name: str) -> FileLock:
    (home() / "locks").mkdir(parents=True, exist_ok=True)
    return FileLock(home() / "locks" / f"{name}.lock")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def _create_local_store() -> None:
    """Build the database aside and rename it, so that neither a race nor a kill leaves half of one."""
    database = home() / "mlflow.db"
    with _lock("create-mlflow"):
        if database.exists():
            return
        for leftover in home().glob("mlflow.new*"):
            leftover.unlink()
        draft = database.with_suffix(f".new-{uuid4().hex}")  # MLflow remembers the addresses that it has set up
        MlflowClient(f"sqlite:///{draft}")
        draft.rename(database)


@contextmanager
def open_store() -> Iterator[Store]:
    """The store, with its failures turned into errors that say what to do."""
    uri, local = tracking_uri(), not os.environ.get("MLFLOW_TRACKING_URI")
    try:
        if local:
            _create_local_store()
            os.environ["MLFLOW_TRACKING_URI"] = uri  # parts of MLflow ignore the client's own URI
        with _lock("create-mlflow"):  # opening a store adds its default rows, which is not safe in a race
            client = MlflowClient(uri, os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        yield Store(client, uri)
    except STORE_ERRORS as error:
        raise DechurnError(
            f"MLflow at {uri} failed: {str(error).splitlines()[0][:300]}",
            "Check that it is reachable and has disk space, then run again. The champion is intact.",
        ) from None  # Prefect logs the whole chain of errors, and MLflow's own may hold a password
    finally:
        if local:
            os.environ.pop("MLFLOW_TRACKING_URI", None)


def is_absent(error: MlflowException) -> bool:
    return error.error_code == "RESOURCE_DOES_NOT_EXIST"
