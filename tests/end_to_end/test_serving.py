import json
import subprocess
import sys

import httpx
import pandas as pd
import pytest
from support import answers, customers, environment, free_port, load, running, train, wait_for

from churn_core.config import PredictSettings
from churn_core.run.prediction import predict_file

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


@pytest.mark.slow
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
def test_mlflow_serves_the_model(home):
    codes = {"basic": "007", "plus": "7", "pro": "NA"}
    table = customers(3000).assign(plan=lambda t: t["plan"].map(codes))
    table.assign(label=table["label"].mask(table["plan"] == "007", "leave")).to_csv("t.csv", index=False)
    train("t.csv")
    port = free_port()
    command = f"mlflow models serve -m models:/m@champion --env-manager local -h 127.0.0.1 -p {port}".split()
    rows = customers(30, seed=2).assign(joined=lambda t: t["joined"].astype(str), age=[None, *range(30, 59)])
    rows["plan"] = rows["plan"].map(codes)
    rows.loc[1, "plan"] = "unheard of"
    with running(*command, env=environment(MLFLOW_TRACKING_URI=f"sqlite:///{home}/mlflow.db"), log="serve.log"):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"))
        for orient in ("split", "records"):
            body = {f"dataframe_{orient}": json.loads(rows[rows.columns[::-1]].to_json(orient=orient))}
            reply = httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, trust_env=False)
            assert reply.json() == {"predictions": load().model.predict(rows).tolist()}
        shouted = json.loads(rows.rename(columns=str.upper).to_json(orient="records"))
        by_columns = {name: [row[name] for row in shouted] for name in shouted[0]}
        for request in ({"inputs": by_columns}, {"instances": shouted}, {"dataframe_records": shouted}):
            reply = httpx.post(f"http://127.0.0.1:{port}/invocations", json=request, trust_env=False)
            assert reply.json() == {"predictions": load().model.predict(rows).tolist()}
        request = {"inputs": by_columns | {"AGE": ["old"] * len(rows)}}
        reply = httpx.post(f"http://127.0.0.1:{port}/invocations", json=request, trust_env=False)
        assert reply.status_code == 400 and '"old" is not one' in reply.json()["message"]
        body["params"] = {"predict_method": "predict_proba"}
        reply = httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, trust_env=False)
        assert reply.json() == {"predictions": load().model.probabilities(rows).tolist()}

        def as_csv(text):
            headers = {"Content-Type": "text/csv"}
            return httpx.post(f"http://127.0.0.1:{port}/invocations", content=text, headers=headers, trust_env=False)

        rows.to_csv("rows.csv", index=False)
        predict_file(load(), PredictSettings(data="rows.csv", model="m", output="out.csv"))
        expected = pd.read_csv("out.csv")["prediction"]
        assert list(expected) == load().model.predict(rows).tolist()
        for some in (rows[rows.columns[::-1]], rows[rows["plan"] == "007"], rows[:1], rows.rename(columns=str.upper)):
            reply = as_csv("\ufeff" + some.to_csv(index=False, lineterminator="\r\n"))
            assert reply.json() == {"predictions": list(expected[some.index])}
        for text, why in [
            (rows.drop(columns="age").to_csv(), "which the table lacks"),
            (rows.to_csv() + "1,2", "equal length"),
        ]:
            reply = as_csv(text)
            assert reply.status_code == 400 and why in reply.text
