"""The UIs and a team's servers, all real and all on loopback."""

import os
import re
import shutil
from importlib.resources import files
from pathlib import Path
from subprocess import run

import pytest
from databases import postgres
from prefect.settings import temporary_settings
from samples import sabotaged
from support import (
    DECHURN,
    TRAIN,
    answers,
    ask_prefect,
    browser_page,
    cli,
    cli_json,
    environment,
    free_port,
    history,
    load,
    processes_of,
    running,
    wait_for,
)

from churn_core.flows.train import retrain

pytestmark = pytest.mark.slow


def write_config(data):
    Path("dechurn.toml").write_text(f'data = "{data}"\ntarget = "label"\nmodel = "m"\nid = "id"\nsteps = 5\n')
    for name in ("tasks", "flows"):
        Path(f"{name}.py").write_text("raise SystemExit('a user-owned file was imported')")


def address(log, name):
    return wait_for(lambda: re.search(rf"{name}: +(\S+)", Path(log).read_text()))[1]


def states(api):
    return [run["state_name"] for run in ask_prefect(api, "/flow_runs/filter", sort="EXPECTED_START_TIME_ASC")]


def see(page, *texts):
    for text in texts:
        page.get_by_text(text).filter(visible=True).first.wait_for()


def look_at_a_launch(page, url):
    page.goto(f"{url}?tab=Logs")
    see(page, "Chain 2 of 2 ended at an accuracy of", "Launched: m version 1 is the champion.")
    assert page.get_by_text("Finished in state Completed()").count() == 0
    assert page.get_by_text("m: launched v1").count()
    for card, shown in (("verdict-m", "What to do next"), ("The chains", "Churn at its last step")):
        page.goto(f"{url}?tab=Artifacts")
        see(page, "2 of 2 chains done")
        page.get_by_text(card, exact=True).first.click()
        see(page, shown)


def test_both_uis_show_a_run(home, months):
    cli("train", months[0], *TRAIN, "--chains", 2, "--steps", 5, embedded=True)
    ports = ["--prefect-port", 0, "--mlflow-port", 0]
    with running(*DECHURN, "ui", *ports, env=environment(True), log="ui.log") as ui:
        prefect, mlflow = address("ui.log", "Prefect"), address("ui.log", "MLflow")
        assert prefect.startswith("http://127.0.0.1:")
        assert mlflow.startswith("http://127.0.0.1:")
        (flow_run,) = ask_prefect(
            f"{prefect}/api", "/flow_runs/filter", flow_runs={"state": {"name": {"any_": ["Launched"]}}}
        )
        with temporary_settings({"PREFECT_API_URL": f"{prefect}/api"}):
            deployment = retrain.to_deployment("m", parameters={"config": "m.toml"}).apply()
        with browser_page() as page:
            page.goto(prefect)
            page.wait_for_url(re.compile("/dashboard"))
            opened = page.url.partition("/dashboard")[0]  # of Prefect's two UIs, the one that the address opens
            for width in (1440, 390):
                page.set_viewport_size({"width": width, "height": 2500})  # it only renders what is in view
                look_at_a_launch(page, f"{opened}/runs/flow-run/{flow_run['id']}")
                page.goto(f"{opened}/deployments/deployment/{deployment}/run")
                see(page, "Train even if the data and settings are unchanged.", "Chains to run.")
            page.set_viewport_size({"width": 1440, "height": 900})
            page.goto(f"{mlflow}/#/models/m")
            page.get_by_text("Launched. There was no").first.wait_for()
        ui.kill()
        wait_for(lambda: not processes_of(home), seconds=15)


@pytest.fixture
def databases():
    with postgres("asyncpg") as prefect, postgres() as mlflow:
        yield prefect, mlflow


def test_a_teams_servers_with_a_worker_and_an_outage(home, months, databases, tmp_path, monkeypatch):
    prefect_port, mlflow_port = free_port(), free_port()
    api, tracking = f"http://127.0.0.1:{prefect_port}/api", f"http://127.0.0.1:{mlflow_port}"
    monkeypatch.setenv("PREFECT_API_URL", api)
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
            done = sabotaged("churn_core.models.families.generic.fit_head", outage, months[1], **quick)
            assert done.returncode == 1
            assert done.stderr.startswith(f"Error: MLflow at {tracking} failed")
        assert "MLflow at" in cli("train", months[1], *TRAIN, code=1, **quick).stderr  # an error, not a launch

        shutil.copy(files("churn_core.deployments") / "prefect.yaml", "prefect.yaml")
        env = environment(DECHURN_MODEL="m", DECHURN_CONFIG=str(tmp_path / "dechurn.toml"))
        with running(*mlflow, env=servers, log="mlflow.log"):
            for command in ("work-pool create dechurn --type process", "--no-prompt deploy --all"):
                run(["prefect", *command.split()], env=env, check=True, capture_output=True)
            (deployment,) = ask_prefect(api, "/deployments/filter")
            assert deployment["global_concurrency_limit"] is None
            assert deployment["job_variables"]["env"]["DECHURN_SCHEDULED_MODEL"] == "m"
            ask_prefect(api, f"/deployments/{deployment['id']}/create_flow_run", state={"type": "SCHEDULED"})
            wait_for(lambda: answers(f"{tracking}/health"))
            with running("prefect", "worker", "start", "--pool", "dechurn", "--limit", 1, env=env, log="worker.log"):
                wait_for(lambda: "Promoted" in states(api), seconds=200)
            assert [(entry.version, entry.chains) for entry in history()] == [(1, 2), (2, 40)]
            assert load().version == 2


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
