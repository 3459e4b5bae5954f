"""Train runs that have not decided: those under way, and those that failed or were killed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from churn_core.errors import told
from churn_core.outcome import TrainRun
from churn_core.registry.lock_owner import LockOwner, this_process
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import RegistryState
from churn_core.registry.tag_records import TagRecords
from churn_core.runtime.masking import without_secrets


class _Attempt(BaseModel):
    time: datetime
    process: LockOwner
    failure: str | None = None

    def shown(self) -> TrainRun:
        if self.failure:
            return TrainRun(time=self.time, result="failed", reason=self.failure)
        alive, host = self.process.is_alive(), self.process.host
        if alive is None:
            return TrainRun(time=self.time, result="unfinished", reason=f"It is running on {host}, or was killed.")
        if alive:
            return TrainRun(time=self.time, result="running", reason="It has not decided yet.")
        return TrainRun(time=self.time, result="failed", reason="Its process was killed.")


_ATTEMPTS = TagRecords("attempt", _Attempt)


@contextmanager
def record_attempt(registry: Registry, scheduled: bool) -> Iterator[str | None]:
    """Record a train attempt in the store, and yield its id.

    The record is removed if the block succeeds. An unscheduled run of an unknown model records nothing and yields None,
    so that a mistyped first command leaves nothing behind.
    """
    store = registry.store
    if not scheduled and not store.find_experiment(registry.name):
        yield None
        return
    experiment = store.experiment(registry.name).experiment_id
    with this_process() as process:
        attempt = _Attempt(time=datetime.now(UTC), process=process)
        _ATTEMPTS.put(store, experiment, process.id, attempt)
        try:
            yield process.id
        except BaseException as error:
            attempt.failure = f"{without_secrets(told(error))}." if isinstance(error, Exception) else "It was stopped."
            with suppress(Exception):  # the first error is the one to report
                _ATTEMPTS.put(store, experiment, process.id, attempt)
                process.forget()
            raise
        with suppress(Exception):  # the ledger entry now records this run
            _clear_spent(registry, experiment)


def count_failure(registry: Registry, why: str) -> None:
    """Record a failed attempt for a run that died before it could record its own."""
    experiment = registry.store.experiment(registry.name).experiment_id
    with this_process() as process:
        process.forget()
        attempt = _Attempt(time=datetime.now(UTC), process=process, failure=why)
        _ATTEMPTS.put(registry.store, experiment, process.id, attempt)


def _clear_spent(registry: Registry, experiment: str) -> None:
    """Delete the records of attempts that reached a decision, or that predate the champion and are not running.

    Failures are counted only since the champion last changed.
    """
    state = registry.state()
    decided = {entry.attempt for entry in state.ledger}
    for id, attempt in _ATTEMPTS.read(registry.store.client.get_experiment(experiment)).items():
        overtaken = state.changes and attempt.time < state.changes[-1].time
        if id in decided or (overtaken and not attempt.process.is_alive()):
            _ATTEMPTS.drop(registry.store, experiment, id)
            attempt.process.forget()


def train_runs(registry: Registry, state: RegistryState) -> list[TrainRun]:
    """Return all train runs, whether or not they reached a decision, oldest first."""
    decided = {entry.attempt for entry in state.history}
    attempts = _ATTEMPTS.read(registry.store.find_experiment(registry.name))
    trained = (entry.whole for entry in state.history if entry.kind == "train")
    runs = [TrainRun(time=entry.time, result=entry.decision, reason=entry.reason) for entry in trained]
    runs += [attempt.shown() for id, attempt in attempts.items() if id not in decided]
    return sorted(runs, key=lambda run: run.time)
