"""Train on a Parquet folder through a local Dask cluster of two workers.

Usage: python benchmarks/cluster.py [large] [agreement] [--rows 10000000] [--learner lightgbm]

`large` runs a launch and a retrain, kills a worker during the retrain, and gives the peak memory of each process.
`agreement` compares a launch and a retrain on the cluster with local ones, on three tables that fit in memory.
"""

import argparse
import json
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster
from generated import DECHURN, PART_ROWS, cost_of, part
from sklearn.metrics import log_loss

CUT_OFF = 0.2
FRESH_PART = 10**6


def grow(folder: str, rows: int, first: int = 0) -> None:
    Path(folder).mkdir(exist_ok=True)
    for number in range(rows // PART_ROWS):
        if not (path := Path(folder, f"{number:04}.parquet")).exists():
            part(first + number).to_parquet(path)


def launch(learner: str) -> list[object]:
    return ["--target", "label", "--id", "id", "--learner", learner, "--threshold", CUT_OFF, "--chains", 0]


def large(client: Client, rows: int, learner: str) -> None:
    peaks, ended, kill = dict[int, int](), threading.Event(), threading.Event()

    def watch() -> None:
        while not ended.wait(0.5):
            workers = client.run(os.getpid, on_error="ignore")
            for pid in filter(psutil.pid_exists, workers.values()):
                peaks[pid] = max(peaks.get(pid, 0), psutil.Process(pid).memory_info().rss)
            fitting = [
                name for name, keys in client.processing().items() if "_train_part" in str(keys) or "fn-" in str(keys)
            ]
            if kill.is_set() and len(fitting) == 2:
                time.sleep(rows / 1e6)
                os.kill(workers[fitting[0]], signal.SIGKILL)
                kill.clear()

    threading.Thread(target=watch, daemon=True).start()
    train = [DECHURN, "train", "large", "--model", "large", "--dask-address", client.scheduler.address]
    for what, size, flags in [("launch", rows * 9 // 10, launch(learner)), ("retrain", rows, ["--promote", "always"])]:
        grow("large", size)
        peaks.clear()
        if what == "retrain":
            kill.set()
        cost = cost_of(*train, *flags)
        print(cost.output)
        print(
            f"{what}, {size:,} rows: {cost.wall:.0f} s; the flow's process {cost.own_memory:.2f} GB; "
            f"the largest worker {max(peaks.values()) / 1e9:.1f} GB; workers lost {cost.output.count('was lost')}",
            flush=True,
        )
    ended.set()
    assert "was lost" in cost.output


def agreement(client: Client, learner: str, seeds: int = 3) -> None:
    fresh, found = part(FRESH_PART), []
    fresh.to_parquet("fresh.parquet")
    places = {"local": [], "cluster": ["--dask-address", client.scheduler.address, "--sample-rows", 60_000]}
    for seed in range(seeds):
        for rows, flags in [(300_000, launch(learner)), (400_000, ["--promote", "always"])]:
            grow(f"table{seed}", rows, first=1000 * (seed + 1))
            for place, where in places.items():
                model = ["--model", f"{place}{seed}"]
                cost_of(DECHURN, "train", f"table{seed}", *model, *flags, *where)
                cost_of(
                    DECHURN,
                    "predict",
                    "fresh.parquet",
                    *model,
                    "--probabilities",
                    "--output",
                    f"{place}{rows}.parquet",
                )
        for place in places:
            old, new = (pd.read_parquet(f"{place}{rows}.parquet").iloc[:, -1] for rows in (300_000, 400_000))
            churn = np.mean((old >= CUT_OFF) != (new >= CUT_OFF))
            found.append({"place": place, "seed": seed, "churn": churn, "log loss": log_loss(fresh["label"], new)})
            print(json.dumps(found[-1]), flush=True)
    print(pd.DataFrame(found).drop(columns="seed").groupby("place").agg(["mean", "std"]).round(5))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["large", "agreement"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--learner", default="lightgbm")
    options = parser.parse_args()
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as home,
        LocalCluster(n_workers=2, **local) as cluster,
        Client(cluster) as client,
    ):
        os.chdir(home)
        os.environ["DECHURN_HOME"] = home
        if "large" in options.parts:
            large(client, options.rows, options.learner)
        if "agreement" in options.parts:
            agreement(client, options.learner)
