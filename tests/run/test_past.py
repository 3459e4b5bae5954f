import numpy as np
import pytest

from churn_core.evidence.lag import Lag, runs_behind
from churn_core.run.past import PastRun, RunHistory


def run(rows, said="", anchor=1, lag=0.0, slack=0, metric="log-loss"):
    return PastRun(rows, said, anchor, metric, {"lag": lag, "lag_error": 1.0, "slack": slack})


def past(*oldest_first):
    return RunHistory(oldest_first[::-1])


def test_only_other_candidates_against_this_champion_on_these_rows_raise_the_bar():
    earlier = past(run("a b", "0", anchor=0), run("a b", "1"), run("x y", "2"), run("a c", "3"), run("a b", "3"))
    assert [earlier.attempt(run("a b", said)) for said in ("1", "3", "4")] == [1, 2, 3]
    assert earlier.attempt(run("a b", "4", anchor=2)) == earlier.attempt(run("p q", "4")) == 1


def test_small_losses_add_up_and_one_shock_does_not():
    """Each is 1.2 errors past the tolerance, and 1.2 × √5 is the first over 2.5."""
    assert [runs_behind([Lag(2.2, 1)] * count) for count in (4, 5, 6)] == [0, 5, 6]
    assert runs_behind([Lag(50, 1), Lag(0, 1)]) == 0


def test_an_anchor_that_costs_nothing_is_rarely_loosened():
    lags = np.random.default_rng(0).normal(size=(500, 12))
    assert np.mean([runs_behind([Lag(each, 1) for each in year]) > 0 for year in lags]) < 0.01


@pytest.mark.parametrize(
    ("lags", "slack", "then"),
    [([3, 3], 0, 1), ([3, 3], 3, 3), ([3], 1, 1), ([0, -1, 0], 2, 1), ([0, 0], 2, 2), ([0, 0, 0], 0, 0)],
)
def test_the_slack_follows_the_runs_since_it_last_changed(lags, slack, then):
    before = [run(f"old{n}", lag=9, slack=abs(slack - 1)) for n in range(3)]
    assert (
        past(*before, *(run(f"new{n}", lag=lag, slack=slack) for n, lag in enumerate(lags))).slack("log-loss") == then
    )


def test_one_hold_out_counts_once_and_another_metric_not_at_all():
    assert past(run("a", lag=3), run("a", lag=3), run("a", lag=3)).slack("log-loss") == 0
    assert past(run("a", lag=3), run("b", lag=3)).slack("auc") == 0
