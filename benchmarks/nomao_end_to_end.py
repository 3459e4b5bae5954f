"""The paper's Nomao experiment through the `dechurn` command, with RCP, over several seeds.

Usage: python benchmarks/nomao_end_to_end.py DATA_DIR
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd


def dechurn(*arguments: object) -> dict:
    command = [str(Path(sys.executable).with_name("dechurn")), *map(str, arguments), "--json"]
    return json.loads(subprocess.check_output(command))


def one_seed(table: pd.DataFrame, seed: int) -> dict[str, float]:
    rows = table.sample(frac=1, random_state=seed)
    wide = rows.drop(columns="label").select_dtypes("float")
    wide.sample(84, axis=1, random_state=seed).join(rows["label"])[:4000].to_parquet("a.parquet", index=False)
    wide.join(rows["label"])[:5000].to_parquet("b.parquet", index=False)
    wide.join(rows["label"])[6000:].to_parquet("test.parquet", index=False)
    runs = {}
    for operator in ("rcp", "none"):
        shared = ["--target", "label", "--model", f"{operator}-{seed}", "--eval", "test.parquet", "--seed", seed]
        shared += ["--operator", operator, "--add", "*"]
        runs[operator] = [dechurn("train", file, *shared)["metrics"] for file in ("a.parquet", "b.parquet")]
    (launch, stable), (_, plain) = runs.values()
    return {
        "churn_ratio": stable["churn"] / plain["churn"],
        "forecast": launch["forecast_churn_ratio"],
        "v1_points": 100 * (stable["anchor_accuracy"] - plain["anchor_accuracy"]),
        "v2_points": 100 * (stable["accuracy"] - plain["accuracy"]),
    }


if __name__ == "__main__":
    nomao = pd.read_parquet(Path(sys.argv[1]) / "nomao.parquet")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DECHURN_HOME"] = folder
        results = pd.DataFrame([one_seed(nomao, seed) for seed in range(5)])
    print(pd.concat([results, results.agg(["mean", "std"])]).round(3))
