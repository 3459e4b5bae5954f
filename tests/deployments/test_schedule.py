"""A real schedule, through kills, moves and outages."""

import os
import re
import shutil
import signal
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import httpx
import psutil
import pytest
from databases import postgres
from prefect.client.orchestration import get_client
from prefect.settings import temporary_settings
from prefect.states import Cancelling, Scheduled
from sqlalchemy import NullPool, create_engine
from support import (
    DECHURN,
    answers,
    ask_prefect,
    cli,
    customers,
    environment,
    free_port,
    history,
    processes_of,
    running,
    wait_for,
)

from churn_core.config import ScheduleSettings
from churn_core.deployments import scheduling
from churn_core.deployments.schedule_lock import schedule_lock
from churn_core.deployments.servers import PrefectServer
from churn_core.deployments.ticks import STOPPED, Ticks
from churn_core.errors import DechurnError, InputError
from churn_core.registry.overview import overview

pytestmark = pytest.mark.slow
PATIENCE = 300
_logs = count()


class Schedule:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.api = self.says(r"Prefect: (\S+)")[1] + "/api"

    def until(self, condition):
        def met():
            time.sleep(0.2)  # leave the cores to the schedule
            ended = self.process.poll() is not None
            result = condition()
            assert result or not ended, self.log.read_text()
            return result

        return wait_for(met, PATIENCE)

    def says(self, pattern):
        return self.until(lambda: re.search(pattern, self.log.read_text()))

    def runs(self, *kinds):
        return ask_prefect(self.api, "/flow_runs/filter", flow_runs={"state": {"type": {"any_": kinds}}})


@contextmanager
def schedule(config="m.toml", **extra):
    log = Path(f"schedule-{next(_logs)}.log").absolute()
    command = [*DECHURN, "schedule", "--config", config, "--interval", "3s", "--timezone", "Asia/Tokyo"]
    with running(*command, "--prefect-port", 0, env=environment(True, **extra), log=log) as process:
        yield Schedule(process, log)
    assert "Traceback" not in log.read_text()


def configure(data, size, name="m.toml"):
    Path(name).write_text(f'data = "{data}"\ntarget = "label"\nmodel = "m"\nid = "id"\n{size}\n')


def activity(model="m"):
    """What `dechurn history` says of the last run: its result, how many in a row had that, and its reason."""
    with suppress(InputError):  # there is no such model yet
        data = overview(model)[1]
        if last := data["last_run"]:
            return last["result"], data["in_a_row"], last["reason"]
    return None, 0, ""


def test_a_schedule_survives_three_kills_and_a_move_and_history_tells_the_truth(home, months, tmp_path, monkeypatch):
    configure(months[0], "steps = 1000")  # still in progress whenever the test gets to it
    Path("prefect.toml").write_text('[results]\ndefault_storage_block = "s3-bucket/only-on-their-server"\n')
    for name in ("tasks", "flows"):
        Path(f"{name}.py").write_text("raise SystemExit('a user-owned file was imported')")
    for kill in (1, 2, 3):
        with schedule() as served:
            served.until(lambda: activity()[0] == "running")
            assert (len(served.runs("PENDING", "RUNNING")), len(served.runs("CRASHED"))) == (1, kill - 1)
            if kill == 1:
                served.says(r"Cancelled  \d+ ticks? not started: a run was in progress")
                served.process.kill()
            elif kill == 2:  # as in a power cut, and with the limit that the first release sets
                (deployment,) = ask_prefect(served.api, "/deployments/filter")
                limit = {"concurrency_limit": 1, "concurrency_options": {"collision_strategy": "CANCEL_NEW"}}
                url = f"{served.api}/deployments/{deployment['id']}"
                served.until(lambda url=url, limit=limit: httpx.patch(url, json=limit, trust_env=False).is_success)
                for process in processes_of(home):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            else:
                processes_of(home, "prefect_server")[0].kill()
                assert served.process.wait(PATIENCE) == 1
                served.says("Error: The local Prefect server was killed by signal 9.")
        wait_for(lambda: not processes_of(home))
        wait_for(lambda: activity()[0] != "running")  # a process is unlisted just before its locks are freed
        assert activity() == ("failed", kill, "Its process was killed.")
        with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database, database:
            assert database.execute("update concurrency_limit_v2 set active_slots = 1").rowcount == (kill == 2)

    moved = shutil.move(home, tmp_path / "moved")
    monkeypatch.setenv("DECHURN_HOME", str(moved))
    Path("m.toml").unlink()
    configure(months[0], "steps = 2", name="moved.toml")
    with schedule("moved.toml") as served:
        served.says("Crashed  Its schedule was killed")
        served.until(lambda: history())
        Path("moved.toml").write_text("not [toml")
        served.says(r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S+  Launched  \w")
        served.says(r"Failed  .*moved\.toml")
        assert len(served.runs("CRASHED")) == 3
        served.process.send_signal(signal.SIGINT)
        assert served.process.wait(PATIENCE) in (0, 128 + signal.SIGINT)  # the latter if it had to be quick
    wait_for(lambda: not processes_of(moved))
    launched = history()[0]
    assert (launched.decision, launched.version, launched.chains) == ("launched", 1, 40)
    result, _, reason = activity()
    assert result == "failed"
    assert "moved.toml" in reason


@contextmanager
def team_server(port, folder):
    env = environment(True, DECHURN_HOME="", PREFECT_HOME=str(folder), PREFECT_SERVER_API_AUTH_STRING="me:hunter2")
    command = ["prefect", "server", "start", "--no-ui", "--host", "127.0.0.1", "--port", port]
    with running(*command, env=env | {"PREFECT_API_BLOCKS_REGISTER_ON_START": "false"}, log="team.log"):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/api/health"), PATIENCE)
        yield


def test_a_profiles_server_and_a_run_die_together(home, months, tmp_path):
    port, profiles = free_port(), tmp_path / "profiles.toml"
    api = f"http://me:hunter2@127.0.0.1:{port}/api"
    profiles.write_text(f'[profiles.team]\nPREFECT_API_URL = "{api}"\nPREFECT_API_AUTH_STRING = "me:hunter2"\n')
    team = {"PREFECT_PROFILES_PATH": str(profiles), "PREFECT_PROFILE": "team", "HOME": str(tmp_path)}
    team["MLFLOW_TRACKING_URI"] = f"sqlite:///{shutil.move(home / 'mlflow.db', tmp_path)}"
    configure(months[0], "steps = 1000")
    with ExitStack() as server:
        server.enter_context(team_server(port, tmp_path / "team"))
        stranger = api.replace("me:hunter2@", "")
        with temporary_settings({"api.url": stranger}), pytest.raises(DechurnError, match="refused the credentials"):
            PrefectServer(stranger).wait()
        with schedule(**team) as served:
            (run,) = served.until(lambda: processes_of(home, "scheduled_run"))
            run.suspend()
            server.close()
            run.kill()
            served.says("Waiting  Prefect at ")
            configure(months[0], "chains = 0")
            server.enter_context(team_server(port, tmp_path / "team"))
            served.says("Crashed  Its process was killed by signal 9")
            served.says("Serving  ")
            served.says("Launched  ")
    wait_for(lambda: not processes_of(home))
    assert "hunter2" not in served.log.read_text()
    assert not (home / "prefect").exists()


class Served:
    """A deployment on the tests' server, which stands for a team's. It has no scheduler, so we make the ticks."""

    def __init__(self, client, home):
        self.client, self.said, self.model = client, [], uuid4().hex
        self.ticks = Ticks(client, self.model, "m.toml", home, None, lambda *line: self.said.append("  ".join(line)))
        self.id = self.deploy(self.model)

    def deploy(self, model):
        weekly = scheduling.make_schedule(ScheduleSettings(interval="7d"))
        return scheduling._deploy(self.client, model, "m.toml", weekly)

    def custom_run(self, **parameters):
        return self.client.create_flow_run_from_deployment(self.id, parameters=parameters, state=Scheduled()).id

    def tick(self):
        run = self.custom_run()
        with closing(sqlite3.connect(Path(os.environ["PREFECT_HOME"], "prefect.db"), timeout=60)) as database, database:
            database.execute("update flow_run set auto_scheduled = 1 where id = ?", [str(run)])
        return run

    def edit(self, **changes):
        self.client.request("PATCH", "/deployments/{id}", path_params={"id": self.id}, json=changes)

    def start(self):
        """A run that is in progress, at no cost."""
        run = self.tick()
        self.ticks.poll(self.id)
        psutil.Process(self.ticks.current[1].pid).suspend()
        return run

    def state(self, run):
        return self.client.read_flow_run(run).state_name


@pytest.fixture
def served(home):
    with get_client(sync_client=True) as client:
        served = Served(client, home)
        yield served
        served.ticks.kill()


def test_a_restart_closes_its_dead_run_at_once_and_starts_only_the_last_missed_tick(served):
    killed = served.start()
    served.ticks.kill()
    missed = served.tick()
    served.ticks = replace(served.ticks, current=None)
    latest = served.start()
    assert [served.state(run) for run in (killed, missed, latest)] == ["Crashed", "Cancelled", "Pending"]
    assert served.said == ["Crashed  Its schedule was killed.", "Cancelled  1 tick not started: a later one was due."]


def test_a_tick_takes_the_parameters_that_are_saved_on_the_deployment_even_after_a_restart(served):
    served.edit(parameters={"config": "before the move.toml", "promote": "never"})
    served.deploy(served.model)
    assert served.client.read_flow_run(served.start()).parameters == {"config": "m.toml", "promote": "never"}


@pytest.mark.parametrize("what", ["deployment", "schedule"])
def test_a_pause_outlasts_a_restart(served, what):
    if what == "deployment":
        served.client.pause_deployment(served.id)
    else:
        (first,) = served.client.read_deployment(served.id).schedules
        served.client.update_deployment_schedule(served.id, first.id, active=False)
    assert scheduling._paused(served.client, served.deploy(served.model))


def test_custom_runs_wait_their_turn(served):
    served.start()
    asked, tick = [served.custom_run(force=True), served.custom_run()], served.tick()
    served.ticks.poll(served.id)
    assert [served.state(run) for run in (*asked, tick)] == ["Scheduled", "Scheduled", "Cancelled"]
    for run in asked:
        served.ticks.kill()
        served.ticks.poll(served.id)
        assert served.ticks.current[0] == run
    assert served.client.read_flow_run(asked[0]).parameters["force"]


def test_runs_that_die_while_they_start_count_as_failed(served):
    for _ in range(2):
        served.start()
        served.ticks.kill()
        served.ticks.poll(served.id)
    served.start()
    served.ticks.kill()
    served.ticks.close(STOPPED)  # by Ctrl-C, which is no failure
    assert activity(served.model) == ("failed", 2, "Its process was killed by signal 9.")


def test_cancelling_a_run_in_prefect_ends_its_process(served, home):
    run = served.start()
    served.client.set_flow_run_state(run, Cancelling(), force=True)
    served.ticks.poll(served.id)
    assert served.state(run) == "Cancelled"
    assert not processes_of(home)


def test_another_homes_run_blocks_ticks_only_while_it_lives(served, home, monkeypatch):
    first = served.start()
    copy = shutil.copytree(home, home.with_name("copy"))
    theirs = replace(served.ticks, folder=copy, current=None, others={})
    monkeypatch.setenv("DECHURN_HOME", str(copy))
    monkeypatch.setattr("churn_core.deployments.ticks.SILENT_SECONDS", PATIENCE)
    second = served.tick()
    theirs.poll(served.id)
    assert (served.state(first), served.state(second)) == ("Pending", "Scheduled")  # it cannot tell yet

    def seen_alive():
        served.ticks._follow()
        theirs.poll(served.id)
        return served.state(second) == "Cancelled"

    monkeypatch.setattr("churn_core.deployments.ticks.BEAT_SECONDS", 0)
    wait_for(seen_alive)
    served.ticks.kill()
    served.ticks = theirs
    monkeypatch.setattr("churn_core.deployments.ticks.SILENT_SECONDS", 0)
    third = served.start()
    assert (served.state(first), served.state(third)) == ("Crashed", "Pending")


def test_a_restart_does_not_put_off_the_next_tick(served):
    before = served.client.read_deployment(served.id).schedules[0].schedule
    assert served.client.read_deployment(served.deploy(served.model)).schedules[0].schedule == before


def test_a_model_has_one_schedule_and_a_deployment_of_its_own(served):
    assert served.deploy("a-b") != served.deploy("a.b")
    with schedule_lock("a-b"), schedule_lock("a.b"), pytest.raises(InputError, match="already retraining"):
        schedule_lock("a-b").__enter__()


def test_a_schedule_says_when_no_tick_will_come(served, home, monkeypatch):
    def say(state, _):
        served.said.append(state)
        if state != "Idle":
            raise KeyboardInterrupt
        served.client.pause_deployment(served.id)

    def sleep(_):
        assert next(polls) < 3

    polls, weekly = count(), scheduling.make_schedule(ScheduleSettings(interval="7d"))
    monkeypatch.setattr(scheduling, "IDLE_SECONDS", 0)
    monkeypatch.setattr(scheduling, "time", SimpleNamespace(monotonic=time.monotonic, sleep=sleep))
    with temporary_settings({"client.max_retries": 5}):  # serve changes it
        scheduling.serve(served.model, Path("m.toml"), weekly, PrefectServer(""), home, say)
    assert served.said == ["Idle", "Paused"]


def test_a_schedule_retrains_from_a_postgresql_query_and_never_shows_the_password(home):
    table = customers(1200)
    with postgres() as url, create_engine(url, poolclass=NullPool).connect() as database:
        table[:600].to_sql("loans", database, index=False)
        database.commit()
        cli("init", url.replace("@", ":hunter2@"), "--query", "select * from loans order by random()", "--model", "m")
        config = Path("dechurn.toml")
        config.write_text(config.read_text().replace("chains = 40", 'chains = 2\nsteps = 2\nid = "id"'))
        with schedule(config) as served:
            served.says("Skipped  The data and settings are unchanged")
            table[600:].to_sql("loans", database, index=False, if_exists="append")
            database.commit()
            served.until(lambda: len({entry.data_fingerprint for entry in history() if entry.chains}) == 2)
    first, second = (entry for entry in history() if entry.chains)
    assert (first.decision, second.anchor_version) == ("launched", 1)
    assert second.metrics["train_rows"] + second.metrics["eval_rows"] == 1200
    kept = [served.log, *(path for path in home.rglob("*") if path.is_file())]
    assert [path for path in kept if b"hunter2" in path.read_bytes()] == []
