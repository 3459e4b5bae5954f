"""The model registry: who the champion is, and the safe ways to change that."""

from dataclasses import dataclass

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from churn_core.errors import DechurnError, InputError
from churn_core.models.storage import FORMAT
from churn_core.outcome import Outcome
from churn_core.tasks.store.connection import Store, is_absent
from churn_core.tasks.store.history import History
from churn_core.tasks.store.runs import PREFIX, Run, prefixed

ALIAS = "champion"


class StaleAnchor(DechurnError):
    """The champion changed while a candidate was being built on it."""

    def __init__(self, cause: str = "The champion changed during this run.", remedy: str = "Run again.") -> None:
        super().__init__(cause, remedy)


def tag(version: ModelVersion, name: str) -> str | None:
    return version.tags.get(PREFIX + name)


@dataclass(frozen=True)
class Registry:
    """One registered model."""

    store: Store
    name: str

    @property
    def history(self) -> History:
        return History(self.store, self.name)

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

    def promote(self, run: Run, outcome: Outcome, source_run: str) -> Outcome:
        """Register the model of `source_run` and make it the champion, provided that its anchor still is.

        The version is created as "pending" and carries its decision, so `recover` can finish the
        job after a crash.
        """
        client = self.store.client
        source = client.get_run(source_run).data.tags
        with self.store.lock(self.name):
            newest = max((int(version.version) for version in self.versions()), default=0)
            self._recover()
            if self.champion_version() != outcome.anchor_version:
                raise StaleAnchor
            self._create_model()
            tags = outcome.model_dump(include={"decision", "reason", "anchor_version"})
            tags |= {name: source.get(PREFIX + name) for name in ("data_fingerprint", "candidate_key")}
            anchored = f"Follows version {outcome.anchor_version}. " if outcome.anchor_version else ""
            version = client.create_model_version(
                self.name,
                source[PREFIX + "model_uri"],
                run_id=source_run,
                model_id=source[PREFIX + "model_uri"].removeprefix("models:/"),
                tags=prefixed(format=FORMAT, state="pending", decision_run=run.id, **tags),
                description=f"{outcome.decision.capitalize()}. {anchored}{outcome.reason}",
            )
            # The lock covers one home. Version numbers settle a race with another machine.
            if any(newest < int(rival.version) < int(version.version) for rival in self.versions()):
                client.delete_model_version(self.name, version.version)
                raise StaleAnchor
            self._complete(version)
        return outcome.updated(version=int(version.version))

    def restore(self, run: Run, outcome: Outcome) -> None:
        """Make an existing version the champion. The versions after it count as rolled back."""
        assert outcome.version is not None
        with self.store.lock(self.name):
            self._recover()
            if self.champion_version() != outcome.anchor_version:
                raise StaleAnchor
            for version in self.versions():
                if int(version.version) > outcome.version and not tag(version, "rolled_back"):
                    self._mark(version, rolled_back=outcome.reason)
                elif int(version.version) == outcome.version and tag(version, "rolled_back"):
                    self.store.client.delete_model_version_tag(self.name, version.version, PREFIX + "rolled_back")
            self._move_alias(outcome.version)
            run.conclude(outcome)

    def recover(self) -> int | None:
        """Finish a promotion that a crash interrupted, and return the champion's version."""
        with self.store.lock(self.name):
            self._recover()
            return self.champion_version()

    def _recover(self) -> None:
        for version in self.versions():
            if tag(version, "state") == "pending":
                if self.champion_version() in (int(tag(version, "anchor_version") or 0), int(version.version)):
                    self._complete(version)
                else:  # somebody has chosen another champion since
                    self._mark(version, state="abandoned")

    def _complete(self, version: ModelVersion) -> None:
        self._move_alias(int(version.version))
        tags = {name: tag(version, name) for name in ("decision", "reason", "anchor_version")}
        outcome = Outcome.model_validate({"model": self.name, "version": version.version, **tags})
        Run(self.store, str(tag(version, "decision_run")), self.store.experiment(self.name)).conclude(outcome)
        self._mark(version, state="registered")

    def _move_alias(self, number: int) -> None:
        self.store.client.set_registered_model_alias(self.name, ALIAS, str(number))

    def _mark(self, version: ModelVersion, **tags: object) -> None:
        for name, value in prefixed(**tags).items():
            self.store.client.set_model_version_tag(self.name, version.version, name, value)

    def _create_model(self) -> None:
        try:
            description = f"Managed by dechurn. Serve models:/{self.name}@{ALIAS}."
            self.store.client.create_registered_model(self.name, description=description)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
