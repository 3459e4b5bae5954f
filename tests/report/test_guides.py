"""The guides to reports, the backtest and `compare` run, and print what they show."""

import re
from pathlib import Path

import pytest
from reading import Report
from support import ROOT, history, run_blocks

pytestmark = pytest.mark.slow


def followed(name):
    """Run a guide, and return the rows of the output that it shows, each split into its cells."""
    page = ROOT / "docs" / name
    run_blocks(page, "sh", "python")
    blocks = re.findall(r"```text\n(.*?)```", page.read_text(), re.DOTALL)
    return [[re.split(r" {2,}", line.strip()) for line in block.splitlines() if line] for block in blocks]


def report(name):
    return Report(Path(name).read_text(encoding="utf-8"))


def test_the_guide_to_reports(home):
    (shown,) = followed("reports.md")
    first, second = history("loans")
    assert (first.decision, second.decision, second.ground) == ("launched", "promoted", "better")
    assert second.metrics["losses"] > second.metrics["wins"] and 0.25 < second.metrics["churn_ratio"] < 0.4
    assert shown[0][0] in report("report.html").sentences
    assert "Across versions" in report("report.html").tables


def test_the_guide_to_the_backtest(home):
    _, bars, config = followed("backtest.md")
    page = report("backtest.html")
    verdicts = [row[:2] for row in page.tables["Which policies meet the bars"][2:]]
    assert verdicts == [row[:2] for row in bars[2:]] and [verdict for _, verdict in verdicts] == ["no", "no", "yes"]
    assert f"Put this in your config file: {' '.join(row[0] for row in config[1:])}" in page.sentences


def test_the_guide_to_compare(home):
    _, files = followed("compare.md")
    versions = report("versions.html")
    assert "Unproven: the two models are too close to tell which is better." in versions.sentences
    assert "Approval rates by region" in versions.tables and "Cut-off: 0.15" in versions.facts
    unmatched = "Left out, with no match by id: 40.0% of the old predictions (4,000 of 10,000)."
    assert [unmatched] in files and unmatched in report("files.html").sentences
    assert len(history("loans")) == 2
