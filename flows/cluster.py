"""Run chains on an existing Dask cluster. Each worker gets the table once, and needs none of our files."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit
from uuid import uuid4

from distributed import SchedulerPlugin, WorkerPlugin, get_worker
from prefect_dask.task_runners import DaskTaskRunner

from churn_core import __version__
from churn_core.cluster.connection import CONNECT_SECONDS, WORKER_SECONDS, cannot_load, require_version, unreachable
from churn_core.learners.pickling import pickle_portably
from churn_core.learners.solver import Scores
from churn_core.method.chain import ChainSolver
from churn_core.method.training_set import TrainingSet
from churn_core.method.workers import one_native_thread
from churn_core.progress import progress

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


class _Table(WorkerPlugin):
    """The training set, as a plugin. The scheduler sends it to every worker, even those that join or restart later."""

    def __init__(self, data: TrainingSet) -> None:
        self.pickled, self.version = pickle_portably(data)[0], __version__

    def setup(self, worker: Any) -> None:
        require_version(self.version)
        self.data = pickle.loads(self.pickled)
        self.solver = self.data.solver()
        del self.pickled


class _TableOwner(SchedulerPlugin):
    """A plugin that removes a run's table from the cluster once its client is gone, which a killed run cannot do."""

    def __init__(self, client: str, table: str) -> None:
        self.client, self.table, self.name = client, table, f"{table}-owner"

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.loop.add_callback(self._remove, scheduler)

    async def _remove(self, scheduler: Any) -> None:
        scheduler.remove_plugin(self.name)
        if self.table in scheduler.worker_plugins:
            await scheduler.unregister_worker_plugin(None, self.table)


class _WorkerSolver:
    """A solver that is sent with each task, and finds the table on the worker that runs it."""

    def __init__(self, plugin: str) -> None:
        self.plugin = plugin

    @property
    def data(self) -> TrainingSet:
        return get_worker().plugins[self.plugin].data  # type: ignore[attr-defined]

    def step(self, *step: Any) -> Scores:
        with one_native_thread():
            return get_worker().plugins[self.plugin].solver.step(*step)  # type: ignore[attr-defined]


@contextmanager
def cluster(address: str, data: TrainingSet) -> Iterator[tuple[Any, ChainSolver]]:
    """Send the training set to the cluster, and yield the task runner and a solver for its tasks."""
    with DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_SECONDS}) as runner:
        try:
            client = runner.client
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except (OSError, ValueError) as error:
            raise unreachable(address, error) from error
        remote = any(urlsplit(worker).hostname not in _LOOPBACK for worker in client.nthreads())
        if remote and urlsplit(os.environ.get("PREFECT_API_URL", "")).hostname in _LOOPBACK:
            progress().say("Workers on other machines cannot report to a Prefect on 127.0.0.1: set PREFECT_API_URL.")
        name = f"dechurn-{uuid4()}"
        try:
            try:
                client.register_plugin(_TableOwner(client.id, name))
                client.register_plugin(_Table(data), name=name)
            except Exception as error:
                raise cannot_load(error) from error
            yield runner, _WorkerSolver(name)
        finally:
            with suppress(Exception):  # the cluster may be gone
                client.unregister_worker_plugin(name)
