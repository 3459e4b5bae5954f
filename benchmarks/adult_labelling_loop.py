"""Run train, diffs and review on Adult with the pool's labels withheld, then fed back in batches.

Version 1 lacks two features. Version 2 has them and more rows, and is trained with and without anchoring.

Usage: python benchmarks/adult_labelling_loop.py DATA_DIR [OPERATOR ...]
"""

import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

from churn_core.config import ReviewSettings, TrainSettings
from churn_core.deployments.running import local_services

FIRST_ROWS, LATER_ROWS, BATCH = 4_000, 5_000, 50
LATER_FEATURES = [10, 11]  # capital gain and capital loss


def one_trial(table: pd.DataFrame, seed: int, operator: str) -> dict[str, object]:
    from churn_core.flows.review import review
    from churn_core.flows.train import train
    from churn_core.registry.diff_export import export_diffs

    rows = table.sample(frac=1, random_state=seed).rename_axis("id").reset_index()
    rows[:FIRST_ROWS].drop(columns=table.columns[LATER_FEATURES]).to_parquet("first.parquet")
    rows[:LATER_ROWS].to_parquet("later.parquet")
    rows[LATER_ROWS:].drop(columns="label").to_parquet("pool.parquet")
    model, sheet = f"{operator}-{seed}", Path(f"{operator}-{seed}.csv")
    settings = TrainSettings(data="first.parquet", target="label", id="id", model=model, eval="pool.parquet", chains=0)
    train(settings)
    outcome = train(settings.updated(data="later.parquet", operator=operator, seed=seed, add=["*"]))
    while outcome.decision == "needs-labels":
        export_diffs(model, BATCH, sheet)
        blank = pd.read_csv(sheet)
        blank.assign(label=table["label"][blank["id"]].to_numpy()).to_csv(sheet, index=False)
        outcome = review(ReviewSettings(file=str(sheet), model=model))
    figures = {name: outcome.metrics[name] for name in ("eval_rows", "diffs", "labels", "wlr")}
    print(seed, operator, outcome.decision, figures, file=sys.stderr, flush=True)
    return {"operator": operator, "promoted": outcome.promotes, **figures}


if __name__ == "__main__":
    adult = pd.read_parquet(Path(sys.argv[1]) / "adult.parquet")
    operators = sys.argv[2:] or ["auto", "rcp", "none"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DECHURN_HOME"] = folder
        with local_services():
            trials = [one_trial(adult, seed, operator) for seed in range(10) for operator in operators]
    print(pd.DataFrame(trials).groupby("operator").agg(["mean", "median", "max"]).round(2).T)
