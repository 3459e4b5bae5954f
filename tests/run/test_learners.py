"""A retrain inherits its champion's learner."""

import joblib
import pytest
from lightgbm import LGBMClassifier, early_stopping
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import cli_json, customers, figures, load, train

from churn_core.config import AdoptSettings
from churn_core.flows.manage import adopt

TABLE = customers(900)[["id", "age", "usage", "label"]]
X, y = TABLE[["age", "usage"]], TABLE["label"]


def retrain(rows=900, **settings):
    TABLE[:rows].to_csv("t.csv", index=False)
    return train("t.csv", promote="always", **settings)


def fitted():
    return load().model.predictor.estimator


def adopted(estimator, **settings):
    joblib.dump(estimator, "own.joblib")
    adopt(AdoptSettings(source="own.joblib", model="m", **settings))


@pytest.mark.slow
def test_a_bare_retrain_keeps_the_learner_and_every_change_is_said(home):
    retrain(500, learner="logistic", param=["C=0.5", "class_weight=balanced"])
    assert retrain(500).decision == "skipped"
    TABLE.to_csv("t.csv", index=False)
    bare = cli_json("train", "t.csv", "--target", "label", "--model", "m", "--operator", "none", "--promote", "always")
    assert (type(fitted()), fitted().C, fitted().class_weight) == (LogisticRegression, 0.5, "balanced")
    assert not [note for note in bare["notes"] if "learner" in note or "changed from" in note]

    notes = retrain(operator="none", param=["C=2"], holdout=0.3).notes
    assert {"Hyper-parameters changed: C from 0.5 to 2.", '--holdout changed from "0.2" to "0.3".'} <= set(notes)
    assert (fitted().C, fitted().class_weight) == (2, "balanced")
    assert "class_weight from 'balanced' to unset" in retrain(operator="none", param=[""]).notes[0]
    assert (fitted().C, fitted().class_weight) == (1, None)
    assert retrain(learner="ridge").notes[0] == "The champion's learner is logistic; this candidate's is ridge."


@pytest.mark.slow
def test_a_presets_classifier_stays_one_unless_the_operator_needs_its_regressor(home):
    retrain(500, learner="forest", param=["n_estimators=3"], operator="diplopia")
    retrain(operator="none")
    assert (type(fitted()).__name__, fitted().n_estimators) == ("RandomForestClassifier", 3)
    assert figures(retrain(operator="rcp"), "preset-changed")["estimator"] == "RandomForestRegressor"


@pytest.mark.slow
def test_an_adopted_estimators_clone_trains_all_its_successors(home):
    adopted(
        LGBMClassifier(n_estimators=7, num_leaves=5, verbose=-1).fit(X[:300], y[:300]), threshold=0.15, positive="leave"
    )
    notes = retrain(600).notes
    assert notes[0] == "The learner is a clone of the adopted LGBMClassifier."
    retrain(operator="none", param=["num_leaves=4"])
    assert (fitted().inner.num_trees(), fitted().inner.params["num_leaves"]) == (7, 4)


@pytest.mark.filterwarnings("ignore:.*eval_set")  # LightGBM 4.6 has nothing else
def test_the_clone_of_a_booster_that_stopped_early_stops_there(home):
    codes = (y == "stay") * 1
    stopping = {"eval_set": [(X[300:500], codes[300:500])], "callbacks": [early_stopping(3, verbose=False)]}
    own = LGBMClassifier(n_estimators=400, learning_rate=0.5, n_jobs=1, verbose=-1).fit(
        X[:300], codes[:300], **stopping
    )
    adopted(own)
    assert "stopped early" in retrain(operator="none", label_map=["stay=1", "leave=0"]).notes[0]
    assert fitted().inner.params["num_iterations"] == own.best_iteration_ < 400


@pytest.mark.slow
def test_a_learner_that_diplopia_cannot_train_is_kept_and_only_a_launch_lacks_chains(home):
    adopted(make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X.to_numpy(), y), columns=list(X))
    outcome = retrain(chains=1)
    assert (outcome.chains, outcome.notes[0]) == (1, "The learner is a clone of the adopted Pipeline.")
    outcome = retrain(chains=1, relaunch=True)
    assert outcome.chains == 0
    assert any("cannot pass them to its fit. So no chains ran" in note for note in outcome.notes)


@pytest.mark.slow
def test_a_retrain_defaults_to_auto_unless_a_strength_asks_for_the_papers_operator(home):
    retrain(500)
    assert retrain(700).notes[0].startswith("auto chose")
    assert retrain(800, alpha=0.3).operator == "rcp at 0.3"
    assert retrain(900, epsilon=0.1, learner="logistic").operator == "diplopia at 0.5"
