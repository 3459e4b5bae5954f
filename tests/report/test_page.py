"""Every kind of report, in a browser, at a desktop's width and at a phone's."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import noisy
from support import browser_page, customers, train

from churn_core.comparison import compare
from churn_core.config import BacktestSettings, CompareSettings, ReviewSettings
from churn_core.flows.backtest import backtest
from churn_core.flows.manage import rollback
from churn_core.flows.review import review
from churn_core.outcome import finite
from churn_core.report.backtest import backtest_page
from churn_core.report.benchmark import benchmark_page
from churn_core.report.pages import comparison_page
from churn_core.studies.summary import summarize

pytestmark = pytest.mark.slow

SCREENS = [{"width": 1280, "height": 720}, {"width": 375, "height": 667}]
TRAP = "<img src=x onerror=\"document.title='owned'\">"
PLOTS = [
    "Churn at each cut-off",
    "Calibration: the share that came true",
    "Accuracy against churn, in validation",
    "Improvement in accuracy (higher is better)",
]
EXPLAINED = {r"(?<!dechurn )\bdiffs?\b": "Diff", "WLR": "WLR", "cross-fitted": "Cross-fitted", r"\bp = ": "p"}
FIRST_SCREEN = """[...document.querySelectorAll('#facts, header, #next li')]
    .filter(each => each.getBoundingClientRect().bottom <= innerHeight).map(each => each.innerText).join('\\n')"""
# Lays each plot out as a document of its own, and gives its legend's box and colours.
LEGENDS = """[...document.images].flatMap(image => {
    const holder = document.body.appendChild(document.createElement('div'));
    holder.innerHTML = atob(image.src.split(',')[1]);
    const box = part => holder.querySelector(part)?.getBoundingClientRect();
    const [whole, axes, legend] = ['svg', '#axes_1', '#legend_1'].map(box), entries = [];
    for (const text of holder.querySelectorAll('#legend_1 > [id^=text]')) {
        const name = [...text.childNodes].find(node => node.nodeType == Node.COMMENT_NODE).data.trim();
        entries.push([name, text.previousElementSibling.innerHTML.match(/(?:stroke|fill): (#\\w+)/)[1]]);
    }
    const clear = legend && legend.top >= axes.bottom && legend.bottom <= whole.bottom
        && legend.left >= whole.left && legend.right <= whole.right;
    holder.remove();
    return legend ? [{title: image.alt, clear, entries}] : [];
})"""
SAME = dict.fromkeys(["the new model", "new model before its refit"], "new model")
SAME["retrain every time"] = "plain retrain"


def read(page, path, *first_screen):
    """Check what every report must do, and return its text."""
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(path).resolve().as_uri())
    for screen in SCREENS:
        page.set_viewport_size(screen)
        seen = page.evaluate(FIRST_SCREEN)
        assert re.match(r"As of \d{4}-\d\d-\d\d \d\d:\d\d UTC", seen)
        assert [said for said in (*first_screen, page.inner_text("#next li:last-child")) if said not in seen] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]
    assert page.title() == page.inner_text("h1")
    assert not re.search(r"--\w|dechurn \w", page.inner_text("header"))
    assert all(url.startswith(("file:", "data:")) for url in requests)

    legends, meanings = page.evaluate(LEGENDS), {}
    assert [legend["title"] for legend in legends if not legend["clear"]] == []
    for name, colour in (entry for legend in legends for entry in legend["entries"]):
        meanings.setdefault(colour, set()).add(SAME.get(name, name))
    meanings.pop("#111111", None)  # marks of reference, which differ in shape
    assert [names for names in meanings.values() if len(names) > 1] == []

    text, terms = page.inner_text("body"), page.locator("dt").all_inner_texts()
    assert [term for used, term in EXPLAINED.items() if re.search(used, text) and term not in terms] == []
    assert not re.search("BTC|BEC|flip matrix| -> |Schema", text)
    assert str(Path.cwd()) not in text
    return text


def test_each_decisions_report_says_what_happened_and_what_to_do(home, client):
    table = customers(3000).rename(columns={"usage": TRAP}).replace({"stay": TRAP, "pro": TRAP})
    table[:1500].drop(columns=TRAP).to_csv("a.csv", index=False)
    table.to_csv("b.csv", index=False)
    launched, promoted = train("a.csv", chains=2), train("b.csv", chains=2, segment=["plan"])
    skipped = train("b.csv", chains=2, segment=["plan"])
    held = train("b.csv", operator="carry", alpha=0.7, threshold=0.3, positive="leave")
    rejected = train("b.csv", operator="none", drop=["age"], max_churn=0.01)
    train("b.csv", operator="none", promote="always")
    rollback("m")
    fourth = train("b.csv", operator="carry", promote="always")
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(promoted.run_id)]

    with browser_page() as page:
        read(page, launched.report, "Launched: m version 1", "a.csv, 1,500 rows", "its accuracy is", "dechurn predict")
        text = read(page, promoted.report, "Promoted: m version 2 is the champion.", "Good:", "--model m --to 1")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0 && image.alt)") == PLOTS
        for said in (TRAP, "old champion (v1)", "What p means", "Their churn need not be", "column added"):
            assert said in text
        read(page, skipped.report, "Skipped:", "b.csv", "those of an earlier run", "--force")
        choices = ("Keep version 2", "--promote unless-worse", f"dechurn promote --model m --run {held.run_id[:8]}")
        text = read(page, held.report, "Held:", "b.csv, 3,000 rows", "Unproven:", *choices)
        assert "70% the old model's" in text and "column added" not in text
        assert "a change of policy" in page.inner_text("#warning")
        read(page, rejected.report, "Rejected:", "Not good:", "rows flip", "Keep version 2")
        text = read(page, fourth.report, "Promoted: m version 4", "Unproven:", "--to 2")
        assert "Version 3 was rolled back." in text and "\n4\t2\t" in text


def test_a_trials_reports_lead_from_the_sheet_to_the_verdict(home, months):
    pool = customers(1500, seed=1)
    pool.drop(columns="label").to_csv("pool.csv", index=False)
    pool.to_csv("late.csv", index=False)
    train(months[0])
    waiting = train(months[1], eval="pool.csv", operator="none")
    with browser_page() as page:
        sheet = ("dechurn diffs --model m --output sheet.csv", "dechurn review sheet.csv --model m")
        read(page, waiting.report, "Needs labels:", "1,500 rows of pool.csv", "No verdict yet", *sheet)
    reviewed = review(ReviewSettings(file=str(Path("late.csv").resolve()), model="m"))
    with browser_page() as page:
        text = read(page, reviewed.report, "Promoted:", "late.csv", "april.csv", "pool.csv", "Good:")
        assert f"by run {waiting.run_id[:8]}" in text


def test_a_comparison_a_backtest_and_a_benchmark_do_the_same(home):
    rng = np.random.default_rng(0)
    old = rng.beta(1, 5, 4000)
    labels = pd.Series(np.where(rng.random(4000) < old, "1", "0")).where(old < 0.15)
    verdict = compare(old, np.clip(old + rng.normal(0, 0.03, 4000), 0, 1), labels, threshold=0.15)
    given = CompareSettings(old="https://u:hunter22@h/a/p.csv", new="https://h/b/p.csv?token=hunter33", labels="l.csv")
    given = given.model_copy(update={"new_query": "select p from second"})
    Path("compare.html").write_text(comparison_page(verdict, given.old, given.new, given).html(), encoding="utf-8")

    X, y = noisy(1500, 0, 0)
    X.assign(label=y).to_parquet("past.parquet")
    replayed = backtest(BacktestSettings(data="past.parquet", target="label", periods=5, chains=0, workers=1))
    Path("backtest.html").write_text(backtest_page(replayed).html(), encoding="utf-8")

    case = {"dataset": "nomao", "learner": "svm", "split": 0, "params": {}, "wins": 9, "losses": 5, "accuracy": 0.6}
    runs = [case | {"method": m, "churn": c, "anchor_accuracy": 0.6} for m, c in (("baseline", 0.1), ("rcp", 0.07))]
    Path("benchmark.html").write_text(benchmark_page(finite(summarize(runs) | {"theory": []})).html(), encoding="utf-8")

    with browser_page() as page:
        text = read(page, "compare.html", "predictions change", "l.csv", "No verdict is possible", "--accept-one-sided")
        assert "recall*\t0.0%" in text and "Those are one-sided" in text
        assert "select p from second" in text and "row (first is 1)\tprobability of" in text
        assert "hunter" not in page.content()
        read(page, "backtest.html", "Backtest:", "past.parquet, 1,500 rows", replayed["config"].strip())
        assert [len(legend["entries"]) > 3 for legend in page.evaluate(LEGENDS)] == [True] * 7
        read(page, "benchmark.html", "prevents 30% of", "nomao", "dechurn backtest")
