import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from churn_core.evidence.bounded import Gains


def gains(values, worst=1.0, best=1.0):
    return Gains(np.asarray(values, float), np.ones(len(values)), worst, best)


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (9, 1), (59, 41), (527, 473), (3, 2), (40, 60), (1, 0)])
def test_for_wins_and_losses_it_is_the_binomial_test(wins, losses):
    counted = Gains(np.array([1.0, -1, 0]), np.array([wins, losses, 1000]), 1, 1)
    assert counted.p_value() == pytest.approx(binom.sf(wins - 1, wins + losses, 0.5), rel=0.05)


def test_it_is_the_chance_of_no_gain_under_exponential_weights():
    rng = np.random.default_rng(0)
    values = rng.lognormal(size=30) * rng.choice([1, 1, 1, -1], 30)
    drawn = rng.exponential(size=(200_000, 31)) @ np.append(values, -9)
    assert gains(values, worst=9).p_value() == pytest.approx((drawn <= 0).mean(), rel=0.05)


def test_many_small_gains_do_not_pass_while_a_rare_large_loss_could_undo_them():
    """With a cut-off of 0.02, 49 false alarms that are gone pay for one positive that is missed."""
    assert gains([0.02] * 49, worst=0.98).p_value() == pytest.approx(0.98**49, rel=0.05)
    assert gains([0.02] * 49, worst=0.98).anytime_p_value() > 0.3
    assert gains([0.02] * 500, worst=0.98).anytime_p_value() < 0.05


def test_checking_after_every_label_passes_equal_models_at_most_one_time_in_twenty():
    rng = np.random.default_rng(0)
    runs = [gains(np.where(rng.random(600) < 0.15, -0.85, 0.15), 0.85) for _ in range(400)]
    ever = [any(gains(run.values[:n], 0.85).anytime_p_value() <= 0.05 for n in (30, 100, 300, 600)) for run in runs]
    assert np.mean(ever) <= 0.05


def test_a_group_counts_once():
    one_shop = gains([1] * 30 + [-1, -1]).by_group(pd.Series(["big"] * 30 + [None, None]))
    assert sorted(one_shop.values) == [-1, -1, 30]
    assert one_shop.p_value() > 0.4


def test_neighbours_that_move_together_have_the_error_of_their_stretches():
    """Ten means of ±1 have a variance of 10/9."""
    together, apart = np.repeat([1.0, -1.0] * 5, 40), np.tile([1.0, -1.0], 200)
    assert [Gains(each, np.ones(400), 1, 1).serial_error for each in (together, apart)] == pytest.approx([1 / 3, 0.05])
