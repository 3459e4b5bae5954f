import numpy as np
import pytest
from scipy.special import expit, softmax

from churn_core.method.calibrator_fit import fit_calibrator, weighted_quantiles
from churn_core.runtime.scores import from_signed

rng = np.random.default_rng(0)
SCORES = rng.uniform(-1, 1, 20_000)


def fitted(truth, **how):
    labels = np.eye(2)[(rng.random(len(truth)) < truth) * 1]
    return fit_calibrator(
        from_signed(SCORES), labels, np.ones(len(truth)), **({"of_probabilities": False, "keep_classes": False} | how)
    )


@pytest.mark.parametrize("truth", [expit(3 * SCORES - 3), (SCORES + 1) / 2, expit(np.where(SCORES > 0, 5, 1) * SCORES)])
def test_it_finds_the_true_probabilities(truth):
    calibrator = fitted(truth)
    assert np.abs(calibrator.probabilities(from_signed(SCORES))[:, 1] - truth).mean() < 0.012
    assert calibrator.probabilities(np.array([[1 - (at := calibrator.score_at(0.15)), at]]))[0, 1] == pytest.approx(
        0.15
    )


@pytest.mark.parametrize("of_probabilities", [False, True])
def test_it_can_keep_every_prediction_and_always_keeps_the_order(of_probabilities):
    calibrator = fitted(expit(3 * SCORES - 2), keep_classes=True, of_probabilities=of_probabilities)
    probabilities = calibrator.probabilities(from_signed(np.sort(SCORES)))[:, 1]
    assert ((probabilities > 0.5) == (np.sort(SCORES) > 0)).all()
    assert (np.diff(probabilities) > 0).all()


def test_an_outlier_is_never_certain():
    assert fitted(expit(3 * SCORES)).probabilities(from_signed(np.array([-1e9, 1e9]))).min() > 1e-5


def test_it_undoes_the_shrinking_of_many_classes():
    logits = 2 * rng.normal(size=(3000, 5))
    shrunk = softmax(logits / 3, axis=1)
    calibrator = fit_calibrator(
        shrunk, softmax(logits, axis=1), np.ones(3000), of_probabilities=True, keep_classes=True
    )
    assert calibrator.probabilities(shrunk) == pytest.approx(softmax(logits, axis=1), abs=0.01)


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy's own takes no weights")
@pytest.mark.parametrize("seed", range(20))
def test_weighted_quantiles_are_numpys(seed):
    rng, probabilities = np.random.default_rng(seed), np.linspace(0, 1, 9)
    values, weights = rng.normal(size=40).round(1), rng.integers(0, 3, 40) / 7
    expected = np.quantile(values, probabilities, weights=weights, method="inverted_cdf")
    assert np.array_equal(weighted_quantiles(values, weights, probabilities), expected)
