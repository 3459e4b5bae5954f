"""Start a deployment's ticks (its scheduled flow runs) one at a time, and close the runs that died.

Prefect's concurrency limit cannot do this: its slot is in the database and its lease in the server's memory, so a
server that stops during a run keeps the slot for good. Here, only a run that is shown to be alive blocks a tick.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import FlowRunResponse, SetStateStatus
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed, Pending

from churn_core.config import home
from churn_core.deployments import scheduled_run
from churn_core.errors import DechurnError, told
from churn_core.flows.train import SCHEDULED_MODEL
from churn_core.registry.attempts import count_failure
from churn_core.registry.connection import open_store
from churn_core.registry.registered_model import Registry
from churn_core.runtime.masking import without_secrets

SILENT_SECONDS = 60  # after which another home's run counts as dead
BEAT_SECONDS = 10
STOPPED = "Its schedule was stopped."
PAGE = 200  # the most runs that Prefect lists at once


@dataclass
class Ticks:
    client: SyncPrefectClient
    model: str
    config: str
    folder: Path  # from schedule_lock, so no other process of this home starts these runs
    private_folder: Path | None  # of the Prefect server, if it is our own
    say: Callable[[str, str], None]
    current: tuple[UUID, subprocess.Popen[bytes]] | None = None
    beaten: float = 0
    # For each run of another home: its last update in Prefect, when we saw that, and whether we have seen it change.
    others: dict[UUID, tuple[datetime | None, float, bool]] = field(default_factory=dict)

    def poll(self, *deployments: UUID) -> None:
        """Check on the current run, close dead runs, and start or cancel the deployments' runs that are due.

        It is safe to repeat after a failure at any point.
        """
        self._follow()
        self._close_dead(deployments)
        # Oldest first. Asking in this way also has Prefect show the deployment as ready.
        due = self.client.get_scheduled_flow_runs_for_deployments(list(deployments), datetime.now(UTC))
        ticks = [run for run in due if _is_tick(run)]
        busy = self.current or any(alive for _, _, alive in self.others.values())
        surplus = ticks if busy else ticks[:-1]  # a manually started run is never cancelled, and waits its turn
        self._cancel(surplus, "a run was in progress" if busy else "a later one was due")
        backlog = len(due) >= PAGE and surplus
        if due and not (busy or backlog or self.others):  # else wait for the backlog or the other runs to clear
            self._start(next(run for run in due if run not in surplus))

    def any_to_come(self, deployment: UUID) -> bool:
        return bool(self._runs([deployment], "SCHEDULED", limit=1))

    def kill(self) -> None:
        if self.current:
            self.current[1].kill()
            self.current[1].wait()

    def close(self, why: str) -> None:
        """Record and report the end of the current run, whose process is gone.

        `why` is the message if the run recorded no final state itself.
        """
        if self.current:
            try:
                self._end(self.client.read_flow_run(self.current[0]), why)
            except ObjectNotFound:
                self.say("Cancelled", "The run was deleted in Prefect.")
            self.current = None

    def _follow(self) -> None:
        if not self.current:
            return
        run, process = self.current
        try:
            state = self.client.read_flow_run(run).state
            if state and (state.is_cancelling() or state.is_cancelled()):
                self.kill()
            elif time.monotonic() - self.beaten > BEAT_SECONDS:  # any update tells other homes that it is alive
                self.client.update_flow_run(run, infrastructure_pid=str(process.pid))
                self.beaten = time.monotonic()
        except ObjectNotFound:
            self.kill()
        if (code := process.poll()) is not None:
            self.close(f"Its process was killed by signal {-code}." if code < 0 else f"Its process exited with {code}.")

    def _close_dead(self, deployments: Sequence[UUID]) -> None:
        before, self.others, now = self.others, {}, time.monotonic()
        note = self.folder / "last-run"
        for run in self._runs(deployments, "PENDING", "RUNNING", "CANCELLING"):
            if self.current and run.id == self.current[0]:
                continue
            updated, since, alive = before.get(run.id, (run.updated, now, False))
            if updated != run.updated:
                since, alive = now, True
            ours = self.private_folder or (note.exists() and note.read_bytes() == _ownership_note(run.id))
            if ours or now - since > SILENT_SECONDS:
                self._end(run, "Its schedule was killed.")
            else:
                self.others[run.id] = run.updated, since, alive

    def _start(self, run: FlowRunResponse) -> None:
        if _is_tick(run) and run.parameters != (saved := self._saved_parameters(run)):
            self.client.update_flow_run(run.id, parameters=saved)
        note = self.folder / "last-run"
        note.write_bytes(_ownership_note(run.id))
        if self.client.set_flow_run_state(run.id, Pending()).status != SetStateStatus.ACCEPT:
            note.unlink()  # another home took it
            return
        arguments = [run.id, os.getpid(), self.folder / "run.lock", self.private_folder or ""]
        process = subprocess.Popen(
            [sys.executable, "-m", scheduled_run.__name__, *map(str, arguments)],
            env={**os.environ, "DECHURN_HOME": str(home()), "PYTHONSAFEPATH": "1", SCHEDULED_MODEL: self.model},
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the scheduler, which records it
        )
        self.current = run.id, process

    def _saved_parameters(self, tick: FlowRunResponse) -> dict[str, Any]:
        """Return a tick's parameters as the deployment has them now.

        The tick may have been created before an edit, or before the config was moved.
        """
        deployment = self.client.read_deployment(cast(UUID, tick.deployment_id))
        own = (each.parameters for each in deployment.schedules if tick.created_by and each.id == tick.created_by.id)
        return deployment.parameters | next(own, {}) | {"config": self.config}

    def _end(self, run: FlowRun, why: str) -> None:
        state: State[Any] | None = run.state
        if not (state and state.is_final()):
            cancelled = state and state.is_cancelling()
            state = Cancelled(message="It was cancelled in Prefect.") if cancelled else Crashed(message=why)
            self.client.set_flow_run_state(run.id, state, force=True)
        self.say(str(state.name), state.message or "")
        if state.is_crashed() and not run.start_time and why != STOPPED and "config" in run.parameters:  # a train run
            self._count(state.message or why)

    def _count(self, why: str) -> None:
        """Record a failure in the model's history, for a run that crashed before its flow could do so."""
        try:
            with open_store() as store:
                count_failure(Registry(store, self.model), without_secrets(why).partition("\n")[0][:300])
        except (OSError, DechurnError) as error:
            self.say("Warning", f"The history does not count that run: {told(error)}.")

    def _cancel(self, ticks: list[FlowRunResponse], why: str) -> None:
        for tick in ticks:
            with suppress(ObjectNotFound):
                self.client.set_flow_run_state(tick.id, Cancelled(message=f"Not started: {why}."))
        if ticks:
            self.say("Cancelled", f"{len(ticks)} tick{'s' * (len(ticks) > 1)} not started: {why}.")

    def _runs(self, deployments: Sequence[UUID], *states: str, limit: int | None = None) -> list[FlowRun]:
        wanted = FlowRunFilter.model_validate(
            {"deployment_id": {"any_": deployments}, "state": {"type": {"any_": states}}}
        )
        return self.client.read_flow_runs(flow_run_filter=wanted, limit=limit)


def _is_tick(run: FlowRunResponse) -> bool:
    """Return whether the schedule created this run, rather than a user's Custom run or retry."""
    return run.auto_scheduled and not run.run_count


def _ownership_note(run: UUID) -> bytes:
    """Return the content of the file that says that this home started `run`.

    It includes the home's path, so that a copy of a home does not take the original's live run for its own dead one.
    """
    return os.fsencode(f"{run} {home()}")
