"""Time dechurn beside what a user would write, on Nomao. Run it on an otherwise idle machine.

Usage: python benchmarks/speed.py DATA_DIR [ridge svm forest boosting workers carry deadband]
"""

import pickle
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from churn_core import StableClassifier
from churn_core.learners.presets import make_learner

CHAINS = {"ridge": 40, "svm": 4, "forest": 8, "boosting": 8}


def fit_pipeline(learner, X, signs, f, rows, columns):
    targets = signs if f is None else np.where(signs * f >= 0, 0.5 * f + 0.5 * signs, 0.5 * signs)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), clone(learner))
    return pipeline.fit(X.iloc[rows][columns], targets[rows]).predict(X[columns])


def users_chain(learner, X, signs, seed):
    rng, f = np.random.default_rng(seed), None
    for _ in range(30):
        rows = rng.choice(len(X), int(0.8 * len(X)), replace=False)
        columns = X.columns.drop(rng.choice(X.columns, rng.integers(3, 8), replace=False))
        f = fit_pipeline(learner, X, signs, f, rows, columns)
    return f


def users_launch(learner, X, y, chains):
    signs = 2.0 * y.to_numpy() - 1
    finals = Parallel(n_jobs=-1)(delayed(users_chain)(learner, X, signs, seed) for seed in range(chains))
    fit_pipeline(learner, X, signs, np.mean(finals, axis=0), np.arange(len(X)), X.columns)


def seconds(function, *arguments, **options) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    elapsed = time.perf_counter() - started
    get_reusable_executor().shutdown()  # each side pays for its own workers
    return elapsed


def median_seconds(repeats: int, function, *arguments) -> float:
    return statistics.median(seconds(function, *arguments) for _ in range(repeats))


def show(what: str, theirs: float, ours: float) -> None:
    print(f"{what:48} {theirs:8.3f} s {ours:8.3f} s {theirs / ours:6.2f}x", flush=True)


def time_carry(name: str, operator: str, X: pd.DataFrame, y: pd.Series) -> None:
    """30 versions, each on a window of 2,000 rows that moves by 100. Carry-over is at auto's strongest setting."""
    model, alpha = None, 0.7 if operator == "carry" else None
    for version in range(30):
        rows = slice(100 * version, 100 * version + 2_000)
        carry = StableClassifier(name, operator=operator, alpha=alpha, anchor=model, chains=0, random_state=version)
        model = carry.fit(X[rows], y[rows])
    plain = StableClassifier(name, chains=0).fit(X[rows], y[rows])
    sizes = [len(pickle.dumps(each.model_)) for each in (model, plain)]
    print(f"{name}, {operator}: version 30 is {sizes[0] / sizes[1]:.2f} times a plain model's size")
    show(
        f"{name}: predict by version 30, by a plain model",
        *(median_seconds(9, each.predict, X) for each in (model, plain)),
    )
    fits = (StableClassifier(name, operator="auto", anchor=model), plain)
    show(f"{name}: fit by auto, a plain fit", *(median_seconds(3, each.fit, X, y) for each in fits))


if __name__ == "__main__":
    nomao = pd.read_parquet(Path(sys.argv[1]) / "nomao.parquet").sample(5_000, random_state=0)
    wide, y = nomao.drop(columns="label").select_dtypes("float"), nomao["label"][:4_000]
    X = wide.sample(84, axis=1, random_state=0)[:4_000]
    parts = sys.argv[2:] or [*CHAINS, "workers", "carry", "deadband"]
    print(f"{cpu_count()} cores. Each line: the two times, and the first over the second.")
    for name in (part for part in parts if part in CHAINS):
        learner, chains = make_learner(name), CHAINS[name]
        ours = StableClassifier(learner, chains=chains, steps=30, n_jobs=-1)
        repeats = 5 if name == "ridge" else 1  # a second is too short to time once
        loop, full = seconds(users_launch, learner, X, y, chains), median_seconds(repeats, ours.fit, X, y)
        show(f"{name}, {chains} chains: the loop, dechurn", loop, full)
        if name == "ridge":
            show(
                "ridge: the loop, StableClassifier(Ridge())",
                loop,
                median_seconds(repeats, StableClassifier(learner).fit, X, y),
            )
        if name in ("forest", "boosting"):
            show(f"{name}: the loop, steps='auto'", loop, seconds(clone(ours).set_params(steps="auto").fit, X, y))
    if "workers" in parts:
        forests = (StableClassifier("forest", chains=4, steps=30, n_jobs=jobs) for jobs in (1, -1))
        show("forest, 4 chains: one worker, all cores", *(seconds(forest.fit, X, y) for forest in forests))
    for operator in (part for part in parts if part in ("carry", "deadband")):
        for name in ("ridge", "forest", "boosting"):
            time_carry(name, operator, wide, nomao["label"])
