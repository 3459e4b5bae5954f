"""Probabilities and cut-offs of built models, on rows whose true risk is known."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from samples import risks
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor
from support import real_data

from churn_core import StableClassifier
from churn_core.errors import InputError
from churn_core.method.build import build
from churn_core.method.operators import Diplopia, Plain
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.models.anchors import boundary_for
from churn_core.runtime.decision import DecisionRule
from churn_core.tables.dataset import Dataset

(X, y, _), (TEST, LABELS, RISK) = risks(4000, 0), risks(6000, 1)
TINY = {"chains": 2, "steps": 3}
PAIRS = [
    *((Ridge(), operator) for operator in ("none", "rcp", "distill", "carry", "auto")),
    *((LogisticRegression(), operator) for operator in ("diplopia", "distill", "carry")),
    *((LinearSVC(), operator) for operator in ("diplopia", "carry")),
]


def two_versions(learner, operator, **more):
    first = StableClassifier(learner, **TINY, **more).fit(X[:2000], y[:2000])
    return first, StableClassifier(learner, operator=operator, anchor=first).fit(X, y)


@pytest.mark.parametrize("threshold", [None, 0.15])
@pytest.mark.parametrize(("learner", "operator"), PAIRS, ids=str)
def test_every_version_is_close_to_the_true_risk_and_decides_by_it(learner, operator, threshold):
    for model in two_versions(learner, operator, threshold=threshold):
        p = model.predict_proba(TEST)[:, 1]
        assert log_loss(LABELS, p) < 1.04 * log_loss(LABELS, RISK)
        assert (model.predict(TEST) == (p >= (threshold or 0.5))).all()
        assert ((model.decision_function(TEST) > 0) == model.predict(TEST)).all()


def test_without_a_cutoff_calibration_changes_no_prediction():
    model = two_versions(Ridge(), "rcp")[1].model_
    assert model.rule.calibrator
    assert (model.predict(TEST) == model.with_rule(DecisionRule()).predict(TEST)).all()


def test_a_blends_calibration_adds_no_churn_where_rows_crowd_at_the_cutoff():
    table = (
        pd.read_parquet(real_data("bank_marketing.parquet")).drop(columns="duration").sample(frac=1, random_state=203)
    )
    labels, rows = table.pop("label"), table[-8000:]
    first = StableClassifier("ridge", chains=3, steps=4, threshold=0.15).fit(table[:6000], labels[:6000])
    carried, plain = (
        StableClassifier("ridge", operator=name, alpha=0.7, anchor=first).fit(table[:9000], labels[:9000])
        for name in ("carry", "none")
    )
    churn = [(each.predict(rows) != first.predict(rows)).mean() for each in (carried, plain)]
    assert churn[0] < 0.5 * churn[1]


def test_a_learner_that_memorizes_is_calibrated_on_rows_that_it_has_not_seen():
    p = StableClassifier(DecisionTreeRegressor(), operator="none", threshold=0.15).fit(X, y).predict_proba(TEST)[:, 1]
    assert p.max() == pytest.approx(LABELS[p == p.max()].mean(), abs=0.08)


def test_copies_of_a_row_stay_out_of_its_calibration_when_they_are_a_group():
    rows, schema = np.repeat(np.arange(1000), 4), dict.fromkeys(X, "number")
    frame = X.iloc[rows].assign(shop=rows).reset_index(drop=True)
    dataset = Dataset(frame, np.arange(2), y[rows], schema, schema, group="shop")
    model = build(dataset, Recipe(DecisionTreeRegressor(), Plain(), policy=Policy(1, 0.15))).model
    assert model.probabilities(TEST)[:, 1].max() < 0.6


@pytest.mark.parametrize("operator", ["none", "carry", "diplopia", "distill"])
def test_class_weights_keep_their_scale(operator):
    learner = LogisticRegression(class_weight="balanced")
    own = learner.fit(X, y).predict_proba(TEST)[:, 1]
    ours = two_versions(learner, operator, threshold=0.6)[1].predict_proba(TEST)[:, 1]
    assert own.mean() > 2.5 * LABELS.mean()
    assert np.abs(ours - own).mean() < (0.002 if operator == "none" else 0.03)


def test_a_forests_votes_on_the_cutoff_are_flagged():
    forest = RandomForestClassifier(20, random_state=0)
    model = StableClassifier(forest, operator="none", threshold=0.1).fit(X, y)
    votes = np.rint(20 * model.predict_proba(TEST)[:, 1])
    assert (votes == 2).any()
    assert (model.predict(TEST) == (votes >= 2)).all()


@pytest.mark.parametrize(
    ("learner", "operator"),
    [(Ridge(), "rcp"), (RandomForestClassifier(25, max_features=1, min_samples_leaf=2), "carry")],
    ids=str,
)
def test_a_flag_rate_holds_on_new_rows(learner, operator):
    for model in two_versions(learner, operator, flag_rate=0.2):
        assert model.predict(TEST).mean() == pytest.approx(0.2, abs=0.025)


def test_a_new_flag_rate_is_not_set_on_rows_that_the_champion_knows_by_heart():
    learner = LGBMClassifier(n_estimators=60, learning_rate=0.3, n_jobs=1, verbose=-1)
    model = StableClassifier(learner, operator="carry", flag_rate=0.1, anchor=clone(learner).fit(X, y)).fit(X, y)
    assert model.predict(TEST).mean() == pytest.approx(0.1, abs=0.02)
    assert model.predict(TEST[:0]).shape == (0,)


def test_a_champions_cutoff_does_not_reach_a_version_with_three_classes():
    first = StableClassifier(LogisticRegression(), chains=0, threshold=0.15).fit(X[:2000], y[:2000])
    three = np.where(X["x3"] > 1.5, 2, y)
    assert boundary_for(first.model_, np.arange(3)) == 0.5
    assert StableClassifier(LogisticRegression(), anchor=first).fit(X, three).cutoff_ is None


def test_the_positive_class_may_sort_first():
    named = np.where(y, "fraud", "ok")
    first = StableClassifier(Ridge(), threshold=0.15, **TINY).fit(X[:2000], named[:2000])
    later = StableClassifier(Ridge(), anchor=first).fit(X, named)
    assert (later.cutoff_.positive, later.cutoff_.threshold) == ("fraud", 0.15)
    same = two_versions(Ridge(), "rcp", threshold=0.15)[1]
    assert ((later.predict(TEST) == "fraud") != same.predict(TEST)).mean() < 0.01


def test_right_wrong_and_epsilon_are_measured_from_the_cutoff():
    """At a cut-off of 0.15, 0.3 is right for a positive. For a negative, it is moved half-way from 0.15 to 0."""
    anchor = np.array([[0.7, 0.3], [0.7, 0.3], [0.9, 0.1], [0.9, 0.1]])
    targets = Diplopia(0.5, 0.25).targets(anchor, np.array([1, 0, 1, 0]), 2, 0.15)
    assert targets[:, 1] == pytest.approx([0.65, 0.075, 0.575, 0.05])


@pytest.mark.parametrize("metric", ["cost", "log-loss", "auc", "balanced-accuracy"])
def test_auto_backs_off_when_a_new_feature_improves_the_metric(metric):
    def strength(columns):
        first = StableClassifier(LogisticRegression(), chains=0, threshold=0.15).fit(X[columns][:2000], y[:2000])
        later = StableClassifier(LogisticRegression(), operator="auto", metric=metric, anchor=first).fit(X, y)
        assert later.choice_.metric == metric
        return later.operator_.alpha

    assert strength(list(X.columns[1:])) < 0.4 == strength(list(X.columns))


def test_many_classes_have_probabilities_but_no_cutoff():
    three = y + (X["x3"] > 0) * (1 - y) * 2
    model = StableClassifier(Ridge(), **TINY).fit(X, three)
    probabilities = model.predict_proba(TEST)
    assert (probabilities.argmax(axis=1) == model.predict(TEST)).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    with pytest.raises(InputError, match="need two classes"):
        StableClassifier(Ridge(), threshold=0.2).fit(X, three)
