import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import noisy, risks
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from churn_core import StableClassifier
from churn_core.errors import InputError
from churn_core.models.combining import MOST_FITS
from churn_core.runtime.ensembles import Banded, DeadbandState, within

ROWS, LOGISTIC = risks(3000, 9)[0], LogisticRegression()


def two(probabilities):
    return np.column_stack([1 - np.array(probabilities), probabilities])


def plain(seed, learner=LOGISTIC, rows=400, **options):
    return StableClassifier(learner, operator="none", **options).fit(*risks(rows, seed)[:2])


def after(anchor, seed, learner=LOGISTIC, rows=400, **options):
    return StableClassifier(learner, anchor=anchor, **options).fit(*risks(rows, seed)[:2])


def odds(model):
    return logit(model.predict_proba(ROWS)[:, 1])


def test_a_probability_stays_or_moves_to_the_edge_of_the_band():
    """A band of log 2 around even odds reaches from 1 : 2 to 2 : 1."""
    moved = within(two([0.4, 0.9, 0.1, 0.0, 1.0]), two([0.5] * 5), np.log(2))
    assert moved == pytest.approx(two([0.4, 2 / 3, 1 / 3, 1 / 3, 2 / 3]))


def test_the_target_is_a_running_mean_of_the_fresh_fits_and_not_of_the_model():
    deadband_state = DeadbandState(two([0.5]), two([0.5])).after(two([0.7]), 0.5, 10).after(two([0.8]), 0.5, np.log(2))
    assert deadband_state.target == pytest.approx(two([0.7]))
    assert deadband_state.probabilities == pytest.approx(two([7 / 13]))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 6), st.floats(0.01, 3))
def test_any_result_is_a_distribution_that_moves_toward_the_target(seed, classes, band):
    old, target = np.random.default_rng(seed).dirichlet(np.full(classes, 0.4), (2, 50))
    new = within(old, target, band)
    assert new.sum(axis=1) == pytest.approx(1)
    near = (np.abs(logit(old) - logit(target)) < band).all(axis=1)
    assert new[near] == pytest.approx(old[near], abs=1e-15)
    assert np.abs(new - target).sum() <= np.abs(old - target).sum() + 1e-12


@pytest.mark.parametrize("alpha", [0, 0.4])
def test_the_model_is_the_formula(alpha):
    first, fresh = plain(0), plain(1)
    target = logit(alpha * expit(odds(first)) + (1 - alpha) * expit(odds(fresh)))
    banded = after(first, 1, operator="deadband", band=0.3, alpha=alpha)
    assert odds(banded) == pytest.approx(np.clip(odds(first), target - 0.3, target + 0.3), abs=1e-6)
    assert 0.2 < np.isclose(odds(banded), odds(first), rtol=0, atol=1e-9).mean() < 0.95


@pytest.mark.parametrize("marks", [(), ("-999",)])
def test_each_member_reads_the_rows_by_its_own_conventions(marks):
    first, fresh = plain(0, "ridge").model_, plain(1, "ridge").model_
    first = replace(first, conventions=replace(first.conventions, na=marks))
    rows = ROWS.assign(x0=ROWS["x0"].mask(ROWS.index % 3 == 0, -999))
    held = Banded((first, fresh), (0.0, 1.0), fresh.classes, bands=(0.0, 0.3))
    assert held.probabilities(rows) == pytest.approx(first.probabilities(rows))


def test_a_band_alone_names_the_operator_and_its_extremes_are_the_two_models():
    first = plain(0, Ridge())
    assert odds(after(first, 1, Ridge(), band=1e6)) == pytest.approx(odds(first))
    assert odds(after(first, 1, Ridge(), band=0, alpha=0)) == pytest.approx(odds(plain(1, Ridge())))
    with pytest.raises(InputError, match="band is -1"):
        after(first, 1, band=-1)


def test_a_row_flips_at_the_cutoff_only_if_the_target_is_a_band_past_it():
    first, fresh = plain(0, threshold=0.15), plain(1)
    flips = after(first, 1, band=0.4, alpha=0).predict(ROWS) != first.predict(ROWS)
    past = (odds(fresh) - logit(0.15)) * np.where(first.predict(ROWS), -1, 1)
    assert flips.any()
    assert list(flips) == list(past > 0.4)


def test_a_flag_rate_is_kept():
    banded = after(plain(0, rows=3000, flag_rate=0.2), 1, rows=3000, band=0.3)
    assert banded.predict(ROWS).mean() == pytest.approx(0.2, abs=0.03)


def test_a_champion_with_only_margins_can_be_held_in_a_band():
    margins = LinearSVC().fit(*risks(400, 0)[:2])
    assert np.abs(odds(after(margins, 1, band=0.3, alpha=0)) - odds(plain(1))).max() <= 0.3 + 1e-6
    assert after(margins, 1, operator="ensemble").operator_.name == "carry"
    assert after(margins, 1, operator="auto").operator_.name == "projected"


def test_classes_may_come_and_go():
    X, y = noisy(900, 0)
    tiers = np.where(X["x3"] > 1, "c", np.where(y, "b", "a"))
    model = StableClassifier(LogisticRegression(), operator="none").fit(X, np.where(y, "b", "a"))
    for labels in (tiers, np.where(tiers == "a", "b", tiers)):
        model = StableClassifier(LogisticRegression(), anchor=model, band=0.3).fit(X, labels)
        assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)
        assert (model.predict(X)[labels == "c"] == "c").mean() > 0.8


def test_a_full_model_drops_the_member_that_matters_least():
    model = plain(0)
    for seed in (1, 2, 2, 3):
        model = after(model, seed, band=0.2, alpha=0)
    full = after(model, 4, band=0.2, alpha=0)
    unbounded = np.clip(odds(model), odds(plain(4)) - 0.2, odds(plain(4)) + 0.2)
    assert len(full.model_.members) == MOST_FITS
    assert odds(full) == pytest.approx(unbounded, abs=1e-6)  # only a twin can go without a trace


@pytest.mark.parametrize(
    "learner", [Ridge(), RandomForestClassifier(8, min_samples_leaf=5), HistGradientBoostingClassifier(max_iter=4)]
)
@pytest.mark.slow
def test_it_stays_within_six_plain_models_whatever_the_operators_in_between(learner):
    model = plain(0, learner, 200)
    for seed in range(1, 30):
        model = after(model, seed, learner, 200, operator="carry" if seed < 5 or seed % 7 == 0 else "deadband")
        assert len(pickle.dumps(model.model_)) <= 6 * len(pickle.dumps(plain(29, learner, 200).model_))
