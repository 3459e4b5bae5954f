import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from churn_core.evidence.shifts import Shifts


def shifts(old, new, label=None):
    both = (np.column_stack([1 - np.array(p), p]) for p in (old, new))
    return Shifts(*both, np.full(len(old), -1) if label is None else label, None, 1, 0.15)


def test_the_figures_of_twenty_rows_by_hand():
    moved = shifts([0.9, 0.8, 0.14, *[0.01] * 17], [0.9, 0.2, 0.3, *[0.01] * 17])
    figures = moved.figures()
    assert [figures[name] for name in ("score_shift", "score_shift_max", "top_overlap")] == pytest.approx(
        [0.038, 0.6, 0.5]
    )
    assert [moved.by_cutoff()[cut] for cut in (0.1, 0.15, 0.25, 0.85)] == [0, 0.05, 0.1, 0]
    assert [row for row, *_ in moved.largest(5, np.ones(20, bool))] == [1, 2]
    assert np.isnan(figures["calibration_error"])


def test_tied_rows_overlap_wholly_with_themselves():
    assert shifts([0.5] * 30, [0.4] * 30).top_overlap() == pytest.approx(1)


def test_calibration_matches_scikit_learn():
    rng = np.random.default_rng(0)
    p = rng.random(1000)
    label = (rng.random(1000) < p**2) * 1
    observed, said = calibration_curve(label, p, n_bins=10, strategy="quantile")
    figures = shifts(p, p**2, label).figures()
    assert figures["anchor_calibration_error"] == pytest.approx(np.abs(observed - said).mean())
    assert figures["calibration_error"] < 0.04
