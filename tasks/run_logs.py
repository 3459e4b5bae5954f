"""Keep a run's log in Prefect short: no line for a task that completes, and one line for a failure."""

import logging
import os
from collections import deque

from prefect.context import FlowRunContext
from prefect.runtime import task_run

from churn_core.errors import DechurnError

_our_task_runs: deque[str | None] = deque(maxlen=1000)  # the latest, by id
_failed: set[str] = set()  # the flow runs whose failure is logged


def shorten_run_logs() -> None:
    logging.getLogger("prefect.task_runs").addFilter(_of_task)
    logging.getLogger("prefect.flow_runs").addFilter(_of_flow)


def mark_task_run() -> None:
    """Mark the current task run as ours. A user's own tasks may run in the same process, and even have our names."""
    _our_task_runs.append(task_run.id)


def _of_task(record: logging.LogRecord) -> bool:
    """Prefect's graph shows how each task ended, and the flow logs the error that one raises."""
    ended = str(record.msg).startswith(
        ("Finished in state Completed()", "Finished in state Failed(", "Task run failed")
    )
    return not (ended and getattr(record, "task_run_id", None) in _our_task_runs)


def _of_flow(record: logging.LogRecord) -> bool:
    """Log a flow's error once. One that has a cause and a remedy needs no traceback."""
    run, context = getattr(record, "flow_run_id", ""), FlowRunContext.get()
    if record.levelno < logging.ERROR and not str(record.msg).startswith("Finished in state Failed("):
        return True
    if record.exc_info and context and context.flow and context.flow.fn.__module__.startswith("churn_core."):
        _failed.add(run)
        if isinstance(error := record.exc_info[1], DechurnError) and not os.environ.get("DECHURN_DEBUG"):
            record.msg, record.args, record.exc_info = str(error), None, None
        return True
    return run not in _failed
