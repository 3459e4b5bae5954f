"""A retrain uses its owner's learner, or stops and asks."""

import sys
from dataclasses import replace
from pathlib import Path

import joblib
import lightgbm
import pytest
import sklearn
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from owners import adopted
from runs import FEATURES, launched, loans, planned, run
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from churn_core.errors import InputError
from churn_core.learners.passed_estimators import registered_for_call
from churn_core.legacy.run_keys import earlier_run_keys
from churn_core.report.wording import notes_of
from churn_core.run.identity import run_key

pytestmark = pytest.mark.usefixtures("folder")

TABLE, TEST = loans(1500), loans(1500, seed=1)
X, y = TABLE[FEATURES], TABLE["bad"]
LIGHT = {"n_estimators": 10, "verbose": -1, "n_jobs": 1}


def learner(champion, table=TABLE, **flags):
    return planned(table, champion, **flags).learner


def test_a_learner_that_cannot_be_made_again_or_fitted_stops_the_run():
    frozen = adopted(CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(X, y))).fit(X, y))
    with pytest.raises(InputError, match=r"(?s)learn nothing new.*--learner"):
        learner(frozen)
    assert learner(frozen, learner="logistic").name == "logistic"
    with pytest.raises(InputError, match="rcp cannot train"):
        learner(adopted(LogisticRegression().fit(X, y)), operator="rcp")
    with pytest.raises(InputError, match="GaussianNB cannot be fitted"):
        learner(adopted(GaussianNB(priors=[0.5, 0.5]).fit(X, y)), TABLE.assign(bad=TABLE.index % 3))
    with pytest.raises(InputError, match="record of its hyper-parameters"):
        champion = launched(TABLE[:700])
        learner(replace(champion, card=champion.card.model_copy(update={"param": None})))


def test_a_frozen_transformer_is_no_obstacle():
    own = make_pipeline(FrozenEstimator(StandardScaler().fit(X)), LogisticRegression()).fit(X, y)
    assert learner(adopted(own)).name == "your Pipeline"


@pytest.mark.parametrize("name", ["own.json", "own.ubj"])
def test_xgboosts_own_file_asks_for_its_settings_and_then_gives_its_owners_fit(name):
    own = XGBClassifier(scale_pos_weight=4, max_depth=2, n_jobs=1).fit(X, y)
    own.save_model(name)
    with pytest.raises(InputError, match="keep no hyper-parameters"):
        learner(adopted(name))
    model = run(TABLE, adopted(name), eval=TEST, param=["max_depth=2"], operator="none").candidate.model
    assert model.probabilities(TEST) == pytest.approx(own.predict_proba(TEST[FEATURES]), abs=1e-5)
    assert learner(adopted(name), param=[""]).estimator.scale_pos_weight == 4
    assert learner(adopted(XGBClassifier(n_jobs=1).fit(X, y))).name == "your XGBClassifier"


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("params", "weighted"),
    [
        ({"class_weight": "balanced"}, True),
        ({"class_weight": {0: 1, 1: 3}}, True),
        ({"class_weight": {0: 1, 1: 3}, "subsample": 0.5, "subsample_freq": 1}, True),
        ({}, False),
        ({"is_unbalance": True}, False),
        ({"subsample": 0.5, "subsample_freq": 1}, False),
        ({"boosting_type": "dart"}, False),
        ({"boost_from_average": False}, False),
    ],
)
def test_a_lightgbm_booster_asks_for_class_weights_only_if_it_had_some(params, weighted, classes):
    table = TABLE.assign(bad=y + (classes == 3) * (y & (X["a"] > 1)))
    champion = adopted(LGBMClassifier(**LIGHT, **params).fit(X, table["bad"]).booster_)
    if weighted:
        with pytest.raises(InputError, match="class_weight=balanced"):
            learner(champion, table)
    assert learner(champion, table, param=["class_weight=balanced"] * weighted).name == "your LGBMClassifier"


def test_row_weights_that_were_given_at_fit_are_asked_for():
    champion = adopted(LGBMClassifier(**LIGHT).fit(X, y, sample_weight=1 + 2 * y))
    with pytest.raises(InputError, match="--weight"):
        learner(champion)
    assert learner(champion, TABLE.assign(w=1 + 2 * y), weight="w").name == "your LGBMClassifier"


def continued(library):
    if library == "booster":
        params = {"objective": "binary", "verbose": -1, "num_threads": 1}
        first = lightgbm.train(params, lightgbm.Dataset(X, y), 10)
        return lightgbm.train(params, lightgbm.Dataset(X, y), 4, init_model=first)
    if library == "xgboost":
        return XGBClassifier(n_estimators=4).fit(X, y, xgb_model=XGBClassifier(n_estimators=10).fit(X, y))
    quiet = {"verbose": 0, "allow_writing_files": False}
    return CatBoostClassifier(4, **quiet).fit(X, y, init_model=CatBoostClassifier(10, **quiet).fit(X, y))


@pytest.mark.parametrize("library", ["booster", "xgboost", "catboost"])
def test_a_booster_that_was_continued_asks_for_its_rounds(library):
    champion = adopted(continued(library))
    with pytest.raises(InputError, match="has 14 rounds but records 4"):
        learner(champion)
    assert learner(champion, param=["n_estimators=14"]).estimator.get_params()["n_estimators"] == 14


def test_a_pickle_from_another_version_is_checked_against_its_owners_predictions_or_refused(monkeypatch):
    own = LogisticRegression().fit(X, y)
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.2.2")
        joblib.dump(own, "old.joblib")
    with pytest.raises(InputError, match=r"(?s)scikit-learn 1\.2\.2.*--expected"):
        adopted("old.joblib", TABLE)
    risk = own.predict_proba(X)[:, 1]
    for said in (own.predict(X), risk.round(4), 1 - risk):
        assert (
            adopted("old.joblib", TABLE.assign(said=said), expected="said").model.predict(X) == own.predict(X)
        ).all()
    for said in (1 - own.predict(X), risk + 0.01 * (TABLE.index == 7)):
        with pytest.raises(InputError, match=r"(?s)does not give the.*scikit-learn 1\.2\.2.*Install the version"):
            adopted("old.joblib", TABLE.assign(said=said), expected="said")


def test_unexpected_predictions_are_put_down_to_the_rows_if_the_libraries_are_the_same():
    joblib.dump(own := LogisticRegression().fit(X, y), "own.joblib")
    with pytest.raises(InputError, match="your code changes the rows") as refusal:
        adopted("own.joblib", TABLE.assign(said=own.predict_proba(X * 2)[:, 1]), expected="said")
    assert "version" not in str(refusal.value)


@pytest.mark.parametrize("gate", ["better", "not-worse", "unless-worse"])
def test_a_champion_that_gives_only_labels_can_be_succeeded_again_and_again(gate):
    voters = [("tree", DecisionTreeClassifier(max_depth=5)), ("stump", DecisionTreeClassifier(max_depth=1))]
    voting = VotingClassifier([*voters, ("linear", LogisticRegression())]).fit(X[:40], y[:40])
    result = run(TABLE, adopted(voting), eval=loans(6000, seed=2), promote=gate)
    assert result.outcome.decision == "promoted", result.outcome.findings
    later = run(loans(3000, seed=3), result.successor, eval=loans(6000, seed=2), promote="unless-worse")
    assert later.outcome.decision == "promoted", later.outcome.findings
    assert later.successor.model.probabilities(TEST).sum(axis=1) == pytest.approx(1)


def changes(champion, **flags):
    plan = planned(TABLE, champion, **flags)
    return [note for note in notes_of([*plan.learner.notes, *plan.inputs.notes]) if "changed" in note]


def test_only_a_real_change_draws_a_note():
    own = LGBMClassifier(**LIGHT).fit(X, y)
    assert changes(adopted(own), param=["num_leaves=31", "n_estimators=10"], id="id", time="day") == []
    assert changes(adopted(own), param=["num_leaves=7"]) == ["Hyper-parameters changed: num_leaves from 31 to 7."]
    assert changes(launched(TABLE[:700]), param=["C=1.0"]) == []
    with registered_for_call(LGBMClassifier(**LIGHT)) as name:
        assert changes(adopted(own), learner=name) == []


def key(**flags):
    plan = planned(TABLE, id="id", **flags)
    return [run_key(plan.settings, plan.inputs, plan.learner.code), *earlier_run_keys(plan.settings, plan.inputs)]


CHANGES = {
    "steps": 30, "chains": 3, "seed": 1, "ship": "first", "keep_rows": 0.5, "drop_features": "1", "alpha": 0.3,
    "epsilon": 0.1, "operator": "none", "param": ["alpha=3"], "learner": "forest", "holdout": 0.3, "refit": False,
    "time": "day", "group": "day", "drop": ["a"], "threshold": 0.3, "flag_rate": 0.3, "metric": "auc", "margin": 0.005,
}  # fmt: skip


def test_every_setting_that_changes_the_model_changes_the_key():
    usual = key()
    assert [name for name, value in CHANGES.items() if key(**{name: value})[0] in usual] == []
    assert usual[0] not in key(steps=30)


def test_an_edit_to_an_imported_learner_changes_the_key(monkeypatch):
    keys = []
    for strength in (1, 1, 20):
        Path("mine.py").write_text(f"from sklearn.linear_model import Ridge\ndef make(): return Ridge({strength})")
        monkeypatch.delitem(sys.modules, "mine", raising=False)
        monkeypatch.syspath_prepend(Path.cwd())
        keys.append(key(learner="mine:make")[0])
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("rows", [150, 1500])
def test_auto_never_carries_a_champion_of_labels_so_far_that_nothing_can_change(rows):
    voters = [("deep", DecisionTreeClassifier(max_depth=4)), ("flat", DecisionTreeClassifier(max_depth=2))]
    voting = VotingClassifier([*voters, ("linear", LogisticRegression())]).fit(X[:100], y[:100])
    assert run(TABLE[:rows], adopted(voting), eval=TEST).outcome.metrics["churn"] > 0.02
