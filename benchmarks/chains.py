"""How many chains pay: the log loss of their mean against a plain fit's, and their CPU time in plain fits.

Usage: python benchmarks/chains.py DATA_DIR
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from loop import TABLES, dated
from sklearn.metrics import log_loss

from churn_core.method.chain import ChainLength
from churn_core.method.operators import PLAIN
from churn_core.method.perturbation import Perturbation
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.conventions import Conventions
from churn_core.tables.arguments import as_dataset, with_features

COUNTS = {"light": (5, 10, 20, 40), "full": (5, 10)}


def measured(table: pd.DataFrame, period: int) -> list[dict]:
    """Train on the periods before this one of 14, and score on it."""
    size, step = period * len(table) // 14, len(table) // 14
    X, y = table.drop(columns=["label", "when"]), table["label"]
    whole = with_features(as_dataset(X, y, None), [], {}, Conventions())
    train, test = whole.rows(np.arange(size)), whole.rows(np.arange(size, size + step))
    data = TrainingSet.encode(train, learner := LGBMClassifier(n_jobs=1))
    started, plain = time.process_time(), data.fit(1)
    unit, found = time.process_time() - started, []

    def loss(probabilities: np.ndarray) -> float:
        return log_loss(test.codes, np.clip(probabilities, 0.005, 0.995), labels=[0, 1])

    data = data.averaged_on(test.rows(np.arange(0)), test.view())
    for kind, counts in COUNTS.items():
        recipe = Recipe(learner, PLAIN, chains=range(counts[-1]), perturbation=Perturbation(0.8, 0))
        recipe, started = replace(recipe, length=ChainLength(1, light=kind == "light")), time.process_time()
        results = Steps().run_chains(data, recipe, Steps().perturb(data, recipe), None, False)
        scores = np.hstack([each.final_scores for each in results])
        each = (time.process_time() - started) / counts[-1] / unit
        for count in counts:
            change = loss(scores[:, :count].mean(axis=1)) / loss(plain.probabilities(test.view())[:, 1]) - 1
            found.append({"fits": kind, "chains": count, "change": 100 * change, "cost": each * count})
    return found


if __name__ == "__main__":
    tables = {name: dated(Path(sys.argv[1]), name) for name in TABLES}
    rows = pd.DataFrame(
        row | {"table": name} for name, table in tables.items() for p in (4, 8, 12) for row in measured(table, p)
    )
    changes = rows.pivot_table("change", ["fits", "chains"], "table")[TABLES]
    print(changes.join(rows.groupby(["fits", "chains"])["cost"].mean()).round(1).to_string())
