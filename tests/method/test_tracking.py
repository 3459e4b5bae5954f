"""The wanted scores of the projected deadband, and the order of a tree's leaves, against hand arithmetic."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from scipy.special import expit, logit
from sklearn.linear_model import Ridge

from churn_core import StableClassifier
from churn_core.learners import adapter_for
from churn_core.learners.constraints import Constraints, in_order
from churn_core.method.tracking import followed


def wanted(champion, fresh, alpha=0.5, band=0.4, cutoff=None):
    both = (np.column_stack([expit(-np.array(each)), expit(each)]) for each in (champion, fresh))
    return logit(followed(*both, alpha, band, cutoff, None)[:, 1])


def test_a_row_moves_only_by_a_share_of_what_is_beyond_its_band():
    assert wanted([0, 0, 0, 0], [0.3, -0.3, 1, -1]) == pytest.approx([0, 0, 0.3, -0.3])


def test_the_band_is_widest_at_the_cutoff():
    at = logit(0.1)
    assert wanted([at, at], [at + 0.2, at - 0.2], cutoff=0.1) == pytest.approx([at, at])
    assert wanted([6, -6], [6.3, -6.3]) == pytest.approx([6.07, -6.07])  # half of 0.3 − 0.4 × 0.4


def test_at_an_owners_cutoff_a_shared_change_passes_whole():
    assert wanted([-2, 0], [-1, 1], alpha=1, cutoff=0.5) == pytest.approx([-1.05, 0.95])


def test_otherwise_half_of_a_shared_change_passes_at_once_and_keeps_the_order():
    assert wanted([-8, -7], [-7.75, -6.75], alpha=1) == pytest.approx([-7.9, -6.9])
    before = np.linspace(-6, 6, 500)
    assert np.diff(wanted(before, before + 5, alpha=1)).min() > 0


@pytest.mark.parametrize("seed", range(5))
def test_any_trees_leaves_can_be_put_in_monotone_order(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(600, 2)), rng.integers(5, size=600)])
    X[rng.random(600) < 0.2, 1] = np.nan
    model = LGBMRegressor(n_estimators=1, num_leaves=25, min_child_samples=5, verbose=-1, n_jobs=1)
    adapter = adapter_for(model.fit(X, rng.normal(size=600), categorical_feature=[2]))
    ((tree,),) = adapter.trees(model)
    values = in_order(tree.value, tree.count, Constraints({0: 1, 1: -1}).ordered_leaves(tree))
    for column, sign in ((0, 1), (1, -1)):
        grid = np.tile(X[:100], (40, 1))
        grid[:, column] = np.repeat(np.linspace(-3, 3, 40), 100)
        reached = adapter.reach(model, [tree], grid)[0].reshape(40, 100)
        assert (
            (sign * np.diff(values[reached], axis=0)).min() >= 0 > (sign * np.diff(tree.value[reached], axis=0)).min()
        )
    assert len(set(values[tree.leaves])) > 1


def test_an_uncalibrated_regressor_is_compared_on_the_plain_fits_scale():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3_000, 3))
    y = (3 * X[:, 0] + rng.logistic(size=3_000) > 2) * 1
    first = StableClassifier(Ridge(), operator="none").fit(X[:2_000], y[:2_000])
    calibrated = first.predict_proba(X)
    first.model_ = first.model_.with_rule(type(first.model_.rule)())
    second = StableClassifier(Ridge(), operator="projected", anchor=first).fit(X, y)
    assert np.abs(second.predict_proba(X) - calibrated).mean() < 0.015
