"""Data and ways to run dechurn, for all tests."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

BIN = Path(sys.executable).parent
DECHURN = [str(BIN / "dechurn")]
TRAIN = ["--target", "label", "--model", "m", "--id", "id", "--add", "*"]
ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"


def real_data(name):
    path = SHARED_DATA / name
    if not path.exists():
        pytest.skip(f"needs {name} in ../shared/data")
    return path


def customers(rows, seed=0):
    """A table with every kind of column. `usage` is the strongest feature."""
    rng = np.random.default_rng(seed)
    age, spend, usage, noise = rng.normal(size=(4, rows))
    plan = rng.choice(["basic", "plus", "pro"], rows)
    signal = age + 0.7 * spend + 1.5 * usage + (plan == "pro") + 0.7 * noise
    return pd.DataFrame(
        {
            "id": [f"c{seed}-{number:06}" for number in range(rows)],
            "age": np.round(40 + 10 * age).astype(int),
            "spend": np.where(rng.random(rows) < 0.1, np.nan, np.round(100 + 20 * spend, 2)),
            "plan": plan,
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) // 10, unit="D"),
            "usage": np.round(usage, 4),
            "label": np.where(signal > 0.3, "stay", "leave"),
        }
    )


def flattened(findings):
    """The findings of an outcome, a verdict or a list, each followed by its details."""
    for each in getattr(findings, "findings", findings):
        yield each
        yield from flattened(each.details)


def codes(findings):
    return [each.code for each in flattened(findings)]


def figures(findings, code):
    """The figures of the first finding that has this code."""
    assert code in codes(findings), codes(findings)
    return next(each.figures for each in flattened(findings) if each.code == code)


def train(data, **settings):
    """Run the train flow in this process, with tiny chains, on every column."""
    from churn_core.config import TrainSettings
    from churn_core.flows.train import train as flow

    defaults = {"target": "label", "model": "m", "id": "id", "chains": 0, "steps": 3, "add": ["*"]}
    paths = {name: str(value) for name, value in settings.items() if isinstance(value, Path)}
    return flow(TrainSettings(data=str(data), **(defaults | settings | paths)))


def load(version=None, model="m"):
    from churn_core.registry.connection import open_store
    from churn_core.registry.loading import load_version
    from churn_core.registry.registered_model import Registry

    with open_store() as store:
        return load_version(Registry(store, model), version)


def environment(embedded=False, **extra):
    """With `embedded`, the command starts its own Prefect server, as it does for a user."""
    hidden = ("PREFECT_API_URL", "PREFECT_HOME") if embedded else ()
    return (
        {name: value for name, value in os.environ.items() if name not in hidden}
        | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        | extra
    )


def cli(*arguments, code=0, embedded=False, **extra):
    """Run the installed command in a new process."""
    done = subprocess.run(
        [*DECHURN, *map(str, arguments)],
        env=environment(embedded, **extra),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == code, done.stderr + done.stdout
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def run_blocks(page, *languages):
    """Run a page's code blocks in order. Setting up, and commands that run until stopped, have tests of their own."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    script = "".join(
        code if kind == "sh" else f"python - <<'END'\n{code}END\n" for kind, code in blocks if kind in languages
    )
    script = re.sub(
        r"(?m)^(python run\.py|source \.venv|pip install|dechurn (ui|schedule)|mlflow models serve).*$", "", script
    )
    done = subprocess.run(["bash", "-ec", script], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def address(log, name):
    """Of a UI, once `dechurn ui` has printed it."""
    return wait_for(lambda: re.search(rf"{name}: +(\S+)", Path(log).read_text()))[1]


def processes_of(home, command=""):
    """Live processes, other than this one, that were started with this home."""
    found = []
    for process in psutil.process_iter():
        try:
            ours = process.environ().get("DECHURN_HOME") == str(home) and command in " ".join(process.cmdline())
            if ours and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
        except psutil.Error:
            continue
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(*command, env, log):
    """A long-lived process in a group of its own, which is killed afterwards."""
    with Path(log).open("w") as output:
        arguments = list(map(str, command))
        process = subprocess.Popen(arguments, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def ask_prefect(api, path, **body):
    return httpx.post(api + path, json=body, trust_env=False, timeout=30).raise_for_status().json()


def latest_artifact(key):
    chosen = {"artifacts": {"key": {"any_": [key]}}, "sort": "CREATED_DESC"}
    return ask_prefect(os.environ["PREFECT_API_URL"], "/artifacts/filter", **chosen)[0]


def history(model="m"):
    from churn_core.registry.connection import open_store
    from churn_core.registry.history import History

    with open_store() as store:
        return History(store, model).entries()


@contextmanager
def browser_page(width=1440, height=900):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
        page.set_default_timeout(60_000)
        yield page
        browser.close()
