"""What all tasks share."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import ParamSpec, TypeVar

from prefect import Task, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run
from threadpoolctl import threadpool_limits

from churn_core.progress import progress
from churn_core.runtime.secrets import block_readers
from churn_core.tasks.run_logs import mark_task_run, shorten_run_logs
from churn_core.tasks.secrecy import mask_run_logs, masked_errors, read_block

P = ParamSpec("P")
R = TypeVar("R")

# By flow run. A local server may stop only once it has stored this many task runs.
task_runs_started: Counter[str | None] = Counter()
_counting = threading.Lock()

shorten_run_logs()
mask_run_logs()
block_readers.append(read_block)


def _count() -> None:
    with _counting:
        task_runs_started[flow_run.id] += 1


def step(
    name: str, run_name: str | None = None, *, stage: str | None = None, side_by_side: bool = False
) -> Callable[[Callable[P, R]], Task[P, R]]:
    """Return a decorator that makes a Prefect task whose arguments and result are neither hashed nor stored.

    These are often whole tables. `stage` is shown as progress while the task runs, and `side_by_side` limits it to one
    core.
    """

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def counted(*args: P.args, **kwargs: P.kwargs) -> R:
            _count()
            mark_task_run()
            if stage:
                progress().stage(stage)
                get_run_logger().info(f"{stage}.")
            # The limit is per thread. As a decorator, `masked_errors` could not be pickled for a Dask worker.
            with masked_errors(), threadpool_limits(1, user_api="openmp") if side_by_side else nullcontext():
                return function(*args, **kwargs)

        return Task(counted, name=name, task_run_name=run_name or name, cache_policy=NO_CACHE, persist_result=False)

    return decorate
