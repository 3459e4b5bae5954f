"""LightGBM has one thread count for a whole process, and can crash if another thread raises it during a call."""

import ctypes

import lightgbm
import numpy as np
from prefect import flow, task

from churn_core import StableClassifier
from churn_core.flows.parallel import run_all
from churn_core.learners.lightgbm_threads import one_lightgbm_thread
from churn_core.runtime.wrappers import ProbabilityModel

X = np.random.default_rng(0).normal(size=(2_000, 4))
y = X[:, 0] > 0


def threads():
    """The count that LightGBM's next parallel loop would use, from its own library."""
    return ctypes.CDLL(lightgbm.basic._LIB._name).OMP_NUM_THREADS()


def fit_with_three():
    return lightgbm.LGBMClassifier(n_estimators=1, n_jobs=3, verbose=-1).fit(X, y)


def threads_after_asking_for_three():
    fit_with_three()
    return threads()


def test_the_limit_lasts_until_its_last_user_leaves():
    first, second = one_lightgbm_thread(), one_lightgbm_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert threads_after_asking_for_three() == 1
    assert threads_after_asking_for_three() == 3


def test_tasks_that_run_side_by_side_cannot_raise_the_count():
    ask = task(lambda job: threads_after_asking_for_three(), name="ask")
    assert flow(lambda: run_all(ask, range(4), 2), name="side-by-side")() == [1, 1, 1, 1]
    assert threads_after_asking_for_three() == 3


def test_a_chains_steps_cannot_raise_the_count():
    counts = []

    class Greedy(lightgbm.LGBMRegressor):
        def fit(self, X, y, **arguments):
            counts.append(threads_after_asking_for_three())
            return super().fit(X, y, **arguments)

    StableClassifier(Greedy(n_estimators=2, objective="huber"), chains=2, steps=3, operator="rcp").fit(X, y)
    assert counts.count(1) >= 2 * 3
    assert counts[0] == 3  # the plain fit runs alone, and keeps its threads


def test_requests_of_every_size_leave_the_count_as_a_plain_booster_does():
    booster, counts = fit_with_three().booster_, set()
    for predict in (booster.predict, ProbabilityModel(booster, np.arange(2)).predict_proba):
        for rows in (1, 2_000):
            predict(X[:rows])
            counts.add(ctypes.c_int.in_dll(lightgbm.basic._LIB, "LGBM_DEFAULT_NUM_THREADS").value)
    assert counts == {-1}  # OpenMP's own count, which each thread has to itself
