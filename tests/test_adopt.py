import joblib
import mlflow
import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from support import customers, load, train

from churn_core.config import AdoptSettings
from churn_core.errors import InputError
from churn_core.flows.manage import adopt
from churn_core.models.adoption import Hints, wrap
from churn_core.tables.reading import read_table

OLD = customers(800, seed=5)
NEW = customers(500, seed=6)
COLUMNS = ["age", "plan"]


def pipeline(last, table=OLD):
    front = make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), ["age"]))
    return make_pipeline(front, last).fit(table[COLUMNS], table["label"])


@pytest.mark.parametrize(
    "last", [LogisticRegression(), LinearSVC(), FixedThresholdClassifier(LogisticRegression(), threshold=0.2)]
)
def test_scores_agree_with_the_predictions_and_lie_on_the_operators_scale(last):
    original = pipeline(last)
    anchor = wrap(original, Hints()).as_anchor(NEW, NEW["label"].to_numpy())
    scores = anchor.scores(NEW)[:, 1]
    assert list(anchor.predict(NEW)) == list(original.predict(NEW[COLUMNS]))
    assert list(scores > 0) == list(original.predict(NEW[COLUMNS]) == "stay")
    assert np.abs(scores).max() <= 1
    assert (np.abs(scores) > 1e-3).mean() > 0.95


def test_a_threshold_kept_outside_the_model():
    original = pipeline(LogisticRegression())
    expected = np.where(original.predict_proba(NEW[COLUMNS])[:, 1] >= 0.3, "stay", "leave")
    assert list(wrap(original, Hints(threshold=0.3)).predict(NEW)) == list(expected)


def test_an_encoder_gets_its_own_spelling_of_values_back(tmp_path):
    def untidy(table):
        return table.assign(plan=table["plan"].map({"basic": " ?", "plus": " plus", "pro": " pro"}))

    original = pipeline(LogisticRegression(), untidy(OLD))
    untidy(NEW).to_csv(tmp_path / "new.csv", index=False)
    predicted = wrap(original, Hints()).predict(read_table(tmp_path / "new.csv").frame)
    assert list(predicted) == list(original.predict(untidy(NEW)[COLUMNS]))


def test_lightgbm_with_categories():
    original = LGBMClassifier(n_estimators=5, verbose=-1).fit(OLD[COLUMNS].astype({"plan": "category"}), OLD["label"])
    assert list(wrap(original, Hints()).predict(NEW)) == list(
        original.predict(NEW[COLUMNS].astype({"plan": "category"}))
    )


def test_a_model_fitted_on_an_array_asks_for_the_column_order(home, months):
    original = LogisticRegression().fit(OLD[["usage", "age"]].to_numpy(), OLD["label"])
    skops.io.dump(original, "old.skops")
    with pytest.raises(InputError, match="--columns"):
        adopt(AdoptSettings(source="old.skops", model="m"))
    adopt(AdoptSettings(source="old.skops", model="m", columns=["usage,age"], data=str(months[1])))
    assert list(load().model.predict(NEW)) == list(original.predict(NEW[["usage", "age"]].to_numpy()))


def test_an_adopted_model_anchors_its_successor_and_its_conversion_is_recorded(client, months):
    joblib.dump(pipeline(LinearSVC()), "old.joblib")
    assert adopt(AdoptSettings(source="old.joblib", model="m")).version == 1
    outcome = train(months[1])
    assert (outcome.decision, outcome.anchor_version) == ("promoted", 1)
    assert outcome.metrics["churn_ratio"] < 1
    assert any("training rows are unknown" in note for note in outcome.notes)
    assert "Platt" in client.get_run(outcome.run_id).data.tags["dechurn.anchor_conversion"]


def test_an_existing_registry_of_a_labels_only_pyfunc_works_with_and_without_adopting(client, months):
    def rule(model_input):
        return np.where(model_input["age"] > 42, "stay", "leave")

    signature = mlflow.models.infer_signature(OLD[COLUMNS], rule(OLD))
    mlflow.pyfunc.save_model("rule", python_model=rule, signature=signature, pip_requirements=[])
    client.create_registered_model("m")
    client.create_model_version("m", str(months[0].parent / "rule"))
    adopt(AdoptSettings(source="models:/m/1", model="copy"))
    assert list(load(model="copy").model.predict(NEW.astype({"age": float}))) == list(rule(NEW))
    outcome = train(months[1])
    assert (outcome.decision, outcome.anchor_version, outcome.version) == ("promoted", 1, 2)


def test_an_mlflow_sklearn_folder_keeps_its_probabilities(home):
    original = pipeline(LogisticRegression())
    mlflow.sklearn.save_model(original, "folder", serialization_format="cloudpickle", pip_requirements=[])
    adopt(AdoptSettings(source="folder", model="m"))
    assert load().model.scores(NEW) == pytest.approx(2 * original.predict_proba(NEW[COLUMNS]) - 1)


def test_stored_scores_stand_in_for_a_champion_whose_column_is_gone(home, months):
    table = pd.read_csv(months[1])
    train(months[1], learner="logistic")
    known = table[:2500]
    known[["id"]].assign(score=(load().model.scores(known)[:, 1] + 1) / 2).to_csv("scores.csv", index=False)
    live = train(months[1], drop=["spend"], promote="never").metrics
    table.drop(columns="spend").to_csv("without.csv", index=False)
    stored = train("without.csv", anchor_scores="scores.csv", promote="always")
    assert (stored.version, stored.anchor_version) == (2, 1)
    assert stored.metrics["eval_rows"] < live["eval_rows"]
    assert stored.metrics["anchor_accuracy"] == pytest.approx(live["anchor_accuracy"], abs=0.02)
    pd.read_csv("scores.csv").assign(score=lambda t: 1 - t["score"]).to_csv("flipped.csv", index=False)
    with pytest.raises(InputError, match='name the column "score_leave"'):
        train("without.csv", anchor_scores="flipped.csv")


def test_a_column_that_the_champion_reads_keeps_its_kind_when_dropped_and_carrying_keeps_the_warning(home):
    table = customers(600).assign(store=lambda t: np.where(t["label"] == "stay", 3, 8))
    table.to_csv("table.csv", index=False)
    front = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["store"]))
    joblib.dump(make_pipeline(front, LogisticRegression()).fit(table[["store"]], table["label"]), "old.joblib")
    adopt(AdoptSettings(source="old.joblib", model="m"))
    assert train("table.csv", drop=["STORE"]).metrics["anchor_accuracy"] == 1
    train("table.csv", operator="carry", promote="always")
    assert any("training rows are unknown" in note for note in train("table.csv", seed=1).notes)
