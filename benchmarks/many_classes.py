"""What chains would do for a LightGBM of many classes, in a retrain and at a launch. The product uses them for neither.

Usage: python benchmarks/many_classes.py DATA_DIR [TABLE ...]
"""

import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

from churn_core.config import TrainSettings
from churn_core.method import chain_mean
from churn_core.method.build import Candidate, build
from churn_core.method.projectors.base import Projector
from churn_core.models.champion import Champion
from churn_core.run.attempt import attempt
from churn_core.run.inputs import unseen_by
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.preparation import prepare
from churn_core.run.settings import with_inherited_roles
from churn_core.run.stages import Stages

ORDERS, CHAINS = (11, 12, 13), 10
SETTINGS = {"model": "m", "target": "y", "learner": "lightgbm", "param": ["n_jobs=1"], "refit": False, "workers": 1}


def tables(data: Path) -> dict[str, pd.DataFrame]:
    letter, loans, adult, news = (
        pd.read_parquet(data / f"{name}.parquet") for name in ("letter", "lending_club", "adult", "news_popularity")
    )
    channels, digits = news.filter(like="data_channel"), load_digits(as_frame=True)
    channel = channels.idxmax(axis=1).where(channels.any(axis=1), "other")
    loans = loans.drop(columns=["id", "issue_d", "label", "sub_grade", "installment"])
    return {
        "letter": letter.rename(columns={"label": "y"}),
        "digits": digits.data.assign(y=digits.target),
        "channel": news.drop(columns=["label", *channels]).assign(y=channel),
        "grade": loans.rename(columns={"grade": "y"}),
        "relationship": adult.drop(columns="label").rename(columns={"relationship": "y"}),
    }


def planned(table: pd.DataFrame, champion: Champion | None, **settings: object) -> Plan:
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(path := f"{folder}/data.parquet", index=False)
        inherited = with_inherited_roles(TrainSettings(data=path, **SETTINGS, **settings), champion)
        inputs = prepare(inherited, champion)
    return Plan.of(inherited, inputs, choose_learner(inherited, champion, inputs.train), RunHistory())


def retrained(plan: Plan) -> Candidate:
    """Retrain with any chains as full fits, whose mean is aimed at as it is for two classes."""
    inputs, unseen = plan.inputs, unseen_by(plan.inputs.baseline, plan.inputs.train)
    with patch.object(Projector, "gains_from_chains", True), patch.object(chain_mean, "FEWEST_LIGHT_CHAINS", np.inf):
        return build(inputs.train, plan.recipe, plan.anchor, unseen=unseen, control=True, watch=inputs.watched())


def measured(table: pd.DataFrame, order: int) -> dict[str, float]:
    """Accuracy is a difference in points, and log loss one in percent. Churn is a ratio to a plain retrain's."""
    table = table.sample(frac=1, random_state=order).reset_index(drop=True)
    end = 4_000 if len(table) > 8_000 else 1_000
    first, second, test = table[: end * 4 // 5], table[:end], table[end : end + 12_000]
    champion = attempt(planned(first, None, operator="none", chains=0, seed=order), Stages()).successor
    alone, mean = (retrained(planned(second, champion, operator="auto", chains=n, seed=order)) for n in (0, CHAINS))
    launch = planned(first, None, operator="diplopia", chains=4, steps=2, seed=order)
    models = champion.model, build(launch.inputs.train, launch.recipe).model, alone.plain, alone.model, mean.model
    old, diplopia, plain, at_plain, at_mean = (each.probabilities(test.drop(columns="y")) for each in models)
    truth = pd.Index(champion.model.classes.astype(str)).get_indexer(test["y"].astype(str))

    def change(name: str, new: np.ndarray, base: np.ndarray) -> dict[str, float]:
        accuracy = np.mean(new.argmax(1) == truth) - np.mean(base.argmax(1) == truth)
        loss = log_loss(truth, new) / log_loss(truth, base) - 1
        return {f"{name}_accuracy": 100 * accuracy, f"{name}_log_loss": 100 * loss}

    churn = [np.mean(each.argmax(1) != old.argmax(1)) for each in (plain, at_plain, at_mean)]
    ratios = {"churn_aimed_at_plain": churn[1] / churn[0], "churn_aimed_at_mean": churn[2] / churn[0]}
    retrains = change("aimed_at_plain", at_plain, plain) | change("mean_instead", at_mean, at_plain)
    return ratios | retrains | change("diplopia_launch", diplopia, old)


if __name__ == "__main__":
    known = tables(Path(sys.argv[1]))
    cases = [(name, order) for name in sys.argv[2:] or known for order in ORDERS]
    rows = pd.DataFrame([measured(known[name], order) for name, order in cases], [name for name, _ in cases])
    print(rows.groupby(level=0, sort=False).mean().round(2).to_string())
    print(f"\nOver all runs:\n{rows.agg(['mean', 'sem']).round(2).to_string()}")
