"""The commands as Python functions."""

import asyncio
import os
import subprocess
import sys
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from prefect import flow
from prefect.runtime import flow_run
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import ROOT, ask_prefect, cli_json, customers, environment, processes_of, wait_for

import churn_core
from churn_core.config import TrainSettings
from churn_core.deployments.arguments import settings_from
from churn_core.errors import InputError
from churn_core.tables.reading import read_table

QUICK = {"target": "label", "model": "m", "chains": 0, "promote": "always"}
FEATURES = ["age", "spend", "plan", "usage"]
JITTER = FunctionTransformer(lambda X: X[["usage"]] + np.random.default_rng().normal(size=(len(X), 1)))


def table(rows, seed=0):
    return customers(rows, seed).drop(columns="joined").astype({"plan": "category"})


def test_a_frame_and_an_estimator_give_the_users_own_fit_inside_an_event_loop(client):
    rows, fresh, before = table(400), table(200, 1), dict(os.environ)
    learner = LGBMClassifier(n_estimators=10, verbose=-1)

    async def cell(frame, **settings):
        return churn_core.train(frame.set_index("id"), eval=fresh, operator="none", **QUICK, **settings)

    assert asyncio.run(cell(rows, id="id", learner=learner, threshold=0.3, positive="leave")).version == 1
    assert not hasattr(learner, "booster_") and dict(os.environ) == before
    own = LGBMClassifier(n_estimators=10, verbose=-1).fit(rows[FEATURES], rows["label"]).predict_proba(fresh[FEATURES])
    champion = churn_core.load("m")
    assert list(champion.classes_) == ["leave", "stay"]
    np.testing.assert_allclose(champion.predict_proba(fresh), own)
    assert list(champion.predict(fresh)) == list(np.where(own[:, 0] >= 0.3, "leave", "stay"))

    same = {"learner": LGBMClassifier(n_estimators=10, verbose=-1), "threshold": 0.3, "positive": "leave"}
    assert asyncio.run(cell(rows, **same)).decision == "skipped"  # and its id, in the index, is inherited
    assert asyncio.run(cell(rows)).decision == "skipped"  # as is the learner
    changed = asyncio.run(cell(rows, **same | {"learner": learner.set_params(n_estimators=12)}))
    assert "Hyper-parameters changed: n_estimators from 10 to 12." in changed.notes
    logged = client.get_run(changed.run_id).data.params
    assert itemgetter("learner.n_estimators", "data", "eval")(logged) == ("12", "the DataFrame", "the eval DataFrame")
    with pytest.raises(InputError, match="'v1' is no version"):
        churn_core.rollback("m", "v1")
    assert churn_core.rollback("m").version == 1
    assert [churn_core.load("m", version).version for version in (None, "2")] == [1, 2]


@pytest.mark.parametrize("spelled", [int, str, "={}".format])
def test_a_sheets_ids_join_the_frame_that_they_came_from(home, spelled):
    rows = table(900).assign(id=[spelled(10**5 + number) for number in range(900)])
    churn_core.train(rows[:200].drop(columns="usage"), id="id", **QUICK)
    churn_core.train(rows[:500], eval=rows[500:].drop(columns="label"), model="m", chains=0, add="usage")
    sheet = churn_core.diffs("m", None)[:4]
    sheet["label"] = sheet["id"].map(rows.set_index("id")["label"])
    assert churn_core.review(sheet, model="m").metrics["labels"] == 4


def test_any_frame_is_read_as_it_is_and_an_index_is_no_feature():
    frame = pd.DataFrame(
        {0: [1, 2], "mixed": [1, "a"], "band": pd.cut([1, 9], [0, 5, 10]), "gap": pd.array([1, None], "Int64")},
        index=pd.MultiIndex.from_arrays([["a", "b"], [7, 8]], names=["id", "week"]),
    )
    given = {"data": frame, "model": "m", "target": 0, "id": "id", "drop": "band", "label_map": {1: "yes"}}
    with settings_from(TrainSettings, given, lambda settings: [settings.id]) as settings:
        read = read_table(settings.data).frame.fillna(0).to_dict("list")
    assert read == {"id": ["a", "b"], "0": [1, 2], "mixed": ["1", "a"], "band": ["(0, 5]", "(5, 10]"], "gap": [1, 0]}
    assert (settings.target, settings.drop, settings.label_map) == ("0", ["band"], ["1=yes"])
    assert not Path(settings.data).exists()


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"data": np.ones((30, 2))}, "data is a ndarray, not a table"),
        ({"learner": LogisticRegression}, "Cannot use this .* as the learner"),
        ({"weight": pd.Series([1, 2])}, "weight is a Series, not a column's name"),
        ({"learner": make_pipeline(JITTER, LogisticRegression())}, "cannot be used once it is stored"),
        ({"treshold": 0.1}, 'no setting "treshold"'),
    ],
)
def test_a_bad_argument_is_explained(client, given, why):
    with pytest.raises(InputError, match=why):
        churn_core.train(**{"data": table(50)} | QUICK | given)
    assert not client.search_model_versions()


def test_a_model_loads_though_its_reference_rows_miss_the_gaps_of_a_true_or_false_column(home):
    rows = table(2000)
    rows = rows[["age", "label"]].assign(busy=(rows["usage"] > 0).astype("boolean").mask(rows.index == 7))
    churn_core.train(rows, learner=LGBMClassifier(n_estimators=10, verbose=-1), **QUICK)
    assert (churn_core.load("m").predict(rows) == rows["label"]).mean() > 0.75


@pytest.mark.slow
def test_inside_a_users_flow_it_is_a_subflow_and_the_command_inherits_its_lambda(home):
    learner = make_pipeline(FunctionTransformer(lambda X: X[["age", "usage"]] / 10), LogisticRegression())

    @flow
    def theirs():
        return flow_run.id, churn_core.train(table(200), learner=learner, id="id", **QUICK).version

    parent, version = theirs()
    below = {"parent_flow_run_id": {"any_": [parent]}}
    assert wait_for(lambda: ask_prefect(os.environ["PREFECT_API_URL"], "/flow_runs/count", flow_runs=below)) == version
    table(300).to_csv("more.csv", index=False)
    later = cli_json("train", "more.csv", "--model", "m", "--promote", "always")
    assert later["version"] == 2 and not any("The learner is" in note for note in later["notes"])
    rows = table(20, 1)
    champion = churn_core.load("m")
    np.testing.assert_array_equal(champion.predict_proba(rows), champion.predict_proba(rows.assign(spend=0.0)))


BEFORE = """
import os, mlflow, prefect
from prefect.settings import get_current_settings
mlflow.lightgbm.autolog()
"""
AFTER = """
import sqlite3
home = os.environ["DECHURN_HOME"]
def ask(database, query):
    return [row[0] for row in sqlite3.connect(f"{home}/{database}").execute(query)]
assert ask("prefect/prefect.db", "select count(*) from flow_run where state_type = 'COMPLETED'") == [5]
assert ask("prefect/prefect.db", "select distinct state_type from task_run") == ["COMPLETED"]
assert ask("prefect/prefect.db", "select count(distinct flow_run_id) from log") == [5]
assert ask("mlflow.db", "select count(*) from runs") == [4], "autologging saw dechurn's fits"
assert get_current_settings().api.url is None and not {"PREFECT_API_URL", "MLFLOW_TRACKING_URI"} & set(os.environ)
"""


@pytest.mark.slow
def test_the_notebook_runs_in_a_kernel_that_uses_both_libraries_itself(home, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    book = nbformat.read(ROOT / "examples" / "risk_model.ipynb", as_version=4)
    adopted = next(place for place, cell in enumerate(book.cells) if "churn_core.adopt" in cell.source)
    fit, _, call = book.cells[adopted].source.rpartition("\n")
    book.cells[adopted].source = fit + BEFORE + call
    book.cells.append(nbformat.v4.new_code_cell(AFTER))
    env = environment(True, TMPDIR=str(tmp_path), HOME=str(tmp_path), DO_NOT_TRACK="true")
    NotebookClient(book, timeout=300).execute(env=env)
    nbformat.write(book, "run.ipynb")
    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    pages = " ".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert all(text in pages for text in ("Adopted", "Promoted", "plain retrain", "<iframe"))
    said = "".join(output.get("text", "") for output in outputs)
    assert "Finished in state" not in said and "Traceback" not in said


@pytest.mark.slow
def test_a_script_needs_no_setup_and_leaves_no_server(home):
    table(200).to_parquet("rows.parquet")
    script = f"""
import churn_core, pandas as pd
print(*(churn_core.train(pd.read_parquet("rows.parquet"), **{QUICK}).decision for _ in range(2)))
from prefect.settings import get_current_settings
print(get_current_settings().api.url)
"""
    env = environment(True, HOME=str(home))
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=200)
    assert (done.stdout.split(), done.stderr) == (["launched", "skipped", "None"], "")
    assert not processes_of(home)
