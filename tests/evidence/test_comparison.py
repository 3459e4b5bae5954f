import numpy as np
import pytest

from churn_core.evidence.comparison import Comparison, smooth_churn
from churn_core.evidence.significance import WinLoss


def test_a_diff_that_both_get_wrong_is_churn_but_neither_win_nor_loss():
    comparison = Comparison.of(old=list("aabca"), new=list("abcaa"), labels=[*"abbb", None])
    assert comparison.churn == 3 / 5
    assert comparison.win_loss == WinLoss(1, 1)
    assert (comparison.metrics()["accuracy"], comparison.metrics()["anchor_accuracy"]) == (0.5, 0.5)


def test_classes_are_matched_by_name_across_types():
    comparison = Comparison.of([0, 1, 1], ["0", "1.0", "0"], [False, True, True])
    assert (comparison.diffs, comparison.win_loss) == (1, WinLoss(0, 1))


def test_smooth_churn_by_hand():
    old, new, signs = np.array([0.25, -1.0, 2.0]), np.array([0.5, 0.25, 3.0]), np.array([1, -1, 1])
    assert smooth_churn(old, new, signs, gamma=0.5) == pytest.approx((0.5 + 1 + 0) / 3)


def test_exact_classes_stay_apart_though_only_one_model_predicts_each():
    assert [Comparison.of(["yes"], ["Yes"], exact=exact).diffs for exact in (False, True)] == [0, 1]
