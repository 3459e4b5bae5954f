"""What all tasks share."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

P = ParamSpec("P")
R = TypeVar("R")

# By flow run. A local server may stop only once it has stored this many task runs.
task_runs_started: Counter[UUID | None] = Counter()
_counting = threading.Lock()


def _count(_task: Any, run: Any, _state: Any) -> None:
    with _counting:
        task_runs_started[run.flow_run_id] += 1


def step(name: str, **options: Any) -> Callable[[Callable[P, R]], Task[P, R]]:
    """A task that takes tables. Prefect must not hash or store them."""
    options.setdefault("task_run_name", name)
    return task(name=name, cache_policy=NO_CACHE, persist_result=False, on_running=[_count], **options)
