"""Adopt a LightGBM, retrain it four times on a growing table, and compare with its owner's own retrains.

Usage: python benchmarks/risk_model.py DATA_DIR [CASE ...] [--seeds 0 1 2 3 4] [--operator auto]
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss

from churn_core.config import AdoptSettings, TrainSettings
from churn_core.deployments.running import local_services

CASES = {"bank_marketing": {"threshold": 0.15}, "adult": {"flag_rate": 0.2}, "letter": {"metric": "log-loss"}}
UNTOUCHED = 0.25
GROWTH = (0.4, 0.55, 0.7, 0.85, 1.0)  # of the other rows
BIN = Path(sys.executable).parent


def owners_cut(policy: dict, shares: np.ndarray) -> float | None:
    """With a flag rate, the owner flags exactly that share of the very rows that are scored."""
    return (
        float(np.quantile(shares[:, 1], 1 - policy["flag_rate"])) if "flag_rate" in policy else policy.get("threshold")
    )


def figures(said: list[tuple[np.ndarray, np.ndarray]], truth: np.ndarray, cut: float | None) -> dict[str, float]:
    """Means over the four retrains, from each version's class codes and probabilities."""
    steps = []
    for (before, old), (now, new) in zip(said, said[1:], strict=False):  # noqa: RUF007
        step = {"churn": (now != before).mean(), "shift": np.abs(new - old).sum(axis=1).mean() / 2}
        step |= {"log_loss": log_loss(truth, new), "error": (now != truth).mean()}
        if cut:
            step |= {"cost": np.mean((now != truth) * np.where(truth == 1, 1 - cut, cut)), "flag_rate": now.mean()}
        steps.append(step)
    return pd.DataFrame(steps).mean().to_dict()


def one_seed(name: str, table: pd.DataFrame, seed: int, operator: str | None = None) -> dict[tuple[str, str], float]:
    from churn_core.flows.manage import adopt
    from churn_core.flows.train import train
    from churn_core.registry.connection import open_store
    from churn_core.registry.loading import load_version
    from churn_core.registry.registered_model import Registry

    rows, policy, model = table.sample(frac=1, random_state=seed), CASES[name], f"{name}-{seed}"
    test, rows = rows[: int(UNTOUCHED * len(rows))], rows[int(UNTOUCHED * len(rows)) :]
    X, truth = test.drop(columns="label"), pd.factorize(test["label"], sort=True)[0]
    X[:500].to_csv("untouched.csv", index=False)
    owner, ours, has_cutoff = [], [], []
    for share in GROWTH:
        seen = rows[: int(share * len(rows))]
        seen.to_csv("table.csv", index=False)
        own = LGBMClassifier(verbose=-1).fit(seen.drop(columns="label"), seen["label"])
        shares = own.predict_proba(X)
        has_cutoff.append(cut := owners_cut(policy, shares))
        owner.append(((shares[:, 1] >= cut) * 1 if cut else shares.argmax(axis=1), shares))
        if share == GROWTH[0]:
            joblib.dump(own, "own.joblib")
            adopt(AdoptSettings(source="own.joblib", model=model, data="table.csv", trained_on="table.csv", **policy))
        else:
            settings = TrainSettings(data="table.csv", target="label", model=model, operator=operator, promote="always")
            outcome = train(settings)
            print(f"{model}, {len(seen):,} rows: {outcome.operator}", file=sys.stderr)
        with open_store() as store:
            champion = load_version(Registry(store, model)).model
        plain = X.astype(dict.fromkeys(X.select_dtypes("category"), "str"))
        ours.append((np.searchsorted(own.classes_, champion.predict(plain)), champion.probabilities(plain)))
    cut = float(np.mean(has_cutoff)) if has_cutoff[0] else None
    theirs, mine = figures(owner, truth, cut), figures(ours, truth, cut)
    sides = {"owner": theirs, "dechurn": mine, "ratio": {key: mine[key] / theirs[key] for key in mine}}
    return {(key, side): values[key] for key in mine for side, values in sides.items()}


def served_difference(model: str) -> float:
    """The largest difference between the probabilities of `mlflow models serve` and of `dechurn predict`."""
    words = ["predict", "untouched.csv", "--model", model, "--probabilities", "--output", "said.parquet"]
    subprocess.run([BIN / "dechurn", *words], check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    env = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{Path.cwd()}/mlflow.db",
        "PATH": f"{BIN}:{os.environ['PATH']}",
    }
    words = [
        "models",
        "serve",
        "-m",
        f"models:/{model}@champion",
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        port,
    ]
    with Path("server.log").open("w") as log:
        command = [BIN / "mlflow", *map(str, words)]
        server = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True)
    rows = pd.read_csv("untouched.csv")
    records = rows.astype(object).where(rows.notna(), None).to_dict("records")
    request = {"dataframe_records": records, "params": {"predict_method": "predict_proba"}}
    try:
        for _ in range(120):
            try:
                answer = httpx.post(f"http://127.0.0.1:{port}/invocations", json=request, trust_env=False, timeout=60)
                break
            except httpx.TransportError:
                time.sleep(1)
        else:
            sys.exit(f"mlflow models serve did not answer:\n{Path('server.log').read_text()}")
    finally:
        os.killpg(server.pid, 15)
    served = np.array(answer.raise_for_status().json()["predictions"])
    return float(np.abs(served - pd.read_parquet("said.parquet").filter(like="probability_").to_numpy()).max())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--operator", help="in place of train's default")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DECHURN_HOME"] = folder
        with local_services():
            for case in arguments.cases:
                table = pd.read_parquet(arguments.data / f"{case}.parquet").drop(columns="duration", errors="ignore")
                texts = table.drop(columns="label").select_dtypes(["object", "string"])
                table = table.astype(dict.fromkeys(texts, "category"))
                rows = [one_seed(case, table, seed, arguments.operator) for seed in arguments.seeds]
                results = pd.DataFrame(rows, list(arguments.seeds))
                print(f"\n{case}\n{pd.concat([results, results.agg(['mean', 'sem'])]).T.round(4).to_string()}")
                print(f"Served against predict: {served_difference(f'{case}-{arguments.seeds[-1]}'):.1e}", flush=True)
