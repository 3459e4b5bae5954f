"""A row's prediction depends on the row and the model alone: not on its batch, and not on its route."""

import json
from pathlib import Path

import joblib
import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import codes, load, train

from churn_core import StableClassifier
from churn_core.config import AdoptSettings, PredictSettings
from churn_core.errors import DechurnError
from churn_core.flows.manage import adopt, rollback
from churn_core.run.prediction import predict_file

rng = np.random.default_rng(0)
VALUES, DAYS = (
    rng.normal(size=600).round(3),
    pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, 600), "D"),
)
POSITIVE = (VALUES > -0.5).astype(int)


def launch(x, label=POSITIVE, sep=",", **settings):
    pd.DataFrame({"x": x, "zero": 0, "label": label}).to_csv("train.csv", index=False, sep=sep)
    return train("train.csv", id=None, keep=["x"], promote="always", **settings)


def by_command(cells, sep=",", **flags):
    pd.DataFrame({"x": cells, "zero": 0}).to_csv("rows.csv", index=False, sep=sep)
    predict_file(load(), PredictSettings(data="rows.csv", model="m", output="out.csv", **flags))
    return pd.read_csv("out.csv")["prediction"].tolist()


def by_mlflow(cells):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('home/mlflow.db').resolve()}")
        served = mlflow.pyfunc.load_model("models:/m@champion")
    return served.predict(pd.DataFrame({"x": cells, "zero": 0})).tolist()


ROUTES = (by_command, by_mlflow)


@pytest.mark.slow
def test_a_mark_for_missing_goes_with_the_model_and_its_successors(home):
    cells = np.where(np.arange(600) % 10, VALUES, -999)
    launch(cells, na=["-999"])
    for operator in ("carry", "rcp"):
        for route in ROUTES:
            assert route([-999, np.nan, -3]) == route(["-999.0", None, "-3"]) == [1, 1, 0]
        launch(cells, operator=operator, learner="boosting")
    successor = StableClassifier(anchor=load().model).fit(pd.DataFrame({"x": cells, "zero": 0}), POSITIVE)
    assert successor.predict(pd.DataFrame({"x": [-999, -3], "zero": 0})).tolist() == [1, 0]
    launch(cells, na=[""], operator="none")
    assert load().model.read(pd.DataFrame({"x": [-999], "zero": 0}))["x"].loaded.tolist() == [-999]


def test_a_mark_for_missing_leaves_ids_alone(home):
    pd.DataFrame({"id": range(500, 1100), "x": VALUES, "label": POSITIVE}).to_csv("rows.csv", index=False)
    train("rows.csv", na=["999"])
    assert train("rows.csv", seed=1).metrics["eval_rows"] > 0
    predict_file(load(), PredictSettings(data="rows.csv", model="m", output="out.csv", id="id"))
    assert pd.read_csv("out.csv")["id"].tolist() == list(range(500, 1100))


@pytest.mark.slow
def test_a_run_is_the_same_run_whether_its_reading_flags_are_typed_or_inherited(home):
    cells = np.where(np.arange(600) % 10, VALUES, -999)
    launch(cells, na=["-999"])
    launch(cells[::-1], na=["-999"])
    assert codes(launch(cells[::-1])) == ["unchanged"]
    rollback("m")
    assert codes(launch(cells[::-1])) == ["rolled-back-before"]
    launch(cells, na=["-1000"])  # which no training row has
    assert load().model.conventions.na == ("-999", "-1000")


@pytest.mark.slow
def test_an_unclear_date_is_read_as_in_training_whatever_is_beside_it(home):
    late = (DAYS.month > 6).astype(int)
    launch(DAYS.strftime("%d/%m/%Y"), late)
    for route in ROUTES:
        assert route(["02/11/2024"]) == route(["02/11/2024", "25/01/2024"])[:1] == route(["2024-11-02"]) == [1]
        with pytest.raises(ValueError, match=r'"01/25/2024", with the month first, but the model reads "02/11/2024"'):
            route(["02/11/2024", "01/25/2024"])
    assert by_command(["02/11/2024", "01/25/2024"], date_format="%m/%d/%Y") == [0, 0]

    unclear = DAYS.day <= 12
    assert launch(DAYS[unclear].strftime("%d/%m/%Y"), late[unclear]).metrics["anchor_accuracy"] > 0.9
    launch(DAYS.strftime("%m/%d/%Y"), late, operator="none")  # a training table that proves another order starts anew
    assert by_command(["02/11/2024"]) == by_mlflow(["02/11/2024"]) == [0]


def test_a_model_that_met_no_such_dates_takes_a_files_word_but_not_a_neighbouring_requests(home):
    launch(DAYS, (DAYS.month > 6).astype(int))
    assert by_command(["02/11/2024", "25/01/2024"]) == [1, 0]
    for route, cells in ((by_command, ["02/11/2024"]), (by_mlflow, ["02/11/2024", "25/01/2024"])):
        with pytest.raises(ValueError, match="could have the day first or the month first"):
            route(cells)


@pytest.mark.parametrize(
    ("written", "sep", "cells", "expected"),
    [
        (lambda v: f"{10 * v + 13:.2f}%", ",", ["13.5%", "0.135", "2%"], [1, 1, 0]),
        (lambda v: f"{v + 2:.3f}".replace(".", ","), ";", ["1,234", "1,634", "1.234"], [0, 1, 0]),
        (lambda v: f"${1000 * v + 5000:,.0f}", ",", ["4,234", "$4,634", "4634"], [0, 1, 1]),
        (lambda v: f"{1000 * v + 5000:_.2f}".replace(".", ",").replace("_", "."), ";", ["4.234", "4.634"], [0, 1]),
    ],
)
@pytest.mark.slow
def test_a_written_number_alone_is_read_as_in_training(home, written, sep, cells, expected):
    launch(list(map(written, VALUES)), sep=sep)
    for route in ROUTES:
        assert [route([cell])[0] for cell in cells] == expected


@pytest.mark.slow
def test_a_carried_version_gets_the_rows_as_its_successor_reads_them(home):
    late = (DAYS.month > 6).astype(int)
    launch(DAYS, late, learner="boosting")
    launch(DAYS.strftime("%d/%m/%Y"), late, operator="carry", alpha=0.9)
    assert by_mlflow(["02/11/2024", "11/02/2024"]) == [1, 0]


def test_a_few_rows_are_read_in_the_code_page_of_the_training_table(home):
    table = pd.DataFrame({"x": np.where(POSITIVE, "Kraków", "Gdańsk"), "zero": 0, "label": POSITIVE})
    table.to_csv("train.csv", index=False, encoding="cp1250")
    train("train.csv", id=None, encoding="cp1250", learner="logistic", keep=["x"])
    table[table["label"] == 0][:1].to_csv("rows.csv", index=False, encoding="cp1250")
    predict_file(load(), PredictSettings(data="rows.csv", model="m", output="out.csv", id="x"))
    assert pd.read_csv("out.csv").to_numpy().tolist() == [["Gdańsk", 0]]


def test_an_adopted_model_keeps_the_reading_flags_that_it_was_adopted_with(home):
    rows = pd.DataFrame({"x": VALUES, "zero": 0})
    joblib.dump(make_pipeline(SimpleImputer(), LogisticRegression()).fit(rows, POSITIVE), "own.joblib")
    adopt(AdoptSettings(source="own.joblib", model="m", na=["-999"], number=["X"]))
    assert by_command([-999, -3]) == by_mlflow([-999, -3]) == by_command(["007", "-3"]) == [1, 0]
    assert load().model.schema == {"x": "number"}


def test_an_older_release_refuses_the_model(home, monkeypatch):
    launch(VALUES)
    assert json.loads(next(home.rglob("card.json")).read_text())["format"] == 3
    monkeypatch.setattr("churn_core.models.card.MODEL_FORMAT", 2)
    with pytest.raises(DechurnError, match="Upgrade dechurn"):
        load()
