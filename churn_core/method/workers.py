"""Run the steps of concurrent chains. Each chain is a thread, and costly fits go to worker processes."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

from threadpoolctl import threadpool_limits

from churn_core.errors import DechurnError
from churn_core.learners.lightgbm_threads import one_lightgbm_thread
from churn_core.learners.solver import Scores
from churn_core.method.recipe import Recipe
from churn_core.method.training_set import TrainingSet
from churn_core.method.worker_process import WorkerDiedError, WorkerProcess
from churn_core.progress import progress

# Starting a worker costs about two seconds of imports, so shorter jobs stay in this process.
WORTH_PROCESSES_SECONDS = 6.0
LONG_MINUTES = LONG_FITS_MINUTES = 1.5
RESTARTS = 3


@contextmanager
def one_native_thread() -> Iterator[None]:
    """Limit the numerical libraries to one thread each, while Python threads run fits side by side."""
    with threadpool_limits(1), one_lightgbm_thread():
        yield


def announce_retrain(seconds_a_fit: float, recipe: Recipe) -> None:
    """Say how long the fits after the plain one will take, if that is long. They run with one thread each."""
    fits = (
        3 * recipe.operator.tunes
        + 2 * recipe.operator.retargets
        + (4 if recipe.policy and recipe.policy.has_cutoff else 1)
    )
    if (minutes := seconds_a_fit * fits / 60) > LONG_FITS_MINUTES:
        beside = "Beside the chains, the" if recipe.chains else "The"
        progress().say(f"{beside} fits to come will take about {minutes:.0f} minutes.")


class SharedSolver:
    """A solver that many chains share, with one native thread per fit.

    It times the first step, to see whether the remaining fits justify worker processes. A step whose worker dies is
    repeated. Leaving the `with` block ends the processes, and stops each chain at its next step.
    """

    def __init__(self, data: TrainingSet, recipe: Recipe) -> None:
        self.data = data
        self._solver, self._length, self._listener = data.solver(), recipe.length, progress()
        self._workers, self._fits = min(recipe.workers, len(recipe.chains)), len(recipe.chains) * recipe.length.expected
        self._untimed, self._thread = threading.Lock(), threading.local()
        self._in_processes = self._closed = False
        self._cores = threading.Semaphore(self._workers)
        self._lending = threading.Lock()
        self._started: set[WorkerProcess] = set()
        self._idle: list[WorkerProcess] = []
        # Spare chains keep the worker processes busy while others prepare their next step.
        self.threads = self._workers * (1 if self._solver.cheap or self._workers == 1 else 2)

    def __enter__(self) -> Self:
        self._limits = ExitStack()
        self._limits.enter_context(one_native_thread())
        return self

    def __exit__(self, *_: object) -> None:
        with self._lending:
            self._closed = True
        for worker in self._started:
            worker.end()
        self._limits.close()

    def step(self, *step: Any) -> Scores:
        for _ in range(RESTARTS + 1):
            if self._closed:
                raise DechurnError("The chains were stopped.", "Run again to reuse those that finished.")
            with self._cores, suppress(WorkerDiedError):
                return self._step_elsewhere(*step) if self._in_processes else self._step_here(*step)
        raise DechurnError(
            f"A worker process died {RESTARTS + 1} times on the same step.",
            "It may have run out of memory: try fewer --workers. With --workers 1 the cause shows here.",
        )

    def _step_here(self, *step: Any) -> Scores:
        if not hasattr(self._thread, "limited"):
            self._thread.limited = threadpool_limits(1, user_api="openmp")  # this limit is per thread
        started = time.thread_time()
        with one_lightgbm_thread():  # after an error, a step can outlast the solver's own limit
            scores = self._solver.step(*step)
        if self._untimed.acquire(blocking=False):
            seconds = (time.thread_time() - started) * self._fits
            self._in_processes = seconds > WORTH_PROCESSES_SECONDS and self._workers > 1 and not self._solver.cheap
            if (minutes := seconds / self._workers / 60) > LONG_MINUTES:
                auto = "--steps auto, which stops a chain once it is stationary,"
                faster = "Fewer --chains" if self._length.auto else auto
                self._listener.say(f"The chains will take about {minutes:.0f} minutes. {faster} would be quicker.")
        return scores

    def _step_elsewhere(self, *step: Any) -> Scores:
        with self._lending:
            if self._closed:
                raise WorkerDiedError
            worker = self._idle.pop() if self._idle else WorkerProcess()
            self._started.add(worker)
        try:
            scores: Scores = worker.step(self._solver, *step)
        except BaseException:
            worker.end()
            raise
        self._idle.append(worker)
        return scores
