import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from churn_core.errors import DechurnError
from churn_core.registry import lock
from churn_core.registry.connection import open_store
from churn_core.registry.ledger import LEDGER, Entry
from churn_core.registry.lock import Lock, locked
from churn_core.registry.lock_owner import LockOwner, this_process


@pytest.fixture
def store(home):
    with open_store() as store:
        store.experiment("m")
        yield store


def test_only_one_holds_the_lock_at_a_time(store):
    events = []

    def hold(_):
        with locked(store, "m"):
            events.append("in")
            time.sleep(0.02)
            events.append("out")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(hold, range(8)))
    assert events == ["in", "out"] * 8


def test_a_dead_holder_is_not_waited_for_and_a_live_one_is(store, monkeypatch):
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0)
    with this_process() as holder:
        Lock(store, "m", holder).take()
        with pytest.raises(DechurnError, match="decided nothing, since a command on"), locked(store, "m"):
            pass
    with locked(store, "m") as held:
        held.confirm()


def test_a_holder_on_another_machine_loses_the_lock_only_by_silence(store, home, monkeypatch):
    far = Lock(store, "m", LockOwner(id="far", host="elsewhere", folder=home))
    far.take()
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0)
    with pytest.raises(DechurnError, match="a command on elsewhere is changing m"), locked(store, "m"):
        pass
    far.confirm()
    monkeypatch.setattr(lock, "SILENCE_SECONDS", 0)
    with locked(store, "m"), pytest.raises(DechurnError, match="another took over"):
        far.confirm()


def test_a_record_of_any_length_fits_the_tags_of_the_lowest_mlflow(store):
    metrics = {f"figure_{number}": number / 7 for number in range(300)}
    entry = Entry(model="m", decision="held", reason='é"' * 2500, metrics=metrics, kind="train", time=datetime.now(UTC))
    experiment = store.experiment("m").experiment_id
    counts = set()
    for record in (entry, entry.changed(done=True)):
        LEDGER.put(store, experiment, "run", record)
        assert LEDGER.read(store.experiment("m")) == {"run": record}
        tags = [value for key, value in store.experiment("m").tags.items() if "dechurn" in key]
        counts.add(len(tags))
    assert max(map(len, tags)) <= 5000 and len(counts) == 1  # the second write adds none
