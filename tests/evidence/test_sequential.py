import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import beta

from churn_core.evidence.sequential import anytime_p_values, log_evidence


def labels_to_pass(win_rate, runs, most):
    rng = np.random.default_rng(0)
    passed = np.array([anytime_p_values(np.where(rng.random(most) < win_rate, 1, -1)) <= 0.05 for _ in range(runs)])
    return np.where(passed.any(axis=1), passed.argmax(axis=1) + 1, np.inf)


@pytest.mark.parametrize("null", [0.5, 0.3])
def test_the_bet_is_the_mixture_integral(null):
    ratio = quad(lambda p: (p / null) ** 14 * ((1 - p) / (1 - null)) ** 6 * beta.pdf(p, 10, 10), null, 1)[0]
    assert np.exp(log_evidence(np.array(14), np.array(6), null)) == pytest.approx(ratio / beta.sf(null, 10, 10))


def test_equal_models_rarely_pass_however_often_we_look():
    assert np.isfinite(labels_to_pass(0.5, runs=1000, most=500)).mean() <= 0.05


@pytest.mark.parametrize(("wlr", "fixed"), [(1.24, 946), (1.5, 268), (2, 98)])
def test_the_median_trial_needs_at_most_65_percent_of_a_fixed_sample(wlr, fixed):
    assert np.median(labels_to_pass(wlr / (1 + wlr), runs=500, most=fixed)) <= 0.65 * fixed
