"""Start a command's Prefect server as a fork of the command, so that what both need is imported once."""

import gc
import multiprocessing
import os
import signal
import socket
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from churn_core.deployments.local_server import serve
from churn_core.deployments.prefect_server import make_app

_SHARED = ("prefect.main", "fastapi", "sqlalchemy.orm", "sqlalchemy.dialects.sqlite", "sqlalchemy.dialects.postgresql")


@contextmanager
def forked_server(listener: socket.socket, env: Mapping[str, str], log: Path) -> Iterator[None]:
    """Serve on `listener` until the block ends, or this process does.

    A fork copies only the thread that makes it, so no other thread may hold a lock. That is known only at the start
    of a command.
    """
    for name in _SHARED:
        import_module(name)
    gc.freeze()  # a collection writes to every object, which would make both processes copy them
    reader, writer = os.pipe()
    server = multiprocessing.get_context("fork").Process(target=_serve, args=(listener, env, log, reader, writer))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of the thread that waits for Ctrl-C
        server.start()
    os.close(reader)
    try:
        yield
    finally:
        server.kill()
        server.join()
        os.close(writer)


def _serve(listener: socket.socket, env: Mapping[str, str], log: Path, reader: int, writer: int) -> None:
    """Take on what a newly started server has: its own session, signals, streams, folder and settings."""
    os.setsid()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.close(writer)
    os.dup2(reader, 0)
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    os.chdir(log.parent)
    os.environ.update(env)

    from prefect.context import refresh_global_settings_context

    refresh_global_settings_context()
    serve(make_app, listener.detach())
