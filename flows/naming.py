"""Names by which flow runs can be told apart in a list: the model, what came of the run, and when it began."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import PurePath
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.runtime import flow_run


def _name(subject: str, result: str = "") -> str:
    began = flow_run.scheduled_start_time or datetime.now(UTC)
    return f"{subject}{result and ': '}{result}, {began.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def named(usual: str) -> Callable[[], str]:
    """Return a function for `flow_run_name`. `usual` is the name if the parameters give no model or config."""

    def name() -> str:
        given = flow_run.parameters
        model = given.get("model") or getattr(given.get("settings"), "model", None)
        return _name(model or PurePath(given.get("config") or usual).name)

    return name


def rename(subject: str, result: str = "") -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run.id), name=_name(subject, result))
