"""Read one registered model: its versions, its ledger and who its champion is."""

import os
from collections import UserList
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from shlex import quote

from mlflow.entities import Run as StoredRun
from mlflow.entities import ViewType
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from churn_core.errors import InputError
from churn_core.legacy.decisions import RUNS_QUERY, missing_entries
from churn_core.registry.archive import AnyEntry, read_ledger, segments_of
from churn_core.registry.connection import Store, pages
from churn_core.registry.failures import status_of
from churn_core.registry.ledger import Entry
from churn_core.registry.locations import EXPERIMENTS
from churn_core.registry.records import Records
from churn_core.registry.state import ALIAS, RegistryState
from churn_core.registry.versions import Versions, facts_of


@dataclass(frozen=True)
class Registry:
    store: Store
    name: str

    def state(self) -> RegistryState:
        """Read the registry state: the model's aliases, versions and ledger.

        They are read in the reverse order of writing, so that an alias never appears without its version and entry.
        """
        model = self.store.find_model(self.name, lambda: self.store.find_experiment(self.name))
        lineage = model.creation_timestamp if model else None
        aliases = {name: int(number) for name, number in model.aliases.items()} if model else {}
        stages = {each.current_stage: int(each.version) for each in model.latest_versions or ()} if model else {}
        versions = self._versions(lineage, aliases.get(ALIAS)) if model else Versions(())
        experiment = self.store.find_experiment(self.name)
        ledger = read_ledger(experiment)
        ledger += list(
            missing_entries(
                lambda facts: Entry.of(facts | {"model": self.name}),
                lineage,
                ledger,
                [] if segments_of(experiment) else self._older_runs,  # they are copied before anything is archived
                ((version, facts_of(version)) for version in versions.recent.values()),
            )
        )
        if model is None and (last := next((entry for entry in reversed(ledger) if entry.lineage), None)):
            self._require_deleted(last)
        # Prefect searches every list in a task's arguments and result, item by item, but leaves a UserList alone.
        return RegistryState(self.name, lineage, aliases, versions, UserList(ledger), stages)

    def _versions(self, lineage: int | None, alias: int | None) -> Versions:
        """Read the champion, and the versions whose decisions are not archived. With no alias, any could be it."""

        def search(condition: str) -> Iterator[ModelVersion]:
            return pages(self.store.client.search_model_versions, f"name = '{self.name}' and {condition}")

        segments = segments_of(self.store.find_experiment(self.name)).values() if alias else ()
        last_old = max((each.last_version for each in segments if each.lineage == lineage), default=0)
        versions = Versions(search(f"version_number > {last_old}"), last_old, search)
        versions.get(alias or 0)  # now, so that the state keeps the champion as it was
        return versions

    def _require_deleted(self, last: AnyEntry) -> None:
        """Refuse a missing model that was only renamed, or that is in another registry.

        It would otherwise be launched again, without facing the gate.
        """
        if last.registry and not os.environ.get("MLFLOW_REGISTRY_URI"):
            raise InputError(
                f"{self.name} is registered at {last.registry}, but MLFLOW_REGISTRY_URI is not set.",
                "Set it to that address, or to wherever the registry is now.",
            )
        for other in pages(self.store.client.search_registered_models):
            if other.creation_timestamp == last.lineage and other.name != self.name:
                raise InputError(
                    f"The registered model {self.name} has been renamed to {other.name}.",
                    f"Pass --model {quote(other.name)}, or rename it back. To start a new {self.name}, first rename "
                    f"the experiment {EXPERIMENTS}{self.name} to {EXPERIMENTS}{other.name}.",
                )

    @cached_property
    def _older_runs(self) -> list[StoredRun]:
        if (experiment := self.store.find_experiment(self.name)) is None:
            return []
        return list(pages(self.store.client.search_runs, [experiment.experiment_id], RUNS_QUERY, ViewType.ALL))

    def champion_version(self) -> int | None:
        """Return the champion's version number. None always means that the registry has no version."""
        return self.state().champion

    def version(self, number: int | None = None) -> ModelVersion:
        """Return a version, by default the champion, and raise `InputError` if it does not exist."""
        if found := self._named(number):
            return found
        state = self.state()
        wanted = state.champion if number is None else number
        if wanted is None and state.versions.awaiting():
            raise InputError(
                f"{self.name} has no champion yet.",
                "Approve its first candidate with dechurn approve. Until then, that loads as the version candidate.",
            )
        if wanted is None or not state.versions:
            others = [model.name for model in self.store.client.search_registered_models(max_results=10)]
            others = [name for name in others if name != self.name]
            raise InputError(
                f'No model "{self.name}" is registered.',
                f"Registered models: {', '.join(others)}." if others else "Launch one with dechurn train.",
            )
        if wanted not in state.versions:
            raise InputError(
                f"{self.name} has no version {wanted}.", f"Its versions are {', '.join(map(str, state.versions))}."
            )
        return state.versions[wanted]

    def _named(self, number: int | None) -> ModelVersion | None:
        """Return the version with that number, or else the alias, if the registry answers that without the ledger."""
        client = self.store.client
        try:
            if number is not None:
                return client.get_model_version(self.name, str(number))
            found = client.get_model_version_by_alias(self.name, ALIAS)
        except MlflowException as error:
            if status_of(error) not in (400, 403, 404):
                raise
            return None
        return None if found.current_stage == "Archived" else found

    def records(self, run: str) -> Records:
        return Records(self.store, self.store.experiment(self.name).artifact_location, run)
