"""A prediction depends on its row and its version: not on the batch, its order, or the container that it comes in."""

import json
from io import StringIO
from types import SimpleNamespace

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import load

import churn_core
from churn_core.config import PredictSettings
from churn_core.errors import InputError
from churn_core.models.adoption import Hints, wrap
from churn_core.models.verification import with_sample
from churn_core.run.prediction import predict_file

CELLS = {
    "plan": ["a", " a", "b", "7", "007", "1.50", "true", "NA", None],
    "amount": [0.1, 2.7, -1.0, 3.0, None],
    "visits": [0, 1, 5],
    "member": [True, False],
    "note": ["win a prize", "lunch at noon", "42", "None"],
}
ODD = {
    "plan": [7, 1.5, True, "unheard of", 2**60 + 1],
    "amount": ["2.7", 3, np.inf],
    "visits": [None, "5"],
    "member": [None],
}


def table(rows, seed, odd=False):
    rng = np.random.default_rng(seed)
    choices = {name: values + (ODD.get(name, []) if odd else []) for name, values in CELLS.items()}
    return [{name: values[rng.integers(len(values))] for name, values in choices.items()} for _ in range(rows)]


def training():
    rows, rng = pd.DataFrame(table(600, 0)), np.random.default_rng(0)
    effects = [rows[name].map(str).map(lambda word: sum(word.encode()) % 5 - 2, "ignore").fillna(0) for name in rows]
    return rows, (sum(effects) + rng.logistic(size=len(rows)) > 0) * 1


def pipeline():
    finite = FunctionTransformer(lambda X: np.tanh(X.astype(float)))
    steps = (OneHotEncoder(handle_unknown="ignore"), ["plan"]), (TfidfVectorizer(), "note")
    numbers = make_pipeline(finite, SimpleImputer()), ["amount", "visits", "member"]
    return make_pipeline(make_column_transformer(*steps, numbers), LogisticRegression())


def register(kind):
    rows, labels = training()
    if kind == "adopted booster":
        own = LGBMClassifier(n_estimators=20, verbose=-1).fit(
            rows.astype(dict.fromkeys(["plan", "note"], "category")), labels
        )
        return churn_core.adopt(own, model="m")
    if kind == "adopted pipeline":
        return churn_core.adopt(pipeline().fit(rows.astype({"member": float}), labels), model="m")
    learner = {"learner": pipeline() if kind == "pipeline" else kind}
    learner |= {"param": ["iterations=20"]} if kind == "catboost" else {}
    return churn_core.train(rows.assign(bad=labels), target="bad", model="m", chains=0, workers=1, **learner)


@pytest.mark.parametrize(
    "kind",
    ["ridge", "adopted pipeline"]
    + [pytest.param(kind, marks=pytest.mark.slow) for kind in ("lightgbm", "catboost", "pipeline", "adopted booster")],
)
def test_any_split_order_or_container_gives_the_same_predictions(home, monkeypatch, kind):
    register(kind)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
    served, python, champion = mlflow.pyfunc.load_model("models:/m@champion"), churn_core.load("m"), load()

    def through_mlflow(request):
        return served.predict(request, {"predict_method": "predict_proba"})

    def through_the_command(rows, suffix):
        frame = pd.DataFrame(rows)
        frame.to_parquet("rows.parquet") if suffix == "parquet" else frame.to_csv("rows.csv", index=False)
        frame.to_json("rows.jsonl", orient="records", lines=True)
        predict_file(champion, PredictSettings(data=f"rows.{suffix}", model="m", output="p.pq", probabilities=True))
        return pd.read_parquet("p.pq").to_numpy()[:, 1:].astype(float)

    of_any_cells = {
        "objects": lambda rows: python.predict_proba(pd.DataFrame(rows, dtype=object)),
        "list": python.predict_proba,
        "records": lambda rows: through_mlflow(
            [{name.upper() if n % 2 else name: cell for name, cell in row.items()} for n, row in enumerate(rows)]
        ),
        "columns": lambda rows: through_mlflow({name: [row[name] for row in rows] for name in CELLS}),
        "split": lambda rows: through_mlflow(
            SimpleNamespace(dataframe_split={"columns": list(CELLS), "data": [[*row.values()] for row in rows]})
        ),
    }
    of_typed_cells = {
        "frame": lambda rows: python.predict_proba(pd.DataFrame(rows)),
        "categories": lambda rows: through_mlflow(pd.DataFrame(rows).convert_dtypes().astype({"plan": "category"})),
        "arrow": lambda rows: through_mlflow(pa.Table.from_pylist(rows)),
        "csv request": lambda rows: through_mlflow(StringIO(pd.DataFrame(rows).to_csv(index=False))),
        **{spec: lambda rows, spec=spec: through_the_command(rows, spec) for spec in ("csv", "parquet", "jsonl")},
    }
    rng = np.random.default_rng(1)
    for rows, ways in ((table(40, 1, odd=True), of_any_cells), (table(24, 2), of_any_cells | of_typed_cells)):
        alone = np.vstack([through_mlflow(row) for row in rows])
        assert len(np.unique(alone.round(3))) > 10
        for way, predict in ways.items():
            for part in np.split(rng.permutation(len(rows)), [1, 2, 4, 8]):
                some = [rows[n] for n in part]
                assert predict(some) == pytest.approx(alone[part], abs=1e-6), (way, json.dumps(some))


def test_a_learner_that_looks_at_the_whole_batch_is_not_registered(home):
    rows, labels = training()
    own = make_pipeline(FunctionTransformer(lambda X: X - X.mean()), LogisticRegression())
    with pytest.raises(InputError, match="changes with the rows beside it"):
        churn_core.train(rows[["visits"]].assign(bad=labels), target="bad", model="m", learner=own, chains=0)


@pytest.mark.parametrize("gaps_in_retrain", [False, True])
def test_a_missing_value_in_one_row_leaves_the_dtype_that_another_rows_steps_see(home, gaps_in_retrain):
    rows, labels = training()
    rows = rows[["visits", "member"]].assign(n=np.arange(len(rows)) * 7 % 600)
    own = spelling_its_numbers().fit(rows, labels)
    churn_core.adopt(own, model="m", data=rows)
    gappy = rows.astype(object).mask(np.random.default_rng(0).random(rows.shape) < 0.1).infer_objects()
    if gaps_in_retrain:
        churn_core.train(gappy.assign(bad=labels), target="bad", model="m", promote="always", operator="none")
    version, whole = churn_core.load("m"), gappy.notna().all(axis=1).to_numpy()
    together = version.predict_proba(gappy[:40])
    assert together[whole[:40]] == pytest.approx(version.predict_proba(rows[:40][whole[:40]]))
    assert together == pytest.approx(np.vstack([version.predict_proba(gappy[n : n + 1]) for n in range(40)]))


@pytest.mark.parametrize("spelled", [bool, str])
def test_catboost_adopted_without_rows_gets_truth_values_as_it_was_trained_on_them(home, spelled):
    rows, labels = training()
    rows = rows[["visits", "member"]]
    own = CatBoostClassifier(iterations=20, cat_features=["member"], verbose=0, allow_writing_files=False)
    expected = own.fit(theirs := rows.astype({"member": spelled}), labels).predict_proba(theirs[:20])
    churn_core.adopt(own, model="m")
    with_a_gap = [*rows[:20].to_dict("records"), {"visits": 0, "member": None}]
    for batch in (with_a_gap, with_a_gap[:20]):
        assert churn_core.load("m").predict_proba(batch)[:20] == pytest.approx(expected)


def spelling_its_numbers():
    as_words = FunctionTransformer(lambda X: X.astype(object).map(str))
    return make_pipeline(as_words, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())


def test_a_nullable_column_reaches_an_adopted_model_as_it_is(home):
    rows, labels = training()
    rows = rows[["visits", "member"]].convert_dtypes().mask(np.random.default_rng(0).random((600, 2)) < 0.1)
    churn_core.adopt(own := spelling_its_numbers().fit(rows, labels), model="m", data=rows)
    for batch in (rows, rows.astype(float), rows.astype(object).where(rows.notna(), None).to_dict("records")):
        assert churn_core.load("m").predict_proba(batch) == pytest.approx(own.predict_proba(rows))


def test_a_dtype_that_matters_and_is_unknown_is_refused_and_one_that_does_not_matter_costs_few_calls():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(5, size=(300, 20))).add_prefix("x")
    gappy, labels, calls = rows.mask(rng.random(rows.shape) < 0.1), rows["x0"] > 2, []
    with pytest.raises(InputError, match="tells 3 from"):
        wrap(spelling_its_numbers().fit(rows, labels), Hints()).predict(gappy)
    counted = FunctionTransformer(lambda X: calls.append(len(X)) or X)
    own = make_pipeline(counted, SimpleImputer(), LogisticRegression()).fit(rows, labels)
    expected = own.predict_proba(gappy)
    for model in (wrap(own, Hints()), with_sample(wrap(own, Hints()), rows)):
        calls.clear()
        assert model.probabilities(gappy) == pytest.approx(expected) and len(calls) <= 6
