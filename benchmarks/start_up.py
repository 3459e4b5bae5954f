"""Measure what a command costs whatever its table: imports, the local Prefect server, and a task for each chain.

Usage: python benchmarks/start_up.py
The table has 1,000 rows and the booster 5 trees, so the fits cost next to nothing. It takes about two minutes.
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir

from generated import DECHURN, cost_of, table

REPEATS = 3
BARE_SCRIPT = """
import lightgbm, mlflow, pandas as pd
table = pd.read_parquet("later.parquet")
model = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1).fit(table.drop(columns=["label", "id"]), table["label"])
mlflow.set_tracking_uri("sqlite:///bare.db")
with mlflow.start_run():
    mlflow.sklearn.log_model(
        model, name="model", registered_model_name="bare",
        serialization_format="cloudpickle", pip_requirements=["lightgbm"]
    )
"""


def retrain(chains: int) -> float:
    shutil.rmtree("home")
    shutil.copytree("launched", "home")
    return cost_of(DECHURN, "train", "later.parquet", "--model", "m", "--chains", chains).cpu


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        quiet = {"DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": "", "PREFECT_API_URL": ""}
        os.environ.update(quiet, DECHURN_HOME=f"{folder}/home", OMP_NUM_THREADS="1")
        rows = table(1_000)
        rows[:800].to_parquet("first.parquet")
        rows.to_parquet("later.parquet")
        roles = ["--target", "label", "--id", "id", "--learner", "lightgbm", "--param", "n_estimators=5"]
        cost_of(DECHURN, "train", "first.parquet", "--model", "m", "--chains", 0, *roles)
        shutil.copytree("home", "launched")
        bare = [sys.executable, "-c", BARE_SCRIPT]
        cost_of(*bare)  # so that both sides have a store already
        rounds = [(cost_of(*bare).cpu, retrain(0), retrain(40)) for _ in range(REPEATS)]
    script, plain, chained = map(min, zip(*rounds, strict=True))
    print(f"CPU seconds, the least of {REPEATS}, and as a multiple of a bare script that fits and logs to MLflow")
    for name, seconds in (("the bare script", script), ("a retrain", plain), ("a retrain with 40 chains", chained)):
        print(f"{name:28} {seconds:6.1f} {seconds / script:5.2f}x")
