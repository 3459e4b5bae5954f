"""Names by which flow runs can be told apart in a list: the model, what came of the run, and when it began.

A run that a person starts from a deployment keeps the name that it was given, with the model and result after it.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import PurePath
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.runtime import flow_run


def _given_name() -> str | None:
    run = context.flow_run if (context := FlowRunContext.get()) else None
    if not (run and run.deployment_id) or run.auto_scheduled:
        return None
    return re.sub(r" \[[^[]*\]$", "", run.name) if run.run_count > 1 else run.name  # a retry has its earlier result


def _name(subject: str, result: str = "") -> str:
    about = f"{subject}{result and ': '}{result}"
    if given := _given_name():
        return f"{given} [{about}]"
    began = flow_run.scheduled_start_time or datetime.now(UTC)
    return f"{about}, {began.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def named(usual: str) -> Callable[[], str]:
    """Return a function for `flow_run_name`. `usual` is the name if the parameters give no model or config."""

    def name() -> str:
        given = flow_run.parameters
        model = given.get("model") or getattr(given.get("settings"), "model", None)
        return _given_name() or _name(model or PurePath(given.get("config") or usual).name)

    return name


def rename(subject: str, result: str = "") -> None:
    with get_client(sync_client=True) as client:
        client.update_flow_run(UUID(flow_run.id), name=_name(subject, result))
