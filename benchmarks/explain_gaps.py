"""Why one-step RCP differs from the paper in four cells of Table 3. This diagnoses; nothing is chosen here.

For each setting: the plain churn, the churn of a change of seed alone, the churn of applying RCP to
unchanged data, and RCP's churn ratio.

Usage: python benchmarks/explain_gaps.py DATA_DIR
"""

import sys

import pandas as pd
from joblib import Parallel, delayed

from churn_core.learners.presets import make_learner
from churn_core.method.build import build
from churn_core.method.operators import PLAIN, Rcp
from churn_core.method.recipe import Recipe
from churn_core.studies.datasets import load_dataset
from churn_core.studies.paper import Case, Split

SETTINGS = [
    *(("twitter_buzz", "svm", {"C": c, "gamma": 0.03}, 5) for c in (3, 30)),
    *(("news_popularity", "svm", params, 3) for params in ({"C": 1}, {"C": 0.3, "gamma": 0.003})),
    *(("news_popularity", "forest", {"min_samples_leaf": leaf}, 1) for leaf in (1, 30)),
    ("twitter_buzz", "ridge", {"alpha": 0.1}, 20),
]


def diagnose(dataset: str, learner: str, params: dict, number: int) -> dict:
    split = Split.draw(load_dataset(dataset, sys.argv[1]), dataset, 0, number)
    case = Case(split, make_learner(learner, params))
    plain, rcp = case.baseline()["churn"], Rcp()
    reseeded = build(case.first, Recipe(case.learner, PLAIN, split.seed + 1)).model
    repeated = build(case.first, Recipe(case.learner, rcp, split.seed), case.a).model
    return {
        "setting": f"{dataset} {learner} {params}",
        "plain %": 100 * plain,
        "seed alone %": 100 * case.measure(case.a, reseeded)["churn"],
        "RCP alone %": 100 * case.measure(case.a, repeated)["churn"],
        "ratio": case.iterated(case.a, rcp)["churn"] / plain,
    }


if __name__ == "__main__":
    jobs = [delayed(diagnose)(*setting, number) for *setting, splits in SETTINGS for number in range(splits)]
    results = pd.DataFrame(Parallel(n_jobs=-1)(jobs)).groupby("setting", sort=False)
    print(results.mean().join(results["ratio"].agg(["min", "max"])).round(2).to_string())
