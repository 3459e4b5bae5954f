"""Build a small home, or check that this release still opens one that an earlier release built.

    python scripts/sample_home.py build DIR     with the earlier release installed
    python scripts/sample_home.py check DIR     with this one

The home has an adopted version, a retrained one, a carried forest, a rollback and a pending trial with some
labels. MLflow stores absolute paths, so leave DIR where it was built. Checking decides the trial.
"""

import json
import os
import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.linear_model import LogisticRegression

from churn_core.config import AdoptSettings, ReviewSettings, TrainSettings
from churn_core.deployments.running import local_services

MODEL = "sample"


def snapshot() -> dict:
    """All that must survive an upgrade."""
    from churn_core.tasks.store.connection import open_store
    from churn_core.tasks.store.loading import load_version
    from churn_core.tasks.store.registry import Registry
    from churn_core.tasks.store.trials import latest_trial, load_trial

    rows = pd.read_csv("april.csv")
    with open_store() as store:
        registry = Registry(store, MODEL)
        versions = [load_version(registry, int(version.version)) for version in registry.versions()]
        return {
            "champion": registry.champion_version(),
            "predictions": [version.model.predict(rows[:200]).tolist() for version in versions],
            "trained_rows": [int(v.memory.recall(rows)[0].sum()) if v.memory else None for v in versions],
            "history": [[entry.decision, entry.version, entry.reason] for entry in registry.history.entries()],
            "trial_labels": load_trial(registry, latest_trial(registry)).answers.to_dict(),
        }


def build() -> None:
    from churn_core.deployments.examples import write_examples
    from churn_core.flows.manage import adopt, rollback
    from churn_core.flows.review import review
    from churn_core.flows.train import train
    from churn_core.tasks.export import export_diffs

    write_examples(Path())
    march = pd.read_csv("march.csv")
    joblib.dump(LogisticRegression().fit(march[["debt_ratio"]], march["outcome"]), "old.joblib")
    adopt(AdoptSettings(source="old.joblib", model=MODEL, data="march.csv"))
    first = TrainSettings(data="march.csv", target="outcome", id="loan_id", model=MODEL, promote="always")
    forest = first.updated(learner="forest", param=["n_estimators=10"])
    for settings in (forest, forest.updated(operator="carry", seed=1), first):
        train(settings)
    rollback(MODEL, reason="a sample")
    train(first.updated(data="april.csv", eval="pool.csv", promote="better", operator="none"))
    export_diffs(MODEL, 5, Path("sheet.csv"))
    labels = pd.read_csv("late-labels.csv")
    labels[labels["loan_id"].isin(pd.read_csv("sheet.csv")["loan_id"])].to_csv("sheet.csv", index=False)
    review(ReviewSettings(file="sheet.csv", model=MODEL))
    Path("expected.json").write_text(json.dumps({"format": 1, **snapshot()}))


def check() -> None:
    from churn_core.flows.review import review

    assert {"format": 1, **snapshot()} == json.loads(Path("expected.json").read_text())
    assert review(ReviewSettings(file="late-labels.csv", model=MODEL)).version == 5
    print("The home opens whole, and its trial can be finished.")


if __name__ == "__main__":
    action, folder = {"build": build, "check": check}[sys.argv[1]], Path(sys.argv[2]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ["DECHURN_HOME"] = str(folder)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with local_services():
        action()
