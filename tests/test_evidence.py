import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from churn_core.evidence.comparison import Comparison, smooth_churn
from churn_core.evidence.gate import decide
from churn_core.evidence.significance import WinLoss, diffs_needed, min_wins, true_wlr_needed
from churn_core.evidence.weighing import weigh_once

quick = settings(max_examples=60, derandomize=True, deadline=None)


def evidence(wins, losses, rows=1000, margin=0.005):
    return weigh_once(np.repeat([1, -1], [wins, losses]), rows, margin)


@pytest.mark.parametrize(
    ("diffs", "wins", "true_wlr"), [(10, 9, 26.195), (100, 59, 1.972), (1000, 527, 1.234), (10000, 5083, 1.068)]
)
def test_planning_figures_match_table_1(diffs, wins, true_wlr):
    assert min_wins(diffs) == wins
    assert true_wlr_needed(diffs) == pytest.approx(true_wlr, abs=0.001)


@pytest.mark.parametrize(("wlr", "p_win"), [(1.24, 0.265), (1.40, 0.492), (1.70, 0.825), (0.95, 0.025)])
def test_p_win_matches_table_3(wlr, p_win):
    assert WinLoss(round(wlr * 100), 100).p_win == pytest.approx(p_win, abs=0.012)  # the paper rounds its WLR


@pytest.mark.parametrize(("wlr", "diffs"), [(1.24, 946), (1.5, 268), (2, 98)])
def test_sample_size_for_95_percent_power(wlr, diffs):
    assert diffs_needed(wlr / (1 + wlr)) == diffs


@quick
@given(st.integers(0, 3000), st.integers(1, 3000))
def test_p_value_is_scipys_one_sided_test(wins, losses):
    expected = binomtest(wins, wins + losses, alternative="greater").pvalue
    assert WinLoss(wins, losses).p_value == pytest.approx(expected, rel=1e-8, abs=1e-250)


@quick
@given(st.integers(5, 50_000))
def test_min_wins_is_the_first_count_that_passes(diffs):
    wins = min_wins(diffs)
    assert WinLoss(wins, diffs - wins).p_value <= 0.05 < WinLoss(wins - 1, diffs - wins + 1).p_value


def test_four_diffs_can_never_pass():
    assert min_wins(4) is None
    assert true_wlr_needed(0) is None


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


def test_a_hold_says_how_many_more_diffs_would_settle_it():
    assert "about 248 more diffs" in decide(evidence(12, 8)).reason  # WLR 1.5 needs 268


def test_a_diff_that_both_get_wrong_is_churn_but_neither_win_nor_loss():
    comparison = Comparison.of(old=list("aabca"), new=list("abcaa"), labels=[*"abbb", None])
    assert comparison.churn == 3 / 5
    assert comparison.win_loss == WinLoss(1, 1)
    assert (comparison.accuracy, comparison.anchor_accuracy) == (0.5, 0.5)


def test_classes_are_matched_by_name_across_types():
    comparison = Comparison.of([0, 1, 1], ["0", "1.0", "0"], [False, True, True])
    assert (comparison.diffs, comparison.win_loss) == (1, WinLoss(0, 1))


def test_smooth_churn_by_hand():
    old, new, signs = np.array([0.25, -1.0, 2.0]), np.array([0.5, 0.25, 3.0]), np.array([1, -1, 1])
    assert smooth_churn(old, new, signs, gamma=0.5) == pytest.approx((0.5 + 1 + 0) / 3)
