import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from churn_core.errors import DechurnError
from churn_core.tasks.store import claims
from churn_core.tasks.store.claims import Claim, claimed
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.ledger import LEDGER, Entry
from churn_core.tasks.store.presence import Presence, present


@pytest.fixture
def store(home):
    with open_store() as store:
        store.experiment("m")
        yield store


def test_only_one_holds_the_lock_at_a_time(store):
    events = []

    def hold(_):
        with claimed(store, "m"):
            events.append("in")
            time.sleep(0.02)
            events.append("out")

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(hold, range(8)))
    assert events == ["in", "out"] * 8


def test_a_dead_holder_is_not_waited_for_and_a_live_one_is(store, monkeypatch):
    monkeypatch.setattr(claims, "PATIENCE_SECONDS", 0)
    with present() as holder:
        Claim(store, "m", holder).take()
        with pytest.raises(DechurnError, match="decided nothing, since a command on"), claimed(store, "m"):
            pass
    with claimed(store, "m") as claim:
        claim.confirm()


def test_a_holder_on_another_machine_loses_the_lock_only_by_silence(store, home, monkeypatch):
    far = Claim(store, "m", Presence(id="far", host="elsewhere", folder=home))
    far.take()
    monkeypatch.setattr(claims, "PATIENCE_SECONDS", 0)
    with pytest.raises(DechurnError, match="a command on elsewhere is changing m"), claimed(store, "m"):
        pass
    far.confirm()
    monkeypatch.setattr(claims, "SILENCE_SECONDS", 0)
    with claimed(store, "m"), pytest.raises(DechurnError, match="another took over"):
        far.confirm()


def test_a_record_of_any_length_fits_the_tags_of_the_lowest_mlflow(store):
    metrics = {f"figure_{number}": number / 7 for number in range(300)}
    entry = Entry(model="m", decision="held", reason='é"' * 2500, metrics=metrics, kind="train", time=datetime.now(UTC))
    experiment = store.experiment("m").experiment_id
    for record in (entry, entry.changed(done=True)):
        LEDGER.put(store, experiment, "run", record)
        assert LEDGER.read(store.experiment("m")) == {"run": record}
    tags = [value for key, value in store.experiment("m").tags.items() if "dechurn" in key]
    assert max(map(len, tags)) <= 5000 and len(tags) == 5  # the second write adds none
