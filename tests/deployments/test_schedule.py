"""A real schedule, through kills, moves and outages."""

import os
import re
import shutil
import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import httpx
import psutil
import pytest
from support import DECHURN, answers, ask_prefect, cli, environment, free_port, processes_of, running, wait_for

pytestmark = pytest.mark.slow
PATIENCE = 240
_logs = count()


class Schedule:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.api = self.says(r"Prefect: (\S+)")[1] + "/api"

    def says(self, pattern):
        def found():
            ended, text = self.process.poll() is not None, self.log.read_text()
            assert (match := re.search(pattern, text)) or not ended, text
            return match

        return wait_for(found, PATIENCE)

    def runs(self, *kinds):
        return ask_prefect(self.api, "/flow_runs/filter", flow_runs={"state": {"type": {"any_": kinds}}})

    def reach(self, kind, after=()):
        """The id of a new run, once it is in this kind of state."""
        return wait_for(lambda: [run["id"] for run in self.runs(kind) if run["id"] not in after], PATIENCE)[0]

    def state(self, run):
        return httpx.get(f"{self.api}/flow_runs/{run}", trust_env=False).json()["state_name"]

    def child(self, command):
        (found,) = [child for child in psutil.Process(self.process.pid).children() if command in str(child.cmdline())]
        return found


@contextmanager
def schedule(config="m.toml", interval="2s", **extra):
    log = Path(f"schedule-{next(_logs)}.log").absolute()
    command = [*DECHURN, "schedule", "--config", config, "--interval", interval, "--prefect-port", 0]
    with running(*command, env=environment(True, **extra), log=log) as process:
        yield Schedule(process, log)
    assert "Traceback" not in log.read_text()


def configure(data, model="m", endless=False, name="m.toml"):
    """An endless run is still in progress whenever the test gets to it."""
    size = "chains = 40\nsteps = 1000" if endless else "chains = 0"
    Path(name).write_text(f'data = "{data}"\ntarget = "label"\nmodel = "{model}"\nid = "id"\n{size}\n')


def test_a_schedule_survives_three_kills_and_a_move_and_then_trains(home, months, tmp_path):
    configure(months[0], endless=True)
    Path("prefect.toml").write_text('[results]\ndefault_storage_block = "s3-bucket/only-on-their-server"\n')
    killed = []
    for kind, whole_tree in (("RUNNING", False), ("PENDING", False), ("RUNNING", True)):
        with schedule() as served:
            if killed:
                served.says("Crashed  Its schedule was killed")
            killed.append(served.reach(kind, after=killed))
            if whole_tree:
                served.says(r"Cancelled  \d+ ticks? not started: a run was in progress")
                assert len(served.runs("PENDING", "RUNNING")) == 1
                # The limit of release fe69671, with the slot that a kill left in it.
                (deployment,) = ask_prefect(served.api, "/deployments/filter")
                limit = {"concurrency_limit": 1, "concurrency_options": {"collision_strategy": "CANCEL_NEW"}}
                httpx.patch(f"{served.api}/deployments/{deployment['id']}", json=limit, trust_env=False)
            for process in processes_of(home) if whole_tree else [served.process]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        wait_for(lambda: not processes_of(home))
    with closing(sqlite3.connect(home / "prefect" / "prefect.db")) as database, database:
        assert database.execute("update concurrency_limit_v2 set active_slots = 1").rowcount == 1

    moved = shutil.move(home, tmp_path / "moved")
    Path("m.toml").unlink()
    configure(months[0], name="moved.toml")
    with schedule("moved.toml", DECHURN_HOME=str(moved)) as served:
        served.says(r"(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d \S+  Launched  \w")
        assert [served.state(run) for run in killed] == ["Crashed"] * 3
        assert not served.runs("FAILED")
        assert "not started: a later one was due" in served.log.read_text()

        served.child("prefect_server").kill()
        assert served.process.wait(PATIENCE) == 1
        assert "Error: The local Prefect server was killed by signal 9." in served.log.read_text()
    wait_for(lambda: not processes_of(moved))


def test_two_models_share_a_home_and_every_ending_is_told(home, months):
    configure(months[0], "a-b", endless=True)
    configure("absent.csv", "a.b", name="other.toml")
    with schedule() as served:
        assert "already retraining" in cli("schedule", "--config", "m.toml", "--interval", "1h", code=2).stderr
        first = served.reach("PENDING")
        wait_for(lambda: processes_of(home, first))[0].kill()
        served.says("Crashed  Its process was killed by signal 9")

        second = served.reach("PENDING", after=[first])
        ask_prefect(served.api, f"/flow_runs/{second}/set_state", state={"type": "CANCELLING"})
        served.says("Cancelled  It was cancelled in Prefect")
        assert not processes_of(home, second)

        third = served.reach("PENDING", after=[first, second])
        wait_for(lambda: processes_of(home, third))[0].suspend()  # in progress, at no cost
        with schedule("other.toml") as other:
            other.says(r"Failed  .*absent\.csv")
            assert other.state(third) in ("Pending", "Running")
            served.process.terminate()
            assert served.process.wait(PATIENCE) in (0, 128 + signal.SIGTERM)  # the latter if it had to be quick
            served.says("Crashed  Its schedule was stopped")
            assert other.state(third) == "Crashed"
            deployments = ask_prefect(other.api, "/deployments/filter", sort="NAME_ASC")
            assert [deployment["paused"] for deployment in deployments] == [True, False]
            ask_prefect(other.api, f"/deployments/{deployments[1]['id']}/pause_deployment")
            other.says("Paused  ")


@contextmanager
def team_server(port, folder):
    env = environment(True, DECHURN_HOME="", PREFECT_HOME=str(folder), PREFECT_SERVER_API_AUTH_STRING="me:hunter2")
    command = ["prefect", "server", "start", "--no-ui", "--host", "127.0.0.1", "--port", port]
    with running(*command, env=env | {"PREFECT_API_BLOCKS_REGISTER_ON_START": "false"}, log="team.log"):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/api/health"), PATIENCE)
        yield


def test_a_profiles_server_restarts_during_a_run(home, months, tmp_path):
    port, profiles = free_port(), tmp_path / "profiles.toml"
    api = f"http://me:hunter2@127.0.0.1:{port}/api"
    profiles.write_text(
        f'[profiles.team]\nPREFECT_API_URL = "{api}"\nPREFECT_API_AUTH_STRING = "me:hunter2"\n'
        f'[profiles.stranger]\nPREFECT_API_URL = "http://127.0.0.1:{port}/api"\n'
    )
    team = {"PREFECT_PROFILES_PATH": str(profiles), "PREFECT_PROFILE": "team", "HOME": str(tmp_path)}
    configure(months[0])
    with ExitStack() as server:
        server.enter_context(team_server(port, tmp_path / "team"))
        refused = cli(
            "rollback", "--model", "m", code=1, embedded=True, **team | {"PREFECT_PROFILE": "stranger"}
        ).stderr
        assert f'(from the profile "stranger" in {profiles}) refused the credentials' in refused
        with schedule(**team) as served:
            served.api = api
            killed = served.reach("PENDING")
        with schedule(**team) as served:
            served.api = api
            run = served.reach("PENDING", after=[killed])
            assert served.state(killed) == "Crashed"
            process = wait_for(lambda: processes_of(home, run))[0]
            wait_for(lambda: served.state(run) == "Running", PATIENCE)
            process.suspend()
            server.close()
            served.says("Waiting  Prefect at ")
            server.enter_context(team_server(port, tmp_path / "team"))
            served.says("Serving  ")
            process.resume()
            served.says("Launched  ")
            assert served.state(run) == "Launched"
    assert "hunter2" not in served.log.read_text()
    assert not (home / "prefect").exists()


@pytest.fixture
def ticks(home):
    from prefect.client.orchestration import get_client

    from churn_core.deployments.ticks import Ticks

    with get_client(sync_client=True) as client:
        ticks = Ticks(client, "m.toml", home, None, print)
        yield ticks
        ticks.kill()


def deploy(ticks, model):
    from churn_core.config import ScheduleSettings
    from churn_core.deployments.scheduling import _deploy, make_schedule

    return _deploy(ticks.client, model, "m.toml", make_schedule(ScheduleSettings(interval="7d")))


def test_another_homes_run_blocks_ticks_only_while_it_lives(ticks, home, monkeypatch):
    from prefect.states import Scheduled

    client, deployment = ticks.client, deploy(ticks, "two-homes")

    def tick():
        return client.create_flow_run_from_deployment(deployment, state=Scheduled()).id

    def state(run):
        return client.read_flow_run(run).state_name

    first = tick()
    ticks.poll(deployment)
    psutil.Process(ticks.current[1].pid).suspend()
    copy = shutil.copytree(home, home.with_name("copy"))
    monkeypatch.setenv("DECHURN_HOME", str(copy))
    theirs = replace(ticks, folder=copy, current=None, others={})
    second = tick()
    theirs.poll(deployment)
    assert (state(first), state(second)) == ("Pending", "Scheduled")  # it cannot tell yet

    def seen_alive():
        ticks._follow()
        theirs.poll(deployment)
        return state(second) == "Cancelled"

    wait_for(seen_alive)
    ticks.kill()
    third = tick()
    monkeypatch.setattr("churn_core.deployments.ticks.SILENT_SECONDS", 0)
    theirs.poll(deployment)
    theirs.kill()
    assert state(first) == "Crashed"
    assert theirs.current[0] == third


def test_a_restart_does_not_put_off_the_next_tick(ticks):
    first, second = (ticks.client.read_deployment(deploy(ticks, "weekly")).schedules[0].schedule for _ in range(2))
    assert first.anchor_date == second.anchor_date
