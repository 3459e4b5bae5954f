"""A registered booster, used without dechurn: through MLflow's own flavor, an export, and reasons."""

import json
from pathlib import Path

import lightgbm as lgb
import mlflow.lightgbm
import mlflow.sklearn
import mlflow.xgboost
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from projected import COLUMNS, applicants, lightgbm, xgboost
from scipy.special import expit
from typer.testing import CliRunner

import churn_core
from churn_core.deployments.cli import app

X, Y = applicants(1_500, 0)
TABLE, ROWS = X.assign(label=Y), applicants(50, 9)[0]


def two_versions(learner, **settings):
    TABLE.to_csv("loans.csv", index=False)
    churn_core.train(TABLE[:900], target="label", model="m", learner=learner, chains=0, threshold=0.3, positive="bad")
    assert (
        churn_core.train("loans.csv", model="m", promote="always", **settings).operator_settings["name"] == "projected"
    )
    return churn_core.load("m")


def command(*words):
    result = CliRunner().invoke(app, [*words, "--model", "m", "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def test_a_lightgbm_champion_is_one_booster_that_its_own_tools_take(home, client):
    champion = two_versions(lightgbm(), chains=5)
    bad = champion.predict_proba(ROWS)[:, 0]
    mlflow.set_tracking_uri(client.tracking_uri)
    flavor = mlflow.lightgbm.load_model("models:/m@champion")
    mlflow.set_tracking_uri(None)
    done = command("export", "--output", "out")
    assert (done["checked_on"], done["checked_rows"]) == ("loans.csv", len(TABLE))
    for booster in (champion.native, flavor, lgb.Booster(model_file="out/model.txt")):
        assert type(booster) is lgb.Booster
        np.testing.assert_allclose(1 - booster.predict(ROWS.astype({"region": "category"})), bad, atol=1e-12)

    parts = champion.contributions(ROWS.set_axis(ROWS.index + 100))
    assert parts.index[0] == 100
    np.testing.assert_allclose(expit(parts.sum(axis=1)), bad, atol=1e-9)
    ROWS.to_csv("rows.csv", index=False)
    command("predict", "rows.csv", "--output", "p.csv", "--reasons", "2")
    written, own = pd.read_csv("p.csv"), parts[COLUMNS].reset_index(drop=True)
    assert list(written) == ["prediction", "reason_1", "reason_2"]
    assert written["reason_1"].fillna("").tolist() == own.idxmax(axis=1).where(own.max(axis=1) > 0, "").tolist()

    Path("loans.csv").unlink()
    assert churn_core.export("m", "later").checked_on is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["xgboost", "sklearn"])
def test_other_libraries_have_their_own_flavor(home, client, name):
    champion = two_versions(xgboost() if name == "xgboost" else "logistic")
    mlflow.set_tracking_uri(client.tracking_uri)
    flavor, rows = getattr(mlflow, name).load_model("models:/m/2"), champion.native_input(ROWS)
    mlflow.set_tracking_uri(None)
    good = (
        flavor.predict(xgb.DMatrix(rows, enable_categorical=True))
        if name == "xgboost"
        else flavor.predict_proba(rows)[:, 1]
    )
    np.testing.assert_allclose(good, champion.predict_proba(ROWS)[:, 1], atol=1e-6)
