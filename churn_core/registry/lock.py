"""A lock on one model, across all the homes that share a store.

MLflow has no compare-and-swap. So a process writes its own lock record and then reads the others': of two processes
that write at once, at least one sees the other and does not go on. The one with the higher id then removes its record.
A read replica applies writes in order, so a read that shows our own record also shows all that was written before it.
"""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import BaseModel

from churn_core.errors import DechurnError
from churn_core.progress import progress
from churn_core.registry.connection import Store
from churn_core.registry.locations import LINEAGE
from churn_core.registry.lock_owner import LockOwner, this_process
from churn_core.registry.tag_records import TagRecords

BEAT_SECONDS = 5.0
SILENCE_SECONDS = 45.0  # after which a holder on another machine counts as dead
PATIENCE_SECONDS = 120.0


class _Heartbeat(BaseModel):
    holder: LockOwner
    beat: int = 0


_LOCKS = TagRecords("claim", _Heartbeat)


class Lock:
    def __init__(self, store: Store, model: str, holder: LockOwner) -> None:
        self.store, self.model, self.holder = store, model, holder
        experiment = store.experiment(model)
        self.experiment, self.root = experiment.experiment_id, experiment.artifact_location
        self.lineage = experiment.tags.get(LINEAGE)
        self._seen_at: dict[tuple[str, int], float] = {}  # when each heartbeat was first seen, by our clock
        self._beat, self._putting = 0, threading.Lock()

    def confirm(self) -> None:
        """Raise if the lock has been lost, as it may be after a suspension. Call before each write that needs it."""
        if self.holder.id not in self._all():
            raise DechurnError(f"This command stalled, and another took over {self.model}.", "Run again.")

    def take(self) -> None:
        started, announced, acquiring = time.monotonic(), False, False
        while True:
            if not (others := self._other_owners(self._put_and_read() if acquiring else self._all())):
                if acquiring:
                    return
                acquiring = True
                continue
            if acquiring and any(other.id < self.holder.id for other in others):
                _LOCKS.drop(self.store, self.experiment, self.holder.id)
                acquiring = False
            waited, busy = time.monotonic() - started, f"a command on {others[0].host} is changing {self.model}"
            if waited > PATIENCE_SECONDS:
                raise DechurnError(f"This command decided nothing, since {busy}.", "Run again once that has ended.")
            if waited > BEAT_SECONDS and not announced:
                announced = True
                progress().say(f"Waiting, since {busy}.")
            time.sleep(random.uniform(0.02, 0.3))

    def keep(self, until: threading.Event) -> None:
        while not until.wait(BEAT_SECONDS):
            with suppress(Exception):  # the holder's own next write will hit the same error
                self.confirm()
                self._put()

    def release(self, holder: LockOwner) -> None:
        _LOCKS.drop(self.store, self.experiment, holder.id)
        holder.forget()

    def await_own_writes(self) -> None:
        """Wait until reads show everything that this process has written."""
        if self.store.may_lag:
            self.confirm()
            self._put_and_read()

    def _put(self) -> int:
        with self._putting:
            self._beat += 1
            _LOCKS.put(self.store, self.experiment, self.holder.id, _Heartbeat(holder=self.holder, beat=self._beat))
            return self._beat

    def _put_and_read(self) -> dict[str, _Heartbeat]:
        beat = self._put()

        def with_ours() -> dict[str, _Heartbeat] | None:
            ours = (heartbeats := self._all()).get(self.holder.id)
            return heartbeats if ours and ours.beat >= beat else None

        return self.store.once_visible(with_ours)

    def _all(self) -> dict[str, _Heartbeat]:
        return _LOCKS.read(self.store.client.get_experiment(self.experiment))

    def _other_owners(self, heartbeats: dict[str, _Heartbeat]) -> list[LockOwner]:
        """Return the other lock owners that are alive, and remove the lock records of dead ones."""
        live = []
        for id, heartbeat in heartbeats.items():
            if id == self.holder.id:
                continue
            alive, now = heartbeat.holder.is_alive(), time.monotonic()
            if alive or (alive is None and now - self._seen_at.setdefault((id, heartbeat.beat), now) < SILENCE_SECONDS):
                live.append(heartbeat.holder)
            else:
                self.release(heartbeat.holder)
        return live


@contextmanager
def locked(store: Store, model: str) -> Iterator[Lock]:
    with this_process() as holder:
        lock, ended = Lock(store, model, holder), threading.Event()
        beating = threading.Thread(target=lock.keep, args=[ended], daemon=True)
        try:
            lock.take()
            beating.start()
            yield lock
        finally:
            ended.set()
            if beating.is_alive():
                beating.join()
            with suppress(Exception):  # the next command removes a leftover lock record
                lock.release(holder)
