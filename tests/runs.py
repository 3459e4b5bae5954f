"""Whole runs with default settings and no server, on loans whose risk is known. They work in the current folder."""

import numpy as np
import pandas as pd
from samples import reloaded

from churn_core.config import TrainSettings
from churn_core.run.attempt import attempt
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.preparation import prepare
from churn_core.run.renaming import with_renames
from churn_core.run.settings import with_inherited_roles
from churn_core.run.stages import Stages

FEATURES = ["a", "b", "c"]
SMALL = {"learner": "lightgbm", "param": ["n_estimators=30", "num_leaves=8", "n_jobs=1"]}


def loans(rows, seed=0, bureau=0.0, bar=1.8):
    """Twenty a day, of which about a quarter go bad. With a weight for it, there is a fourth feature, `bureau`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=[*FEATURES, "bureau"])
    risk = 1.5 * table["a"] + table["b"] + table["c"] + bureau * table["bureau"] + rng.logistic(size=rows)
    day = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(rows) // 20, "D")
    table = table.assign(id=[f"L{seed}-{n}" for n in range(rows)], day=day, bad=(risk > bar) * 1)
    return table if bureau else table.drop(columns="bureau")


def planned(table, champion=None, **flags):
    for name, rows in {"data": table, "eval": flags.get("eval"), "anchor_scores": flags.get("anchor_scores")}.items():
        if rows is not None:
            rows.to_parquet(path := f"{name}.parquet", index=False)
            flags[name] = path
    settings = TrainSettings(**{"model": "m", "target": "bad", "chains": 0, "workers": 1} | flags)
    champion = with_renames(champion, settings)
    settings = with_inherited_roles(settings, champion)
    inputs = prepare(settings, champion)
    return Plan.of(settings, inputs, choose_learner(settings, champion, inputs.train), RunHistory())


def run(table, champion=None, **flags):
    return attempt(planned(table, champion, **flags), Stages())


def launched(table, **flags):
    """The first version: by default a logistic regression, with the id and the time."""
    roles = {role: name for role, name in (("id", "id"), ("time", "day")) if name in table}
    result = run(table, **{"learner": "logistic"} | roles | flags)
    assert result.outcome.decision == "launched", result.outcome.findings
    return result.successor


def stored(result):
    """The model of a run, as a server would have it."""
    return reloaded(result.successor.model)
