import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import norm

from churn_core.evidence.significance import WinLoss, diffs_needed, min_wins, not_worse_p_value, true_wlr_needed

quick = settings(max_examples=60, derandomize=True, deadline=None)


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
@given(st.integers(0, 600), st.integers(1, 600))
def test_p_value_is_the_binomial_tail(wins, losses):
    expected = sum(math.comb(wins + losses, k) for k in range(losses + 1)) / 2 ** (wins + losses)
    assert WinLoss(wins, losses).p_value == pytest.approx(expected, rel=1e-8, abs=1e-250)


@quick
@given(st.integers(5, 50_000))
def test_min_wins_is_the_first_count_that_passes(diffs):
    wins = min_wins(diffs)
    assert WinLoss(wins, diffs - wins).p_value <= 0.05 < WinLoss(wins - 1, diffs - wins + 1).p_value


def test_four_diffs_can_never_pass():
    assert min_wins(4) is None
    assert true_wlr_needed(0) is None


def test_not_worse_is_the_score_test_at_the_constrained_likelihood():
    wins, losses, rows, margin = 20, 26, 1000, 0.02

    def deviance(loss_rate):
        rates = np.array([loss_rate - margin, loss_rate, 1 - 2 * loss_rate + margin])
        return -np.log(rates) @ [wins, losses, rows - wins - losses]

    loss_rate = minimize_scalar(deviance, bounds=(margin, 0.4), options={"xatol": 1e-10}).x
    z = (wins - losses + rows * margin) / np.sqrt(rows * (2 * loss_rate - margin - margin**2))
    assert not_worse_p_value(WinLoss(wins, losses), rows, margin) == pytest.approx(norm.sf(z), rel=1e-4)


def test_no_diffs_on_few_rows_does_not_prove_a_small_margin():
    assert not_worse_p_value(WinLoss(0, 0), 50, 0.005) > 0.05 > not_worse_p_value(WinLoss(0, 0), 1000, 0.005)


@pytest.mark.parametrize("win_rate", [0.4, 0.5, 1.2])
def test_no_number_of_diffs_proves_a_gain_that_is_not_there(win_rate):
    with pytest.raises(ValueError, match=r"above 0\.5"):
        diffs_needed(win_rate)
