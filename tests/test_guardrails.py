from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import browser_page, customers, load, train

from churn_core.config import GateOptions
from churn_core.errors import InputError
from churn_core.evidence.gate import decide
from churn_core.evidence.guardrails import check_limits, check_segments
from churn_core.evidence.segments import hotspots, segment_names
from churn_core.evidence.wear import sketch, uses, wear_note
from churn_core.evidence.weighing import votes_of, weigh_once

# 200 rows: 40 wins in the north, 10 losses of the rare class in the south, and a tiny island.
KINDS = [
    ("a", "a", "a", "north"),
    ("b", "a", "a", "north"),
    ("b", "a", "b", "south"),
    ("b", "b", "b", "south"),
    ("a", "a", "a", "isle"),
]
ROWS = pd.DataFrame(np.repeat(KINDS, [115, 40, 10, 30, 5], axis=0), columns=["old", "new", "label", "segment:region"])
ROWS["id"] = [f"r{number}" for number in range(200)]


def verdict(promote="better", **limits):
    checks = list(check_limits(ROWS, "ab", GateOptions(**limits)))
    return decide(weigh_once(votes_of(ROWS), 200, 0.005), promote, checks)


@pytest.mark.parametrize(
    ("passing", "failing", "named"),
    [
        (
            {"max_churn": 0.25},
            {"max_churn": 0.24},
            '--max-churn 0.24 failed: 50 of 200 rows flip (25.00%); see rows "r115"',
        ),
        ({"max_flip": ["a->b=0"]}, {"max_flip": ["b->a=0.2"]}, 'flip from "b" to "a"'),
        (
            {"min_recall": ["0.75"]},
            {"min_recall": ["0.5", "b=0.8"]},
            '75.0% (the champion\'s is 100.0%); see rows "r155"',
        ),
        ({"max_segment_churn": 0.26}, {"max_segment_churn": 0.25}, 'region = "north"'),
    ],
)
def test_a_refusal_names_the_rule_and_the_rows(passing, failing, named):
    assert verdict(**passing).decision == "promoted"
    assert verdict(**failing).decision == verdict("always", **failing).decision == "rejected"
    assert named in verdict(**failing).reason


def test_a_segment_may_not_get_worse_and_a_thin_one_is_undecided():
    assert [check.status for check in check_segments(ROWS)] == ["undecided", "passed", "failed"]


def test_a_rule_for_an_unknown_class_is_refused():
    with pytest.raises(InputError, match='class "c"'):
        verdict(min_recall=["c=0.5"])


def test_not_worse_promotes_a_tie_only_when_the_margin_is_ruled_out():
    tie = np.repeat([1, -1], 10)
    assert [decide(weigh_once(tie, rows, 0.005), "not-worse").decision for rows in (500, 5000)] == ["held", "promoted"]


def test_hotspots_find_a_planted_segment_and_nothing_in_noise():
    rng, table = np.random.default_rng(0), customers(4000)[["plan", "spend", "joined"]]
    assert not hotspots(table, rng.random(4000) < 0.05)
    (spot,) = hotspots(table, rng.random(4000) < np.where(table["plan"] == "pro", 0.15, 0.03))
    assert (spot.column, spot.segment) == ("plan", "pro")
    assert list(segment_names(pd.Series(np.arange(100.0))).unique()) == ["0 to 24", "25 to 49", "50 to 74", "75 to 99"]


def test_an_evaluation_set_is_recognized_as_it_grows():
    hashes = np.random.default_rng(0).integers(2**63, size=3000).astype(np.uint64)
    assert uses(sketch(hashes[:1100]), [sketch(hashes[:1000]), sketch(hashes[2000:])]) == 2
    assert not wear_note(2)
    assert "wearing out" in wear_note(5)[0]


def test_rows_that_must_not_flip_block_a_promotion(home, months):
    train(months[0])
    pd.read_csv(months[1])[["id"]][:40].to_csv("pinned.csv", index=False)
    blocked = train(months[1], must_not_flip="pinned.csv", segment=["plan"])
    assert blocked.decision == "rejected"
    assert train(months[1]).metrics["eval_uses"] == 2
    rows = customers(3000)[:40]
    assert blocked.checks[-1].rows == list(rows["id"][load(1).model.predict(rows) != load(2).model.predict(rows)])


@pytest.mark.slow
def test_the_report_is_one_safe_page_that_fits_a_phone(home, client):
    trap = "<img src=x onerror=\"document.title='owned'\">"
    table = customers(3000).rename(columns={"usage": trap}).replace({"stay": trap, "pro": trap})
    table[:1500].drop(columns=trap).to_csv("a.csv", index=False)
    table.to_csv("b.csv", index=False)
    train("a.csv")
    outcome = train("b.csv", chains=2, segment=["plan"])
    assert "report.html" in [artifact.path for artifact in client.list_artifacts(outcome.run_id)]
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(Path(outcome.report).as_uri())
            assert page.title() == page.inner_text("h1") == "Promoted: m version 2 is the champion."
            assert trap in page.inner_text("body")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    assert all(url.startswith(("file:", "data:")) for url in requests)
