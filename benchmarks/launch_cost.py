"""What a default launch costs in plain fits of CPU time, and whether it anchors as well as the paper's full chains.

`retrain` is the cost of a scheduled retrain, with its chains, its refit and its logging.

Usage: python benchmarks/launch_cost.py DATA_DIR [cost] [churn] [retrain] [--learners lightgbm forest boosting]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from churn_core import StableClassifier
from churn_core.config import TrainSettings
from churn_core.deployments.running import local_services
from churn_core.learners.nesting import single_threaded
from churn_core.learners.presets import make_learner

COST_ROWS, FIRST_ROWS, NEXT_ROWS, FULL_CHAINS = 20_000, 4_000, 5_000, 8


def model(name: str, **settings) -> StableClassifier:
    return StableClassifier(single_threaded(make_learner(name)) if name == "lightgbm" else name, **settings)


def cpu_seconds(function, *arguments) -> float:
    started = time.process_time()
    function(*arguments)
    return time.process_time() - started


def plain_seconds(name: str, X: pd.DataFrame, y: pd.Series, repeats: int) -> list[float]:
    """The plain fit is the learner's alone, on a table that is ready for it."""
    learner = single_threaded(make_learner(name))
    ready = X.astype(dict.fromkeys(X.select_dtypes("str"), "category")) if name == "lightgbm" else None
    ready = model(name, chains=0).fit(X, y).model_.encoder.transform(X) if ready is None else ready
    learner = learner.set_params(verbose=-1) if name == "lightgbm" else learner
    return [cpu_seconds(learner.fit, ready, y) for _ in range(repeats)]


def retrain_cost(name: str, rows: pd.DataFrame) -> str:
    """With the policy that `init` writes, after a tenth of the rows has arrived."""
    from churn_core.flows.train import train

    dated, kind = rows.assign(when=np.arange(len(rows))), type(make_learner(name))
    dated[: -len(rows) // 10].to_parquet("first.parquet", index=False)
    dated.to_parquet("later.parquet", index=False)
    policy = {"time": "when", "operator": "auto", "promote": "unless-worse", "workers": 1}
    settings = TrainSettings(data="first.parquet", target="label", model=name, learner=name, chains=0, **policy)
    train(settings)
    with patch.object(kind, "fit", autospec=True, side_effect=kind.fit) as fit:
        fit.__module__ = kind.__module__  # by which dechurn tells a library's learner from a user's
        whole = cpu_seconds(train, settings.updated(data="later.parquet", chains=40))
    plain = statistics.median(plain_seconds(name, rows.drop(columns="label"), rows["label"], 5))
    return (
        f"a retrain makes {fit.call_count} fits, in the time of {whole / plain:.0f} ({whole:.1f} s over {plain:.2f} s)"
    )


def cost(name: str, X: pd.DataFrame, y: pd.Series) -> str:
    before = plain_seconds(name, X, y, 3)
    launch = cpu_seconds((launched := model(name)).fit, X, y)
    plain = statistics.median(before + plain_seconds(name, X, y, 2))
    steps = np.mean([len(trace.churn) for trace in launched.traces_])
    return f"{launch / plain:.0f} plain fits ({launch:.1f} s over {plain:.2f} s), at {steps:.1f} steps a chain"


def churn_ratios(name: str, table: pd.DataFrame, seed: int) -> dict[str, float]:
    """Of the next retrain, by the paper's operator and by the ensemble. It has more rows and one more feature."""
    rows = table.sample(frac=1, random_state=seed)
    X, y = rows.drop(columns="label"), rows["label"]
    first, later = (X[:FIRST_ROWS].drop(columns=X.columns[seed]), y[:FIRST_ROWS]), (X[:NEXT_ROWS], y[:NEXT_ROWS])
    test = X[NEXT_ROWS:]
    plain = (model(name, chains=0, random_state=seed + n).fit(*each) for n, each in enumerate((first, later)))
    plain_churn, ratios = np.mean(next(plain).predict(test) != next(plain).predict(test)), {}
    for kind, settings in (("default", {}), ("full", {"steps": 30, "chains": FULL_CHAINS})):
        launched = model(name, random_state=seed, **settings).fit(*first)
        ratios[f"accuracy, {kind}"] = launched.score(test, y[NEXT_ROWS:])
        for operator in (None, "ensemble"):
            retrained = model(name, operator=operator, anchor=launched, random_state=seed + 1).fit(*later)
            churn = np.mean(retrained.predict(test) != launched.predict(test))
            ratios[f"{operator or 'paper'}, {kind}"] = churn / plain_churn
    names = ("paper", "ensemble", "accuracy")
    return ratios | {f"{each}, difference": ratios[f"{each}, default"] - ratios[f"{each}, full"] for each in names}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=["cost", "churn", "retrain"])
    parser.add_argument("--learners", nargs="+", default=["lightgbm", "forest", "boosting"])
    parser.add_argument("--seeds", nargs="+", type=int, default=range(3))
    arguments = parser.parse_args()
    adult = pd.read_parquet(arguments.data / "adult.parquet")
    adult = adult.astype(dict.fromkeys(adult.select_dtypes("category"), "str"))
    home = tempfile.TemporaryDirectory()
    os.chdir(home.name)
    os.environ["DECHURN_HOME"] = home.name
    with home, threadpool_limits(1), local_services():
        for name in arguments.learners:
            if "cost" in arguments.parts:
                rows = adult[:COST_ROWS]
                print(f"{name}: {cost(name, rows.drop(columns='label'), rows['label'])}", flush=True)
            if "retrain" in arguments.parts:
                print(f"{name}: {retrain_cost(name, adult[:COST_ROWS])}", flush=True)
            if "churn" in arguments.parts:
                results = pd.DataFrame([churn_ratios(name, adult, seed) for seed in arguments.seeds])
                print(f"{name}\n{results.agg(['mean', 'sem']).T.sort_index().round(4)}", flush=True)
