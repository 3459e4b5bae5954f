"""What each release stored and documented still works. The release itself, from git history, says what is right."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import BIN, ROOT, environment, history, run_blocks

RELEASES = [
    "fe69671",
    "3fa0bd5",
]
USER = Path(__file__).with_name("user.py")
NEW_EACH_RUN = ("run_id", "report")
FLAGS = """
from typer.main import get_command
from churn_core.deployments.cli import app
for name, command in get_command(app).commands.items():
    print(*(f"{name} {flag}" for parameter in command.params for flag in parameter.opts), sep="\\n")
"""

# A server that has not imported dechurn loads the release's version and today's, each with its own code.
SIDE_BY_SIDE = """
import json, sys, mlflow.pyfunc, pandas as pd
models = {version: mlflow.pyfunc.load_model(f"models:/lightgbm/{version}") for version in sys.argv[1:]}
assert "artifacts" in sys.modules["churn_core"].__file__
print(json.dumps({version: model.predict(pd.read_csv("pool.csv")).tolist() for version, model in models.items()}))
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=RELEASES)
def source(request, tmp_path_factory):
    """A release's files."""
    folder = tmp_path_factory.mktemp(request.param)
    archive = subprocess.run(["git", "-C", ROOT, "archive", request.param], capture_output=True)
    if archive.returncode and not os.environ.get("CI"):
        pytest.skip(f"needs commit {request.param} in git history")
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    return folder


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory):
    """A release's programs. Its libraries are borrowed by path, which leaves out the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    next(folder.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run([folder / "bin" / "pip", "install", "-q", "--no-deps", "--ignore-installed", source], check=True)
    where = [folder / "bin" / "python", "-P", "-c", "import churn_core; print(churn_core.__file__)"]
    assert subprocess.check_output(where, text=True).startswith(str(folder))
    return folder / "bin"


def play(programs, folder, *words):
    env = environment(DECHURN_HOME=str(folder / "home"), PYTHONPATH=str(ROOT / "tests"))
    done = subprocess.run([programs / "python", USER, *words], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def differences(then, now, path=""):
    """Where `now` lacks or alters something of `then`. It may have further fields and notes."""
    if path.endswith("/notes"):
        yield from (f"{path}: {note} is gone" for note in then if note not in now)
    elif path == "/compare/reason":  # the advice after its first sentence may be put better
        yield from differences(then.partition(". ")[0], now.partition(". ")[0], f"{path}/finding")
    elif path == "/review/reason":  # a new decision may be put better, but it has the same verdict and p-value
        yield from differences(*(re.findall(r"^[^:]+|p = [\d.]+", each) for each in (then, now)), f"{path}/finding")
    elif re.fullmatch(r"/diffs/power|/\w+/next_steps/\d+/text", path):  # so may advice. Its commands stay.
        yield from [] if now else [f"{path} is empty"]
    elif isinstance(then, dict) and isinstance(now, dict):
        yield from (f"{path}/{key} is gone" for key in then.keys() - now.keys())
        for key in (then.keys() & now.keys()) - set(() if "history" in path else NEW_EACH_RUN):
            yield from differences(then[key], now[key], f"{path}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for number, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{path}/{number}")
    elif now != (pytest.approx(then, rel=1e-6, abs=1e-9) if isinstance(then, float) else then):
        yield f"{path}: {str(then)[:200]} became {str(now)[:200]}"


def test_what_a_release_stored_opens_whole_and_trains_on(installed, tmp_path, empty_store):
    """Today's release gets a backup, restored to another place."""
    folder, backup = tmp_path / "user", tmp_path / "restored"
    folder.mkdir()
    play(installed, folder, "store")
    shutil.copytree(folder, backup)
    play(installed, folder, "use", tmp_path / "then.json")
    shutil.rmtree(folder)
    play(BIN, backup, "use", tmp_path / "now.json")
    assert not folder.exists()

    then = json.loads((tmp_path / "then.json").read_text().replace(str(folder), str(backup)))
    now = json.loads((tmp_path / "now.json").read_text())
    assert [then["review"]["version"], then["rolled-back data"], then["unchanged data"]] == [4, "skipped", "skipped"]
    assert list(differences(then, now))[:20] == []

    env = environment(MLFLOW_TRACKING_URI=f"sqlite:///{backup}/home/mlflow.db")
    served = [
        json.loads(subprocess.check_output([sys.executable, "-Pc", SIDE_BY_SIDE, *order], cwd=backup, env=env))
        for order in ("12", "21")
    ]
    assert served[0] == served[1] and served[0]["1"] == then["versions"]["lightgbm 1"][0] != served[0]["2"]


def test_its_commands_and_flags_still_exist(installed):
    then, now = (set(subprocess.check_output([at / "python", "-Pc", FLAGS]).splitlines()) for at in (installed, BIN))
    assert b"train --operator" in then
    assert then - now == set()


def test_its_tutorial_still_runs_after_the_upgrade_steps(source, home):
    page = source / "docs" / "tutorial.md"
    page.write_text(re.sub(r"(?m)^dechurn train ", "dechurn train --add '*' ", text := page.read_text()))
    run_blocks(page, "sh", "python")
    decisions = ["adopted", "promoted", "needs-labels", "promoted", *["held"] * ("--promote never" in text)]
    assert [entry.decision for entry in history("loans")] == [*decisions, "rolled-back"]


def test_its_documented_python_still_runs(source, home):
    page = (source / "docs" / "python.md").read_text()
    files = "import os, pandas as pd; os.system('dechurn examples')\n" + "".join(
        f"X{name} = pd.read_csv('{file}.csv', index_col='loan_id'); y{name} = X{name}.pop('outcome')\n"
        for name, file in (("_march", "march"), ("_april", "april"), ("", "holdout"))
    )
    files += "from lightgbm import LGBMClassifier; frame = X_march.iloc[:600, :6].assign(label=y_march)\n"
    names = "".join(
        f"from churn_core.flows.{module} import {flow}\n"
        f"assert set({words.removesuffix(', **settings').split(', ')}) <= set({flow}.parameters.properties)\n"
        for modules, flows in re.findall(r"(?m)^\| (`[\w`, ]*) \| (.*) \|$", page)
        for flow, words in re.findall(r"(\w+)\((.*?)\)", flows)
        for module in [flow if flow in modules else modules.strip("`")]
    )
    assert "rollback" in names
    script = files + "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)) + names
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [entry.decision for entry in history("loans")] == ["launched"]
