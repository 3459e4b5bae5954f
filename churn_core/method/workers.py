"""Run the steps of concurrent chains. Each chain is a thread, and costly fits go to joblib's processes."""

import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any, Self

from joblib import Parallel, delayed, parallel_config
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from churn_core.errors import DechurnError
from churn_core.learners.lightgbm_threads import one_lightgbm_thread
from churn_core.learners.solver import Scores, Solver
from churn_core.method.recipe import Recipe
from churn_core.method.training_set import TrainingSet
from churn_core.processes import exit_with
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


def _step_in_worker(solver: Solver, *step: Any) -> Scores | Exception:
    """Run one step in a worker process, and return any error instead of raising it.

    Raising would make joblib shut down the pool under the other chains, whose errors could then hide this one.
    """
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the parent's fits report it once
            return solver.step(*step)
    except Exception as error:
        error.add_note(traceback.format_exc())
        return error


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
    repeated. Leaving the `with` block stops each chain at its next step.
    """

    def __init__(self, data: TrainingSet, recipe: Recipe) -> None:
        self.data = data
        self._solver, self._length, self._listener = data.solver(), recipe.length, progress()
        self._workers, self._fits = min(recipe.workers, len(recipe.chains)), len(recipe.chains) * recipe.length.expected
        self._untimed, self._thread = threading.Lock(), threading.local()
        self._in_processes = self._closed = False
        self._cores = threading.Semaphore(self._workers)
        # Spare chains keep the worker processes busy while results travel.
        self.threads = self._workers * (1 if self._solver.cheap or self._workers == 1 else 2)

    def __enter__(self) -> Self:
        self._limits = ExitStack()
        self._limits.enter_context(one_native_thread())
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._limits.close()

    def step(self, *step: Any) -> Scores:
        for _ in range(RESTARTS + 1):
            if self._closed:
                raise DechurnError("The chains were stopped.", "Run again to reuse those that finished.")
            with self._cores:
                if not self._in_processes:
                    return self._step_here(*step)
            try:
                result = self._step_elsewhere(*step)
            except RuntimeError:  # the pool broke under this step, or was ended for another
                continue
            if isinstance(result, Exception):
                raise result
            return result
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

    def _step_elsewhere(self, *step: Any) -> Scores | Exception:
        with (
            parallel_config("loky", inner_max_num_threads=1, initializer=exit_with, initargs=(os.getpid(),)),
            Parallel(self._workers, max_nbytes=None) as pool,
        ):
            # Workers inherit this thread's signal mask, so only the parent gets Ctrl-C.
            # Start the resource tracker first, because starting it later would clear the mask.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            return pool([delayed(_step_in_worker)(self._solver, *step)])[0]
