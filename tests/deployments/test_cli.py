import os
import signal
import sqlite3
import subprocess
import sys
from collections import Counter

import pandas as pd
import pytest
from samples import slow_learner
from support import DECHURN, TRAIN, cli, cli_json, customers, environment, load, processes_of, train, wait_for


def test_help_imports_nothing_heavy():
    code = "import sys, churn_core.deployments.cli; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"numpy", "pandas", "sklearn", "scipy", "prefect", "mlflow", "pyarrow", "matplotlib"}
    assert "--alpha" in cli("train", "--help").stdout


def test_wlr_json():
    figures = cli_json("wlr", "--wins", 59, "--losses", 41)
    assert figures["min_wins"] == 59
    assert (round(figures["p_value"], 3), round(figures["true_wlr_needed"], 3)) == (0.044, 1.972)
    assert cli_json("wlr", "--wins", 3, "--losses", 0)["wlr"] is None
    cli("wlr", "--wins", -1, "--losses", 0, code=2)


@pytest.mark.slow
def test_a_first_run_needs_nothing_started_and_loses_no_task_run(tmp_path, months):
    home = tmp_path / "new home"
    done = cli("train", months[0], *TRAIN, "--json", embedded=True, DECHURN_HOME=str(home))
    assert done.stdout.count("\n") == 1
    assert done.stderr == "40 chains of 30 steps ...\n"
    assert not processes_of(home)
    database = sqlite3.connect(home / "prefect" / "prefect.db")
    runs = database.execute("select name, state_type from task_run").fetchall()
    assert {state for _, state in runs} == {"COMPLETED"}
    names = Counter(name.split("-")[0] for name, _ in runs)
    assert (names["chain"], names["perturb"], names["evaluate"], names["publish"]) == (40, 1, 1, 1)
    assert database.execute("select data from artifact where type = 'progress'").fetchall() == [(100,)]


@pytest.mark.slow
def test_predict_keeps_the_order_and_the_type_of_labels(home):
    table = customers(600).assign(label=lambda t: t["label"] == "stay")
    table.to_parquet("table.parquet")
    train("table.parquet")
    table[::-1].drop(columns="label").to_csv("rows.csv", index=False)
    cli("predict", "rows.csv", "--model", "m", "--output", "out.parquet")
    predicted = pd.read_parquet("out.parquet")["prediction"]
    assert predicted.dtype == bool
    assert predicted.tolist() == load().model.predict(table[::-1]).tolist()


@pytest.mark.slow
def test_a_tables_text_is_printed_where_the_locale_lacks_its_characters(home):
    (table := customers(600).assign(town=["Bonn", "Ulm"] * 300)).to_parquet("table.parquet")
    train("table.parquet")
    table.assign(town="Köln").to_parquet("rows.parquet")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert r"K\xf6ln" in cli("predict", "rows.parquet", "--model", "m", "--output", "out.csv", **ascii_only).stdout


@pytest.mark.slow
def test_require_promotion_exits_3(home, months):
    train(months[1])
    assert cli_json("train", months[1], *TRAIN, "--seed", 1, "--require-promotion", code=3)["decision"] == "held"


@pytest.mark.slow
def test_bad_input_exits_2_with_cause_and_remedy(home, months):
    assert "--alpha is" in cli("train", months[0], *TRAIN, "--alpha", 1.5, code=2).stderr
    done = cli("train", months[0], "--target", "lable", "--model", "m", code=2)
    assert done.stderr.startswith(
        'Error: march.csv has no column "lable", which --target names.\nDid you mean "label"?'
    )


@pytest.mark.slow
def test_ctrl_c_stops_workers_and_servers(home, months):
    command = [*DECHURN, "train", months[1], *TRAIN, "--learner", slow_learner(0.2), "--workers", "2"]
    process = subprocess.Popen(command, env=environment(True), stderr=subprocess.PIPE, start_new_session=True)
    wait_for(lambda: len(processes_of(home, "worker_process")) == 2)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=30)[1].decode()
    assert "Traceback" not in errors, errors
    assert process.returncode == 130
    wait_for(lambda: not processes_of(home), seconds=15)
