import os
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from support import customers

from churn_core import StableClassifier
from churn_core.method import workers
from churn_core.method.operators import Auto
from churn_core.method.recipe import Recipe
from churn_core.method.worker_process import WorkerDiedError, WorkerProcess
from churn_core.processes import is_alive
from churn_core.progress import Listener, listening

TABLE = customers(300)
X, y = TABLE.drop(columns=["id", "label"]), TABLE["label"]


def reporting_forest(folder):
    class Reporting(RandomForestRegressor):
        def fit(self, X, y):
            Path(folder, str(os.getpid())).touch()
            return super().fit(X, y)

    return Reporting(5)


def test_the_result_does_not_depend_on_workers(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "WORTH_PROCESSES_SECONDS", 0)
    model = StableClassifier(reporting_forest(tmp_path), chains=3, steps=3)
    alone = clone(model).fit(X, y).decision_function(X)
    assert [path.name for path in tmp_path.iterdir()] == [str(os.getpid())]
    pooled = clone(model).set_params(n_jobs=2).fit(X, y).decision_function(X)
    assert len(list(tmp_path.iterdir())) > 1  # so some fits were in another process
    assert np.array_equal(alone, pooled)
    assert not np.array_equal(alone, model.set_params(random_state=1).fit(X, y).decision_function(X))


@pytest.mark.parametrize("kind", [OverflowError, RuntimeError])
def test_a_learners_error_in_a_worker_reaches_the_caller(monkeypatch, kind):
    monkeypatch.setattr(workers, "WORTH_PROCESSES_SECONDS", 0)
    parent = os.getpid()

    class Homesick(RandomForestRegressor):
        def fit(self, X, y):
            if os.getpid() != parent:
                raise kind("not here")
            return super().fit(X, y)

    with pytest.raises(kind, match="not here"):
        StableClassifier(Homesick(2), chains=4, steps=3, n_jobs=2).fit(X, y)


@pytest.mark.slow
def test_a_step_whose_worker_dies_is_repeated(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "WORTH_PROCESSES_SECONDS", 0)
    parent, mark = os.getpid(), tmp_path / "died"

    class Mortal(RandomForestRegressor):
        def fit(self, X, y):
            if os.getpid() != parent and not mark.exists():
                mark.touch()
                os._exit(1)
            return super().fit(X, y)

    alone, pooled = (StableClassifier(Mortal(2), chains=4, steps=3, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert mark.exists()
    assert np.array_equal(alone.decision_function(X), pooled.decision_function(X))


def test_a_worker_that_dies_in_the_middle_of_its_reply_is_noticed():
    class HalfAReply:
        def step(self):
            os.write(int(sys.argv[1]), (10**6).to_bytes(4, "big") + b"the first bytes")
            os._exit(1)

    with pytest.raises(WorkerDiedError):
        WorkerProcess().step(HalfAReply())


def test_no_worker_process_outlives_the_chains(monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "WORTH_PROCESSES_SECONDS", 0)
    StableClassifier(reporting_forest(tmp_path), chains=3, steps=3, n_jobs=2).fit(X, y)
    others = {int(path.name) for path in tmp_path.iterdir()} - {os.getpid()}
    assert 1 <= len(others) <= 2 and not any(map(is_alive, others))


def test_a_long_launch_says_so_after_one_step_and_names_the_flag(monkeypatch):
    monkeypatch.setattr(workers, "LONG_MINUTES", 0)
    listener, said = Listener(), []
    listener.say = said.append
    with listening(listener):
        StableClassifier(chains=2, steps=3, n_jobs=2).fit(X, y)
    assert len(said) == 1
    assert "--steps auto" in said[0]


def test_long_fits_are_announced_after_the_plain_one():
    listener, said = Listener(), []
    listener.say = said.append
    with listening(listener):
        for seconds in (10, 60):
            workers.announce_retrain(seconds, Recipe(None, Auto()))
    assert said == ["The fits to come will take about 4 minutes."]
