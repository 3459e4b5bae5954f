"""Exports, native models and contributions, against the libraries themselves."""

import json
from functools import cache

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from catboost import Pool
from projected import CASES, COLUMNS, LEARNERS, RISKS, applicants, encoded, lightgbm, two_versions, xgboost
from samples import reloaded
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import DMatrix

from churn_core import StableClassifier
from churn_core.errors import InputError
from churn_core.exports.contributions import contributions, input_means, reasons
from churn_core.exports.native import Native
from churn_core.exports.standalone import calibrated
from churn_core.exports.writing import write_export
from churn_core.learners.catboost_leaves import counted
from churn_core.models.adoption import Hints, wrap
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.runtime.decision import Cutoff

ROWS = applicants(400, 9)[0]


def as_champion(model, rows=ROWS):
    return Champion("risk", 2, reloaded(model), Card(input_means=input_means(model, rows), positive="bad"), None)


@cache
def retrained(name, classes=2):
    return as_champion(two_versions(LEARNERS[name], classes)[1].model_)


FILES = {"lightgbm": "model.txt", "xgboost": "model.ubj", "catboost": "model.cbm", "ridge-preset": "model.skops"}


@pytest.mark.parametrize(
    ("name", "classes"),
    [pytest.param(*case, marks=() if case[0] in FILES and case[1] == 2 else pytest.mark.slow) for case in CASES],
)
def test_an_export_predicts_as_its_version_without_dechurn(name, classes, tmp_path):
    done = write_export(retrained(name, classes), tmp_path, "native", ROWS, "rows")
    assert done.largest_difference < 1e-6 and done.checked_rows == len(ROWS)
    assert {path.name for path in tmp_path.iterdir()} == {
        "manifest.json",
        json.loads((tmp_path / "manifest.json").read_text())["file"],
    }
    assert name not in FILES or (tmp_path / FILES[name]).exists()


LABELLED = ["catboost", "lightgbm-in-a-pipeline", "histogram-boosting", "gradient-boosting", "forest", "logistic"]


@pytest.mark.parametrize(("name", "classes"), [*((name, 2) for name in LABELLED), ("catboost", 3), ("logistic", 3)])
def test_a_native_model_predicts_the_versions_labels(name, classes):
    model = retrained(name, classes).model
    native, before = Native.of(model), model.probabilities(ROWS)
    X = native.input(ROWS)
    likeliest = native.classes[native.estimator.predict_proba(X).argmax(axis=1)]
    assert list(native.estimator.predict(X).ravel()) == list(likeliest) and "bad" in likeliest
    assert np.array_equal(model.probabilities(ROWS), before)


@pytest.mark.parametrize("labels", [(1, 2), (-1.0, 1.0), (False, True)])
def test_a_native_catboost_predicts_labels_that_are_not_text(labels):
    table, words = applicants(300, 0)
    y = np.array(labels)[(words == "bad") * 1]
    model = StableClassifier(LEARNERS["catboost"], operator="none").fit(table, y).model_
    native = Native.of(model)
    assert list(native.estimator.predict(native.input(ROWS))) == list(model.predict(ROWS))


def test_a_retrained_catboosts_bias_is_its_mean_score_even_at_a_cutoff():
    """The projection weighs rows near the cut-off most. Those weights must not become SHAP's baseline."""
    champion = as_champion(two_versions(LEARNERS["catboost"], threshold=0.8, positive="bad")[1].model_)
    found = contributions(champion.model, champion.card, applicants(3_000, 9)[0])
    assert found["bias"].iloc[0] == pytest.approx(found.sum(axis=1).mean(), abs=0.15)


@pytest.mark.parametrize("growth", ["SymmetricTree", "Depthwise", "Lossguide"])
@pytest.mark.parametrize("classes", [2, 3])
def test_counting_catboosts_leaves_moves_its_bias_to_the_mean_score_and_no_prediction(growth, classes):
    table, y = applicants(500, 0, classes)
    model = LEARNERS["catboost"].copy().set_params(iterations=8, grow_policy=growth, one_hot_max_size=5)
    model.set_params(cat_features=["region"], verbose=0, allow_writing_files=False)
    model.fit(table, y, sample_weight=np.exp(table["debt"]))
    after, rows = counted(model, table), Pool(table, cat_features=["region"])
    np.testing.assert_allclose(after.predict_proba(table), model.predict_proba(table), atol=1e-12)
    assert after.get_all_params() == model.get_all_params() and list(after.classes_) == list(model.classes_)
    scores = model.predict(rows, prediction_type="RawFormulaVal").mean(axis=0)
    before, now = (each.get_feature_importance(rows, type="ShapValues")[0, ..., -1] for each in (model, after))
    assert np.allclose(now, scores) and not np.allclose(before, scores, atol=0.1)


def test_the_manifest_is_enough_to_score_a_row_by_hand(tmp_path):
    champion = retrained("lightgbm")
    champion = as_champion(champion.model.at(Cutoff("bad", 0.3)))
    write_export(champion, tmp_path, "native", ROWS, "rows")
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert [each["column"] for each in manifest["inputs"]] == COLUMNS and manifest["calibration"] is None
    assert manifest["classes"] == ["bad", "good"] and manifest["cutoff"] == {"class": "bad", "threshold": 0.3}
    code = manifest["inputs"][3]["categories"].index("north")
    by_hand = lgb.Booster(model_file=tmp_path / "model.txt").predict([[0.5, np.nan, 1.0, code]])
    row = pd.DataFrame({"debt": [0.5], "income": [np.nan], "age": [1.0], "region": ["north"]})
    assert by_hand[0] == pytest.approx(champion.model.predict_proba(row)[0, 1], abs=1e-12)
    with pytest.raises(InputError, match="exists already"):
        write_export(champion, tmp_path, "native", ROWS, "rows")


@pytest.mark.parametrize(
    ("name", "classes"), [("lightgbm", 2), ("lightgbm", 3), ("logistic", 2), ("logistic-preset", 2)]
)
def test_onnx_runtime_gives_the_same_probabilities(name, classes, tmp_path):
    pytest.importorskip("onnxmltools")
    assert write_export(retrained(name, classes), tmp_path, "onnx", ROWS, "rows").largest_difference < 1e-4
    assert (tmp_path / "model.onnx").stat().st_size


@pytest.mark.slow
@pytest.mark.parametrize("name", ["xgboost", "catboost"])
def test_boosters_on_numbers_convert_to_onnx(name, tmp_path):
    X, y = applicants(900, 0)
    first = StableClassifier(LEARNERS[name], operator="none").fit(X[:500].drop(columns="region"), y[:500])
    second = StableClassifier(LEARNERS[name], operator="auto", anchor=first).fit(X.drop(columns="region"), y)
    assert write_export(as_champion(second.model_), tmp_path, "onnx", ROWS, "rows").largest_difference < 1e-4


def test_onnx_is_refused_where_single_precision_changes_a_prediction(tmp_path):
    pytest.importorskip("onnxmltools")
    X = pd.DataFrame({"account": 10**9 + np.arange(400) % 40})
    model = StableClassifier(lightgbm(min_child_samples=5), operator="none").fit(X, X["account"] % 40 // 5 % 2)
    with pytest.raises(InputError, match=r"differs from the version on .* rows.*Nothing was written"):
        write_export(as_champion(model.model_, X), tmp_path / "out", "onnx", X, "rows")
    assert not (tmp_path / "out").exists()


def test_an_ensemble_has_no_export(tmp_path):
    with pytest.raises(InputError, match="ensemble of 2"):
        write_export(as_champion(two_versions(lightgbm(), operator="ensemble")[1].model_), tmp_path, "native", ROWS, "")


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "histogram-categories"])
def test_contributions_add_up_to_the_flagged_class_and_follow_the_true_risk(name):
    if name in ("histogram-boosting", "gradient-boosting", "forest"):
        pytest.importorskip("shap")
    champion = retrained(name)
    table = contributions(champion.model, champion.card, ROWS)
    assert list(table) == [*COLUMNS, "bias"] and np.ptp(table["bias"]) < 1e-5
    np.testing.assert_allclose(expit(table.sum(axis=1)), champion.model.predict_proba(ROWS)[:, 0], atol=1e-5)
    assert table["debt"].corr(ROWS["debt"]) > 0.85 and table["income"].corr(ROWS["income"]) < -0.8
    assert abs(table["income"].mean()) < 0.3  # though income's own mean is far from 0
    known = ROWS["region"] != "alps"
    assert table["region"][known].corr(ROWS["region"][known].map(RISKS)) > 0.7


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "logistic"])
def test_with_many_classes_contributions_add_up_to_each_class_score(name):
    champion = retrained(name, 3)
    sums = [contributions(champion.model, champion.card, ROWS, label).sum(axis=1) for label in ("bad", "good", "worse")]
    np.testing.assert_allclose(softmax(np.transpose(sums), axis=1), champion.model.predict_proba(ROWS), atol=1e-5)
    own = contributions(champion.model, champion.card, ROWS).sum(axis=1)
    np.testing.assert_allclose(own, np.max(sums, axis=0), atol=1e-5)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_shap_explains_the_native_model_as_its_library_does(name):
    shap, champion = pytest.importorskip("shap"), retrained(name)
    native = Native.of(champion.model)
    assert type(native.estimator).__name__ == "Booster"
    X = native.input(ROWS)
    values = shap.TreeExplainer(native.estimator).shap_values(
        DMatrix(X, enable_categorical=True) if name == "xgboost" else X
    )
    np.testing.assert_allclose(-values, contributions(champion.model, champion.card, ROWS)[COLUMNS], atol=1e-4)


def test_a_linear_models_contributions_are_its_terms_from_the_mean():
    X, y = applicants(500, 0)
    model = StableClassifier(encoded(LogisticRegression()), operator="none").fit(X, y)
    champion = as_champion(model.model_, X)
    slope = -model.estimator_.coef_[0, 0] / X["debt"].std(ddof=0)
    found = contributions(champion.model, champion.card, ROWS)["debt"]
    np.testing.assert_allclose(found, slope * (ROWS["debt"] - X["debt"].mean()), atol=1e-9)


def test_a_feature_that_lowers_the_risk_is_no_reason():
    table = pd.DataFrame({"debt": [0.5, -1], "age": [0.9, -0.1], "income": [-2, 0.3], "bias": [5, 5]})
    found = reasons(table, 4).astype(object).fillna("").to_numpy().tolist()
    assert found == [["age", "debt", "", ""], ["income", "", "", ""]]


def test_a_booster_that_averages_its_trees_has_averaged_contributions():
    X, y = applicants(600, 0)
    forest = StableClassifier(lightgbm(boosting_type="rf", subsample=0.7, subsample_freq=1), operator="none").fit(X, y)
    table = contributions(forest.model_, Card(positive="bad"), X)
    assert table["bias"][0] == pytest.approx(table.sum(axis=1).mean(), abs=0.05)
    assert table["debt"].corr(X["debt"]) > 0.8


def test_xgboosts_marker_of_missing_values_holds_outside_dechurn(tmp_path):
    X, y = applicants(600, 0)
    X = X.fillna({"income": 0})
    model = StableClassifier(xgboost(missing=0), operator="none").fit(X, y)
    native = Native.of((champion := as_champion(model.model_, X)).model)
    own = native.estimator.predict(DMatrix(native.input(X), enable_categorical=True))
    np.testing.assert_allclose(own, model.predict_proba(X)[:, 1], atol=1e-6)
    assert write_export(champion, tmp_path, "native", X, "rows").largest_difference < 1e-6


def test_steps_that_name_no_outputs_give_reasons_only_if_they_keep_their_columns():
    X, y = applicants(300, 0)
    X = X[["debt", "age"]]
    kept, mixed = (
        StableClassifier(make_pipeline(FunctionTransformer(step), lightgbm()), operator="none").fit(X, y).model_
        for step in (np.tanh, np.fliplr)
    )
    assert contributions(kept, Card(positive="bad"), X)["debt"].corr(X["debt"]) > 0.7
    with pytest.raises(InputError, match="does not name its outputs"):
        contributions(mixed, Card(), X)


def test_a_regressors_scores_with_no_calibration_are_rescaled():
    two = calibrated(np.array([[0.5], [-1.2]]), "scores", None)
    three = calibrated(np.array([[0.2, -0.6, -1.5]]), "scores", None)
    assert two.tolist() == [[0.25, 0.75], [1, 0]] and three[0] == pytest.approx([0.75, 0.25, 0])


def test_an_export_names_the_categories_that_pandas_would_read_as_missing(tmp_path):
    table, labels = applicants(400, 9)
    table["region"] = table["region"].replace({table["region"][0]: "n/a"}).astype("category")
    model = wrap(lightgbm().fit(table, labels), Hints())
    done = write_export(as_champion(model, table), tmp_path / "out", "native", table, None)
    assert done.missing_to_pandas == {"region": ["n/a"]}
    assert write_export(retrained("lightgbm"), tmp_path / "other", "native", ROWS, None).missing_to_pandas == {}
