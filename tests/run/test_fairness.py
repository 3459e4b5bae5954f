"""Neither model is judged on rows that it trained on, or on other cells than it is served."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from owners import adopted
from runs import FEATURES, loans, planned, run
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from support import codes, figures

from churn_core import StableClassifier
from churn_core.errors import InputError

pytestmark = pytest.mark.usefixtures("folder")

TABLE, SEEN = loans(3000), 2400  # up to 30 April
OWN = LGBMClassifier(n_estimators=40, verbose=-1, n_jobs=1).fit(TABLE[FEATURES][:SEEN], TABLE["bad"][:SEEN])


@pytest.mark.parametrize("flags", [{"id": "id"}, {"time": "day", "promote": "unless-worse"}])
def test_with_unknown_training_rows_no_fair_test_exists(flags):
    outcome = run(TABLE, adopted(OWN), **flags).outcome
    assert (outcome.decision, outcome.ground) == ("held", "no-fair-test")
    assert run(TABLE, adopted(OWN), eval=loans(600, 1), **flags).outcome.ground != "no-fair-test"


@pytest.mark.parametrize(
    ("adoption", "flags"),
    [
        ({"trained_on": "seen.csv"}, {}),
        ({"trained_on": "seen.csv"}, {"id": "id", "time": "day"}),
        ({"trained_on": "ids.csv", "id": "id"}, {}),
        ({"trained_on": "other-ids.csv", "id": "id"}, {}),
        ({"trained_until": "2025-04-30", "time": "day"}, {}),
        ({"trained_until": "2025-04"}, {"time": "day", "group": "shop"}),
    ],
)
def test_only_rows_that_an_adopted_model_has_not_seen_judge_it(adoption, flags):
    TABLE[:SEEN].to_csv("seen.csv", index=False, sep=";", decimal=",")
    TABLE[:SEEN].assign(id=TABLE["id"] + ".0").to_csv("other-ids.csv", index=False)
    TABLE[["id"]][:SEEN].to_csv("ids.csv", index=False)
    table, champion = TABLE.assign(shop=TABLE.index % 7), adopted(OWN, **adoption)
    held = planned(table, champion, **flags).inputs.evaluation.frame.index
    assert held.min() >= SEEN and 150 < len(held) < 250
    assert run(table, champion, promote="unless-worse", **flags).outcome.decision == "promoted"
    assert len(planned(table[:2000], champion, eval=table[2000:], **flags).inputs.evaluation) == 3000 - SEEN


def test_trained_until_must_be_a_time_and_needs_the_rows_times():
    with pytest.raises(InputError, match="year first"):
        adopted(OWN, trained_until="30/04/2025")
    with pytest.raises(InputError, match="--time"):
        planned(TABLE, adopted(OWN, trained_until="2025-04-30"))


def test_an_adopted_stable_classifier_knows_its_own_rows():
    ours = StableClassifier(chains=0).fit(TABLE[FEATURES][:SEEN], TABLE["bad"][:SEEN])
    assert planned(TABLE, adopted(ours)).inputs.evaluation.frame.index.min() >= SEEN


def test_the_training_table_is_no_fair_evaluation_table():
    table = TABLE.drop(columns=["id", "day"])
    assert run(table, adopted(OWN), eval=table).outcome.ground == "no-fair-test"


def test_a_model_is_judged_on_the_infinities_that_it_is_served():
    kind = TABLE.index % 7
    table = TABLE.assign(
        c=TABLE["c"].mask(kind == 0, np.inf).mask(kind == 1), bad=TABLE["bad"].mask(kind < 2, kind == 0)
    )
    table = table.astype({"bad": int})
    own = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(table[FEATURES][:1000], table["bad"][:1000])
    metrics = run(table[:2000], adopted(own), eval=table[2000:]).outcome.metrics
    assert metrics["anchor_accuracy"] == own.score(table[FEATURES][2000:], table["bad"][2000:])


def imputing():
    return make_pipeline(SimpleImputer(), LogisticRegression())


def test_a_learner_that_takes_no_infinity_gets_a_gap():
    table = TABLE.assign(c=TABLE["c"].mask(TABLE.index % 7 == 0, np.inf))
    result = run(table, id="id", time="day", learner="test_fairness:imputing", operator="none")
    own = imputing().fit(X := table[FEATURES].replace(np.inf, np.nan), table["bad"])
    assert result.successor.model.probabilities(table) == pytest.approx(own.predict_proba(X))


@pytest.mark.parametrize("nested", [False, True])
def test_a_supervised_step_finds_no_skill_in_noise(nested):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1300, 400)), rng.integers(2, size=1300)
    X[:, 0] = np.arange(1300) % 150 if nested else X[:, 0]  # a category that some folds lack
    front = make_column_transformer((SelectKBest(k=30), slice(1, None)), (OneHotEncoder(), [0]))
    steps = [front] if nested else [StandardScaler(), SelectKBest(k=30)]
    model = StableClassifier(make_pipeline(*steps, LinearSVC()), operator="none").fit(X[:300], y[:300])
    assert log_loss(y[300:], model.predict_proba(X[300:])) < 0.72


def test_adopt_and_train_put_a_cutoff_on_the_same_class():
    table = TABLE.assign(bad=np.where(TABLE["bad"], "default", "repaid"))
    own = LogisticRegression().fit(table[FEATURES], table["bad"])
    model = adopted(own, table, threshold=0.15).model
    assert ((model.predict(table) == "default") == (own.predict_proba(table[FEATURES])[:, 0] >= 0.15)).all()
    assert planned(table, threshold=0.15).inputs.resolved_policy.policy.positive == model.cutoff.positive
    for sample, threshold in ((None, 0.15), (table, 0.85)):
        with pytest.raises(InputError, match="--positive"):
            adopted(own, sample, threshold=threshold)
    assert adopted(OWN, classes=["repaid", "default"], threshold=0.85).model.cutoff.positive == "default"


@pytest.mark.parametrize(
    "known", [{"trained_on": "seen.csv", "id": "id"}, {"trained_until": "2025-04", "data": "seen.csv"}]
)
def test_a_whole_column_in_another_unit_is_seen_at_an_adopted_models_first_retrain(known):
    TABLE[:SEEN].to_csv("seen.csv", index=False)
    outcome = run(TABLE.assign(a=TABLE["a"] / 1000), adopted(OWN, time="day", **known), promote="unless-worse").outcome
    assert outcome.ground == "broken-data" and figures(outcome, "column-rescaled")["column"] == "a"


def test_a_run_says_when_it_finds_none_of_the_rows_that_were_trained_on():
    TABLE[:SEEN].to_csv("seen.csv", index=False)
    champion = adopted(OWN, trained_on="seen.csv")
    notes = [codes(planned(table, champion).inputs.notes) for table in (TABLE, TABLE.assign(a=TABLE["a"] + 1e-4))]
    assert ["no-training-row-found" in each for each in notes] == [False, True]


def test_rows_that_an_export_has_rounded_are_known_by_their_other_columns():
    table, columns = TABLE.assign(income=np.random.default_rng(0).integers(10**7, size=3000)), [*FEATURES, "income"]
    own = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(table[columns][:SEEN], table["bad"][:SEEN])
    table[:SEEN].round(2).to_csv("seen.csv", index=False)
    assert planned(table, adopted(own, trained_on="seen.csv")).inputs.evaluation.frame.index.min() >= SEEN
