"""What a command leaves out to start quickly, and what must work all the same."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib import metadata

import pytest
from mlflow.utils import requirements_utils
from samples import slow_learner
from support import DECHURN, TRAIN, ask_prefect, cli, environment, processes_of, train, wait_for

from churn_core.deployments.cli.importing import quick_imports
from churn_core.deployments.servers import own_server
from churn_core.learners import pickling


def count(home, rows):
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database:
        return database.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]


def test_storing_a_booster_does_not_list_every_installed_file(home, months, monkeypatch):
    scans = []
    pickling._distributions.cache_clear()
    monkeypatch.setattr(metadata, "packages_distributions", lambda: scans.append("ours") or {})
    monkeypatch.setattr(requirements_utils, "_init_modules_to_packages_map", lambda: scans.append("MLflow's"))
    train(months[0], learner="lightgbm", param=["n_estimators=3", "n_jobs=1"])
    pickling._distributions.cache_clear()
    assert not scans
    assert f"lightgbm=={metadata.version('lightgbm')}" in next(home.rglob("requirements.txt")).read_text()


def test_a_library_that_was_hidden_from_mlflow_can_be_imported_afterwards(monkeypatch):
    monkeypatch.delitem(sys.modules, "polars", raising=False)
    monkeypatch.setattr("gc.freeze", lambda: None)
    with quick_imports(), pytest.raises(ImportError):
        import polars  # noqa: F401
    assert "polars" not in sys.modules


@pytest.mark.slow
def test_a_commands_server_records_every_chain_and_runs_the_users_automations(home, months, monkeypatch):
    for name in ("PREFECT_API_URL", "PREFECT_HOME"):
        monkeypatch.delenv(name)
    cli("train", months[0], *TRAIN, "--chains", 40, "--steps", 2)
    assert count(home, "task_run WHERE task_key LIKE 'train_chain%' AND state_type = 'COMPLETED'") == 40
    assert count(home, "log WHERE message LIKE 'Chain % of 40 ended%'") == 40
    assert count(home, "artifact WHERE description = 'The chains'") == 1

    trigger = {"type": "event", "posture": "Reactive", "expect": ["prefect.flow-run.Running"], "threshold": 1}
    with own_server() as server:
        server.wait()
        automation = {"name": "mine", "trigger": trigger, "actions": [{"type": "do-nothing"}]}
        ask_prefect(server.api_url, "/automations/", **automation)
    cli("train", months[1], *TRAIN)
    assert count(home, "events WHERE event = 'prefect.automation.action.executed'") == 1


@pytest.mark.slow
def test_a_commands_server_is_its_fork_and_dies_with_it(home, months):
    command = [*DECHURN, "train", months[1], *TRAIN, "--learner", slow_learner(1), "--workers", "1"]
    with subprocess.Popen(command, env=environment(True), stderr=subprocess.DEVNULL) as process:
        try:
            wait_for((home / "prefect" / "migrated-by").exists)
            assert len(processes_of(home, "dechurn train")) == 2
        finally:
            process.kill()
    wait_for(lambda: not processes_of(home), seconds=10)
