"""A refit of a large table reuses the tested candidate's bins. Here a table counts as large from 1,500 rows on."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from runs import loans, run
from samples import risks
from xgboost import XGBClassifier

from churn_core.learners import xgboost
from churn_core.learners.bin_coverage import covers
from churn_core.method import training_set
from churn_core.method.folds import Fit
from churn_core.method.operators import PLAIN
from churn_core.method.training_set import TrainingSet
from churn_core.tables.dataset import Dataset

BOOSTERS = [LGBMClassifier(max_bin=15, verbose=-1), XGBClassifier(max_bin=15, max_depth=3)]


@pytest.fixture(autouse=True)
def large(monkeypatch):
    for module in (training_set, xgboost):
        monkeypatch.setattr(module, "LARGE_ROWS", 1_500)


def refitted(learner, X, y, weights=None):
    """Return the training sets of the first 2,000 rows, of all as a refit, and of all by themselves."""
    schema = {name: "number" if pd.api.types.is_numeric_dtype(kind) else "text" for name, kind in X.dtypes.items()}
    whole = Dataset(X, np.arange(2), y, schema, schema, weights=weights)
    learner = deepcopy(learner).set_params(n_estimators=20, n_jobs=1)
    first = TrainingSet.encode(whole.rows(np.arange(2_000)), learner, seed=3)
    return first, TrainingSet.encode(whole, learner, seed=3, earlier=first), TrainingSet.encode(whole, learner, seed=3)


def splits(data):
    model = data.plain[1].predictor.estimator
    if isinstance(model, LGBMClassifier):
        nodes = model.booster_.trees_to_dataframe().dropna(subset="threshold")
        return set(zip(nodes["split_feature"], nodes["threshold"], strict=True))
    nodes = model.get_booster().trees_to_dataframe().dropna(subset="Split")
    return set(zip(nodes["Feature"], nodes["Split"], strict=True))


def scores(data, X):
    return data.plain[1].raw_scores(X)[:, 1]


@pytest.mark.parametrize("learner", BOOSTERS, ids=type)
def test_a_refit_splits_at_the_candidates_bin_edges_also_on_a_worker_that_lacks_them(learner):
    X, y, _ = risks(2_500, 0)
    first, refit, own = refitted(learner, X.iloc[:, :3], y)
    assert len(splits(first) & splits(refit)) > 0.9 * len(splits(refit))
    assert len(splits(first) & splits(own)) < 0.3 * len(splits(own))
    here, there = (Fit("fold", each, PLAIN, None, np.arange(0, 2_500, 5), 3) for each in (refit, deepcopy(refit)))
    assert np.array_equal(here.run(), there.run())


@pytest.mark.parametrize(
    "learner",
    [
        LGBMClassifier(class_weight="balanced", subsample=0.7, subsample_freq=1, monotone_constraints=[-1, 0, 0, 0]),
        LGBMClassifier(scale_pos_weight=3, colsample_bytree=0.5, random_state=7, objective="binary"),
        LGBMClassifier(colsample_bytree=0.5, random_state=np.random.RandomState(1)),
        XGBClassifier(scale_pos_weight=3, subsample=0.7, monotone_constraints=(-1, 0, 0, 0)),
    ],
    ids=type,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_where_any_rows_give_the_same_bins_a_refit_is_the_learners_own_fit(learner, weighted):
    X, y, _ = risks(2_500, 0)
    X = X.iloc[:, :4].round().clip(-2, 2).assign(x1=np.where(X["x1"] > 0, "up", "down"))
    X["x2"] = X["x2"].where(X.index % 7 > 0)
    first, refit, own = refitted(learner, X, y, 1 + np.arange(2_500) % 3.0 if weighted else None)
    assert refit.earlier and scores(refit, X) == pytest.approx(scores(own, X), abs=1e-6)
    assert np.abs(scores(first, X) - scores(own, X)).max() > 0.01


@pytest.mark.parametrize("learner", BOOSTERS, ids=type)
@pytest.mark.parametrize(("usual", "new"), [(0.0, 1.0), (1.0, np.nan), ("shop", "app")])
def test_a_refit_learns_from_a_value_that_only_the_newest_rows_have(learner, usual, new):
    X, y, _ = risks(2_500, 0)
    X, y = X.iloc[:, :3].assign(channel=[usual] * 2_440 + [new] * 60), np.where(np.arange(2_500) < 2_440, y, 1)
    _, refit, own = refitted(learner, X, y)
    assert refit.earlier is None and np.array_equal(scores(refit, X), scores(own, X))


@pytest.mark.parametrize(("rare", "earlier", "later"), [(1.0, 15, 10), (np.nan, 0, 15)])
def test_lightgbm_finds_new_bins_for_a_value_that_was_too_rare_to_get_one(rare, earlier, later):
    X, y, _ = risks(2_500, 0)
    marked = (np.arange(2_500) < earlier) | (np.arange(2_500) >= 2_500 - later)
    X = X.iloc[:, :3].assign(flag=np.where(marked, rare, 0 if earlier else X["x3"]))
    _, refit, own = refitted(LGBMClassifier(), X, np.where(marked, 1, y))
    assert refit.earlier is None and np.array_equal(scores(refit, X), scores(own, X))


def test_xgboosts_declared_categories_stay_categories():
    X, y, _ = risks(2_500, 0)
    X = X.iloc[:, :2].round().clip(-2, 2).assign(code=X.index % 5)
    learner = XGBClassifier(feature_types=["q", "q", "c"], enable_categorical=True)
    _, refit, own = refitted(learner, X, np.where(X["code"] == 2, 1 - y, y))
    assert refit.earlier and refit.plain[1].predictor.estimator.get_booster().feature_types == ["q", "q", "c"]
    assert scores(refit, X) == pytest.approx(scores(own, X), abs=1e-6)


def test_lightgbm_finds_new_bins_for_one_hot_columns_and_xgboost_does_not():
    X, y, _ = risks(2_500, 0)
    X = X.iloc[:, :3].assign(**{f"is_{level}": (X.index % 8 == level) * 1.0 for level in range(8)})
    assert [refitted(learner, X, y)[1].earlier is not None for learner in BOOSTERS] == [False, True]


@pytest.mark.parametrize("seed", range(5))
def test_rows_from_one_distribution_cover_each_other_and_a_shift_into_a_thin_range_does_not(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=50_000), rng.lognormal(0, 3, 50_000), rng.poisson(3, 50_000)])
    X[rng.random(X.shape) < 0.05] = np.nan
    assert covers(X[:40_000], X) and not covers(X[:40_000, :2], X)
    for column, values in enumerate([rng.normal(5, 0.5, 300), rng.uniform(1e7, 2e7, 300), np.full(50, 2.5)]):
        shifted = X.copy()
        shifted[-len(values) :, column] = values
        assert not covers(X[:40_000], shifted), column


def test_an_objective_under_another_name_is_kept():
    X, y, _ = risks(2_500, 0)
    _, refit, own = refitted(LGBMClassifier(loss="cross_entropy_lambda"), X.iloc[:, :3], y)
    assert np.array_equal(scores(refit, X), scores(own, X))


def test_a_retrain_with_no_anchor_ships_exactly_the_owners_own_fit(folder):
    small = {"learner": "lightgbm", "param": ["n_estimators=20", "n_jobs=1"], "id": "id", "drop": ["day"]}
    champion, table = run(loans(3_000), **small).successor, loans(4_000)
    shipped = run(table, champion, operator="none", promote="always").successor
    X = table[list(shipped.model.encoder.schema)]
    own = LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1).fit(X, table["bad"]).predict_proba(X)
    assert shipped.card.refitted and shipped.model.predict_proba(table) == pytest.approx(own, abs=1e-9)
