"""Local Prefect and MLflow servers over the home, for when no team's servers are set."""

import os
import socket
import sqlite3
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from churn_core.addresses import HOST, local_ui
from churn_core.config import home, home_for_databases
from churn_core.deployments.environment import set_defaults, variables
from churn_core.deployments.forked_server import forked_server
from churn_core.deployments.prefect_settings import USE_LOCAL, ignore_project_files, team_url
from churn_core.errors import DechurnError, InputError, told
from churn_core.privacy import make_home

START_SECONDS = 180
_SERVER_SETTINGS = {
    "PREFECT_API_DATABASE_MIGRATE_ON_START": "false",  # prefect_server.migrate does it under a lock
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # whole seconds: less makes it spin
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
}
# Switches, one of them private, that leave out the UI and the scheduler, for a quicker start.
_ONE_SHOT = {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",  # which would import every Prefect integration
    "PREFECT_UI_ENABLED": "0",
    "PREFECT__SERVER_EPHEMERAL": "1",
}


@dataclass(frozen=True)
class PrefectServer:
    api_url: str
    log: Path | None = None  # None for a team's server
    process: subprocess.Popen[bytes] | None = None
    source: str = "dechurn"  # where the URL is set

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that point Prefect at this server."""
        if self.log is None:
            return {"PREFECT_API_URL": self.api_url}
        return {
            "PREFECT_API_URL": self.api_url,
            "PREFECT_UI_URL": f"{local_ui('prefect')}/v2",  # for links. Without v2 they open its older UI.
            "PREFECT_HOME": str(self.log.parent),
            "PREFECT_PROFILE": "ephemeral",  # Prefect's default
            "PREFECT_PROFILES_PATH": str(self.log.with_name("profiles.toml")),
        }

    @property
    def ui_url(self) -> str:
        if self.log is None:  # Prefect Cloud's UI is on another host
            from prefect.settings import get_current_settings

            return str(get_current_settings().ui_url).rstrip("/").removesuffix("/api")
        return self.api_url.removesuffix("/api")

    def wait(self) -> None:
        """Block until the server answers. A local server's socket queues the request while it starts."""
        if self.log is None:
            self._check_team_server()
            return
        try:
            urllib.request.urlopen(f"{self.api_url}/health", timeout=START_SECONDS).close()
        except OSError as error:
            last = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise DechurnError(
                f"The local Prefect server did not start: {last or error}",
                f"Check the disk space, and see {self.log}.",
            ) from error

    def check_alive(self) -> None:
        if self.process and (code := self.process.poll()) is not None:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
            raise DechurnError(f"The local Prefect server {how}.", f"See {self.log}, and start this command again.")

    def raise_if_unauthorized(self, error: Exception) -> None:
        """Raise if `error` is the server's refusal of the credentials."""
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403):
            raise DechurnError(
                f"Prefect at {self.api_url} (from {self.source}) refused the credentials.",
                f"Set PREFECT_API_KEY or PREFECT_API_AUTH_STRING for that server, or {USE_LOCAL}.",
            ) from None

    def _check_team_server(self) -> None:
        from prefect.client.orchestration import get_client

        try:
            with get_client(sync_client=True) as client:
                client.read_flows(limit=1)  # its health check passes without credentials, and on a wrong path
        except Exception as error:
            self.raise_if_unauthorized(error)
            raise DechurnError(
                f"Cannot reach Prefect at {self.api_url} (from {self.source}): {told(error)}.",
                f"Start that server, or {USE_LOCAL}.",
            ) from None  # its text may hold the URL's password


def listen(port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}", f"Choose another with {flag}.") from error


def usual_port(port: int) -> int:
    """Return `port` if it is free, or else 0, which asks the system for any free port."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return 0
    return port


@contextmanager
def prefect_server(port: int = 0, *, full: bool = False, fork: bool = False) -> Iterator[PrefectServer]:
    """Yield the team's server if one is set, or else start a local one in the home.

    `full` adds the UI and the scheduler. Enter this before importing Prefect: it reads its settings once, and the
    server starts during the import. `fork` costs less, but see `forked_server`.
    """
    set_defaults()
    make_home()
    team = team_url()
    chosen = nullcontext(PrefectServer(team.value, source=team.source)) if team else own_server(port, full, fork)
    with chosen as server, variables(**server.variables):
        if server.log:
            ignore_project_files(server.log.parent)
        yield server


@contextmanager
def own_server(port: int = 0, full: bool = False, fork: bool = False) -> Iterator[PrefectServer]:
    """Start a local Prefect server in the home, without waiting for it. Only a fork imports Prefect here."""
    folder = home_for_databases() / "prefect"
    folder.mkdir(exist_ok=True)
    log = folder / "server.log"
    with ExitStack() as to_stop:
        with listen(port, "--prefect-port") as listener:
            port = listener.getsockname()[1]
            server = PrefectServer(f"http://{HOST}:{port}/api", log)
            ui = {"PREFECT_UI_API_URL": server.api_url, "PREFECT_UI_STATIC_DIRECTORY": str(folder / "ui")}
            env = {**_SERVER_SETTINGS, **({} if full else _one_shot(folder)), **os.environ, **server.variables, **ui}
            if fork:
                with variables(**server.variables):
                    ignore_project_files(folder)
                    to_stop.enter_context(forked_server(listener, env, log))
            else:
                server = replace(server, process=(process := _start("prefect_server.py", listener, env, log)))
                to_stop.callback(process.communicate)
                to_stop.callback(process.kill)
        yield server


def _one_shot(folder: Path) -> dict[str, str]:
    """Return the settings of a server for one command. It runs automations only if the user has made any."""
    database = folder / "prefect.db"
    try:
        with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=rw", uri=True, timeout=1)) as connection:
            automated = connection.execute("SELECT 1 FROM automation").fetchone() is not None
    except sqlite3.Error:  # there is no database yet, or the user has set another
        automated = True
    return _ONE_SHOT | {"PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": str(automated)}


@contextmanager
def mlflow_server(uri: str, port: int) -> Iterator[str]:
    """Start MLflow's UI for the store at `uri`, and yield its address once it is up.

    If `uri` is a server already, it is yielded as it is.
    """
    if uri.startswith(("http", "databricks")):
        yield uri
        return
    log = home() / "mlflow-server.log"
    with listen(port, "--mlflow-port") as listener:
        port = listener.getsockname()[1]
        env = {**os.environ, "DECHURN_HOME": str(home()), "MLFLOW_TRACKING_URI": uri}
        process = _start("mlflow_server.py", listener, env | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}, log)
    try:
        try:
            urllib.request.urlopen(f"http://{HOST}:{port}/health", timeout=START_SECONDS).close()
        except OSError as error:
            raise DechurnError("The local MLflow server did not start.", f"See {log}.") from error
        yield f"http://{HOST}:{port}"
    finally:
        process.kill()
        process.communicate()


def _start(script: str, listener: socket.socket, env: dict[str, str], log: Path) -> subprocess.Popen[bytes]:
    with log.open("w") as output:
        return subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name(script)), str(listener.fileno())],
            env=env,
            cwd=log.parent,
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Ctrl-C is for the parent, which still has things to tell the server
        )
