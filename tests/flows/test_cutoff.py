"""A risk model through the flows: its cut-off, its metric and its probabilities."""

import joblib
import mlflow
import numpy as np
import pandas as pd
import pytest
from samples import risks
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from support import figures, history, load, train

from churn_core import StableClassifier
from churn_core.config import AdoptSettings, CompareSettings, PredictSettings, ReviewSettings
from churn_core.flows.manage import adopt, rollback
from churn_core.flows.review import review
from churn_core.registry.version_comparison import compare_versions
from churn_core.report.summary import summary
from churn_core.report.text import describe, describe_history
from churn_core.run.prediction import predict_file


def table(rows, seed):
    X, y, _ = risks(rows, seed)
    return X.assign(id=[f"r{seed}-{n}" for n in range(rows)], amount=np.arange(rows) % 3 + 0.5, label=y)


OLD, NEW, TEST = table(400, 0), table(3000, 1), table(5000, 2)
COLUMNS = ["x1", "x2", "x3"]  # it lacks the strongest
OWN = LogisticRegression().fit(OLD[COLUMNS], OLD["label"])


@pytest.fixture(autouse=True)
def champion(home):
    joblib.dump(OWN, "own.joblib")
    NEW.to_csv("new.csv", index=False)
    TEST.to_csv("test.csv", index=False)
    TEST.drop(columns="label").to_csv("pool.csv", index=False)
    adopt(AdoptSettings(source="own.joblib", model="m", threshold=0.15, weight="amount"))


@pytest.mark.slow
def test_a_bare_retrain_keeps_the_cutoff_and_serves_the_probabilities_that_it_was_judged_on(client):
    outcome = train("new.csv", eval="test.csv")
    assert (outcome.decision, outcome.metric, outcome.metrics["threshold"]) == ("promoted", "cost", 0.15)
    assert ": weighted cost " in outcome.reason

    predict_file(load(), PredictSettings(data="test.csv", model="m", output="said.parquet", probabilities=True))
    said = pd.read_parquet("said.parquet")
    assert list(said) == ["prediction", "probability_0", "probability_1"]
    assert (said["prediction"] == (said["probability_1"] >= 0.15)).all()
    before = OWN.predict_proba(TEST[COLUMNS])[:, 1]
    expected = {
        "churn": ((before >= 0.15) != said["prediction"]).mean(),
        "log_loss": log_loss(TEST["label"], said["probability_1"], sample_weight=TEST["amount"]),
        "score_shift": (said["probability_1"] - before).abs().mean(),
    }
    X, weights = NEW.filter(like="x"), NEW["amount"]
    plain = LogisticRegression().fit(X, NEW["label"], weights).predict_proba(TEST[X.columns])[:, 1]
    assert outcome.metrics["plain_flag_rate"] == pytest.approx((plain >= 0.15).mean(), abs=0.002)
    compared = compare_versions(CompareSettings(old="1", new="2", model="m", data="test.csv"))[0]
    for metrics in (outcome.metrics, compared.metrics):
        assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert compared.metrics["cost"] == pytest.approx(outcome.metrics["cost"])

    served = mlflow.pyfunc.load_model(client.get_model_version_download_uri("m", "2"))
    assert (served.predict(TEST, params={"predict_method": "predict_proba"}) == said.iloc[:, 1:]).all(axis=None)
    assert (served.predict(TEST) == said["prediction"]).all()
    assert train("new.csv", eval="test.csv", threshold=0.15, weight="amount").decision == "skipped"
    assert history()[1].metric == "cost"
    TEST.drop(columns=["label", "amount"]).to_csv("bare.csv", index=False)
    assert compare_versions(CompareSettings(old="1", new="2", model="m", data="bare.csv"))[0].metrics["auc"] is None

    nothing_to_judge_on = train("new.csv", threshold=0.2, promote="always")
    assert (nothing_to_judge_on.version, nothing_to_judge_on.metrics["eval_rows"]) == (3, 0)


def test_a_new_cutoff_is_a_change_of_policy_whose_flips_are_shown_apart(client):
    outcome = train("new.csv", eval="test.csv", threshold=0.1, metric="auc", promote="always")
    before, now = OWN.predict_proba(TEST[COLUMNS])[:, 1], load().model.predict(TEST)
    flips = [(before >= 0.15) != (before >= 0.1), (before >= 0.1) != now, (before >= 0.15) != now]
    assert [outcome.metrics[name] for name in ("policy_churn", "churn", "total_churn")] == [f.mean() for f in flips]
    assert f"from 0.15 to 0.1. That is a change of policy: it flips {flips[0].sum():,} " in outcome.reason
    assert figures(outcome, "metric-changed") == {"before": "cost", "after": "auc"}
    assert f"goes from {(before >= 0.15).mean():.2%} to {now.mean():.2%}" in describe(outcome)
    total = f"{flips[2].mean():.2%}"
    assert client.get_model_version("m", 2).tags["dechurn.churn"] == total and total in describe_history(history())

    unlabelled = train("new.csv", eval="pool.csv", seed=1)
    assert (unlabelled.decision, unlabelled.metric, unlabelled.metrics["threshold"]) == ("held", "auc", 0.1)
    assert "random sample of all rows" in unlabelled.reason
    assert rollback("m").notes == ["The cut-off changes with the version, from 0.1 to 0.15."]


@pytest.mark.parametrize("damaged", ["rows.npz", "card.json"])
def test_a_rollback_leaves_a_damaged_champion_and_says_only_what_is_known_of_its_cutoff(home, damaged):
    before = set(home.rglob(damaged))
    train("new.csv", eval="test.csv", threshold=0.1, promote="always")
    (path,) = set(home.rglob(damaged)) - before
    path.write_bytes(path.read_bytes()[:20])
    outcome = rollback("m")
    assert outcome.version == 1 and len(outcome.notes) == (damaged != "card.json")


def test_a_review_keeps_the_changes_that_a_new_cutoff_makes(client):
    waits = train("new.csv", eval="pool.csv", threshold=0.1)
    TEST[["id", "label"]].to_csv("labels.csv", index=False)
    assert review(ReviewSettings(file="labels.csv", model="m")).version == 2
    total = ((OWN.predict_proba(TEST[COLUMNS])[:, 1] >= 0.15) != load().model.predict(TEST)).mean()
    assert client.get_model_version("m", 2).tags["dechurn.churn"] == f"{total:.2%}" != f"{waits.metrics['churn']:.2%}"


def test_labels_for_the_diffs_settle_cost():
    assert train("new.csv", eval="pool.csv").decision == "needs-labels"
    outcome = review(ReviewSettings(file="test.csv", model="m"))
    assert (outcome.decision, outcome.metric) == ("promoted", "cost")
    before, now = OWN.predict_proba(TEST[COLUMNS])[:, 1] >= 0.15, load().model.predict(TEST)
    change = ((before * 1 - now) * (TEST["label"] - 0.15) * TEST["amount"] / TEST["amount"].mean())[before != now]
    assert f"weighted cost improves by {-change.mean():.3f} for each labelled diff" in outcome.reason
    assert f"a changed prediction improves cost by {-change.mean():.3f} on average" in summary(outcome)


@pytest.mark.slow
def test_adopting_a_model_of_ours_keeps_its_learner_cutoff_and_metric():
    learner = LogisticRegression(class_weight="balanced")
    ours = StableClassifier(learner, chains=0, threshold=0.6, metric="auc").fit(OLD.filter(like="x"), OLD["label"])
    joblib.dump(ours, "ours.joblib")
    adopt(AdoptSettings(source="ours.joblib", model="first", weight="amount"))
    adopt(AdoptSettings(source="models:/first/1", model="copy"))
    outcome = train("new.csv", model="copy", operator="none", promote="always")
    copy = load(model="copy")
    assert (outcome.metric, copy.model.cutoff.threshold, copy.card.weight) == ("auc", 0.6, "amount")
    assert copy.model.predictor.estimator.class_weight == "balanced"
