"""A team's servers, all real and all on loopback."""

import os
import shutil
from importlib.resources import files
from pathlib import Path
from subprocess import run

import httpx
import pytest
from databases import postgres
from mlflow import MlflowClient
from samples import sabotaged
from support import (
    DECHURN,
    TRAIN,
    address,
    answers,
    ask_prefect,
    browser_page,
    cli,
    cli_json,
    environment,
    free_port,
    history,
    latest_artifact,
    load,
    processes_of,
    running,
    wait_for,
)
from web import reply, serving

pytestmark = pytest.mark.slow


def write_config(data):
    settings = f'data = "{data}"\ntarget = "label"\nmodel = "m"\nid = "id"\nadd = ["*"]\nsteps = 5\n'
    Path("dechurn.toml").write_text(settings)
    for name in ("tasks", "flows"):
        Path(f"{name}.py").write_text("raise SystemExit('a user-owned file was imported')")


def states(api):
    return [run["state_name"] for run in ask_prefect(api, "/flow_runs/filter", sort="EXPECTED_START_TIME_ASC")]


@pytest.fixture
def databases():
    with postgres("asyncpg") as prefect, postgres() as mlflow:
        yield prefect, mlflow


def test_a_teams_servers_with_a_worker_and_an_outage(home, months, databases, tmp_path, monkeypatch):
    prefect_port, mlflow_port = free_port(), free_port()
    api, tracking = f"http://127.0.0.1:{prefect_port}/api", f"http://127.0.0.1:{mlflow_port}"
    monkeypatch.setenv("PREFECT_API_URL", api)
    monkeypatch.delenv("PREFECT_UI_URL")  # the test process's own
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking)
    servers = environment(
        DECHURN_HOME="",
        PREFECT_API_DATABASE_CONNECTION_URL=databases[0],
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    prefect = f"prefect server start --no-ui --host 127.0.0.1 --port {prefect_port}".split()
    mlflow = (
        f"mlflow server --host 127.0.0.1 --port {mlflow_port} --workers 1 --backend-store-uri {databases[1]}".split()
    )
    write_config(months[1])
    with running(*prefect, env=servers, log="prefect.log"):
        with running(*mlflow, env=servers, log="mlflow.log") as first:
            wait_for(lambda: answers(f"{api}/health") and answers(f"{tracking}/health"), seconds=200)
            assert cli_json("train", months[0], *TRAIN, "--chains", 2)["version"] == 1
            outage = f"os.killpg({first.pid}, signal.SIGKILL)"
            quick = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
            done = sabotaged("churn_core.learners.base.fit_predictor", outage, months[1], **quick)
            assert done.returncode == 1
            assert done.stderr.startswith(f"Error: MLflow at {tracking} failed")
        assert "MLflow at" in cli("train", months[1], *TRAIN, code=1, **quick).stderr  # an error, not a launch

        shutil.copy(files("churn_core.deployments") / "prefect.yaml", "prefect.yaml")
        env = environment(DECHURN_MODEL="m", DECHURN_CONFIG=str(tmp_path / "dechurn.toml"))
        with running(*mlflow, env=servers, log="mlflow.log"):
            for command in ("work-pool create dechurn --type process", "--no-prompt deploy --all"):
                run(["prefect", *command.split()], env=env, check=True, capture_output=True)
            run(["prefect", "--no-prompt", "deploy", "--all"], env=env | {"DECHURN_MODEL": "other"}, check=True)
            deployment, other = ask_prefect(api, "/deployments/filter", sort="NAME_ASC")
            assert (deployment["name"], other["name"]) == ("m", "other")
            assert deployment["global_concurrency_limit"] is None
            assert deployment["job_variables"]["env"]["DECHURN_SCHEDULED_MODEL"] == "m"
            ask_prefect(api, f"/deployments/{deployment['id']}/create_flow_run", state={"type": "SCHEDULED"})
            wait_for(lambda: answers(f"{tracking}/health"))
            with running("prefect", "worker", "start", "--pool", "dechurn", "--limit", 1, env=env, log="worker.log"):
                wait_for(lambda: "Promoted" in states(api), seconds=200)
            assert [(entry.version, entry.chains) for entry in history()] == [(1, 2), (2, 40)]
            assert load().version == 2
            (promoted,) = ask_prefect(api, "/flow_runs/filter", flow_runs={"state": {"name": {"any_": ["Promoted"]}}})
            assert f"]({tracking}/#/models/m/versions/2)" in latest_artifact("verdict-m")["data"]
            described = MlflowClient(tracking, tracking).get_model_version("m", "2").description
            assert f"]({api.removesuffix('/api')}/runs/flow-run/{promoted['id']})" in described

            cli("train", months[1], "--model", "m", "--promote", "always", "--require-approval", "--seed", 1)
            shutil.copy(files("churn_core.deployments") / "prefect-approval.yaml", "approval.yaml")
            run(["prefect", "--no-prompt", "deploy", "--all", "--prefect-file", "approval.yaml"], env=env, check=True)
            (approving,) = ask_prefect(api, "/deployments/filter", flows={"name": {"any_": ["approval"]}})
            answer = {"parameters": {"answer": "reject", "by": "Model Risk"}, "state": {"type": "SCHEDULED"}}
            ask_prefect(api, f"/deployments/{approving['id']}/create_flow_run", **answer)
            with running("prefect", "worker", "start", "--pool", "dechurn", "--limit", 1, env=env, log="worker.log"):
                wait_for(lambda: "Rejected" in states(api), seconds=200)
            assert history()[-1].reason.startswith("Rejected by Model Risk")


def test_our_servers_answer_no_page_but_their_own(home):
    with running(*DECHURN, "ui", "--prefect-port", 0, "--mlflow-port", 0, env=environment(True), log="ui.log"):
        prefect, mlflow = address("ui.log", "Prefect"), address("ui.log", "MLflow")
        writes = {prefect: "/api/flows/", mlflow: "/api/2.0/mlflow/experiments/create"}
        with serving(reply(b"<p>Another page", "Content-Type: text/html")) as (other, _), browser_page() as page:
            for root, path in writes.items():
                send = (
                    "([url, name, mode]) => fetch(url, {method: 'POST', mode, body: new Blob([JSON.stringify({name})], "
                )
                send += (
                    "{type: mode == 'cors' ? 'application/json' : ''})}).then(reply => reply.status, () => 'failed')"
                )
                page.goto(f"http://{other}")
                assert page.evaluate(send, [root + path, "theirs", "cors"]) == "failed"
                page.evaluate(send, [root + path, "theirs", "no-cors"])
                page.goto(root)
                assert page.evaluate(send, [root + path, "ours", "cors"]) in (200, 201)
                renamed = httpx.post(
                    root + path, json={"name": "theirs"}, headers={"Host": "other.test"}, trust_env=False
                )
                assert renamed.status_code == 403
        assert [flow["name"] for flow in ask_prefect(prefect, "/api/flows/filter")] == ["ours"]
        assert {each.name for each in MlflowClient(mlflow, mlflow).search_experiments()} == {"Default", "ours"}


def test_the_ui_keeps_passwords_to_itself(home, databases):
    api = os.environ["PREFECT_API_URL"].replace("//", "//me:hunter2@")
    env = environment(MLFLOW_TRACKING_URI=databases[1].replace("@", ":hunter2@"), PREFECT_API_URL=api)
    with running(*DECHURN, "ui", "--mlflow-port", 0, env=env, log="ui.log"):
        tracking = address("ui.log", "MLflow")
        assert "hunter2" not in str([process.cmdline() for process in processes_of(home)])
        env["MLFLOW_TRACKING_URI"] = tracking.replace("//", "//me:hunter2@")
        with running(*DECHURN, "ui", env=env, log="served.log"):
            assert address("served.log", "MLflow").endswith(tracking.removeprefix("http://"))
    for log in ("ui.log", "served.log", home / "mlflow-server.log"):
        assert "hunter2" not in Path(log).read_text()
