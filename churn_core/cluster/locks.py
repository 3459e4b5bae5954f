"""Let one distributed fit at a time have the workers, and free them when the fit's client goes.

XGBoost takes a `MultiLock` on its workers, and so does our LightGBM fit. Dask keeps such a lock until its holder
releases it. A fit that lost a worker, or whose run was killed, never does, and every later fit would wait for good.
"""

from collections.abc import Callable
from typing import Any

from distributed import SchedulerPlugin

_HELD_BY = " held by "


def tie_locks_to(client: Any) -> None:
    """Have the scheduler release each `MultiLock` that this client takes, once the client has disconnected."""

    def naming_holder(request: Callable[..., Any]) -> Callable[..., Any]:
        return lambda id, **rest: request(id=f"{id}{_HELD_BY}{client.id}", **rest)

    client.register_plugin(ReleaseLocks())
    scheduler = client.scheduler  # this client's own connection
    scheduler.multi_lock_acquire = naming_holder(scheduler.multi_lock_acquire)
    scheduler.multi_lock_release = naming_holder(scheduler.multi_lock_release)


class ReleaseLocks(SchedulerPlugin):
    name, idempotent = "dechurn-release-locks", True

    def remove_client(self, scheduler: Any, client: str) -> None:
        locks = scheduler.extensions["multi_locks"]
        for lock in list(locks.requests):
            if (holder := str(lock).partition(_HELD_BY)[2]) and holder not in scheduler.clients:
                locks.release(id=lock)
