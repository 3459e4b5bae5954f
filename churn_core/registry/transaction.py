"""Record a decision and apply it. Every command that decides goes through this module.

Under the model's lock, the decision's entry is written to the ledger. Its effects follow: the version, the alias, the
tags and the run. Each is idempotent, so whoever takes the lock next finishes what a failure left undone.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from shlex import quote

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from churn_core.config import CANDIDATE
from churn_core.errors import DechurnError, told
from churn_core.findings import Finding, finding, note
from churn_core.outcome import Outcome
from churn_core.progress import progress
from churn_core.registry.approvals import latest_submission, requires_approval, waiting_for_approval
from churn_core.registry.archive import read_ledger
from churn_core.registry.candidate_versions import sync_candidate
from churn_core.registry.connection import current_user, separate_registry
from churn_core.registry.failures import STORE_ERRORS, explained, is_store_failure, status_of
from churn_core.registry.ledger import LEDGER, Entry
from churn_core.registry.locations import LINEAGE, about_location
from churn_core.registry.lock import Lock, locked
from churn_core.registry.packaging import in_danger, is_stored
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import PREFIX, Run, prefixed
from churn_core.registry.state import ALIAS, RegistryState
from churn_core.registry.version_pages import answered_description, first_description, first_tags, record_of
from churn_core.registry.versions import AWAITING, RECORD, is_finished, tag
from churn_core.report.wording import outcome_of, with_notes

_FAULTS = (OSError, DechurnError, *STORE_ERRORS)
_CHECK = "Check that MLflow is reachable and has disk space, then"


class StaleAnchor(DechurnError):
    """The champion changed while a command was working from it."""


@dataclass(eq=False)
class RegistryTransaction:
    """Write access to a model while its lock is held. `state` holds no unfinished decision."""

    registry: Registry
    lock: Lock
    state: RegistryState
    finished: list[Entry] = field(default_factory=list)  # interrupted decisions that it found and finished

    def decide(
        self, run: Run, outcome: Outcome, seen: RegistryState | None = None, source: Entry | None = None
    ) -> Outcome:
        """Record an outcome and carry it out. Raise `StaleAnchor` if `seen`, the state that it rests on, is stale.

        A promotion with no version registers the model of `source`, or else the run's own. So does a decision that
        leaves it waiting for approval, and the approval then moves the alias to that version.
        """
        now = self.state
        if seen and now.invalidates(seen):
            champion = f"version {now.clear_champion}" if now.clear_champion else "no version"
            raise StaleAnchor(
                f"Somebody else changed {now.name} meanwhile, so this command decided nothing.",
                f"The champion is now {champion}. "
                f"See dechurn history --model {quote(now.name)} before you run it again.",
            )
        outcome = _with_lapse(outcome, waiting_for_approval(now), source)
        outcome = _with_bypass(outcome, run) if requires_approval(now) else outcome
        made = source.model_dump(include={"candidate", "model_uri", "candidate_key"}) if source else {}
        entry = Entry.of(run.tags | made | dict(outcome) | {"run_id": run.id, "time": datetime.now(UTC)})
        entry = entry.changed(user=current_user())
        entry = entry.changed(number=now.ledger[-1].number + 1 if now.ledger else 1, restores=bool(outcome.version))
        entry = entry.changed(lineage=now.lineage, registry=separate_registry())
        if entry.promotes and (entry.candidate_version or 0) in now.versions:
            entry = entry.changed(version=entry.candidate_version)
        serving = entry.version if entry.changes_champion else now.clear_champion
        dangers = in_danger(self.registry.store, now.versions.get(serving or 0))
        try:
            if (entry.promotes or entry.decision == AWAITING) and now.lineage is None:
                entry = entry.changed(lineage=self._create_model())
            self._link(entry.lineage)
            self.write(entry)
            entry = self._carry_out(entry)
        except Exception as error:
            if not (isinstance(error, _FAULTS) or is_store_failure(error)):
                raise
            entry = self._after_fault(entry, error)
        if entry.decision != outcome.decision:
            raise StaleAnchor(entry.reason, f"See dechurn history --model {quote(now.name)} before you run it again.")
        outcome = outcome.updated(version=entry.version, candidate_version=entry.candidate_version)
        return with_notes(outcome, *self._notes(entry), *dangers)

    def _notes(self, entry: Entry) -> Iterator[Finding]:
        if entry.model_uri:
            yield from about_location(self.registry.store.uri, self.lock.root)
        if entry.version and (other := self.state.other_in_production(entry.version)):
            yield note("other-version-in-production", other=other, version=entry.version, alias=ALIAS)

    def _link(self, lineage: int | None) -> None:
        """Tag the experiment with the registered model's creation time, so that either can be found after a rename."""
        if lineage and self.lock.lineage != str(lineage):
            self.registry.store.client.set_experiment_tag(self.lock.experiment, LINEAGE, lineage)

    def write(self, entry: Entry) -> None:
        self.lock.confirm()
        LEDGER.put(self.registry.store, self.lock.experiment, entry.id, entry)

    def catch_up(self, resuming: str | None) -> None:
        """Write the decisions that the ledger lacks, and finish any that were interrupted."""
        for entry in _unwritten(self.registry, self.state):
            self.registry.records(entry.id).gather()
            self.write(entry)
        for entry in self.state.unfinished:
            self.finished.append(entry := self._carry_out(entry.changed(resumed=entry.kind != resuming)))
            if entry.version:
                progress().say(f"Finished an interrupted {entry.kind}: it made version {entry.version} the champion.")
        if self.finished:
            self.state = self._read_again()
        if _mistagged(self.state):
            self._sync_tags(self.state, None)
            self.state = self._read_again()

    def _carry_out(self, entry: Entry) -> Entry:
        store = self.registry.store
        if entry.changes_champion and not entry.moved:
            entry = self._change_champion(entry)
        if entry.decision == AWAITING and not entry.candidate_version:
            entry = self._submit(entry)
        if entry.moved:
            self._sync_tags(now := self._read_again(), entry if entry.restores else None)
            if entry.kind == "approve" and (approved := now.versions.get(entry.version or 0)):
                self._show_approval(approved, entry)
        last = latest_submission(self.state)  # the alias is a user's own, unless the model has had a submission
        concerned = last and (last.state == "waiting" or CANDIDATE in self.state.aliases)
        if concerned or entry.decision == AWAITING or entry.kind == "reject":
            sync_candidate(store, self._read_again())
        Run(store, entry.id, self.lock.experiment).conclude(entry)
        self.write(entry := entry.changed(done=True))
        return entry

    def _change_champion(self, entry: Entry) -> Entry:
        now, client = self._read_again(), self.registry.store.client
        own = now.versions.of_decision(entry.id)
        if own and not entry.version:
            self.write(entry := entry.changed(version=int(own.version)))
        if why := self._obstacle(entry, now):
            if own:
                self._mark(own, state="abandoned")
            return entry.dropped(why)
        if not entry.version:
            self.lock.confirm()
            self.write(entry := entry.changed(version=int(self._register(entry).version)))
        self.lock.confirm()
        client.set_registered_model_alias(now.name, ALIAS, str(entry.version))
        self.write(entry := entry.changed(moved=True, in_force=datetime.now(UTC)))
        return entry

    def _submit(self, entry: Entry) -> Entry:
        """Register a candidate that awaits approval, unless people have deleted it or its registered model."""
        now = self._read_again()
        own = now.versions.of_decision(entry.id)
        if not own and (entry.lineage != now.lineage or not is_stored(self.registry.store, entry.model_id)):
            return entry
        self.lock.confirm()
        self.write(entry := entry.changed(candidate_version=int((own or self._register(entry)).version)))
        return entry

    def _show_approval(self, version: ModelVersion, entry: Entry) -> None:
        client = self.registry.store.client
        self._mark(version, decision=entry.decision, decision_run=entry.id)
        client.set_model_version_tag(version.name, version.version, RECORD, record_of(entry))
        client.update_model_version(version.name, version.version, answered_description(version, entry))

    def _obstacle(self, entry: Entry, now: RegistryState) -> Finding | None:
        """Return the change that somebody made in MLflow since the decision and that blocks it, or None."""
        if entry.lineage != now.lineage:
            return finding("registered-model-deleted")
        if entry.version and entry.version == now.aliases.get(ALIAS):
            return None
        if entry.version and entry.version not in now.versions:
            return finding("version-deleted", version=entry.version)
        if now.is_archived(entry.version):
            return finding("version-archived", version=entry.version)
        if not entry.version and not is_stored(self.registry.store, entry.model_id):
            return finding("candidate-deleted")
        champion = now.clear_champion
        if champion is None and entry.anchor_version and entry.kind in ("train", "review", "promote", "approve"):
            return None if entry.restores else finding("champion-gone", version=entry.anchor_version)
        if champion and champion not in (entry.anchor_version, entry.version):
            return finding("champion-changed", version=champion)
        return None

    def _register(self, entry: Entry) -> ModelVersion:
        self.registry.records(str(entry.candidate)).note_registration(entry.id)
        return self.registry.store.client.create_model_version(
            self.registry.name,
            str(entry.model_uri),
            run_id=entry.candidate,
            model_id=entry.model_id,
            tags=first_tags(entry),
            description=first_description(entry),
        )

    def _sync_tags(self, now: RegistryState, restoration: Entry | None) -> None:
        """Update the versions' tags to match the ledger."""
        if champion := now.versions.get(now.aliases.get(ALIAS, 0)):
            if tag(champion, "rolled_back"):
                self._unmark(champion, "rolled_back")
            if not is_finished(champion):
                self._unmark(champion, "state")
        if restoration is None:
            return
        for number in sorted(now.withdrawn):
            if (version := now.versions.get(number)) and not tag(version, "rolled_back"):
                self._mark(version, rolled_back=_why_withdrawn(number, restoration))

    def _mark(self, version: ModelVersion, **tags: object) -> None:
        for name, value in prefixed(**tags).items():
            self.registry.store.client.set_model_version_tag(version.name, version.version, name, value)

    def _unmark(self, version: ModelVersion, name: str) -> None:
        """Delete a version's tag.

        A user with only edit permission may not delete tags. The tag is then emptied, which readers treat as deleted.
        """
        try:
            self.registry.store.client.delete_model_version_tag(version.name, version.version, PREFIX + name)
        except MlflowException as error:
            if status_of(error) != 403:
                raise
            self._mark(version, **{name: ""})

    def _read_again(self) -> RegistryState:
        """Read the registry state again, once it shows all of this process's writes."""
        self.lock.await_own_writes()
        return self.registry.state()

    def _create_model(self) -> int:
        client, name = self.registry.store.client, self.registry.name
        try:
            client.create_registered_model(name, description=f"Managed by dechurn. Serve models:/{name}@{ALIAS}.")
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        return self.registry.store.once_visible(client.get_registered_model, name).creation_timestamp

    def _after_fault(self, entry: Entry, error: Exception) -> Entry:
        """Return the stored entry if it was completed after all, or else raise an error that says what took effect.

        The state is read again, since a write that reports a failure may have succeeded.
        """
        now = None
        with suppress(*_FAULTS):
            now = self._read_again()
        stored = next((each.whole for each in now.ledger if each.id == entry.id), None) if now else None
        if stored and stored.done:
            return stored
        uri = self.registry.store.uri
        failure = error if isinstance(error, DechurnError) else explained(uri, error)
        cause = failure.cause if failure else f"MLflow at {uri} failed: {told(error)}"
        remedy = f"{failure.remedy} Then" if failure and status_of(error) in (401, 403) else _CHECK
        raise DechurnError(cause, _what_holds(entry, stored, now, remedy)) from None


def _why_withdrawn(number: int, restoration: Entry) -> str:
    """A rollback's reason concerns the version that was the champion, and not those that it passed over."""
    if number != (restoration.anchor_version or number):
        return f"The earlier version {restoration.version} was restored."
    return restoration.reason if restoration.kind == "rollback" else f"Version {restoration.version} took its place."


def _with_lapse(outcome: Outcome, waiting: Entry | None, source: Entry | None) -> Outcome:
    """Add a warning if this decision ends another candidate's wait for approval."""
    other_champion = outcome.promotes if outcome.version is None else outcome.version != outcome.anchor_version
    if not waiting or (source and source.id == waiting.id) or not (other_champion or outcome.decision == AWAITING):
        return outcome
    run, time = str(waiting.candidate)[:8], f"{waiting.time:%Y-%m-%d %H:%M}"
    lapse = finding("approval-lapses", run=run, time=time, replaced=outcome.decision == AWAITING)
    return outcome_of(outcome.with_notes(lapse))


def _with_bypass(outcome: Outcome, run: Run) -> Outcome:
    """Add a warning if this decision ends the need for approval, or puts a new model in use without one."""
    if run.tags.get("approval") == "off":
        return outcome_of(outcome.with_notes(finding("approval-turned-off")))
    if outcome.promotes and not (outcome.version or outcome.candidate_version):
        return outcome_of(outcome.with_notes(finding("approval-overridden")))
    return outcome


def _what_holds(entry: Entry, stored: Entry | None, now: RegistryState | None, first: str) -> str:
    again = "run the command again"
    if entry.restores:  # naming the version keeps a rerun from going back a step further
        how = "rollback --to" if entry.kind == "rollback" else "promote --version"
        again = f"run dechurn {how} {entry.version} --model {quote(entry.model)}"
    remedy = f"{first} {again}"
    if now is None:
        return f"Whether this decision took effect is unknown; dechurn history will tell. {remedy}."
    champion = now.clear_champion
    if stored is None:
        return f"Nothing was decided{f', and version {champion} is still the champion' if champion else ''}. {remedy}."
    state = f"The decision ({stored.decision}) is recorded"
    if stored is now.waiting:
        state += ", but not in force yet" + (f": version {champion} is still the champion" if champion else "")
    elif stored.version:
        state += f", and version {stored.version} is the champion now"
    return f"{state}. {remedy} to finish it, as any command that decides would."


def _unwritten(registry: Registry, state: RegistryState) -> list[Entry]:
    written = {entry.id for entry in read_ledger(registry.store.find_experiment(registry.name))}
    return [entry.whole for entry in state.ledger if entry.id not in written]


def _mistagged(state: RegistryState) -> bool:
    """Return whether the champion is still tagged as rolled back, because it was given the alias by hand."""
    champion = state.versions.get(state.aliases.get(ALIAS, 0))
    return bool(champion and tag(champion, "rolled_back"))


@contextmanager
def begin_transaction(registry: Registry, resuming: str | None = None) -> Iterator[RegistryTransaction]:
    """Take the model's lock, finish any interrupted decision, and yield the transaction.

    `resuming` is the kind of unfinished decision that this command reports as its own.
    """
    with locked(registry.store, registry.name) as lock:
        transaction = RegistryTransaction(registry, lock, registry.state())
        transaction.catch_up(resuming)
        yield transaction


def settled(registry: Registry, resuming: str | None = None) -> tuple[RegistryState, list[Entry]]:
    """Finish any interrupted decisions, and return the registry state and the entries that were finished.

    It takes the lock and writes only if there is something to finish.
    """
    now = registry.state()
    if not (now.unfinished or _unwritten(registry, now) or _mistagged(now)):
        return now, []
    with begin_transaction(registry, resuming) as transaction:
        return transaction.state, transaction.finished
