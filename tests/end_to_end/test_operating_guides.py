"""The guides to operating a model run as they are printed, and end as they say."""

import json
import re
import subprocess
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from support import (
    ROOT,
    address,
    answers,
    ask_prefect,
    cli_json,
    environment,
    free_port,
    history,
    load,
    run_blocks,
    running,
    wait_for,
)

pytestmark = pytest.mark.slow
DOCS = ROOT / "docs"
PATIENCE = 300


def run_guide(name):
    run_blocks(DOCS / name, "sh", "python")


def commands(name, containing):
    """The shell commands of a guide that have this text, for those that `run_blocks` leaves out."""
    blocks = re.findall(r"(?s)```(?:ba)?sh\n(.*?)```", (DOCS / name).read_text())
    return [line for line in "".join(blocks).replace("\\\n", "").splitlines() if containing in line]


def shell(command):
    done = subprocess.run(["bash", "-ec", command], env=environment(), capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def decisions():
    return [entry.decision for entry in history("risk")]


def test_an_adopted_booster_is_retrained_on_a_schedule_approved_and_exported(home):
    setting_up, _, rest = (DOCS / "schedule.md").read_text().partition("## 3. Start the schedule")
    Path("setting-up.md").write_text(setting_up)
    Path("rest.md").write_text(rest)
    run_blocks(Path("setting-up.md"), "sh", "python")

    (schedule,) = commands("schedule.md", "dechurn schedule")
    (run_now,) = commands("schedule.md", "prefect deployment run")
    log = Path("schedule.log")
    with running("bash", "-c", f"{schedule} --prefect-port 0 --mlflow-port 0", env=environment(True), log=log):
        ui = address(log, "Prefect")
        (deployment,) = wait_for(lambda: ask_prefect(f"{ui}/api", "/deployments/filter"), PATIENCE)
        timing = deployment["schedules"][0]["schedule"]
        assert (timing["cron"], timing["timezone"]) == ("0 3 1 * *", "Europe/Paris")
        shell(run_now.replace("http://127.0.0.1:4200", ui))
        ended = wait_for(lambda: re.search(r"(?m)^\d{4}-\S+ \S+ \S+  (\w+)  ", log.read_text()), PATIENCE)
        assert ended[1] == "AwaitingApproval", log.read_text()
        assert load(model="risk").version == 1
        run_blocks(Path("rest.md"), "sh", "python")

    assert decisions() == ["adopted", "awaiting-approval", "skipped", "promoted"] and history("risk")[1].chains == 20
    assert json.loads(Path("status.json").read_text())["last_run"]["result"] == "skipped"
    old, new = (lightgbm.Booster(model_file=file) for file in ("model.txt", "shipped/model.txt"))
    assert new.feature_name() == old.feature_name()
    rows = pd.read_csv("pool.csv", dtype={"purpose": "category"})
    champion = load(model="risk")
    expected = champion.model.predict_proba(rows)[:, list(champion.model.classes).index("default")]
    assert champion.version == 2
    np.testing.assert_allclose(new.predict(rows[old.feature_name()]), expected, atol=1e-6)


def test_the_version_that_is_approved_is_the_one_that_was_scored_in_shadow(home):
    run_guide("validation.md")
    assert decisions() == ["launched", "awaiting-approval", "promoted"]
    assert history("risk")[-1].reason.startswith("Approved by Model Risk")
    assert all(Path(file).stat().st_size for file in ("validation.html", "verdict.md", "shadow.html"))
    shadow, rows = list(pd.read_csv("shadow.csv")["prediction"]), pd.read_csv("pool.csv")
    assert list(load(model="risk").model.predict(rows)) == shadow != list(load(1, "risk").model.predict(rows))


def test_an_audit_ends_with_one_version_that_never_saw_the_person(home, client):
    run_guide("audit.md")  # which fails unless version 2 is reproduced
    entries = history("risk")
    assert decisions() == ["launched", "promoted", "promoted"]
    assert entries[2].metrics["refit_rows"] == entries[1].metrics["refit_rows"] - 1
    assert [int(each.version) for each in client.search_model_versions("name = 'risk'")] == [3]
    assert len(list(home.rglob("MLmodel"))) == 1
    assert [period["version"] for period in cli_json("audit", "--model", "risk")["periods"]] == [1, 2, 3]


def test_an_anchored_retrain_moves_fewer_rows_between_grades_than_a_plain_one(home):
    run_guide("impact.md")
    assert decisions() == ["launched", "promoted"]
    metrics = history("risk")[-1].metrics
    assert 0 < metrics["grade_churn"] <= 0.15 < metrics["plain_grade_churn"]
    page = re.sub(r"<[^>]+>", "", Path("impact.html").read_text())
    assert all(part in page for part in ("Migration between grades", "Approval rates by region", "PSI"))


def test_the_server_answers_as_the_batch_job_does(home):
    run_guide("serving.md")
    expected, port = pd.read_csv("predictions.csv").head(2), str(free_port())
    (serve,) = commands("serving.md", "mlflow models serve")
    env = environment(MLFLOW_TRACKING_URI=f"sqlite:///{home}/mlflow.db")
    with running("bash", "-c", serve.replace("5001", port), env=env, log="serve.log"):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"), PATIENCE)
        classes, probabilities = (
            json.loads(shell(request.replace("5001", port)))["predictions"]
            for request in commands("serving.md", "curl")
        )
    assert classes == list(expected["prediction"])
    np.testing.assert_allclose(probabilities, expected[["probability_default", "probability_repaid"]], atol=1e-6)


def test_a_home_is_rolled_back_pruned_and_restored(home, monkeypatch):
    run_guide("registry.md")
    assert len(list(home.rglob("MLmodel"))) == 2  # the versions, and not the candidate that was held
    monkeypatch.setenv("DECHURN_HOME", str(Path("restored").resolve()))
    home.rename("lost")
    assert decisions() == ["launched", "promoted", "held", "rolled-back", "promoted"]
    assert load(model="risk").version == 2


def test_two_homes_share_a_database_and_a_folder_of_models(home, monkeypatch):
    run_guide("team-servers.md")
    assert len(pd.read_csv("predictions.csv")) == len(pd.read_csv("pool.csv"))
    assert {path.parts[:2] for path in Path().rglob("MLmodel")} == {("shared", "models")}
    assert Path("prefect.yaml").exists() and Path("prefect-approval.yaml").exists()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('shared').resolve()}/mlflow.db")
    assert [entry.anchor_version for entry in history("risk")] == [None, 1]


def test_a_cluster_trains_on_more_rows_than_the_run_holds(home):
    pytest.importorskip("distributed")
    run_guide("large-tables.md")
    port = str(free_port())
    scheduler, workers, train = (command.replace("8786", port) for command in commands("large-tables.md", "8786"))
    with (
        running("bash", "-c", scheduler, env=environment(), log="scheduler.log"),
        running("bash", "-c", workers, env=environment(), log="workers.log"),
    ):
        wait_for(lambda: Path("workers.log").read_text().count("Registered to") == 2, PATIENCE)
        shell(train)
    (launch,) = history("risk")
    assert launch.decision == "launched" and launch.metrics["refit_rows"] == 20_000
    assert launch.metrics["eval_rows"] < 0.3 * 5_000  # a part of the sample, and not of the table
