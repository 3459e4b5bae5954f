"""The commands of the README, the tutorial and the Python guide run, and do what those pages say."""

import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, history, run_blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def decisions(model):
    return [(entry.decision, entry.version) for entry in history(model)]


def test_the_command_reference_is_current():
    assert (
        runpy.run_path(ROOT / "scripts" / "cli_reference.py")["reference"]() == (ROOT / "docs" / "cli.md").read_text()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"(?m)^\| \[[^]]+\]\((?:docs/)?([^)]+)\) \|", (ROOT / "README.md").read_text())
    assert sorted(map(str.lower, listed)) == [page.name for page in PAGES[1:]]


@pytest.mark.slow
def test_the_readme_runs(home):
    run_blocks(ROOT / "README.md", "sh")
    assert decisions("loans") == [("launched", 1), ("promoted", 2)]
    assert {file.name for file in Path("out").iterdir()} == {"model.skops", "manifest.json"}
    assert pd.read_csv("decisions.csv")["reason_3"].notna().any()


@pytest.mark.slow
def test_the_tutorial_runs(home):
    run_blocks(ROOT / "docs" / "tutorial.md", "sh", "python")
    assert decisions("loans") == [
        ("adopted", 1),
        ("promoted", 2),
        ("needs-labels", None),
        ("promoted", 3),
        ("held", None),
        ("rolled-back", 2),
    ]
    _, retrain, _, _, new_cutoff, _ = history("loans")
    assert retrain.metrics["churn"] < retrain.metrics["plain_churn"] / 2
    assert retrain.metrics["losses"] > retrain.metrics["wins"]  # the page explains why
    assert "recall-falls" in [warning.code for warning in new_cutoff.warnings]
    assert len(pd.read_csv("predictions.csv")) == len(pd.read_csv("pool.csv"))


@pytest.mark.slow
def test_the_python_guide_runs(home):
    run_blocks(ROOT / "docs" / "python.md", "sh", "python")
    assert decisions("risk") == [("launched", 1), ("promoted", 2)]
    retrain = history("risk")[-1]
    assert retrain.metrics["churn"] < retrain.metrics["plain_churn"] / 2
    assert decisions("loans") == [("launched", 1)]
