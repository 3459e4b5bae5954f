"""Time and peak memory of all processes together, on generated tables. Run it on an otherwise idle machine.

Usage: python benchmarks/scale.py [launch] [stream]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from churn_core.tables.writing import write_batches


def generate(path: str, rows: int, features: int) -> None:
    rng = np.random.default_rng(0)
    weights = rng.normal(size=features)

    def batch(start: int) -> pd.DataFrame:
        X = rng.normal(size=(100_000, features))
        label = (X @ weights + rng.normal(size=len(X)) > 0).astype(int)
        return pd.DataFrame(X).add_prefix("x").assign(label=label, id=np.arange(start, start + len(X)))

    write_batches(Path(path), map(batch, range(0, rows, 100_000)))


def measure(what: str, command: str) -> None:
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([Path(sys.executable).with_name("dechurn"), *command.split()], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.1)
    assert process.returncode == 0
    print(f"{what:44} {time.perf_counter() - started:7.1f} s {peak / 1e9:6.2f} GB", flush=True)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["launch", "stream"]
    train = "train table.parquet --target label --id id --model"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DECHURN_HOME"] = folder
        generate("table.parquet", 100_000, 5)
        measure("a first, small run, which creates the stores", f"{train} small --chains 0")
        for rows in (100_000, 1_000_000) if "launch" in parts else ():
            generate("table.parquet", rows, 50)
            measure(f"launch, {rows:,} rows x 50 ({rows * 400 / 1e9:g} GB)", f"{train} m{rows}")
        for rows in (1_000_000, 10_000_000) if "stream" in parts else ():
            generate("table.parquet", rows, 5)
            measure(f"predict, {rows:,} rows", "predict table.parquet --model small --id id --output new.csv")
            measure(
                f"compare by id, {rows:,} rows", "compare new.csv new.csv --labels table.parquet --target label --id id"
            )
