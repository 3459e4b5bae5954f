import json
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from mlflow.pyfunc import load_model
from support import answers, customers, environment, free_port, load, running, train, wait_for

from churn_core import runtime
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
assert not {"prefect", "churn_core"} & set(sys.modules)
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


def model_folder(home):
    return next(home.rglob("MLmodel")).parent


@pytest.mark.slow
def test_a_lightgbm_version_serves_from_its_own_requirements_alone(home, months):
    train(months[1], learner="lightgbm", param=["n_estimators=20"])
    folder, port, rows = model_folder(home), free_port(), customers(20, seed=2).astype({"joined": str})
    pins = (folder / "requirements.txt").read_text().split()
    assert [pin.partition("==")[0] for pin in pins] == ["mlflow-skinny", "lightgbm", "numpy", "pandas"]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "fresh"], check=True)
    pip, programs = [sys.executable, "-m", "pip", "--python", "fresh/bin/python"], Path("fresh/bin").resolve()
    subprocess.run([*pip, "install", "-q", "--no-compile", *pins], check=True)
    installed = {each["name"] for each in json.loads(subprocess.check_output([*pip, "list", "--format", "json"]))}
    assert not installed & {"prefect", "dechurn", "pyarrow", "scikit-learn"}

    command = [programs / "mlflow", "models", "serve", "-m", folder, "--env-manager", "local", "-p", port]
    with running(*command, "-h", "127.0.0.1", env={"PATH": f"{programs}:/usr/bin:/bin"}, log="serve.log"):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"))
        as_csv = {"content": rows.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}
        for request in ({"json": {"dataframe_records": json.loads(rows.to_json(orient="records"))}}, as_csv):
            reply = httpx.post(f"http://127.0.0.1:{port}/invocations", **request, trust_env=False)
            assert reply.json() == {"predictions": load().model.predict(rows).tolist()}


def test_versions_with_different_runtimes_each_run_their_own_in_one_process(home, months, monkeypatch):
    """The later runtime takes the lowest score."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    train(months[1])
    later = shutil.copytree(Path(runtime.__file__).parent, Path("later").resolve())
    (later / "scores.py").write_text((later / "scores.py").read_text().replace("1] > scores", "1] < scores"))
    monkeypatch.setattr(runtime, "__file__", str(later / "__init__.py"))
    train(months[1], model="later")
    folders = sorted((path.parent for path in home.rglob("MLmodel")), key=lambda path: path.stat().st_mtime)
    next(folders[1].rglob("reference.json")).unlink()
    rows = customers(50, seed=2).rename(columns=str.upper)
    first, second = (model.predict(rows) for model in [load_model(str(folder)) for folder in folders])
    assert list(first) == list(load().model.predict(rows)) and (first != second).all()
