"""Time one row and one request against the owner's own LightGBM, as ratios within one run.

Usage: python benchmarks/serving.py DATA_DIR [TABLE ...]

Both servers run from a new environment that has only the version's requirements, and scikit-learn for MLflow's flavor.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
from lightgbm import LGBMClassifier

import churn_core

TABLES = ("magic", "news_popularity", "adult")
ROUNDS, CALLS = 15, 20


def median_times(calls: dict) -> dict[str, float]:
    """The calls take turns, so that a slow moment of the machine falls on all of them. In milliseconds."""
    times = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            times[name].append((time.perf_counter() - start) / CALLS * 1000)
    return {name: float(np.median(each)) for name, each in times.items()}


def versions(name: str, table: pd.DataFrame, own: LGBMClassifier) -> dict[str, tuple[str, int]]:
    """Register the owner's model, a version with one member, and one with five."""
    churn_core.adopt(own, model=f"{name}-adopted", data=table[:500])
    usual = {"target": "label", "model": name, "chains": 0, "promote": "always", "refit": False}
    churn_core.train(table[:4000], learner="lightgbm", threshold=0.3, positive=str(own.classes_[1]), **usual)
    for rows in range(5000, 9000, 1000):
        churn_core.train(table[:rows], operator="deadband", **usual)
    return {"adopted": (f"{name}-adopted", 1), "one member": (name, 1), "five members": (name, 5)}


def environment(folder: Path, requirements: Path) -> Path:
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
        subprocess.run([*pip, "install", "-q", "-r", requirements], check=True)
        packages = json.loads(subprocess.check_output([*pip, "list", "--format", "json"]))
        print(f"{requirements.read_text().split()} installs {len(packages)} packages.")
        subprocess.run([*pip, "install", "-q", "scikit-learn", "skops"], check=True)
    return folder / "bin"


@contextmanager
def served(programs: Path, model: str):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [programs / "mlflow", "models", "serve", "-m", model, "--env-manager", "local", "-h", "127.0.0.1"]
    env = {"PATH": f"{programs}:/usr/bin:/bin", "OMP_NUM_THREADS": "1"}
    with Path(f"serve-{port}.log").open("w") as log:
        server = psutil.Popen([*command, "-p", str(port)], env=env, stdout=log, stderr=log)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/ping")
                    break
                time.sleep(0.2)
            yield lambda body: client.post("/invocations", json=body).raise_for_status()
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()


def measure(name: str, table: pd.DataFrame) -> list[dict]:
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)
    X = table.drop(columns="label")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    own, row = LGBMClassifier(verbose=-1).fit(X[:4000], table["label"][:4000]), X[-1:]
    stored = versions(name, table, own)

    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{Path('home/mlflow.db').resolve()}")
    loaded = {kind: churn_core.load(*version) for kind, version in stored.items()}
    assert np.array_equal(loaded["adopted"].predict_proba(X[-500:]), own.predict_proba(X[-500:]))
    calls = {kind: lambda model=model: model.predict_proba(row) for kind, model in {"owner": own, **loaded}.items()}
    in_process = median_times(calls)

    # MLflow's own flavor cannot take a category from JSON, so its model has each one's code.
    codes = X.apply(lambda values: values.cat.codes if values.dtype == "category" else values)
    coded = LGBMClassifier(verbose=-1).fit(codes[:4000], table["label"][:4000])
    mlflow.lightgbm.save_model(coded, flavor := f"{name}-flavor", pip_requirements=[])
    folders = {
        kind: mlflow.artifacts.download_artifacts("models:/{}/{}".format(*each)) for kind, each in stored.items()
    }
    programs = environment(Path("served").resolve(), Path(folders["one member"], "requirements.txt"))
    with ExitStack() as servers:
        calls = {}
        for kind, folder in {"owner": flavor, **folders}.items():
            body = {"dataframe_records": json.loads((codes if kind == "owner" else X)[-1:].to_json(orient="records"))}
            ask = servers.enter_context(served(programs, folder))
            calls[kind] = lambda ask=ask, body=body: ask(body)
        by_request = median_times(calls)
    lines = sum(len(path.read_text().splitlines()) for path in Path(folders["one member"], "code").rglob("*.py"))
    print(f"{name}: the owner's row takes {in_process['owner']:.2f} ms, and request {by_request['owner']:.2f} ms.")
    return [
        {"table": name, "version": kind, "lines of code": lines}
        | {"one row": in_process[kind] / in_process["owner"], "a request": by_request[kind] / by_request["owner"]}
        for kind in stored
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("tables", nargs="*", default=TABLES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["DECHURN_HOME"] = f"{scratch}/home"
        rows = [
            row
            for name in arguments.tables
            for row in measure(name, pd.read_parquet(arguments.data / f"{name}.parquet"))
        ]
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
