"""The docs' commands run, and what one release stores, it opens."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support import environment, history

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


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


def test_the_command_reference_is_current():
    assert (
        runpy.run_path(ROOT / "scripts" / "cli_reference.py")["reference"]() == (ROOT / "docs" / "cli.md").read_text()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
def test_the_readmes_commands_run(home):
    run_blocks(ROOT / "README.md", "sh")
    assert [entry.decision for entry in history("loans")] == ["launched", "promoted"]


@pytest.mark.slow
def test_the_tutorial_runs(home):
    run_blocks(ROOT / "docs" / "tutorial.md", "sh", "python")
    decisions = ["adopted", "promoted", "needs-labels", "promoted", "rolled-back"]
    assert [entry.decision for entry in history("loans")] == decisions


@pytest.mark.slow
def test_a_sample_home_opens_whole(home, tmp_path):
    for action in ("build", "check"):
        command = [sys.executable, ROOT / "scripts" / "sample_home.py", action, tmp_path / "sample"]
        done = subprocess.run(command, env=environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
