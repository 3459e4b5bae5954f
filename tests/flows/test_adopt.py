import joblib
import mlflow
import numpy as np
import pytest
import skops.io
from samples import COLUMNS, OLD, pipeline
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from support import codes, customers, figures, load, train

from churn_core.config import AdoptSettings
from churn_core.errors import InputError
from churn_core.flows.manage import adopt

NEW = customers(500, seed=6)


def test_a_model_fitted_on_an_array_asks_for_the_column_order(home, months):
    original = LogisticRegression().fit(OLD[["usage", "age"]].to_numpy(), OLD["label"])
    skops.io.dump(original, "old.skops")
    with pytest.raises(InputError, match="--columns"):
        adopt(AdoptSettings(source="old.skops", model="m"))
    adopt(AdoptSettings(source="old.skops", model="m", columns=["usage,age"], data=str(months[1])))
    assert list(load().model.predict(NEW)) == list(original.predict(NEW[["usage", "age"]].to_numpy()))


def test_an_adopted_model_anchors_its_successor_and_its_conversion_is_recorded(client, months):
    joblib.dump(pipeline(LinearSVC()), "old.joblib")
    OLD.to_csv("old.csv", index=False)
    assert adopt(AdoptSettings(source="old.joblib", model="m", trained_on="old.csv", id="id")).version == 1
    assert "usage" in figures(train(months[1]), "pipeline-skips-columns")["columns"]
    outcome = train(months[1], learner="ridge", operator="rcp")
    assert (outcome.decision, outcome.anchor_version) == ("promoted", 1)
    assert outcome.metrics["churn_ratio"] < 1
    assert "some-training-rows-unknown" not in codes(outcome)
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
    NEW.to_csv("new.csv", index=False)
    with pytest.raises(InputError, match=r"(?s)holds no estimator.*--learner"):
        train(months[1], eval="new.csv")
    outcome = train(months[1], eval="new.csv", learner="ridge")
    assert (outcome.decision, outcome.anchor_version, outcome.version) == ("promoted", 1, 2)


def test_an_mlflow_sklearn_folder_keeps_its_probabilities(home):
    original = pipeline(LogisticRegression())
    mlflow.sklearn.save_model(original, "folder", serialization_format="cloudpickle", pip_requirements=[])
    adopt(AdoptSettings(source="folder", model="m"))
    assert load().model.scores(NEW) == pytest.approx(2 * original.predict_proba(NEW[COLUMNS]) - 1)


@pytest.mark.slow
def test_a_column_that_the_champion_reads_keeps_its_kind_when_dropped_and_carrying_keeps_the_warning(home):
    table = customers(600).assign(store=lambda t: np.where(t["label"] == "stay", 3, 8))
    table.to_csv("table.csv", index=False)
    front = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["store"]))
    joblib.dump(make_pipeline(front, LogisticRegression()).fit(table[["store"]], table["label"]), "old.joblib")
    adopt(AdoptSettings(source="old.joblib", model="m"))
    assert train("table.csv", drop=["STORE"]).metrics["anchor_accuracy"] == 1
    train("table.csv", operator="carry", promote="always")
    assert "some-training-rows-unknown" in codes(train("table.csv", seed=1))
