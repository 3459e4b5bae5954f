"""A lock on one model among all the homes that share a store.

MLflow has no compare-and-swap. So a process writes its claim and then reads the others': of two that claim at once,
at least one sees the other, and does not go on. The one with the higher id then steps back. A read replica applies
writes in their order, so a reading that shows our own claim also shows all that was written before it.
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
        self._heard: dict[tuple[str, int], float] = {}  # when each beat was first seen, by this machine's clock
        self._beat, self._putting = 0, threading.Lock()

    def confirm(self) -> None:
        """Call before a write that needs the lock: a process that was suspended may have lost it."""
        if self.holder.id not in self._all():
            raise DechurnError(f"This command stalled, and another took over {self.model}.", "Run again.")

    def take(self) -> None:
        started, said, claiming = time.monotonic(), False, False
        while True:
            if not (rivals := self._rivals(self._put_and_read() if claiming else self._all())):
                if claiming:
                    return
                claiming = True
                continue
            if claiming and any(rival.id < self.holder.id for rival in rivals):
                _LOCKS.drop(self.store, self.experiment, self.holder.id)
                claiming = False
            waited, busy = time.monotonic() - started, f"a command on {rivals[0].host} is changing {self.model}"
            if waited > PATIENCE_SECONDS:
                raise DechurnError(f"This command decided nothing, since {busy}.", "Run again once that has ended.")
            if waited > BEAT_SECONDS and not said:
                said = True
                progress().say(f"Waiting, since {busy}.")
            time.sleep(random.uniform(0.02, 0.3))

    def keep(self, until: threading.Event) -> None:
        while not until.wait(BEAT_SECONDS):
            with suppress(Exception):  # the holder's own next write meets the same fault
                self.confirm()
                self._put()

    def release(self, holder: LockOwner) -> None:
        _LOCKS.drop(self.store, self.experiment, holder.id)
        holder.forget()

    def await_own_writes(self) -> None:
        """Call before a reading that must show them."""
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
            ours = (marks := self._all()).get(self.holder.id)
            return marks if ours and ours.beat >= beat else None

        return self.store.once_visible(with_ours)

    def _all(self) -> dict[str, _Heartbeat]:
        return _LOCKS.read(self.store.client.get_experiment(self.experiment))

    def _rivals(self, marks: dict[str, _Heartbeat]) -> list[LockOwner]:
        """The other holders that are alive. The claims of dead ones are removed."""
        live = []
        for id, mark in marks.items():
            if id == self.holder.id:
                continue
            alive, now = mark.holder.is_alive(), time.monotonic()
            if alive or (alive is None and now - self._heard.setdefault((id, mark.beat), now) < SILENCE_SECONDS):
                live.append(mark.holder)
            else:
                self.release(mark.holder)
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
            with suppress(Exception):  # the next command clears a claim that is left
                lock.release(holder)
