"""Variants of carry-over and distillation, on shuffled data sets that are not among the paper's.

Each is traced over its strengths, and read off at one churn ratio: the better variant is more accurate there.

Usage: python scripts/try_variants.py DATA_DIR
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from churn_core.method.build import build
from churn_core.method.operators import PLAIN, Operator
from churn_core.method.recipe import Recipe
from churn_core.method.training import TrainingSet
from churn_core.models.families import make_learner
from churn_core.models.fitting import fit_head
from churn_core.models.rows import Rows
from churn_core.models.scores import top_class
from churn_core.tables.conventions import Conventions
from churn_core.tables.dataset import Dataset
from churn_core.tables.frames import learn_frame

FIRST, LATER, UNLABELLED, TEST, RATIO = 4_000, 5_000, 4_000, 10_000, 0.35


def one_split(table: pd.DataFrame, learner: str, seed: int) -> dict[str, float]:
    rows, schema, _ = learn_frame(table.sample(frac=1, random_state=seed), {}, Conventions())
    del schema["label"]
    fewer = dict(np.random.default_rng(seed).permutation(list(schema.items()))[1:].tolist())
    later, pool, test = rows[:LATER], rows[LATER : LATER + UNLABELLED], rows[-TEST:]

    def labelled(part: pd.DataFrame, columns: dict) -> Dataset:
        return Dataset(part, np.arange(2), part["label"].to_numpy(int), columns, columns)

    champion = build(labelled(rows[:FIRST], fewer), Recipe(make_learner(learner), PLAIN, seed)).model
    data = TrainingSet.encode(labelled(later, schema), make_learner(learner))
    anchor, old = champion.scores(later), champion.scores(test)
    both = np.vstack([data.X, data.encoder.transform(pool)])
    pooled = np.vstack([PLAIN.targets(None, data.y, 2), champion.scores(pool)])
    near_boundary = replace(data, weights=1.25 - np.abs(anchor[:, 1]).clip(0, 1))
    fresh = {
        "carry": data.fit(seed).scores(test),
        "carry of an RCP fit": data.fit(seed, Operator("rcp").targets(anchor, data.y, 2)).scores(test),
        "carry, with unlabelled rows": fit_head(data.learner, Rows(both, top_class(pooled)), pooled, seed).scores(
            data.encoder.transform(test)
        ),
        "carry, weighted near the boundary": near_boundary.fit(seed).scores(test),
    }
    before, plain, y = top_class(old), top_class(fresh["carry"]), test["label"].to_numpy()

    def measure(scores: np.ndarray) -> tuple[float, float]:
        predicted = top_class(scores)
        return (predicted != before).sum() / (plain != before).sum(), 100 * (
            (predicted == y).mean() - (plain == y).mean()
        )

    curves = {
        name: np.array([measure(a * old + (1 - a) * new) for a in np.linspace(1, 0, 41)]).T
        for name, new in fresh.items()
    }
    recipe, unseen = Recipe(data.learner, Operator("auto"), seed), np.arange(LATER) >= FIRST
    auto = measure(build(labelled(later, schema), recipe, champion, unseen=unseen).model.scores(test))
    return {name: np.interp(RATIO, *curve) for name, curve in curves.items()} | {
        "auto": auto[1],
        "auto's ratio": auto[0],
    }


if __name__ == "__main__":
    tables = {
        name: pd.read_parquet(Path(sys.argv[1]) / f"{name}.parquet") for name in ("adult", "magic", "bank_marketing")
    }
    cases = [(name, learner, seed) for name in tables for learner in ("ridge", "boosting") for seed in range(5)]
    found = Parallel(n_jobs=-1)(delayed(one_split)(tables[name], learner, seed) for name, learner, seed in cases)
    results = pd.DataFrame(found, pd.MultiIndex.from_tuples(cases))
    print(f"Points of accuracy against a plain retrain, at a churn ratio of {RATIO}:")
    print(results.groupby(level=[0, 1]).mean().T.round(2).to_string())
    against_carry = results.sub(results["carry"], axis=0).iloc[:, 1:4].agg(["mean", "sem"])
    print(results.mean().round(3).to_string(), "\nAgainst carry:", against_carry.T.round(3).to_string(), sep="\n")
