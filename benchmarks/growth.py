"""How the CPU time of a launch and of a retrain grows when one side of the table is ten times as large.

Usage: python benchmarks/growth.py [rows|columns|classes|categories ...] [lightgbm|ridge ...] [CHAINS]

A growth of 10 is linear. The runs share one process and one Prefect server, so start-up does not hide any growth.
LightGBM gets few trees, for the same reason. There are no chains unless their number is given, which takes much longer.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from generated import table
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

from churn_core.config import TrainSettings
from churn_core.deployments.running import local_services

TREES, CHAINS = 20, int(next(filter(str.isdecimal, sys.argv[1:]), 0))
PARAMS = {"lightgbm": [f"n_estimators={TREES}", "n_jobs=1"], "ridge": []}


def with_classes(count: int) -> pd.DataFrame:
    frame = table(10_000)
    noisy = frame["x0"] + frame["x1"] + np.random.default_rng(0).normal(size=len(frame))
    return frame.assign(label=pd.qcut(noisy, count, labels=False))


# The usual size of each side, and the table of a given size.
SIDES: dict[str, tuple[int, Callable[[int], pd.DataFrame]]] = {
    "rows": (30_000, table),
    "columns": (200, lambda count: table(5_000, numbers=count - 5)),
    "classes": (3, with_classes),
    "categories": (5_000, lambda count: table(100_000, numbers=5, levels=[count])),
}


def seconds(function: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def plain_fit(learner: str, frame: pd.DataFrame) -> None:
    X, y = frame.drop(columns=["label", "id"]), frame["label"]
    if learner == "lightgbm":
        LGBMClassifier(n_estimators=TREES, n_jobs=1, verbose=-1).fit(X, y)
    else:
        text = OneHotEncoder(max_categories=100, sparse_output=False), make_column_selector(dtype_include="category")
        make_pipeline(make_column_transformer(text, remainder=SimpleImputer()), RidgeClassifier()).fit(X, y)


def costs(train: Callable[[TrainSettings], object], learner: str, frame: pd.DataFrame, name: str) -> np.ndarray:
    """Return the seconds of a plain fit, of a launch on nine tenths of the rows, and of a retrain on all."""
    frame[: len(frame) * 9 // 10].to_parquet("old.parquet")
    frame.to_parquet("new.parquet")
    settings = partial(TrainSettings, model=name, target="label", id="id", chains=CHAINS, workers=1)
    launch = settings(data="old.parquet", learner=learner, param=PARAMS[learner])
    retrain = settings(data="new.parquet", promote="always")
    return np.array([seconds(plain_fit, learner, frame), seconds(train, launch), seconds(train, retrain)])


def main(chosen: list[str]) -> None:
    sides, learners = ([name for name in every if name in chosen] or list(every) for every in (SIDES, PARAMS))
    print("| Side | Learner | Plain fit | Launch | Retrain |\n|---|---|---|---|---|")
    with local_services() as flows, threadpool_limits(1):
        for learner in learners:
            costs(flows.train, learner, table(2_000), f"{learner}-imports")
            for side in sides:
                usual, make = SIDES[side]
                small, large = (
                    costs(flows.train, learner, make(n), f"{learner}-{side}-{n}") for n in (usual, 10 * usual)
                )
                cells = (f"{b / a:.1f} ({a:.1f} to {b:.1f} s)" for a, b in zip(small, large, strict=True))
                print(f"| {usual:,} to {10 * usual:,} {side} | {learner} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DECHURN_HOME"] = f"{folder}/home"
        main(sys.argv[1:])
