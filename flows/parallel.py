"""Run independent tasks on threads that share the cores."""

from collections.abc import Iterable
from typing import Any, TypeVar

from prefect import Task
from prefect.task_runners import ThreadPoolTaskRunner

from churn_core.method.workers import one_native_thread
from churn_core.runtime.cores import usable_cores

R = TypeVar("R")


def run_all(task: Task[..., R], jobs: Iterable[Any], workers: int | None) -> list[R]:
    """Call `task(job=job)` for each job, with one native thread each. The results keep the jobs' order."""
    threads: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(max_workers=workers or usable_cores())
    with one_native_thread(), threads as runner:
        return [future.result() for future in [runner.submit(task, {"job": job}) for job in jobs]]
