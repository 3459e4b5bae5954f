"""Run chains side by side. Each chain is a thread; costly fits move to worker processes."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import resource_tracker
from typing import Any, TypeVar

import cloudpickle
import numpy as np
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from churn_core.errors import DechurnError
from churn_core.method.chain import Length
from churn_core.method.perturbation import Draw
from churn_core.method.solvers import Scores, Solver, make_solver
from churn_core.method.training import TrainingSet
from churn_core.processes import start_worker
from churn_core.progress import progress

# Starting a worker costs about two seconds of imports, so shorter jobs stay in this process.
WORTH_PROCESSES_SECONDS = 6.0
LONG_MINUTES = 1.5
RESTARTS = 3

T = TypeVar("T")
R = TypeVar("R")
_worker_solver: Solver


def _hold_table(data: TrainingSet) -> None:
    global _worker_solver
    warnings.simplefilter("ignore", ConvergenceWarning)  # the fits in the parent report it once
    threadpool_limits(1)
    _worker_solver = make_solver(data)


def _step_in_worker(targets: np.ndarray, draw: Draw) -> Scores:
    return _worker_solver.step(targets, draw)


class SharedSolver(Solver):
    """Serves many chains at once, with one native thread a fit.

    It times the first step. If the fits to come justify them, it starts worker processes, each
    of which gets the table once. A step whose worker dies is repeated in a new one.
    """

    def __init__(self, data: TrainingSet, workers: int, chains: int, length: Length) -> None:
        super().__init__(data)
        self._local = make_solver(data)
        self._workers, self._fits, self._length = workers, chains * length.expected, length
        self._lock = threading.Lock()
        self._pool: Any = None
        self._ready: Any = None  # until the first worker is up, steps go on in this process
        self._thread = threading.local()
        self._timed = False
        self._closed = False

    def step(self, targets: np.ndarray, draw: Draw) -> Scores:
        if not hasattr(self._thread, "limited"):
            self._thread.limited = threadpool_limits(1, user_api="openmp")  # this limit is per thread
        for _ in range(RESTARTS + 1):
            if self._closed:
                raise DechurnError("The chains were stopped.", "Run again to reuse those that finished.")
            pool = self._pool
            if pool is None or not self._ready.done():
                return self._step_here(targets, draw)
            try:
                return pool.submit(_step_in_worker, targets, draw).result()
            except BrokenProcessPool:
                self._start_pool(replacing=pool)
        raise DechurnError(
            f"A worker process died {RESTARTS + 1} times on the same step.",
            "It may have run out of memory: try fewer --workers. With --workers 1 the cause shows here.",
        )

    def _step_here(self, targets: np.ndarray, draw: Draw) -> Scores:
        started = time.thread_time()
        scores = self._local.step(targets, draw)
        with self._lock:
            first, self._timed = not self._timed, True
        seconds = (time.thread_time() - started) * self._fits
        if first and (minutes := seconds / self._workers / 60) > LONG_MINUTES:
            faster = (
                "Fewer --chains" if self._length.auto else "--steps auto, which stops a chain once it is stationary,"
            )
            progress().say(f"The chains will take about {minutes:.0f} minutes. {faster} would be quicker.")
        if first and seconds > WORTH_PROCESSES_SECONDS and self._workers > 1 and not self._local.cheap:
            self._start_pool(replacing=None)
        return scores

    def _start_pool(self, replacing: Any) -> None:
        with self._lock:
            if self._pool is replacing and not self._closed:
                arguments = (cloudpickle.dumps(partial(_hold_table, self.data)), os.getpid())
                pool = ProcessPoolExecutor(self._workers, initializer=start_worker, initargs=arguments)
                # The first job starts the workers. They inherit this mask, so Ctrl-C cannot hit them half started.
                resource_tracker.ensure_running()  # starting it later would clear the mask
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                try:
                    started = pool.submit(int)
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                self._ready = self._ready or started
                self._pool = pool

    def close(self) -> None:
        """Stop every chain at its next step."""
        with self._lock:
            self._closed = True
            if self._pool is not None:
                self._pool.shutdown(kill_workers=True)


@contextmanager
def shared_solver(data: TrainingSet, workers: int, chains: int, length: Length) -> Iterator[SharedSolver]:
    with threadpool_limits(1):
        solver = SharedSolver(data, workers, chains, length)
        try:
            yield solver
        finally:
            solver.close()


def in_order(submit: Callable[[T], Any], items: Iterable[T], ahead: int) -> Iterator[Any]:
    """Yield the results of submitted futures in order, never holding more than `ahead` of them."""
    waiting: deque[Any] = deque()
    for item in items:
        waiting.append(submit(item))
        if len(waiting) >= ahead:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def map_threads(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    pool = ThreadPoolExecutor(workers)
    try:
        yield from in_order(lambda item: pool.submit(function, item), items, 3 * workers)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
