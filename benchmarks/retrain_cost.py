"""The CPU time and the memory of a whole retrain, against the user's own fit. Run it on an otherwise idle machine.

Usage: python benchmarks/retrain_cost.py [large] [small] [memory] [quality] [--learner lightgbm] [--param NAME=VALUE]

Each retrain follows a launch on nine tenths of its rows. Its CPU time includes start-up and the local Prefect server.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from generated import DECHURN, Cost, cost_of, part, table
from sklearn.metrics import log_loss

CUT_OFF = 0.2
OWN_FIT = """
import json, sys, time, pandas as pd, {library}
table = pd.read_parquet("later.parquet")
X, y = table.drop(columns=["label", "id"]), table["label"]
model = {library}.{estimator}, **json.loads(sys.argv[1]))
started = time.process_time()
model.fit(X, y)
print(time.process_time() - started)
"""
LOGGING = """
import mlflow
mlflow.set_tracking_uri("sqlite:///bare.db")
with mlflow.start_run():
    mlflow.{library}.log_model(
        model, name="model", registered_model_name="bare", pip_requirements=["{library}"], {form}
    )
"""
ESTIMATORS = {"lightgbm": "LGBMClassifier(verbose=-1", "xgboost": "XGBClassifier(enable_categorical=True"}


class Bench:
    def __init__(self, rows: int, learner: str, param: list[str]) -> None:
        whole, self.learner, self.param = table(rows), learner, param
        whole.to_parquet("later.parquet")
        whole[: rows * 9 // 10].to_parquet("first.parquet")
        for folder in ("home", "launched"):
            shutil.rmtree(folder, ignore_errors=True)
        roles = ["--target", "label", "--id", "id", "--threshold", CUT_OFF, *(f"--param={each}" for each in param)]
        cost_of(DECHURN, "train", "first.parquet", "--model", "m", "--learner", learner, "--chains", 0, *roles)
        shutil.copytree("home", "launched")

    def restore(self) -> None:
        shutil.rmtree("home")
        shutil.copytree("launched", "home")

    def retrain(self, chains: int, *flags: object) -> Cost:
        self.restore()
        return cost_of(
            DECHURN, "train", "later.parquet", "--model", "m", "--promote", "always", "--chains", chains, *flags
        )

    def own(self, logged: bool = False) -> Cost:
        form = 'serialization_format="cloudpickle"' * (self.learner == "lightgbm")
        script = (OWN_FIT + LOGGING * logged).format(
            library=self.learner, estimator=ESTIMATORS[self.learner], form=form
        )
        params = {name: json.loads(value) for name, value in (each.split("=") for each in self.param)}
        return cost_of(sys.executable, "-c", script, json.dumps(params), DO_NOT_TRACK="true")


def compare(what: str, unit: float, bench: Bench, repeats: int) -> None:
    print(f"{what}: {unit:.1f} CPU seconds")
    for chains in (0, 40):
        cpu = statistics.median(bench.retrain(chains).cpu for _ in range(repeats))
        print(f"  a retrain with {chains} chains: {cpu:.1f}, or {cpu / unit:.1f} times that", flush=True)


def quality(bench: Bench) -> None:
    """Show that the savings on a large table keep the gain of the chains, on 100,000 fresh rows."""
    (fresh := part(10**6)).to_parquet("fresh.parquet")

    def risks() -> pd.Series:
        cost_of(DECHURN, "predict", "fresh.parquet", "--model", "m", "--probabilities", "--output", "risks.parquet")
        return pd.read_parquet("risks.parquet").iloc[:, -1]

    bench.restore()
    old = risks()
    for what, flags in {"plain": (0, "--operator", "none"), "0 chains": (0,), "40 chains": (40,)}.items():
        bench.retrain(*flags)
        churn = np.mean((old >= CUT_OFF) != ((new := risks()) >= CUT_OFF))
        print(f"  {what}: churn {churn:.2%}, log loss {log_loss(fresh['label'], new):.5f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["large", "small", "memory", "quality"])
    parser.add_argument("--learner", default="lightgbm", choices=ESTIMATORS)
    parser.add_argument("--param", action="append", default=[])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DECHURN_HOME"] = str(Path(folder, "home"))
        if {"large", "quality"} & set(options.parts):
            bench = Bench(300_000, options.learner, options.param)
        if "large" in options.parts:
            fit = statistics.median(float(bench.own().output.split()[-1]) for _ in range(3))
            compare("A plain fit to 300,000 rows", fit, bench, options.repeats)
        if "quality" in options.parts:
            quality(bench)
        if "small" in options.parts:
            bench = Bench(30_000, options.learner, options.param)
            bench.own(logged=True)  # which creates its database
            bare = statistics.median(bench.own(logged=True).cpu for _ in range(3))
            compare("A script that fits 30,000 rows and logs to MLflow", bare, bench, options.repeats)
        if "memory" in options.parts:
            bench = Bench(1_000_000, options.learner, options.param)
            own = bench.own().memory
            print(f"The user's own fit to 1,000,000 rows: {own:.2f} GB; twice that and 0.5 GB is {2 * own + 0.5:.2f}")
            for chains in (0, 40):
                cost = bench.retrain(chains)
                print(f"  a retrain with {chains} chains: {cost.memory:.2f} GB, with its Prefect server")
