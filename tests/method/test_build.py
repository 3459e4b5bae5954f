"""The estimator and the flow build by one path, so they give the same model."""

import numpy as np
import pandas as pd
import pytest
from support import customers, load, train

from churn_core import StableClassifier
from churn_core.learners.presets import make_learner

# The columns and classes are not in alphabetical order, and cells are written as people write them.
TABLE = customers(1300).assign(
    Rate=lambda t: t["usage"].map("{:.1%}".format),
    joined=lambda t: t["joined"].dt.strftime("%d/%m/%y"),
    label=lambda t: t["label"].map({"stay": "Yes", "leave": "no"}).mask(t["age"] > 55, "old"),
)[["id", "spend", "Rate", "plan", "joined", "age", "label"]]
MONTHS = [TABLE[:400].drop(columns="age"), TABLE[200:700], pd.concat([TABLE[:200], TABLE[700:1000]])]
FRESH = TABLE[1000:]


@pytest.mark.parametrize(
    ("learner", "params", "operators"),
    [
        ("ridge", {}, [None, "carry", "auto"]),
        ("forest", {"n_estimators": 6}, ["auto", "auto", "rcp"]),
        ("svm", {}, ["distill", "carry", "none"]),
        ("logistic", {}, [None, "distill", "auto"]),
    ],
)
@pytest.mark.slow
def test_the_estimator_and_the_flow_give_identical_scores(home, learner, params, operators):
    FRESH.to_csv("fresh.csv", index=False)
    model = None
    for month, operator in zip(MONTHS, operators, strict=True):
        month.to_csv("month.csv", index=False)
        shared = {"operator": operator, "chains": 0 if model else 2, "steps": 3}
        outcome = train(
            "month.csv", learner=learner, param=params, eval="fresh.csv", promote="always", seed=7, **shared
        )
        rows = pd.read_csv("month.csv")
        model = StableClassifier(make_learner(learner, params), anchor=model, random_state=7, **shared)
        model.fit(rows.drop(columns=["id", "label"]), rows["label"])
        assert np.array_equal(model.decision_function(FRESH), load().model.scores(FRESH))
        assert model.choice_ is None or model.choice_.explanation in outcome.notes


def test_a_chains_draws_do_not_depend_on_the_order_of_the_columns():
    X, y = TABLE.drop(columns=["id", "label"]), TABLE["label"]
    a, b = (StableClassifier(chains=2, steps=4, drop_features=2).fit(rows, y) for rows in (X, X[X.columns[::-1]]))
    assert a.decision_function(X) == pytest.approx(b.decision_function(X), abs=1e-9)
