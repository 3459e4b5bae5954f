import json
import os
import subprocess
import sys

import httpx
import pandas as pd
import pytest
from support import answers, ask_prefect, customers, environment, free_port, load, running, train, wait_for

from churn_core.errors import DechurnError, InputError


def test_launch_then_iterate_is_recorded_in_mlflow(client, months):
    march, april = months
    first = train(march, chains=3, steps=4)
    assert (first.decision, first.version, first.anchor_version) == ("launched", 1, None)
    assert first.metrics["forecast_churn_ratio"] > 0
    experiment = client.get_run(first.run_id).info.experiment_id
    chains = client.search_runs([experiment], f"tags.mlflow.parentRunId = '{first.run_id}'")
    assert sorted(run.info.run_name for run in chains) == ["chain-01", "chain-02", "chain-03"]
    steps = {
        name: [m.step for m in client.get_metric_history(chains[0].info.run_id, name)] for name in ("accuracy", "churn")
    }
    assert steps == {"accuracy": [1, 2, 3, 4], "churn": [2, 3, 4]}

    second = train(april, chains=2)
    assert (second.decision, second.version, second.anchor_version) == ("promoted", 2, 1)
    figures = second.metrics
    assert figures["churn_ratio"] == pytest.approx(figures["churn"] / figures["plain_churn"])
    gain = (figures["wins"] - figures["losses"]) / figures["eval_rows"]
    assert figures["accuracy"] - figures["anchor_accuracy"] == pytest.approx(gain)
    assert figures["chain_churn"] > 0
    run = client.get_run(second.run_id)
    assert run.data.tags["dechurn.decision"] == "promoted"
    assert {"anchor_version": "1", "seed": "0", "operator": "rcp"}.items() <= run.data.params.items()
    assert run.data.params["data_fingerprint"] != client.get_run(first.run_id).data.params["data_fingerprint"]
    assert int(client.get_model_version_by_alias("m", "champion").version) == 2


def test_only_promoted_candidates_are_registered(client, months):
    _, april = months
    train(april)
    assert train(april, seed=1).decision == "held"
    worse = train(april, drop=["usage"])
    assert (worse.decision, worse.version) == ("rejected", None)
    assert client.get_run(worse.run_id).outputs.model_outputs
    assert len(client.search_model_versions("name = 'm'")) == 1
    assert train(april, drop=["usage"], promote="always").version == 2
    assert "usage" not in load().model.schema


def test_a_missing_champion_column_is_named_with_the_ways_forward(home, months):
    march, april = months
    train(april)
    with pytest.raises(InputError, match=r'(?s)version 1: it reads "usage", which march.csv lacks.*--drop usage'):
        train(march)


def test_overlap_with_an_eval_file_is_excluded_by_id_and_otherwise_counted(home, months):
    _, april = months
    pd.concat([customers(3000)[:100], customers(400, seed=1)]).to_csv("eval.csv", index=False)
    by_id = train(april, eval="eval.csv")
    assert (by_id.metrics["eval_rows"], by_id.metrics["train_rows"]) == (400, 3000)
    by_value = train(april, eval="eval.csv", id=None, drop=["id"], model="other")
    assert by_value.metrics["eval_rows"] == 500
    assert any("100 of 500 rows" in note for note in by_value.notes)


def test_an_unloadable_champion_is_an_error_and_never_a_launch(home, client, months):
    train(months[0])
    next(home.rglob("model.pkl")).write_bytes(b"damaged")
    with pytest.raises(DechurnError, match="Cannot load m version 1"):
        train(months[1])
    assert len(client.search_model_versions("name = 'm'")) == 1


def test_a_learner_by_import_path_lists_its_requirement(home, months):
    outcome = train(months[1], learner="lightgbm:LGBMClassifier", param=["n_estimators=7", "verbose=-1"], chains=1)
    assert outcome.metrics["accuracy"] > 0.75
    assert load().model.head.estimator.n_estimators == 7
    requirements = next(home.rglob("requirements.txt")).read_text()
    assert "lightgbm==" in requirements
    assert "dechurn" not in requirements


FRESH = """
import importlib.util, json, sys
import mlflow.pyfunc, pandas as pd
model = mlflow.pyfunc.load_model("models:/m@champion")
rows = pd.read_csv("rows.csv")
frames = [
    rows,
    rows[rows.columns[::-1]].assign(extra=1),
    rows.astype({"plan": "category", "age": "Int64"}),
    rows.astype({"plan": "string", "age": float}).assign(joined=pd.to_datetime(rows["joined"])),
]
gaps = rows.assign(age=pd.array([None] * len(rows), dtype="Int64"), plan="unheard of", spend=None)
print(json.dumps([model.predict(frame).tolist() for frame in [*frames, gaps]]))
assert "prefect" not in sys.modules and "artifacts" in sys.modules["churn_core"].__file__
"""


def test_the_model_predicts_in_a_fresh_process_with_its_own_code(home, months, tmp_path, monkeypatch):
    (tmp_path / "my_learners.py").write_text("from sklearn.linear_model import Ridge\nclass Mine(Ridge): pass\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    train(months[1], learner="my_learners:Mine")
    (tmp_path / "my_learners.py").unlink()
    rows = customers(50, seed=2)
    rows.to_csv("rows.csv", index=False)
    env = environment(MLFLOW_TRACKING_URI=f"sqlite:///{home}/mlflow.db")
    done = subprocess.run([sys.executable, "-c", FRESH], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *same, gaps = json.loads(done.stdout)
    assert same == [load().model.predict(rows).tolist()] * 4
    assert gaps == load().model.predict(rows.assign(age=None, plan=None, spend=None)).tolist()


@pytest.mark.slow
def test_mlflow_serves_the_model(home, months):
    train(months[1])
    port = free_port()
    command = f"mlflow models serve -m models:/m@champion --env-manager local -h 127.0.0.1 -p {port}".split()
    rows = customers(30, seed=2).assign(joined=lambda t: t["joined"].astype(str), age=[None, *range(30, 59)])
    rows.loc[1, "plan"] = "unheard of"
    with running(*command, env=environment(MLFLOW_TRACKING_URI=f"sqlite:///{home}/mlflow.db"), log="serve.log"):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"))
        for orient in ("split", "records"):
            body = {f"dataframe_{orient}": json.loads(rows[rows.columns[::-1]].to_json(orient=orient))}
            reply = httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, trust_env=False)
            assert reply.json() == {"predictions": load().model.predict(rows).tolist()}


def test_roles_may_name_the_champions_columns_in_any_case_and_ids_match_across_files(home):
    table = customers(600).assign(amount=lambda t: t.index * 37.0)
    table.to_csv("table.csv", index=False)
    table.assign(amount=table["amount"] + 37 * 500).to_csv("eval.csv", index=False)
    train("table.csv", id=None)
    outcome = train("table.csv", id="AMOUNT", group="Plan", eval="eval.csv")
    assert outcome.metrics["eval_rows"] == 500


def test_nothing_left_to_evaluate_on_is_refused_and_a_deleted_model_launches_again(client, months):
    customers(100, seed=1).to_csv("eval.csv", index=False)
    train(months[0], eval="eval.csv")
    with pytest.raises(InputError, match="left to evaluate on"):
        train(months[0])
    client.delete_registered_model("m")
    assert train(months[0], eval="eval.csv").decision == "launched"


def test_credentials_in_a_url_are_not_logged(client, months):
    url = "memory://user:hunter2@bucket/table.csv"
    customers(100).to_csv(url, index=False)
    outcome = train(url)
    (flow_run,) = ask_prefect(os.environ["PREFECT_API_URL"], "/flow_runs/filter", sort="START_TIME_DESC", limit=1)
    logged = (client.get_run(outcome.run_id).data.params["data"], flow_run["parameters"]["settings"]["data"])
    assert logged == ("memory://user:***@bucket/table.csv",) * 2
