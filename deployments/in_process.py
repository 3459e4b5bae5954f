"""Run flows inside the caller's process, any number of times, and leave its settings as they were.

That process may have imported Prefect or MLflow already, and may be running an event loop.
"""

import atexit
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, chdir, contextmanager, nullcontext
from contextvars import copy_context
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from churn_core.config import home
from churn_core.deployments.environment import defaults, variables
from churn_core.deployments.messages import Lines, reporting_to
from churn_core.deployments.prefect_settings import team_url
from churn_core.deployments.prefect_workers import release_stopped_workers
from churn_core.deployments.running import flush
from churn_core.deployments.servers import PrefectServer, own_server
from churn_core.privacy import make_home
from churn_core.tables.downloads import downloading_once
from churn_core.thread_pools import within_cores

_one_call = threading.RLock()  # calls take turns, since all threads share the environment variables
_servers: dict[Path, PrefectServer] = {}  # by home. They stay up for the next call.
_to_stop = ExitStack()
atexit.register(_to_stop.close)


@contextmanager
def isolated_call() -> Iterator[None]:
    """Set up the process for one Python API call, and restore it afterwards.

    This sets the environment variables, reports progress and pauses autologging. Calls from several threads take turns.
    """
    with _one_call, variables(**_defaults()), reporting_to(Lines()), downloading_once():
        make_home()
        from churn_core.registry.autologging import autologging_paused

        with autologging_paused(), within_cores():
            yield


@contextmanager
def flows_in_process(flows: str) -> Iterator[ModuleType]:
    """Yield a module of churn_core.flows, ready to run.

    Use it inside `isolated_call`. Inside one of the caller's own Prefect flows, dechurn's flows run as subflows.
    """
    from prefect.context import FlowRunContext, TaskRunContext

    server = None if FlowRunContext.get() or TaskRunContext.get() else _server()
    module = import_module(f"churn_core.flows.{flows}")  # while the server starts
    try:
        with _talking_to(server) if server else nullcontext():
            yield module
    finally:
        release_stopped_workers()


def _defaults() -> dict[str, str]:
    """Return the default environment variables, without the logging levels.

    Those are read at import, and would permanently silence the caller's own use of the libraries.
    """
    return {name: value for name, value in defaults().items() if "_LOGGING_" not in name}


def _server() -> PrefectServer:
    if team := team_url():
        return PrefectServer(team.value, source=team.source)
    server = _servers.get(home())
    if not (server and server.process and server.process.poll() is None and server.log and server.log.exists()):
        server = _servers[home()] = _to_stop.enter_context(own_server())
    return server


@contextmanager
def _talking_to(server: PrefectServer) -> Iterator[None]:
    with (
        variables(**server.variables),
        _fresh_settings(server),
        _quiet("prefect"),
        _quiet("EventsWorker"),
        _quiet("APILogWorker"),
    ):
        server.wait()
        try:
            yield
        finally:
            with ThreadPoolExecutor() as thread:  # in an event loop's own thread, Prefect would not wait
                thread.submit(copy_context().run, flush, server.log is not None).result()


def _fresh_settings(server: PrefectServer) -> AbstractContextManager[Any]:
    """Return a context with the settings that Prefect would read if it were imported now.

    For dechurn's own server, the settings files in the user's project are ignored.
    """
    from prefect.context import root_settings_context

    with chdir(server.log.parent) if server.log else nullcontext():
        return root_settings_context()


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Keep a logger off the console. Prefect's logs still go to its server."""
    logger = logging.getLogger(name)
    before, logger.propagate, sink = logger.propagate, False, logging.NullHandler()
    logger.addHandler(sink)
    try:
        yield
    finally:
        logger.removeHandler(sink)
        logger.propagate = before
