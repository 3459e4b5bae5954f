"""Serve Prefect's and MLflow's UIs together, and keep the links between them alive when their ports change."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import httpx
from filelock import FileLock, Timeout

from churn_core.addresses import HOST, USUAL_PORTS, Ui, local_ui, remember_port
from churn_core.config import home
from churn_core.deployments.servers import PrefectServer, mlflow_server, prefect_server, usual_port
from churn_core.errors import DechurnError, told

_PAGE = 200  # the most that Prefect lists at once


@contextmanager
def both_uis(
    prefect_port: int | None,
    mlflow_port: int | None,
    warn: Callable[[str], None],
    check: Callable[[], None] = lambda: None,
) -> Iterator[tuple[PrefectServer, str]]:
    """Yield the Prefect server and MLflow's address once both are up. A team's server is used in place of a local one.

    `check` runs while Prefect's server starts, so that a mistake is reported without waiting for either.
    """
    with prefect_server(_port("prefect", prefect_port), full=True) as prefect:
        from churn_core.registry.connection import open_store

        check()
        with open_store() as store:
            uri = store.uri
        with mlflow_server(uri, _port("mlflow", mlflow_port)) as mlflow:
            prefect.wait()
            own: dict[Ui, str] = {"prefect": prefect.ui_url} if prefect.log else {}
            if mlflow != uri:
                own["mlflow"] = mlflow
            with _owning_links(lambda: _take_links(prefect, own, warn)):
                yield prefect, mlflow


def _port(ui: Ui, given: int | None) -> int:
    """If the usual port is taken, prefer the one that the stored links have, so that they need no rewriting."""
    if given is not None:
        return given
    return usual_port(USUAL_PORTS[ui]) or usual_port(urlsplit(local_ui(ui)).port or 0)


@contextmanager
def _owning_links(take: Callable[[], None]) -> Iterator[None]:
    """Of the commands that serve one home, the links lead to the first. When it stops, the next takes them over."""
    (home() / "ui").mkdir(exist_ok=True)
    lock = FileLock(home() / "ui" / "links.lock", thread_local=False)

    def take_over() -> None:
        lock.acquire(poll_interval=1)
        take()

    try:
        lock.acquire(blocking=False)
    except Timeout:
        threading.Thread(target=take_over, daemon=True).start()
    else:
        take()
    try:
        yield
    finally:
        lock.release()


def _take_links(prefect: PrefectServer, own: dict[Ui, str], warn: Callable[[str], None]) -> None:
    """Make new links use these addresses, and rewrite the stored ones if an address has changed."""
    from prefect.client.orchestration import get_client

    from churn_core.registry.connection import open_store
    from churn_core.registry.relinking import relink_to_prefect

    unfinished = home() / "ui" / "relinking"  # it stays if the rewriting fails or is interrupted
    changed = {ui: address for ui, address in own.items() if address != local_ui(ui) or unfinished.exists()}
    if changed and prefect.log:
        unfinished.touch()
    for ui, address in changed.items():
        remember_port(ui, urlsplit(address).port or 0)
    if not (changed and prefect.log):  # a team's Prefect server also holds other people's links
        return
    try:
        with get_client(sync_client=True) as client, open_store() as store:
            verdicts = list(_verdicts(client))
            if "prefect" in changed:
                relink_to_prefect(store, changed["prefect"], {each["flow_run_id"] for each in verdicts})
            for verdict in verdicts if "mlflow" in changed else ():
                text = re.sub(rf"(?<=\]\()http://{re.escape(HOST)}:\d+(?=/#/)", changed["mlflow"], verdict["data"])
                if text != verdict["data"]:
                    client.request("PATCH", "/artifacts/{id}", path_params={"id": verdict["id"]}, json={"data": text})
        unfinished.unlink()
    except (OSError, DechurnError, httpx.HTTPError) as error:
        warn(f"Some links between Prefect and MLflow still have an earlier port: {told(error)}. A restart mends them.")


def _verdicts(client: Any) -> Iterator[dict[str, Any]]:
    """Yield the artifact that each decision left in Prefect."""
    for offset in count(0, _PAGE):
        query = {"artifacts": {"key": {"like_": "verdict-"}}, "sort": "ID_DESC", "limit": _PAGE, "offset": offset}
        yield from (page := client.request("POST", "/artifacts/filter", json=query).json())
        if len(page) < _PAGE:
            return
