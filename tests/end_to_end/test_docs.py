"""The docs' commands run. Those of the README run from a wheel, in .ci/check-environments."""

import re
import runpy

import pytest
from support import ROOT, history, run_blocks

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_command_reference_is_current():
    assert (
        runpy.run_path(ROOT / "scripts" / "cli_reference.py")["reference"]() == (ROOT / "docs" / "cli.md").read_text()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
def test_the_tutorial_runs(home):
    run_blocks(ROOT / "docs" / "tutorial.md", "sh", "python")
    decisions = ["adopted", "promoted", "needs-labels", "promoted", "held", "rolled-back"]
    assert [entry.decision for entry in history("loans")] == decisions
