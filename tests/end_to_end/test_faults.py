"""Real processes die at chosen points. After each fault the registry must be sound and the next run must work."""

import json
import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from samples import sabotaged, slow_learner
from support import (
    DECHURN,
    TRAIN,
    ask_prefect,
    customers,
    environment,
    history,
    load,
    processes_of,
    train,
    wait_for,
)

pytestmark = pytest.mark.slow
KILL = "os.kill(os.getpid(), signal.SIGKILL)"


def assert_sound(home, versions):
    """One unbroken line of versions, each in the history once, with the last as champion."""
    promotions = [(entry.anchor_version, entry.version) for entry in history() if entry.version]
    assert promotions == [(number - 1 or None, number) for number in range(1, versions + 1)]
    assert load().version == versions
    assert len(load().model.predict(customers(5))) == 5
    with pytest.raises(ValueError, match="has no version"):
        load(versions + 1)
    wait_for(lambda: not processes_of(home), seconds=15)


@pytest.mark.parametrize(
    ("stage", "rerun"),
    [
        ("churn_core.tasks.load.prepare", "promoted"),
        ("churn_core.learners.base.fit_predictor", "promoted"),
        ("churn_core.run.retrain_verdict.decide", "promoted"),
        ("mlflow.MlflowClient.finalize_logged_model", "promoted"),
        ("mlflow.MlflowClient.set_registered_model_alias", "skipped"),  # registered, but the alias has not moved
        ("churn_core.registry.runs.Run.conclude", "skipped"),  # the alias has moved, but that is not recorded
    ],
)
def test_kill_at_each_stage(home, client, months, stage, rerun):
    train(months[0])
    assert sabotaged(stage, KILL, months[1], "--chains", "0", "--steps", "3").returncode == -signal.SIGKILL
    assert load().version in (1, 2)
    assert train(months[1]).decision == rerun
    assert_sound(home, 2)
    assert not client.search_runs(["1"], "attributes.status = 'RUNNING'")


def test_a_rerun_after_a_kill_reuses_the_finished_chains(home, months):
    sabotaged("churn_core.tasks.cache.ChainCache.put", KILL, months[0], "--chains", "6", "--steps", "3", call=5)
    resumed, fresh = train(months[0], chains=6), train(months[0], chains=6, model="fresh")
    assert resumed.metrics == fresh.metrics
    api = os.environ["PREFECT_API_URL"]
    _, run, killed = ask_prefect(api, "/flow_runs/filter", sort="START_TIME_DESC", limit=3)
    assert killed["state_name"] == "Crashed"

    def chain_states():
        tasks = ask_prefect(api, "/task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
        return Counter(task["state_name"] for task in tasks if task["name"].startswith("chain-"))

    wait_for(lambda: chain_states() == {"Cached": 4, "Completed": 2})
    assert not list((home / "cache").iterdir())


def test_a_worker_dies(home, months):
    flags = ["--learner", slow_learner(0.1), "--chains", "4", "--steps", "20", "--workers", "2"]
    Path("kill-a-worker").touch()
    subprocess.run([*DECHURN, "train", months[0], *TRAIN, *flags], env=environment(), timeout=200, check=True)
    assert not Path("kill-a-worker").exists()
    assert_sound(home, 1)


def test_two_launches_race_on_a_brand_new_home(tmp_path, months, monkeypatch):
    home = tmp_path / "brand-new"
    monkeypatch.setenv("DECHURN_HOME", str(home))
    command = [*DECHURN, "train", months[0], *TRAIN, "--chains", "3", "--json"]
    racers = [subprocess.Popen(command, env=environment(True), stdout=subprocess.PIPE) for _ in range(2)]
    assert sorted(json.loads(racer.communicate()[0])["decision"] for racer in racers) == ["launched", "skipped"]
    assert_sound(home, 1)


def test_the_loser_of_a_race_starts_again_from_the_new_champion(home, months):
    train(months[0])
    customers(2000, seed=1).to_csv("rival.csv", index=False)
    rival = f"import subprocess; subprocess.run({[*DECHURN, 'train', 'rival.csv', *TRAIN, '--promote', 'always']})"
    done = sabotaged("mlflow.MlflowClient.finalize_logged_model", rival, months[1], "--promote", "always")
    assert "starting again" in done.stderr
    assert_sound(home, 3)


def test_the_data_file_changes_mid_run(home, months):
    train(months[0])
    shutil.copy(months[1], "live.csv")
    sabotaged(
        "churn_core.learners.base.fit_predictor",
        "open('live.csv', 'w').write('torn')",
        "live.csv",
        "--chains",
        "0",
        "--steps",
        "3",
    )
    assert train(months[1]).decision == "skipped"  # so the run used, and recorded, the file as it first was
    assert_sound(home, 2)


def test_the_disk_is_full(home, months):
    store = (home / "mlflow.db").read_bytes()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", home], capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    try:
        (home / "mlflow.db").write_bytes(store)
        train(months[0])
        filler = home / "filler"
        fill = f"os.system('cat /dev/zero > {filler} 2> /dev/null')"
        for stage in ("mlflow.MlflowClient.log_model_artifacts", "mlflow.MlflowClient.set_registered_model_alias"):
            done = sabotaged(stage, fill, months[1], "--chains", "0", "--steps", "3")
            assert (done.returncode, "Traceback" in done.stderr) == (1, False)
            assert "disk" in done.stderr
            assert load().version == 1
            Path(filler).unlink()
        assert train(months[1]).decision == "skipped"
        assert_sound(home, 2)
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)
