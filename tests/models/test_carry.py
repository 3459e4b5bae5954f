import pickle

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from support import codes, customers

from churn_core import StableClassifier
from churn_core.errors import InputError
from churn_core.learners.scikit_learn import forest as forests
from churn_core.models.combining import MAX_MEMBERS, weighted_members
from churn_core.runtime.ensembles import Blend


def month(seed, rows=500, classes=2):
    table = customers(rows, seed).assign(spend=lambda t: t["spend"] + 10 * seed)  # the scalers differ
    labels = table["label"] if classes == 2 else np.where(table["usage"] > 1, "heavy", table["label"])
    return table.drop(columns=["id", "label"]), labels


def versions(learner, classes=2, alpha=0.6):
    X, y = month(0, classes=classes)
    v1 = StableClassifier(learner, operator="none").fit(X.drop(columns="age"), y)
    plain = StableClassifier(learner, operator="none").fit(*month(1, classes=classes))
    return (
        v1,
        plain,
        StableClassifier(learner, operator="carry", alpha=alpha, anchor=v1).fit(*month(1, classes=classes)),
    )


ROWS = month(2)[0]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("learner", [Ridge(), HistGradientBoostingRegressor(max_iter=10), KNeighborsClassifier()])
def test_the_score_is_the_weighted_mean_of_champion_and_fresh_fit(learner, classes):
    old, fresh, carried = (model.decision_function(ROWS) for model in versions(learner, classes))
    assert carried == pytest.approx(0.6 * old + 0.4 * fresh, abs=1e-6)


def test_logistic_models_merge_by_their_logits():
    old, fresh, carried = (np.arctanh(model.decision_function(ROWS)) for model in versions(LogisticRegression()))
    assert carried == pytest.approx(0.6 * old + 0.4 * fresh, abs=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("forest", [RandomForestRegressor, RandomForestClassifier])
def test_carried_trees_vote_as_they_did_under_their_own_preprocessing(forest, classes, monkeypatch):
    monkeypatch.setattr(forests, "TREE_BUDGET", 2)  # room for every tree
    models = versions(forest(8, min_samples_leaf=5), classes, alpha=0.5)
    rows = ROWS.assign(
        age=ROWS["age"] + 0.3, spend=ROWS["spend"] + 0.001, joined=ROWS["joined"][0]
    )  # off the thresholds
    old, fresh, carried = (model.decision_function(rows) for model in models)
    assert len(models[2].model_.predictor.trees) == 16
    assert np.isclose(carried, (old + fresh) / 2).mean() > 0.99


@pytest.mark.parametrize(
    ("learner", "bound"),
    [
        (Ridge(), 1.5),
        (RandomForestRegressor(20, min_samples_leaf=5), 1.5),
        (HistGradientBoostingRegressor(max_iter=5), 5),
    ],
)
@pytest.mark.slow
def test_size_stays_bounded_over_30_versions(learner, bound):
    model = StableClassifier(learner, operator="none").fit(*month(0, 200))
    for seed in range(1, 30):
        model = StableClassifier(learner, operator="carry", alpha=0.7, anchor=model).fit(*month(seed, 200))
    plain = StableClassifier(learner, operator="none").fit(*month(29, 200))
    assert len(pickle.dumps(model.model_)) <= bound * len(pickle.dumps(plain.model_))
    assert not isinstance(model.model_, Blend) or len(model.model_.members) == MAX_MEMBERS


@pytest.mark.parametrize("operator", ["carry", "deadband", "auto", "distill"])
def test_a_new_class_gets_through(operator):
    v1 = StableClassifier("logistic", chains=0).fit(*month(0))
    v2 = StableClassifier("logistic", operator=operator, anchor=v1).fit(*month(0, 1500, classes=3))
    X, y = month(1, classes=3)
    assert (v2.predict(X)[y == "heavy"] == "heavy").mean() > 0.8


def test_carry_is_refused_when_a_column_is_dropped_and_the_ensemble_says_so():
    v1 = StableClassifier(chains=0).fit(*month(0))
    with pytest.raises(InputError, match='it reads "age", which the new model drops'):
        StableClassifier(operator="carry", anchor=v1, drop=["age"]).fit(*month(1))
    v2 = StableClassifier(operator="ensemble", anchor=v1, drop=["age"]).fit(*month(1))
    assert "anchor-needs-dropped-columns" in codes([v2.choice_.finding])
    assert len(v2.predict(ROWS.drop(columns="age"))) == len(ROWS)


@pytest.mark.parametrize(
    ("learner", "members"), [(Ridge(), 1), (HistGradientBoostingRegressor(max_iter=3), MAX_MEMBERS)]
)
def test_the_bound_holds_and_rows_are_known_when_an_arrays_columns_shift(learner, members):
    X = np.random.default_rng(0).normal(size=(200, 11))
    y, model = X[:, -1] > 0, None
    for width in range(1, 12):
        before = model and model.decision_function(X[:, 1 - width :])
        model = StableClassifier(learner, operator="carry", anchor=model, anchor_columns=range(1, width), chains=0)
        model.fit(X[:, -width:], y)
    assert len(getattr(model.model_, "members", [model])) == len(weighted_members(model.model_)) == members
    assert np.corrcoef(before, model.decision_function(X))[0, 1] > 0.95
    wider = np.column_stack([X[::-1, 0], X])
    auto = StableClassifier(learner, operator="auto", anchor=model, anchor_columns=range(1, 12)).fit(wider, y)
    assert auto.choice_.finding.figures["champion"] != "unseen"


def test_an_estimator_remembers_the_rows_of_the_versions_that_it_carries():
    (old, old_y), (new, new_y) = month(0), month(1)
    v1 = StableClassifier(chains=0).fit(old.drop(columns="age"), old_y)
    for operator, unseen in (("carry", 0), ("rcp", 500)):
        v2 = StableClassifier(operator=operator, anchor=FrozenEstimator(v1)).fit(new, new_y)
        v3 = StableClassifier(operator="carry", anchor=v2).fit(*month(3))
        assert [v3.rows_.unseen(rows).sum() for rows in (old, new, ROWS)] == [unseen, 0, 500]
