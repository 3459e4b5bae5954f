import numpy as np
import pytest
from samples import evidence
from scipy.stats import binomtest
from support import codes, figures

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import Context, decide
from churn_core.evidence.metrics import ACCURACY
from churn_core.findings import finding
from churn_core.report.wording import reason_of


@pytest.mark.parametrize(
    ("wins", "losses", "promote", "decision"),
    [
        (59, 41, "better", "promoted"),
        (58, 42, "better", "held"),
        (42, 58, "better", "held"),
        (41, 59, "better", "rejected"),
        (0, 0, "better", "held"),
        (5, 0, "better", "promoted"),
        (0, 50, "always", "promoted"),
        (50, 0, "never", "held"),
    ],
)
def test_gate(wins, losses, promote, decision):
    assert decide(evidence(wins, losses), promote).decision == decision


@pytest.mark.parametrize(
    ("wins", "losses", "unanswered", "outlook"),
    [
        (12, 8, None, "about 248 more labelled changed predictions."),  # WLR 1.5 needs 268
        (12, 8, 300, "about 248 more labelled changed predictions."),
        (12, 8, 40, "about 248 more labelled changed predictions, and the pool has only 40 more."),
        (12, 8, 0, "and the pool has no more."),
        (8, 12, None, "The candidate is behind, so more labels are unlikely to show a gain."),
        (8, 8, None, "Neither model is ahead, so more labels are unlikely to show a gain."),
    ],
)
def test_a_hold_says_whether_more_labels_could_prove_a_gain(wins, losses, unanswered, outlook):
    assert reason_of(decide(evidence(wins, losses), context=Context(unanswered=unanswered)).findings).endswith(outlook)


def test_on_labelled_rows_it_counts_the_rows_that_would_take():
    pair = Comparison.of(list("aba"), list("baa"), list("bba"), count=[12, 8, 980])
    verdict = decide(pair.test(), comparison=pair)
    assert verdict.metrics["more_rows_needed"] == 12_000  # 248 diffs, at one in 50 rows
    assert figures(verdict, "too-close")["labelled_rows"] == 1000


def test_not_worse_promotes_a_tie_only_when_the_margin_is_ruled_out():
    tie = np.repeat([1, -1], 10)
    assert [decide(ACCURACY.test(tie, rows, 0.005), "not-worse").decision for rows in (500, 5000)] == [
        "held",
        "promoted",
    ]


@pytest.mark.parametrize(
    ("wins", "losses", "promote"), [(3, 3, "not-worse"), (30, 31, "not-worse"), (2, 30, "better"), (30, 2, "better")]
)
def test_the_deciding_p_value_is_the_reasons_and_p_value_is_always_for_better(wins, losses, promote):
    verdict = decide(evidence(wins, losses, rows=950, margin=0.01), promote)
    assert f"(p = {verdict.metrics['deciding_p_value']:.2g})" in reason_of(verdict.findings)
    assert verdict.metrics["p_value"] == pytest.approx(binomtest(wins, wins + losses, alternative="greater").pvalue)
    assert decide(evidence(wins, losses), "always").metrics["deciding_p_value"] is None


@pytest.mark.parametrize(
    ("wins", "losses", "decision"), [(20, 20, "promoted"), (41, 59, "rejected"), (42, 58, "promoted"), (5, 5, "held")]
)
def test_unless_worse_promotes_what_is_not_shown_worse_and_claims_no_win(wins, losses, decision):
    verdict = decide(evidence(wins, losses), "unless-worse")
    assert verdict.decision == decision
    assert decision != "promoted" or (verdict.ground == "routine" and "win" not in reason_of(verdict.findings))


def test_broken_data_blocks_every_gate_but_always():
    broken = Context(faults=[finding("column-empty", column="age")])
    verdicts = [
        decide(evidence(90, 10), gate, context=broken) for gate in ("unless-worse", "better", "not-worse", "always")
    ]
    assert [each.decision for each in verdicts] == ["rejected", "rejected", "rejected", "promoted"]
    assert all(figures(each, "column-empty") == {"column": "age"} for each in verdicts)


def test_a_doubt_holds_a_routine_retrain():
    verdict = decide(evidence(20, 20), "unless-worse", context=Context(doubt=finding("few-new-rows")))
    assert (verdict.decision, codes(verdict)) == ("held", ["doubt", "few-new-rows"])


def test_a_repeated_try_needs_more_than_the_first():
    assert decide(evidence(59, 41)).decision == "promoted"
    second = decide(evidence(59, 41), context=Context(attempt=2))
    assert (second.decision, round(figures(second, "repeated-try")["level"], 3)) == ("held", 0.015)
    assert decide(evidence(62, 38), context=Context(attempt=2)).decision == "promoted"
