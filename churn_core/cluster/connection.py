"""Connect to a Dask cluster, and repeat a distributed fit that loses a worker."""

import io
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, redirect_stdout
from typing import Any, TypeVar

from churn_core import __version__
from churn_core.errors import DechurnError, InputError, told
from churn_core.progress import progress

T = TypeVar("T")
CONNECT_SECONDS, WORKER_SECONDS = 15, 60
RESTARTS = 3
LETTING_GO_SECONDS = 20
NOTICE_SECONDS = 5  # for the scheduler to notice a worker's death, after that has broken a fit

_one_fit = threading.Lock()  # each takes all the workers


def unreachable(address: str, error: Exception) -> DechurnError:
    return DechurnError(
        f"Cannot use the Dask cluster at {address}: {error}", "Check that its scheduler and a worker are up."
    )


def cannot_load(error: Exception) -> InputError:
    return InputError(
        f"The Dask cluster cannot load the training job: {type(error).__name__}: {error}",
        f"Install dechurn[dask] {__version__} and the learner's library on its scheduler and workers.",
    )


def require_version(wanted: str) -> None:
    if wanted != __version__:
        raise RuntimeError(f"a worker has dechurn {__version__}, not {wanted}")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a client. When it closes, or this process dies, the cluster drops all that it held for it."""
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise unreachable(address, error) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except OSError as error:
            raise unreachable(address, error) from error
        try:
            client.run(require_version, __version__)
        except OSError:  # a worker has just died, and the work will go to the others
            pass
        except Exception as error:
            raise cannot_load(error) from error
        yield client


def on_all_workers(address: str, fit: Callable[[Any], T]) -> T:
    """Return `fit(client)`. The boosters fail or hang if a worker dies, so the fit then starts again on those left."""
    from churn_core.cluster.locks import tie_locks_to

    with _one_fit, redirect_stdout(io.StringIO()):  # LightGBM prints as it looks for ports
        for _ in range(RESTARTS + 1):
            with connected(address) as client:
                tie_locks_to(client)
                workers = _Workers(client)
                finished = _watched(client, workers, fit)
            if finished and not _failed_in_library(finished):
                return finished.result()
            if not finished:
                progress().say("A Dask worker was lost, so this fit starts again.")
            _release(address, workers.addresses)
            if finished and isinstance(error := finished.exception(), Exception):
                raise DechurnError(
                    f"The fit on the Dask cluster failed: {told(error)}.",
                    "See its workers' logs. They need the learner's library, and must reach each other's ports.",
                ) from error
    raise DechurnError(
        f"The Dask cluster lost a worker in each of {RESTARTS + 1} tries at one fit.",
        "Its workers may be out of memory: add workers or memory, or train on fewer rows.",
    )


def _release(address: str, workers: set[str]) -> None:
    """Restart the workers of a cancelled fit that go on waiting for one that was lost or failed."""
    with connected(address) as client:
        deadline = time.monotonic() + LETTING_GO_SECONDS
        while stuck := [
            name
            for name, busy in client.run(_runs_cancelled_task, on_error="ignore").items()
            if busy and name in workers
        ]:
            if time.monotonic() > deadline:
                try:
                    client.restart_workers(stuck, timeout=WORKER_SECONDS)
                except (ValueError, OSError) as error:
                    raise DechurnError(
                        f"The Dask workers {', '.join(stuck)} still wait for one that was lost: {told(error)}.",
                        "Restart them, and run again. A worker that has Dask's nanny is restarted for you.",
                    ) from error
                return
            time.sleep(0.5)


def _runs_cancelled_task(dask_worker: Any) -> bool:
    return any(task.state == "cancelled" for task in dask_worker.state.executing)


class _Workers:
    """The workers that a fit began with."""

    def __init__(self, client: Any) -> None:
        self._client, self._removed = client, set[str]()
        client.subscribe_topic("all", self._note)  # a nanny may soon bring a dead worker back at the same address
        self.addresses = set(client.nthreads())

    def _note(self, event: tuple[float, Any]) -> None:
        if isinstance(message := event[1], dict) and message.get("action") == "remove-worker":
            self._removed.add(message["worker"])

    def lost_one(self) -> bool:
        return not self.addresses <= set(self._client.nthreads()) - self._removed


def _watched(client: Any, workers: _Workers, fit: Callable[[Any], T]) -> Future[T] | None:
    """Return the finished fit, or None as soon as one of these workers is gone."""
    future = Future[T]()

    def run() -> None:
        try:
            with client.as_current():
                future.set_result(fit(client))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([future], 0.5).done:
        if workers.lost_one():
            return None
    if not _failed_in_library(future):
        return future
    time.sleep(NOTICE_SECONDS)
    return None if workers.lost_one() else future


def _failed_in_library(fit: Future[Any]) -> bool:
    return isinstance(error := fit.exception(), Exception) and not isinstance(error, DechurnError)
