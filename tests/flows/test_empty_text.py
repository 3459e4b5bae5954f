"""Every kind of file gives a model the empty string as it learned it: as a category, or as a missing value."""

import io
import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import cli, codes, load, train
from xgboost import XGBClassifier

from churn_core import StableClassifier
from churn_core.config import AdoptSettings, PredictSettings
from churn_core.flows.manage import adopt
from churn_core.run.prediction import predict_file
from churn_core.runtime.requests import rows_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("home")]
FEATURES = ["income", "joint"]
WRITERS = {
    "parquet": lambda rows, path: rows.to_parquet(path),
    "jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    "csv": lambda rows, path: rows.to_csv(path, index=False),
    "xlsx": lambda rows, path: rows.to_excel(path, index=False),
}


def applicants(empty=0.4, null=0.0, rows=900, seed=0):
    """An empty string means a high risk, and a null a low one."""
    rng = np.random.default_rng(seed)
    rest = (1 - empty - null) / 2
    joint = pd.Series(rng.choice(["", None, "verified", "stated"], rows, p=[empty, null, rest, rest]).tolist())
    income = rng.normal(size=rows).round(3)
    risk = income + 3 * (joint == "") - 3 * joint.isna() - (joint == "stated") + rng.logistic(size=rows)
    return pd.DataFrame(
        {"id": [f"{seed}-{n}" for n in range(rows)], "income": income, "joint": joint, "label": (risk > 1) * 1}
    )


def as_categories(rows):
    return rows[FEATURES].astype({"joint": "category"})


def pipeline():
    encoder = make_column_transformer((OneHotEncoder(), ["joint"]), remainder="passthrough")
    return make_pipeline(encoder, LogisticRegression())


def by_hand(rows):
    return np.column_stack([rows["income"], rows["joint"] == ""])


def own_model(kind, rows):
    """Return a fitted model, and its probabilities for the rows."""
    model = {
        "lightgbm": LGBMClassifier(n_estimators=20, min_data_per_group=10, n_jobs=1, verbose=-1),
        "xgboost": XGBClassifier(n_estimators=20, enable_categorical=True, n_jobs=1),
        "catboost": CatBoostClassifier(20, cat_features=["joint"], verbose=0, allow_writing_files=False),
        "pipeline": pipeline(),
    }[kind]
    X = as_categories(rows) if kind in ("lightgbm", "xgboost") else rows[FEATURES]
    return model.fit(X, rows["label"]), model.predict_proba(X)[:, 1]


def predicted(rows, suffix):
    if suffix == "request":
        model = load().model
        return model.probabilities(rows_of(io.StringIO(rows.to_csv(index=False)), model))[:, 1]
    WRITERS[suffix](rows, f"rows.{suffix}")
    predict_file(load(), PredictSettings(data=f"rows.{suffix}", model="m", output="p.parquet", probabilities=True))
    return pd.read_parquet("p.parquet")["probability_1"].to_numpy()


@pytest.mark.parametrize(
    ("kind", "sample"),
    [("lightgbm", "parquet"), ("lightgbm", None), ("xgboost", "csv"), ("catboost", "csv"), ("pipeline", "jsonl")],
)
def test_an_adopted_model_and_its_plain_retrain_predict_as_their_owners_fit(kind, sample):
    model, own = own_model(kind, rows := applicants())
    joblib.dump(model, "own.joblib")
    checked = {}
    if sample:
        WRITERS[sample](rows.assign(own=own), f"sample.{sample}")
        checked = {"data": f"sample.{sample}", "expected": "own"}
    assert "empty-text-is-a-category" in codes(adopt(AdoptSettings(source="own.joblib", model="m", **checked)))
    for suffix in (*WRITERS, "request"):
        assert predicted(rows, suffix) == pytest.approx(own, abs=1e-6), suffix

    applicants(rows=300, seed=1).to_csv("fresh.csv", index=False)
    train("rows.csv", eval="fresh.csv", add=[], operator="none", promote="always")
    assert load().version == 2 and load().model.probabilities(rows)[:, 1] == pytest.approx(own, abs=1e-6)


@pytest.mark.parametrize(("empty", "null", "in_csv"), [(0.3, 0.1, ""), (0.1, 0.3, None)])
def test_with_both_kinds_of_gap_a_typed_file_keeps_them_apart_and_a_csv_gets_the_commoner(empty, null, in_csv):
    model, own = own_model("lightgbm", rows := applicants(empty, null))
    joblib.dump(model, "own.joblib")
    rows.to_parquet("sample.parquet")
    adopt(AdoptSettings(source="own.joblib", model="m", data="sample.parquet"))
    for suffix in ("parquet", "jsonl"):
        assert predicted(rows, suffix) == pytest.approx(own, abs=1e-9), suffix
    merged = rows.assign(joint=[word if word in ("verified", "stated") else in_csv for word in rows["joint"]])
    for suffix in ("csv", "request"):
        assert predicted(rows, suffix) == pytest.approx(model.predict_proba(as_categories(merged))[:, 1]), suffix


def test_a_launch_on_parquet_learns_it_and_one_on_csv_does_not():
    rows = applicants()
    for name, suffix in (("typed", "parquet"), ("m", "csv")):
        WRITERS[suffix](rows, f"t.{suffix}")
        train(f"t.{suffix}", model=name, learner="lightgbm", param=["n_estimators=10"])
    known = [list(load(model=name).model.input_schema.specs["joint"].known) for name in ("typed", "m")]
    assert known == [["", "stated", "verified"], ["stated", "verified"]]

    rows.replace({"joint": {"stated": "declared"}}).to_parquet("later.parquet")
    html = Path(train("later.parquet", promote="always").report).read_text(encoding="utf-8")
    assert "categories of joint" in html and "are those of version 1" not in html
    assert "" not in load().model.input_schema.specs["joint"].known


@pytest.mark.parametrize("learner", ["catboost", "test_empty_text:pipeline"])
def test_a_model_that_learned_empty_cells_as_missing_takes_empty_strings_as_missing(learner):
    WRITERS["csv"](rows := applicants(), "t.csv")
    train("t.csv", learner=learner, param=["iterations=20"] * (learner == "catboost"), operator="none")
    own = load().model.probabilities(pd.read_csv("t.csv"))[:, 1]
    for suffix in (*WRITERS, "request"):
        assert predicted(rows, suffix) == pytest.approx(own), suffix


def test_an_adopted_model_that_never_saw_it_gets_it_as_its_owner_would_pass_it():
    model, seen = pipeline().set_params(columntransformer__onehotencoder__handle_unknown="ignore"), applicants(0, 0.3)
    joblib.dump(model.fit(seen[FEATURES], seen["label"]), "own.joblib")
    (rows := applicants()).to_parquet("sample.parquet")
    adopted = adopt(AdoptSettings(source="own.joblib", model="m", data="sample.parquet"))
    assert "empty-text-is-a-category" not in codes(adopted)
    assert predicted(rows, "parquet") == pytest.approx(model.predict_proba(rows[FEATURES])[:, 1])
    assert predicted(seen, "csv") == pytest.approx(model.predict_proba(seen[FEATURES])[:, 1])


def test_a_model_that_lists_no_categories_has_it_if_the_sample_does():
    rows, model = applicants(), make_pipeline(FunctionTransformer(by_hand), LogisticRegression())
    joblib.dump(model.fit(rows[FEATURES], rows["label"]), "own.joblib")
    rows.to_parquet("sample.parquet")
    adopt(AdoptSettings(source="own.joblib", model="m", data="sample.parquet"))
    assert predicted(rows, "csv") == pytest.approx(model.predict_proba(rows[FEATURES])[:, 1])


@pytest.mark.parametrize(("first", "later"), [((0.25, 0.15), (0.15, 0.25)), ((0.15, 0.25), (0.25, 0.15))])
def test_a_retrain_reads_a_csv_as_its_champion_does_and_reports_the_churn_that_predict_gives(first, later):
    applicants(*first).to_parquet("first.parquet")
    train("first.parquet", learner="lightgbm", param=["n_estimators=20"], operator="none")
    before = predicted(rows := applicants(0.2, 0.2, seed=2), "csv") >= 0.5
    applicants(*later, seed=1).to_parquet("later.parquet")
    churn = train("later.parquet", eval="rows.csv", promote="always").metrics["churn"]
    assert churn == pytest.approx(((predicted(rows, "csv") >= 0.5) != before).mean()) and churn < 0.1


def test_a_csv_in_a_folder_does_not_change_how_its_parquet_files_are_read():
    Path("parts").mkdir()
    (rows := applicants(0.1, 0.3)).to_parquet("parts/a.parquet")
    train("parts/a.parquet", learner="lightgbm", param=["n_estimators=20"], operator="none")
    rows.to_csv("parts/b.csv", index=False)
    predict_file(load(), PredictSettings(data="parts", model="m", output="both.parquet", probabilities=True))
    both = pd.read_parquet("both.parquet")["probability_1"].to_numpy()
    assert both == pytest.approx(np.concatenate([predicted(rows, "parquet"), predicted(rows, "csv")]))


@pytest.mark.parametrize(("learner", "empty"), [("lightgbm", 0.3), ("lightgbm", 0.1), ("catboost", 0.3)])
def test_an_export_says_what_an_empty_cell_stands_for(learner, empty):
    applicants(empty, 0.2).to_parquet("t.parquet")
    train("t.parquet", learner=learner, param=["n_estimators=10"], operator="none")
    warns = 'fillna("")' in cli("export", "--model", "m", "--output", "out").stdout
    inputs = json.loads(Path("out/manifest.json").read_text())["inputs"]
    assert [each.get("if_empty_cell") for each in inputs] == [None, "" if empty > 0.2 else None]
    assert warns == (empty > 0.2)


def test_an_estimator_that_learned_it_from_a_dataframe_finds_it_in_every_file():
    rows = applicants()
    joblib.dump(model := StableClassifier(pipeline(), operator="none").fit(rows[FEATURES], rows["label"]), "own.joblib")
    adopt(AdoptSettings(source="own.joblib", model="m"))
    for suffix in WRITERS:
        assert predicted(rows, suffix) == pytest.approx(model.predict_proba(rows[FEATURES])[:, 1]), suffix
