"""The model registry: who the champion is, and the one safe way to change that."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from churn_core.errors import DechurnError, InputError
from churn_core.models.champion import Champion
from churn_core.models.storage import FORMAT, load_card, load_model, load_rows
from churn_core.outcome import Outcome
from churn_core.tables.splits import RowMemory
from churn_core.tasks.store.connection import Store, is_absent
from churn_core.tasks.store.packaging import DATA_FOLDER, ROWS_FILE
from churn_core.tasks.store.runs import PREFIX, Run, tags

ALIAS = "champion"


class StaleAnchor(DechurnError):
    """The champion changed while a candidate was being built on it."""

    def __init__(self, cause: str = "The champion changed during this run.", remedy: str = "Run again.") -> None:
        super().__init__(cause, remedy)


@dataclass(frozen=True)
class Registry:
    """One registered model."""

    store: Store
    name: str

    def versions(self) -> list[ModelVersion]:
        """Oldest first."""
        found: list[ModelVersion] = []
        token = None
        while True:
            page = self.store.client.search_model_versions(f"name = '{self.name}'", page_token=token)
            found += page
            if not (token := page.token):
                return sorted(found, key=lambda version: int(version.version))

    def champion_version(self) -> int | None:
        """The `champion` alias, or else the newest version. None only if the registry says it has none."""
        try:
            aliases = self.store.client.get_registered_model(self.name).aliases
        except MlflowException as error:
            if is_absent(error):
                return None
            raise
        if ALIAS in aliases:
            return int(aliases[ALIAS])
        return max((int(version.version) for version in self.versions()), default=None)

    def version(self, number: int | None = None) -> ModelVersion:
        """A version, by default the champion, that the user expects to exist."""
        champion = self.champion_version()
        if champion is None:
            others = [model.name for model in self.store.client.search_registered_models(max_results=10)]
            raise InputError(
                f'No model "{self.name}" is registered.',
                f"Registered models: {', '.join(others)}." if others else "Launch one with dechurn train.",
            )
        try:
            return self.store.client.get_model_version(self.name, str(champion if number is None else number))
        except MlflowException as error:
            if not is_absent(error) and error.error_code != "INVALID_PARAMETER_VALUE":
                raise
            raise InputError(
                f"{self.name} has no version {number}.",
                f"Its versions are {', '.join(str(version.version) for version in self.versions())}.",
            ) from error

    def load(self, number: int | None = None) -> Champion:
        version = self.version(number)
        what = f"{self.name} version {version.version}"
        with TemporaryDirectory(prefix="dechurn-") as scratch:
            try:
                folder = self.store.download(f"models:/{self.name}/{version.version}", Path(scratch))
                data = folder / "data" / DATA_FOLDER
                model, card = load_model(data), load_card(data)
            except DechurnError:
                raise
            except Exception as error:
                raise DechurnError(
                    f"Cannot load {what}: {type(error).__name__}: {error}",
                    "Restore its files and the libraries in its requirements.txt.",
                ) from error
        return Champion(self.name, int(version.version), model, card, self._memory(version))

    def _memory(self, version: ModelVersion) -> RowMemory | None:
        client = self.store.client
        if PREFIX + "format" not in version.tags or not version.run_id:
            return None
        if ROWS_FILE not in {artifact.path for artifact in client.list_artifacts(version.run_id)}:
            return None
        with TemporaryDirectory(prefix="dechurn-") as scratch:
            return load_rows(Path(client.download_artifacts(version.run_id, ROWS_FILE, scratch)))

    def promote(self, run: Run, model_uri: str, outcome: Outcome) -> Outcome:
        """Register a candidate and make it the champion, provided that its anchor still is.

        The version is created as "pending" and carries its decision, so `recover` can finish the
        job after a crash.
        """
        client = self.store.client
        with self.store.lock(self.name):
            self._recover()
            newest = max((int(version.version) for version in self.versions()), default=0)
            if self.champion_version() != outcome.anchor_version:
                raise StaleAnchor
            self._create_model()
            facts = outcome.model_dump(include={"decision", "reason", "anchor_version"})
            anchored = f"Anchor: version {outcome.anchor_version}. " if outcome.anchor_version else ""
            version = client.create_model_version(
                self.name,
                model_uri,
                run_id=run.id,
                tags=tags(format=FORMAT, state="pending", **facts),
                description=f"{outcome.decision.capitalize()}. {anchored}{outcome.reason}",
            )
            # The lock covers one home. Version numbers settle a race with another machine.
            if any(newest < int(rival.version) < int(version.version) for rival in self.versions()):
                client.delete_model_version(self.name, version.version)
                raise StaleAnchor
            return self._complete(version)

    def recover(self) -> int | None:
        """Finish a promotion that a crash interrupted, and return the champion's version."""
        with self.store.lock(self.name):
            self._recover()
            return self.champion_version()

    def _recover(self) -> None:
        for version in self.versions():
            if version.tags.get(PREFIX + "state") == "pending":
                anchor = int(version.tags.get(PREFIX + "anchor_version", 0))
                if self.champion_version() in (anchor, int(version.version)):
                    self._complete(version)
                else:  # somebody has chosen another champion since
                    self._mark(version.version, state="abandoned")

    def _complete(self, version: ModelVersion) -> Outcome:
        client = self.store.client
        client.set_registered_model_alias(self.name, ALIAS, version.version)
        facts = {name: version.tags.get(PREFIX + name) for name in ("decision", "reason", "anchor_version")}
        outcome = Outcome.model_validate({"model": self.name, "version": version.version, **facts})
        Run(self.store, str(version.run_id), self.store.experiment(self.name)).conclude(outcome)
        self._mark(version.version, state="registered")
        return outcome

    def _mark(self, version: int | str, **facts: object) -> None:
        for name, value in tags(**facts).items():
            self.store.client.set_model_version_tag(self.name, str(version), name, value)

    def _create_model(self) -> None:
        try:
            self.store.client.create_registered_model(
                self.name, description=f"Managed by dechurn. Serve models:/{self.name}@{ALIAS}."
            )
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
