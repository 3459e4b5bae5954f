"""Under auto, a retrain ships one model of its learner's own kind, which stays close to the champion."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from projected import CASES, COLUMNS, LEARNERS, RISKS, applicants, encoded, lightgbm, two_versions, xgboost
from runs import SMALL, launched, loans, run
from samples import reloaded
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR

from churn_core import StableClassifier
from churn_core.errors import InputError
from churn_core.exports.native import Native
from churn_core.learners import adapter_for
from churn_core.method.steps import Steps
from churn_core.models.adoption import Hints, wrap
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.models.parts import Parts
from churn_core.runtime.ensembles import Banded
from churn_core.runtime.model import Model

KNOWN = tuple(RISKS)[1:]


def shift(first, second, rows):
    return np.abs(first.predict_proba(rows) - second.predict_proba(rows)).mean()


def trees_of(model):
    (estimator,) = Parts.of(model).estimators
    return [tree for trees in adapter_for(estimator).trees(estimator) for tree in trees]


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_a_retrain_is_one_model_that_moves_less_than_a_plain_one_and_is_as_good(name, classes):
    first, second, plain = two_versions(LEARNERS[name], classes)
    rows, labels = applicants(3_000, 9, classes, KNOWN)
    assert second.operator_.name == "projected" and isinstance(second.model_, Model)
    assert len(Parts.of(second.model_).estimators) == 1
    assert (second.model_.rule.calibrator is None) == (name != "ridge-preset")
    assert shift(first, second, rows) < (0.8 if name == "histogram-categories" else 0.7) * shift(first, plain, rows)
    assert log_loss(labels, second.predict_proba(rows)) < 1.03 * log_loss(labels, plain.predict_proba(rows))
    np.testing.assert_allclose(reloaded(second.model_).predict_proba(rows), second.predict_proba(rows), atol=1e-9)


@pytest.mark.parametrize("learner", [lightgbm(), xgboost(), encoded(HistGradientBoostingClassifier(max_iter=20))])
def test_trees_keep_their_meaning_when_the_categories_get_other_codes(learner):
    first, second, _ = two_versions(learner, operator="projected", alpha=1)
    assert shift(first, second, applicants(1_000, 9, regions=KNOWN)[0]) < 0.002


@pytest.mark.parametrize("make", [lightgbm, xgboost])
def test_size_stays_within_twice_a_plain_fits(make):
    X, y = applicants(3_000, 0)
    model = StableClassifier(make(n_estimators=10), operator="none").fit(X[:600], y[:600])
    for start in range(300, 2_400, 300):
        rows = slice(start, start + 600)
        model = StableClassifier(make(n_estimators=10), operator="auto", anchor=model).fit(X[rows], y[rows])
    plain = StableClassifier(make(n_estimators=10), operator="none").fit(X[rows], y[rows])
    own, usual = (trees_of(each.model_) for each in (model, plain))
    assert len(usual) < len(own) <= 2 * len(usual)
    assert sum(len(tree.leaves) for tree in own) <= 2 * sum(len(tree.leaves) for tree in usual)


def along(model, rows, column, values):
    """The log-odds of "bad", with a row for each value of one column."""
    probabilities = np.array([model.predict_proba(rows.assign(**{column: value}))[:, 0] for value in values])
    return np.log(probabilities / (1 - probabilities))


# "good" is the second class, so its probability falls with debt. Age really goes both ways.
MONOTONE = {
    "lightgbm": lambda signs: lightgbm(monotone_constraints=[*signs, 0]),
    "xgboost": lambda signs: xgboost(monotone_constraints=dict(zip(COLUMNS, signs, strict=False))),
    "xgboost-text": lambda signs: xgboost(monotone_constraints=str((*signs, 0))),
    "histogram": lambda signs: HistGradientBoostingClassifier(max_iter=20, monotonic_cst=[*signs, 0]),
    "catboost": lambda signs: LEARNERS["catboost"].copy().set_params(monotone_constraints=[*signs, 0]),
}


@pytest.mark.parametrize("name", MONOTONE)
@pytest.mark.parametrize("before", [(-1, 1, -1), (0, 0, 0)], ids=["inherited", "new"])
def test_monotone_constraints_hold_in_what_ships(name, before):
    (X, y), rows = applicants(1_500, 0), applicants(200, 9)[0]
    first = StableClassifier(MONOTONE[name](before), operator="none").fit(X[:700], y[:700])
    second = StableClassifier(MONOTONE[name]((-1, 1, -1)), operator="projected", anchor=first).fit(X, y)
    for column, sign in (("debt", 1), ("income", -1), ("age", 1)):
        steps = sign * np.diff(along(second, rows, column, np.linspace(X[column].min(), X[column].max(), 30)), axis=0)
        assert steps.min() > -1e-5 and steps.max() > 0.01


def test_a_forest_keeps_no_tree_that_breaks_a_new_monotone_constraint():
    (X, y), rows = applicants(1_000, 0), applicants(100, 9)[0]
    X, rows = X[["debt", "age"]], rows[["debt", "age"]]
    first = StableClassifier(RandomForestClassifier(10, min_samples_leaf=9), operator="none").fit(X[:500], y[:500])
    forest = RandomForestClassifier(10, min_samples_leaf=9, monotonic_cst=[-1, -1])
    second = StableClassifier(forest, operator="projected", anchor=first).fit(X, y)
    assert np.diff(along(second, rows, "age", np.linspace(-3, 3, 30)), axis=0).min() > -1e-9


@pytest.mark.parametrize(
    "learner",
    [
        lightgbm(interaction_constraints=[[0, 1], [2, 3]]),
        xgboost(interaction_constraints=[["debt", "income"], ["age", "region"]]),
        xgboost(interaction_constraints="[[0, 1], [2, 3]]"),
    ],
)
def test_interaction_constraints_hold_though_the_champion_had_none(learner):
    (X, y), rows = applicants(1_500, 0), applicants(200, 9)[0]
    free = type(learner)(**learner.get_params() | {"interaction_constraints": None})
    first = StableClassifier(free, operator="none").fit(X[:700], y[:700])
    second = StableClassifier(learner, operator="projected", anchor=first).fit(X, y)

    def interaction(model):
        """How much the effect of debt depends on age."""
        young, old = (np.diff(along(model, rows.assign(age=age), "debt", [-1, 1]), axis=0) for age in (-1, 1))
        return np.abs(old - young).max()

    assert interaction(first) > 0.1 and interaction(second) < 1e-4


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "logistic-preset"])
def test_a_dropped_feature_is_gone_and_the_rest_stay_anchored(name):
    (X, y), rows = applicants(2_500, 0), applicants(3_000, 9)[0]
    X, rows = (each.assign(noise=np.random.default_rng(1).normal(size=len(each))) for each in (X, rows))
    first = StableClassifier(LEARNERS[name], operator="none").fit(X[:1_700], y[:1_700])
    second = StableClassifier(LEARNERS[name], operator="auto", anchor=first, drop=["noise"]).fit(X, y)
    plain = StableClassifier(LEARNERS[name], operator="none").fit(X[COLUMNS], y)
    assert second.model_.columns == COLUMNS and list(Native.of(second.model_).input(rows[COLUMNS])) == COLUMNS
    assert shift(first, second, rows) < 0.7 * shift(first, plain, rows)


def test_a_rebuild_keeps_the_scores_and_none_of_the_trees(folder):
    def splits(model):
        return {(*tree.feature[:3], *tree.threshold[:3]) for tree in trees_of(model) if len(tree.splits) > 2}

    champion, table = launched(loans(1_500), **SMALL), pd.concat([loans(1_500)[700:], loans(2_500)[1_500:]])
    kept, rebuilt = (run(table, champion, promote="always", rebuild=each) for each in (False, True))
    assert len(splits(kept.successor.model) & splits(champion.model)) > 10
    assert not splits(rebuilt.successor.model) & splits(champion.model)
    assert rebuilt.outcome.metrics["score_shift"] < 0.7 * rebuilt.outcome.metrics["plain_score_shift"]
    forgotten = loans(1_500)[:700]
    assert kept.successor.memory.recall(forgotten)[0].all() and not rebuilt.successor.memory.recall(forgotten)[0].any()
    with pytest.raises(InputError, match="--rebuild forbids"):
        run(table, champion, rebuild=True, operator="deadband")


def test_the_ensemble_is_available_by_name_and_is_followed_by_one_booster():
    _, ensemble, _ = two_versions(lightgbm(), operator="ensemble")
    assert isinstance(ensemble.model_, Banded)
    (X, y), rows = applicants(2_000, 3), applicants(1_000, 9, regions=KNOWN)[0]
    third, plain = (StableClassifier(lightgbm(), operator=each, anchor=ensemble).fit(X, y) for each in ("auto", "none"))
    assert isinstance(third.model_, Model) and len(trees_of(third.model_)) <= 60
    assert shift(ensemble, third, rows) < 0.7 * shift(ensemble, plain, rows)


def test_a_learner_with_no_projection_keeps_the_ensemble_and_the_verdict_says_so(folder):
    result = run(loans(900), launched(loans(600), learner="svm"))
    assert isinstance(result.successor.model, Banded)
    assert "ships-an-ensemble" in [each.code for each in result.outcome.findings]
    with pytest.raises(InputError, match="cannot for SVR"):
        two_versions(encoded(SVR()), operator="projected")


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "logistic"])
def test_a_launch_has_its_calibration_folded_in(name):
    (X, y), (rows, labels) = applicants(1_500, 0), applicants(3_000, 9)
    launch, plain = (StableClassifier(LEARNERS[name], chains=n, steps=2).fit(X, y) for n in (2, 0))
    assert launch.model_.rule.calibrator is None
    assert log_loss(labels, launch.predict_proba(rows)) < 1.02 * log_loss(labels, plain.predict_proba(rows))


@pytest.mark.parametrize(
    ("flags", "kind"), [({"operator": "projected", "alpha": 0, "band": 0}, Model), ({"operator": "ensemble"}, Banded)]
)
def test_a_retrain_aims_at_the_mean_of_its_chains(folder, flags, kind):
    noisy = {"learner": "lightgbm", "param": ["n_estimators=60", "n_jobs=1"], "operator": "projected"}
    champion, rows, flags = launched(loans(600), **noisy), loans(5_000, seed=5), flags | {"promote": "always"}
    alone, averaged = (run(loans(1_500), champion, chains=n, **flags) for n in (0, 12))
    assert averaged.candidate.aims_at_chains and averaged.outcome.chains == 12 and not alone.candidate.aims_at_chains
    assert averaged.outcome.metrics["chains_averaged"] == 12 and "chains_averaged" not in alone.outcome.metrics
    assert isinstance(averaged.successor.model, kind) and averaged.successor.card.refitted
    fresh = [getattr(model := each.successor.model, "members", [model])[-1] for each in (alone, averaged)]
    losses = [log_loss(rows["bad"], each.predict_proba(rows)) for each in fresh]
    assert losses[1] < 0.97 * losses[0]


@pytest.mark.parametrize(("slope", "max_loss", "anchored"), [(0, 0.01, True), (1.2, 0.01, False), (1.2, 0.5, True)])
def test_a_linear_model_is_not_held_back_where_the_data_drifts(folder, slope, max_loss, anchored):
    """From row 3,000 on, `bureau` comes to matter more and more. The champion has seen all but the last of that."""
    table = loans(8_000, bureau=1e-9)
    risk = 1.5 * table["a"] + slope * np.clip(np.arange(8_000) / 3_000 - 1, 0, None) * table["bureau"]
    table["bad"] = (risk + np.random.default_rng(1).logistic(size=8_000) > 1) * 1
    result = run(table, launched(table[:7_500]), max_loss=max_loss, promote="always")
    assert result.candidate.operator.anchors == anchored
    assert (result.candidate.choice.finding.figures["rule"] == "drift") != anchored


@pytest.mark.parametrize("order", ["a", "bad"])
def test_the_order_of_a_months_rows_is_not_taken_for_drift(folder, order):
    table = loans(6_000).assign(day=np.repeat(pd.date_range("2025-01-01", periods=3, freq="MS"), [1_000, 1_000, 4_000]))
    table = table.assign(bad=table["bad"] | (table["a"] ** 2 + table["b"] ** 2 > 4)).sort_values(["day", order])
    champion = launched(table[:2_000], mature_after="0")
    choice = run(table, champion, eval=loans(500, seed=3), promote="always").candidate.choice
    assert choice.finding.figures["rule"] in ("usual-deadband", "stronger-deadband")


def test_chains_that_are_clearly_worse_than_the_plain_fit_are_not_aimed_at(folder):
    champion = launched(loans(1_000).drop(columns="day"), **SMALL)
    result = run(loans(4_000).drop(columns="day"), champion, chains=6, keep_rows=0.01, promote="always")
    assert not result.candidate.aims_at_chains
    assert "chains-not-used" in [each.code for each in result.outcome.findings]


def test_a_larger_accepted_loss_gives_a_stronger_anchor(folder):
    champion = launched(loans(2_000), **SMALL)
    results = [run(loans(3_000), champion, max_loss=loss, promote="always") for loss in (0.001, 0.01, 0.08)]
    bands, shifts = zip(*((r.candidate.operator.band, r.outcome.metrics["score_shift"]) for r in results), strict=True)
    assert bands[0] < bands[1] < bands[2] and shifts[0] > shifts[1] > shifts[2]


def test_a_column_can_be_dropped_from_under_the_users_own_model():
    X, y = applicants(900, 0)
    X = X[["debt", "age"]]
    second = StableClassifier(lightgbm(), operator="auto", anchor=lightgbm().fit(X[:500], y[:500]), drop=["age"])
    assert second.fit(X, y).model_.columns == ["debt"] and second.operator_.name == "projected"


def test_a_category_can_be_dropped_from_an_adopted_catboost(folder):
    table = loans(1_200).assign(plan=np.tile(["x", "y", "z"], 400))
    own = CatBoostClassifier(iterations=10, cat_features=["plan"], verbose=0, allow_writing_files=False)
    own.fit(table[["a", "b", "plan"]][:600], table["bad"][:600])
    champion = Champion("m", 1, wrap(own, Hints()), Card(), None)
    assert run(table, champion, drop=["plan"], promote="always").successor.model.columns == ["a", "b"]


def test_a_catboost_that_is_a_sum_of_earlier_ones_anchors_the_next():
    table = loans(900).assign(plan=np.tile(["x", "y", "z"], 300))
    X, y = table[["a", "b", "plan"]], table["bad"]
    learner = CatBoostClassifier(iterations=8, cat_features=("plan",), verbose=0, allow_writing_files=False)
    model = StableClassifier(learner, operator="none").fit(X[:300], y[:300])
    for rows in (450, 600, 750, 900):
        model = StableClassifier(learner, operator="projected", anchor=deepcopy(model)).fit(X[:rows], y[:rows])
    assert log_loss(y, model.predict_proba(X)) < log_loss(y, np.full(900, y.mean()))


def well_separated(rows, seed):
    """Eight classes that a booster tells apart with near certainty, as in reading letters."""
    centres, rng = np.random.default_rng(0).normal(size=(24, 6)), np.random.default_rng(seed)
    chosen = rng.integers(24, size=rows)
    return pd.DataFrame(centres[chosen] + rng.normal(0, 0.4, (rows, 6))).add_prefix("x"), chosen % 8


def test_with_many_classes_a_projection_gives_the_fit_that_it_aims_at():
    (X, y), (rows, labels), learner = well_separated(900, 1), well_separated(3_000, 2), lightgbm(n_estimators=20)
    first, plain = (StableClassifier(learner, operator="none").fit(X[:n], y[:n]) for n in (500, 900))
    second = StableClassifier(learner, operator="projected", alpha=0, band=0, anchor=first).fit(X, y)
    assert log_loss(labels, second.predict_proba(rows)) < 1.02 * log_loss(labels, plain.predict_proba(rows))


@pytest.mark.parametrize(("operator", "chains"), [("auto", 5), (None, 5), (None, 2)])
def test_with_many_classes_a_booster_launches_as_a_plain_fit(folder, operator, chains):
    (X, y), (rows, _) = well_separated(600, 1), well_separated(500, 2)
    table, small = X.assign(bad=y), {"learner": "lightgbm", "param": ["n_estimators=5", "num_leaves=8", "n_jobs=1"]}
    auto, plain = (run(table, operator=name, chains=n, **small) for name, n in ((operator, chains), ("none", 0)))
    assert auto.outcome.chains == 0 and "launched-without-chains" in [each.code for each in auto.outcome.findings]
    assert np.array_equal(*(each.successor.model.predict_proba(rows) for each in (auto, plain)))


@pytest.mark.parametrize(
    ("learner", "chains"),
    [
        (LogisticRegression(), 2),
        (HistGradientBoostingClassifier(max_iter=3), 0),
        (GridSearchCV(lightgbm(n_estimators=3), {"num_leaves": [4]}, cv=2), 0),
    ],
)
def test_whether_a_launch_of_many_classes_runs_chains_is_known_without_a_fit(learner, chains, monkeypatch):
    X, y = well_separated(300, 1)
    monkeypatch.setattr(Steps, "fit_plain", lambda *_: pytest.fail("an extra fit"))
    assert len(StableClassifier(learner, chains=2, steps=2).fit(X, y % 3).traces_) == chains


def test_with_many_classes_the_papers_launch_runs_when_it_is_named(folder):
    X, y = well_separated(400, 1)
    small = {"learner": "lightgbm", "param": ["n_estimators=5", "n_jobs=1"]}
    assert run(X.assign(bad=y % 3), operator="diplopia", chains=2, steps=2, **small).outcome.chains == 2


@pytest.mark.parametrize("operator", ["auto", "ensemble"])
def test_with_many_classes_a_retrain_aims_at_the_plain_fit(folder, operator):
    """On Letter's 26 classes, aiming at the chains' mean costs a point of accuracy."""
    (X, y), (rows, _) = well_separated(700, 1), well_separated(500, 2)
    table, flags = X.assign(bad=y % 3), {"operator": operator, "promote": "always"}
    champion = launched(table[:300], learner="lightgbm", param=["n_estimators=5", "num_leaves=8", "n_jobs=1"])
    alone, with_chains = (run(table, champion, chains=n, **flags) for n in (0, 5))
    assert with_chains.outcome.chains == 5 and not with_chains.candidate.aims_at_chains
    assert np.array_equal(*(each.successor.model.predict_proba(rows) for each in (alone, with_chains)))
