"""The churn ratio of `--operator ensemble` in the paper's experiment, on the three splits of `dechurn benchmark`.

Usage: python benchmarks/paper_ensemble.py DATA_DIR [LEARNER ...]
"""

import sys

import pandas as pd

from churn_core.learners.presets import make_learner
from churn_core.method.operators import Ensemble
from churn_core.studies.datasets import DATASETS, load_dataset
from churn_core.studies.paper import Case, Split, choose_hyper_parameters

SPLITS = 3


def churn_ratio(split: Split, learner: str) -> float:
    case = Case(split, make_learner(learner, choose_hyper_parameters(split, learner)))
    return case.iterated(case.calibrated_a, Ensemble())["churn"] / case.baseline()["churn"]


if __name__ == "__main__":
    for dataset in DATASETS:
        table = load_dataset(dataset, sys.argv[1])
        for learner in sys.argv[2:] or ["stumps", "linear-svm"]:
            ratios = pd.Series([churn_ratio(Split.draw(table, dataset, 0, n), learner) for n in range(SPLITS)])
            print(f"{dataset}, {learner}: {ratios.mean():.2f} ± {ratios.std():.2f}", flush=True)
