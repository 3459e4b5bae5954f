import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pyarrow
import pytest
from catboost import CatBoost, CatBoostClassifier
from lightgbm import Booster, LGBMClassifier
from lightgbm.basic import _LIB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ROOT, customers, environment, train
from threadpoolctl import threadpool_info, threadpool_limits

from churn_core import StableClassifier
from churn_core.deployments.environment import defaults
from churn_core.flows import steps
from churn_core.runtime import cores
from churn_core.runtime.cores import call_within_cores, usable_cores
from churn_core.thread_pools import within_cores

TABLE = customers(600).dropna()
X, Y = TABLE[["age", "spend", "usage"]], TABLE["label"]


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Eight cores, with the given limits."""

    def limit(omp=None, files=()):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(cores, "CGROUP", tmp_path)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
        monkeypatch.setenv("OMP_NUM_THREADS", omp) if omp else monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    return limit


def noting(monkeypatch, owner, method, note):
    notes, usual = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *args, **named: (notes.append(note(*args)), usual(*args, **named))[1])
    return notes


@pytest.mark.parametrize(
    "omp, files, expected",
    [
        (None, {}, 8),
        ("3", {}, 3),
        ("4,2", {}, 4),
        ("64", {}, 8),
        ("0", {}, 8),
        ("many", {}, 8),
        (None, {"cpu.max": "max 100000"}, 8),
        (None, {"cpu.max": "50000 100000"}, 1),
        ("6", {"cpu.max": "250000 100000"}, 3),
        ("2", {"cpu.max": "400000 100000"}, 2),
        (None, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, 8),
        (None, {"cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 100000}, 2),
    ],
)
def test_the_lowest_limit_holds_and_commands_pass_it_on(machine, omp, files, expected):
    machine(omp, files)
    assert usable_cores() == expected
    assert defaults().get("OMP_NUM_THREADS", "8") == str(expected)


@pytest.mark.parametrize("workers, expected", [(None, 1), (3, 3)])
def test_workers_follow_the_limit_unless_they_are_set(home, months, machine, monkeypatch, workers, expected):
    machine("1")
    used = noting(monkeypatch, steps, "SharedSolver", lambda _, recipe: recipe.workers)
    train(months[0], chains=3, workers=workers)
    assert set(used) == {expected}


def test_pools_shrink_to_a_quota_for_one_call(machine):
    machine(None, {"cpu.max": "100000 100000"})
    before = pyarrow.cpu_count()
    pyarrow.set_cpu_count(2)
    with threadpool_limits(2):
        with within_cores():
            assert {pyarrow.cpu_count(), *(pool["num_threads"] for pool in threadpool_info())} == {1}
        assert {pyarrow.cpu_count(), *(pool["num_threads"] for pool in threadpool_info())} == {2}
    pyarrow.set_cpu_count(before)


def test_lightgbm_fits_and_predicts_within_a_quota(machine, monkeypatch):
    machine(None, {"cpu.max": "100000 100000"})

    def threads(booster, *_):
        return booster.params.get("num_threads") or _LIB.omp_get_max_threads()

    fits, predictions = (noting(monkeypatch, Booster, method, threads) for method in ("update", "predict"))
    with threadpool_limits(2):
        model = StableClassifier(LGBMClassifier(n_estimators=3), chains=0).fit(X, Y)
        model.predict(X)
        assert set(fits) == set(predictions) == {1} and _LIB.omp_get_max_threads() == 2
        StableClassifier(LGBMClassifier(n_estimators=3, n_jobs=3), chains=0).fit(X, Y)
    assert 3 in fits
    assert b"[num_threads: 0]" in pickle.dumps(model)


@pytest.mark.parametrize("own, expected", [(None, 3), (2, 2)])
def test_catboost_keeps_to_the_limit_and_stores_only_its_owners_count(machine, monkeypatch, own, expected):
    machine("3")
    fits = noting(monkeypatch, CatBoost, "_train", lambda _, pool, tests, params, *rest: params.get("thread_count"))
    predictions = noting(monkeypatch, CatBoost, "_base_predict", lambda *args: args[5])
    model = StableClassifier(CatBoostClassifier(iterations=3, thread_count=own), chains=0).fit(X, Y)
    assert max(fits) == expected
    (fitted,) = model.model_.predictor.estimators
    assert (b"thread_count" in pickle.dumps(fitted)) == bool(own)
    machine("1")
    predictions.clear()
    model.predict(X)
    assert predictions == [own or 1]


def test_a_users_own_pipeline_predicts_with_openmps_count(monkeypatch):
    pipeline = make_pipeline(StandardScaler(), LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1)).fit(X, Y)
    expected, counts = pipeline.predict_proba(X), []
    monkeypatch.setattr(LGBMClassifier, "_process_n_jobs", lambda _, count: counts.append(count) or 1)
    for own in (None, 2):
        pipeline[-1].set_params(n_jobs=own)
        np.testing.assert_array_equal(call_within_cores(pipeline, "predict_proba", X), expected)
    assert counts == [0, 2]


COUNTING = """
import json, psutil
from support import customers
from churn_core import StableClassifier
table = customers(3000)
X, y = table[["age", "spend", "usage", "plan"]], table["label"]
started = {}
for name in ("lightgbm", "xgboost", "boosting"):
    __import__(name.replace("boosting", "sklearn.ensemble"))
    before = {thread.id for thread in psutil.Process().threads()}
    first = StableClassifier(name, chains=0).fit(X[:1000], y[:1000])
    StableClassifier(name, anchor=first, chains=0).fit(X, y).predict(X)
    started[name] = len({thread.id for thread in psutil.Process().threads()} - before)
print(json.dumps(started))
"""


@pytest.mark.slow
def test_with_one_thread_allowed_no_booster_starts_another():
    limited = environment(OMP_NUM_THREADS="1", PYTHONPATH=str(ROOT / "tests"))
    started = json.loads(subprocess.check_output([sys.executable, "-c", COUNTING], env=limited))
    assert started == {"lightgbm": 0, "xgboost": 0, "boosting": 0}
