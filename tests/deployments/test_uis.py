"""What MLflow and Prefect show of a model's life, in a real browser at desktop and phone width."""

import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import joblib
import pytest
from buckets import bucket_server
from prefect.client.orchestration import get_client
from prefect.settings import temporary_settings
from sklearn.linear_model import LogisticRegression
from support import (
    DECHURN,
    address,
    answers,
    ask_prefect,
    browser_page,
    customers,
    environment,
    free_port,
    history,
    processes_of,
    running,
    train,
    wait_for,
)
from trials import POOL
from web_apps import eventually, link, see, submit

pytestmark = pytest.mark.slow
WIDTHS = (1440, 390)
LIFE = """
import churn_core
churn_core.adopt("own.joblib", model="m", threshold=0.4, positive="leave", id="id", trained_on="march.csv")
given = {"model": "m", "target": "label", "add": "usage"}
assert churn_core.train("april.csv", **given, eval="labelled.csv", promote="never").decision == "held"
waits = churn_core.train("april.csv", **given, eval="pool.csv", promote="not-worse", operator="none")
assert waits.decision == "needs-labels"
assert churn_core.review("labels.csv", model="m").version == 2
churn_core.train("april.csv", model="m", eval="labelled.csv", param={"C": 0.4}, chains=2, promote="never")
churn_core.promote("m", reason="The committee wants it")
churn_core.rollback("m", reason="Too many referrals")
"""


@pytest.fixture(params=["in the home", "started separately, with a bucket"])
def servers(request, home, tmp_path, monkeypatch):
    """Yields the environment of a user of those servers."""
    if request.param == "in the home":
        yield environment(True)
        return
    ports = {"prefect": free_port(), "mlflow": free_port()}
    api, tracking = f"http://127.0.0.1:{ports['prefect']}/api", f"http://127.0.0.1:{ports['mlflow']}"
    with bucket_server(monkeypatch) as bucket, ExitStack() as started:
        monkeypatch.delenv("PREFECT_UI_URL")  # the test process's own
        monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking)
        env = environment(PREFECT_API_URL=api, PREFECT_HOME=str(tmp_path / "prefect"))
        own = env | {"DECHURN_HOME": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        own["PREFECT_UI_STATIC_DIRECTORY"] = str(tmp_path / "prefect-ui")
        store = f"--backend-store-uri sqlite:///{home}/mlflow.db --artifacts-destination s3://models"
        for name, command in (("prefect", "prefect server start"), ("mlflow", f"mlflow server --workers 1 {store}")):
            where = ["--host", "127.0.0.1", "--port", ports[name]]
            started.enter_context(running(*command.split(), *where, env=own, log=f"{name}.log"))
        wait_for(lambda: answers(f"{api}/health") and answers(f"{tracking}/health"), seconds=300)
        yield env | {"PREFECT_UI_URL": f"{api.removesuffix('/api')}/v2"}
        assert any(each.key.endswith("report.html") for each in bucket.objects.all())


def live_a_life(env):
    """Adopt a model, promote one retrain by review and one by hand, and roll back."""
    table = customers(1500)[["id", "age", "usage", "label"]]
    table[:700].drop(columns="usage").to_csv("march.csv", index=False)
    table.to_csv("april.csv", index=False)
    joblib.dump(LogisticRegression(C=0.5).fit(table[:700][["age"]], table["label"][:700]), "own.joblib")
    POOL[:600].drop(columns="label").to_csv("pool.csv", index=False)
    POOL[["id", "label"]].to_csv("labels.csv", index=False)
    POOL[600:1400].to_csv("labelled.csv", index=False)
    done = subprocess.run([sys.executable, "-c", LIFE], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@contextmanager
def window(mlflow, width):
    with browser_page(width, 2500) as page:  # the UIs render only what is in view
        page.goto(mlflow)  # as the manual directs
        page.get_by_role("button", name="Close", exact=True).click()
        news = page.get_by_role("dialog").get_by_role("button", name="Close")  # MLflow's, on a first visit
        page.add_locator_handler(news, lambda button: button.click())
        for step in ("Model training", "Model registry"):
            page.get_by_text(step, exact=True).first.click()
        if width < 600:
            page.get_by_role("button", name="Toggle sidebar").click()
        page.get_by_text("m", exact=True).first.click()
        yield page


def compare_all_versions(page, first, reviewed, last):
    see(page, "Version 3")
    page.get_by_role("checkbox").first.check()
    page.get_by_role("button", name="Compare", exact=True).click()
    see(page, "Comparing 3 Versions", "adopted v1", "v2, promoted by review", "v3, promoted by hand", "accuracy_gain")
    see(page, f"cost, from {last['anchor_cost']:.4f} to {last['cost']:.4f}", "cost, on ")  # though all have that metric
    eventually(check_the_comparison, page, first, reviewed, last)


def check_the_comparison(page, first, reviewed, last):
    for switch in page.get_by_role("switch").all():  # "Show diff only"
        switch.uncheck()

    def row(name):
        cells = page.get_by_role("row").filter(has=page.get_by_text(name, exact=True)).first.locator("td")
        return [text.strip().strip('"') for text in cells.all_inner_texts()]

    def numbers(name):
        return pytest.approx([None if text == "-" else float(text) for text in row(name)], abs=0.001)

    assert row("learner") == ["your LogisticRegression"] * 3 and row("learner.C") == ["0.5", "0.5", "0.4"]
    assert row("promoted_by") == ["adoption", "review", "hand"]
    assert row("metric") == ["cost"] * 3 and row("threshold") == ["0.4"] * 3
    assert row("refit") == ["-", "False", "False"]
    assert row("margin") == ["-", "0.0024", "-"]  # 0.01 × 0.4 × 0.6, and only under not-worse
    for name in ("accuracy", "cost", "log_loss", "auc"):
        assert numbers(name) == [first[f"anchor_{name}"], last[f"anchor_{name}"], last[name]]
    assert ["later retrain" in text for text in row("accuracy_measured_on")] == [True, True, False]
    assert numbers("wins") == [None, reviewed["wins"], last["wins"]]
    gains = [(reviewed["wins"] - reviewed["losses"]) / 600, last["accuracy"] - last["anchor_accuracy"]]
    assert numbers("accuracy_gain") == [None, *gains]


def look_at_the_versions(page, mlflow):
    """Returns the link to Prefect of version 3."""
    page.goto(f"{mlflow}/#/models/m/versions/2")
    see(page, "when version 3 was rolled back", 'churn_core.load("m", version=2)', "models:/m/2", "dechurn.metric")
    assert page.get_by_text("Too many referrals").count() == 0
    report, model, run = (link(page, label) for label in ("Report", "model", "v2, promoted by review"))
    page.goto(report)
    see(page.frame_locator("iframe").first, "Promoted: m version 2")
    page.goto(model)
    see(page, "Version 2 of m", "models:/m/2", re.compile(r"Metrics \([1-9]"), re.compile(r"Parameters \([1-9]"))
    page.goto(run)
    see(page, "dechurn review made it version 2", "dechurn.decision")
    assert not re.search("needs-labels|dechurn.(pid|host|attempt|run_key)", page.inner_text("body"))
    page.goto(run.rpartition("/")[0])
    see(page, "rolled back from v3 to v2")
    page.goto(f"{mlflow}/#/models/m/versions/3")
    see(page, "Rolled back from version 3", "Too many referrals", "The committee wants it")
    return link(page, "Its training in Prefect")


def open_artifact(page, url, title):
    page.goto(f"{url}?tab=Artifacts")
    see(page, "2 of 2 chains done")
    page.get_by_text(title, exact=True).first.click()
    page.wait_for_url("**/artifacts/**")


def check_the_chains(page):
    headings, cells = (
        page.get_by_role(role).filter(visible=True).all_inner_texts() for role in ("columnheader", "cell")
    )
    assert "Churn at its last step" in map(str.strip, headings)
    assert sum("%" in text for text in cells) == 4 and all(text.strip() for text in cells)


def look_at_a_retrain(page, url):
    page.goto(f"{url}?tab=Logs")
    see(page, "Chain 2 of 2 ended at an accuracy of", "Held: m version 2 stays the champion.")
    assert page.get_by_text("Finished in state Completed()").count() == 0
    open_artifact(page, url, "The chains")
    eventually(check_the_chains, page)
    open_artifact(page, url, "verdict-m")
    see(page, "What to do next")
    report, version = link(page, "Report"), link(page, "Version 2 in MLflow")
    page.goto(report)
    see(page.frame_locator("iframe").first, "version 3")
    page.goto(version)
    see(page, "dechurn.promoted_by")


def start_a_custom_run(page, prefect, deployment):
    page.goto(f"{prefect}/v2/deployments/deployment/{deployment}/run")
    see(page, "Chains to run.")
    page.get_by_label("Run Name").fill("Lower cut-off")
    for kind, value in (("int", "0"), ("float", "0.3")):  # the first of each kind: chains, and threshold
        page.get_by_role("tab", name=kind, exact=True).first.click()
        page.get_by_role("spinbutton").nth(int(kind == "float")).fill(value)
    submit(page)


def check_one_error(page):
    assert page.get_by_text("ERROR", exact=True).count() == 1


def test_both_uis_tell_the_story_and_link_to_each_other_under_a_schedule(servers, home):
    live_a_life(servers)
    _, first, _, reviewed, last, *_ = (entry.metrics for entry in history())
    Path("m.toml").write_text('data = "april.csv"\nmodel = "m"\npromote = "always"\neval = "labelled.csv"\n')
    command = [*DECHURN, "schedule", "--config", "m.toml", "--cron", "0 0 29 2 *", "--prefect-port", 0]
    with running(*command, "--mlflow-port", 0, env=servers, log="schedule.log") as schedule:
        prefect, mlflow = address("schedule.log", "Prefect").removesuffix("/v2"), address("schedule.log", "MLflow")
        assert prefect.startswith("http://127.0.0.1:") and mlflow.startswith("http://127.0.0.1:")
        for width in WIDTHS:
            with window(mlflow, width) as page:
                compare_all_versions(page, first, reviewed, last)
                look_at_a_retrain(page, look_at_the_versions(page, mlflow))

        api = f"{prefect}/api"
        (deployment,) = wait_for(lambda: ask_prefect(api, "/deployments/filter"))
        with temporary_settings({"PREFECT_API_URL": api}), get_client(sync_client=True) as client:
            failed = client.create_flow_run_from_deployment(deployment["id"], parameters={"data": "absent.csv"})
        with browser_page(height=2500) as page:
            start_a_custom_run(page, prefect, deployment["id"])
            wait_for(
                lambda: all(f"  {state}  " in Path("schedule.log").read_text() for state in ("Promoted", "Failed")), 300
            )
            (custom,) = ask_prefect(api, "/flow_runs/filter", flow_runs={"name": {"like_": "Lower cut-off"}})
            for width in WIDTHS:
                page.set_viewport_size({"width": width, "height": 2500})
                page.goto(f"{prefect}/v2/runs/flow-run/{custom['id']}?tab=Logs")
                see(page, "overrides the config file with chains = 0, threshold = 0.3", 'inherit its "threshold"')
                page.get_by_text("Lower cut-off [m: promoted v4]").first.wait_for(state="attached")
                page.goto(f"{prefect}/v2/runs/flow-run/{failed.id}?tab=Logs")
                eventually(check_one_error, page)
        (error,) = ask_prefect(
            api, "/logs/filter", logs={"flow_run_id": {"any_": [str(failed.id)]}, "level": {"ge_": 30}}
        )
        assert "absent.csv" in error["message"] and "Traceback" not in error["message"]
        schedule.kill()
        wait_for(lambda: not processes_of(home, "_server.py"), seconds=15)


def test_the_links_follow_the_ui_that_is_still_running(home, client):
    customers(200).to_csv("rows.csv", index=False)
    train("rows.csv")  # on another Prefect server, as a colleague's run would be
    command = [*DECHURN, "train", "rows.csv", "--model", "m", "--promote", "always"]
    subprocess.run(command, env=environment(True), check=True, capture_output=True)

    def links(number):
        version = client.get_model_version("m", number)
        texts = [version.description, client.get_run(version.run_id).data.tags["dechurn.prefect_url"]]
        return {re.search(r"(http://[\d.:]+)/v2/", text)[1] for text in texts}

    theirs, command = links(1), [*DECHURN, "ui", "--prefect-port", 0, "--mlflow-port", 0]
    with running(*command, env=environment(True), log="first.log") as first:
        old = address("first.log", "Prefect")
        with running(*command, env=environment(True), log="second.log"):
            new, mlflow = address("second.log", "Prefect"), address("second.log", "MLflow")
            assert links(2) == {old}
            stale = client.get_run(client.get_model_version("m", 2).run_id).data.tags["dechurn.prefect_url"]
            first.kill()
            wait_for(lambda: links(2) == {new})
            verdicts = {"artifacts": {"key": {"any_": ["verdict-m"]}}}
            wait_for(
                lambda: f"]({mlflow}/#/models" in ask_prefect(f"{new}/api", "/artifacts/filter", **verdicts)[0]["data"]
            )
            wait_for(lambda: not (home / "ui" / "relinking").exists())
    assert links(1) == theirs

    # A rewriting that was cut short is finished at the next start, though the port is the same.
    client.set_tag(run := client.get_model_version("m", 2).run_id, "dechurn.prefect_url", stale)
    (home / "ui" / "relinking").touch()
    command = [*DECHURN, "ui", "--prefect-port", new.rpartition(":")[2], "--mlflow-port", 0]
    with running(*command, env=environment(True), log="third.log"):
        assert address("third.log", "Prefect") == new
        assert client.get_run(run).data.tags["dechurn.prefect_url"].startswith(new)
    assert not (home / "ui" / "relinking").exists()
