"""Tables and models as their owners make them, and dechurn's work on them with no server in between."""

from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
from samples import reloaded

from churn_core.config import AdoptSettings, TrainSettings
from churn_core.method.build import build
from churn_core.models.champion import Champion
from churn_core.run.learners import choose_learner
from churn_core.run.prediction import read_for
from churn_core.run.preparation import prepare
from churn_core.run.settings import recipe_for, with_inherited_roles
from churn_core.tables.options import ReadOptions


def accounts(rows, seed=0):
    """`late` is rare, and `tier` has three classes. `store` is a category of numbers."""
    rng = np.random.default_rng(seed)
    fee, days, noise = rng.normal(size=rows), rng.normal(size=rows), rng.logistic(size=rows)
    store, plan = rng.choice([3, 10, 25, 40], rows), rng.choice([" basic", "gold", "gold ", "?"], rows)
    signal = 1.5 * fee - days + (store == 10) + (plan == "gold ") + noise
    return pd.DataFrame(
        {
            "monthly fee": fee.round(3),
            "store": store,
            "days": np.where(rng.random(rows) < 0.1, np.nan, days.round(3)),
            "plan": plan,
            "member": rng.random(rows) < 0.5,
            "late": (signal > 3) * 1,
            "tier": np.digitize(signal, [-0.5, 1.5]),
        }
    )


def features(table):
    return table.drop(columns=["late", "tier"], errors="ignore")


def categories(table):
    return features(table).astype({"store": "category", "plan": "category"})


def for_xgboost(sample):
    """Before 3.1, XGBoost stores only the codes of its categories, so adopting needs a sample."""
    import xgboost

    return None if hasattr(xgboost.Booster, "get_categories") else sample


def adopted(source, table=None, **flags):
    """A model, or the path of one, as the champion. It has been stored and loaded."""
    from churn_core.registry.adoption import load_source

    if not isinstance(source, str):
        Path("own.pkl").write_bytes(cloudpickle.dumps(source))
    if table is not None:
        table.to_csv("sample.csv", index=False)
        flags["data"] = "sample.csv"
    found = load_source(
        None, AdoptSettings(source=source if isinstance(source, str) else "own.pkl", model="m", **flags)
    )
    adopted.notes, model = found.notes, reloaded(found.model, found.sample)
    return Champion("m", 1, model, found.card, found.memory, found.learner, found.profile)


def as_read(model, table, **saving):
    """The rows as `dechurn predict` gives them to a model."""
    table.to_csv("rows.csv", index=False, **saving)
    return next(read_for(model, "rows.csv", ReadOptions())).view


def retrained(champion, table, target="late", **flags):
    """The candidate and the next champion. All of the table trains."""
    table = table.drop(columns=list({"late", "tier"} - {target}), errors="ignore")
    table.to_csv("train.csv", index=False)
    table[:30].to_csv("eval.csv", index=False)
    settings = TrainSettings(data="train.csv", eval="eval.csv", target=target, model="m", workers=1, **flags)
    settings = with_inherited_roles(settings, champion)
    inputs = prepare(settings, champion)
    learner = choose_learner(settings, champion, inputs.train)
    recipe = recipe_for(
        settings, learner.estimator, inputs.resolved_policy.policy, learner.input_schema, launch=champion is None
    )
    candidate = build(inputs.train, recipe, inputs.resolved_policy.served, control=True)
    retrained.notes = [*learner.notes, *candidate.notes]
    return candidate, Champion(
        "m", 2, reloaded(candidate.model, inputs.train.view()), learner.on(inputs.card), None, learner.pickled
    )
