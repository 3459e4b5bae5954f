"""Run flows from a script or the CLI, with nothing to start first and nothing lost at exit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from operator import not_
from types import ModuleType
from typing import Any
from uuid import uuid4

from churn_core.deployments.servers import PrefectServer, prefect_server
from churn_core.progress import progress

RECORDING_SECONDS = 10


@contextmanager
def local_services(flows: str = "train") -> Iterator[ModuleType]:
    """Yield a module of churn_core.flows, ready to run against the team's servers or local ones.

    Prefect reads its settings once, so do not import it before this block, and use only one block in a process.
    A local Prefect server stops when the block ends.

    Parameters
    ----------
    flows : {"train", "review", "manage", "approval", "backtest", "benchmark"}, default="train"
        The module to import.

    Yields
    ------
    module
        The module, whose flows can be called inside the block.

    Raises
    ------
    DechurnError
        If the team's Prefect server cannot be reached, or the local one does not start.

    Examples
    --------
    >>> from churn_core.config import TrainSettings
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> frame.to_csv("tumours.csv", index=False)
    >>> with local_services() as flows:
    ...     outcome = flows.train(TrainSettings(data="tumours.csv", target="target", model="scripted", chains=0))
    >>> outcome.decision
    'launched'
    """
    with prefect_server() as server, flows_on(server, flows) as module:
        yield module


@contextmanager
def flows_on(server: PrefectServer, flows: str) -> Iterator[ModuleType]:
    """Yield a module of churn_core.flows once the server answers, and afterwards send it all that is queued."""
    progress().stage("Starting Prefect and MLflow")
    module = import_module(f"churn_core.flows.{flows}")  # while the server starts
    server.wait()
    try:
        yield module
    except Exception:
        flush(wait=server.log is not None)
        raise
    flush(wait=server.log is not None)


def flush(wait: bool) -> None:
    """Send the events and logs that Prefect's client has queued.

    With `wait`, also wait until the server has stored them, which matters if it is about to stop.
    """
    from prefect.client.orchestration import get_client
    from prefect.events import emit_event
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

    from churn_core.tasks.base import task_runs_started

    marker = f"dechurn.process.{uuid4()}"
    if wait:
        emit_event("dechurn.process.finished", {"prefect.resource.id": marker})
    EventsWorker.drain_all(timeout=RECORDING_SECONDS)
    APILogWorker.drain_all(timeout=RECORDING_SECONDS)
    started = dict(task_runs_started)
    task_runs_started.clear()  # the next call in this process may talk to another server
    if not wait:
        return
    poll = Retrying(retry=retry_if_result(not_), stop=stop_after_delay(RECORDING_SECONDS), wait=wait_fixed(0.05))
    with get_client(sync_client=True) as client, suppress(RetryError):
        poll(_recorded, client, marker, started)


def _recorded(client: Any, marker: str, task_runs: dict[str | None, int]) -> bool:
    """Return whether the server has stored the last event, and a final state for every task run started here."""

    def post(path: str, **body: Any) -> Any:
        return client.request("POST", path, json=body).json()

    ended = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
    for flow_run, started in task_runs.items():
        scope = {"flow_run_id": {"any_": [str(flow_run)]}, "state": ended}
        if post("/task_runs/count", task_runs=scope) < started:
            return False
    return bool(post("/events/filter", filter={"resource": {"id": [marker]}})["events"])
