import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter
from support import customers, real_data

import churn_core.estimator
import churn_core.method.workers
from churn_core import StableClassifier
from churn_core.errors import DechurnError, InputError
from churn_core.learners.presets import PRESETS, make_learner

TABLE = customers(1500).sample(frac=1, random_state=0)
X, y = TABLE.drop(columns=["id", "label"]), TABLE["label"]
TINY = {"chains": 2, "steps": 2}


@parametrize_with_checks(
    [StableClassifier(Ridge(), **TINY), StableClassifier(LogisticRegression(tol=1e-10, max_iter=1000), **TINY)]
)
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


class FirstColumnRule(ClassifierMixin, BaseEstimator):
    """The checks each make their own data, so this anchor takes any number of columns."""

    classes_ = np.array([0, 1])

    def fit(self, X, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict_proba(self, X):
        second = 0.5 + np.tanh(np.nan_to_num(np.asarray(X)[:, 0].astype(float))) / 4
        return np.column_stack([1 - second, second])

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


OTHER_CLASSES = {"check_classifiers_classes": "Its labels are words, and none is a class of the anchor's."}
BY_ROWS = {"check_sample_weight_equivalence_on_dense_data": "A blend's calibration counts a weighted row once."}


@parametrize_with_checks(
    [StableClassifier(Ridge(), anchor=FrozenEstimator(FirstColumnRule()), operator=name) for name in ("rcp", "carry")],
    expected_failed_checks=lambda estimator: OTHER_CLASSES | (BY_ROWS if estimator.operator == "carry" else {}),
)
def test_scikit_learn_conformance_with_an_anchor(estimator, check):
    check(estimator)


@pytest.mark.parametrize("operator", [None, "diplopia"])
@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_learns_a_raw_table_of_three_classes(name, operator):
    labels = np.where(X["usage"] > 0.8, "heavy", y)
    small = {"forest": {"n_estimators": 10}, "boosting": {"max_iter": 20}, "stumps": {"max_iter": 30}}
    small |= {booster: {"n_estimators": 20} for booster in ("lightgbm", "xgboost", "catboost")}
    learner = make_learner(name, small.get(name), classifier=operator == "diplopia")
    model = StableClassifier(learner, operator=operator, chains=1, steps=2).fit(X[:500], labels[:500])
    assert model.score(X[500:], labels[500:]) > 0.62  # the commonest class has 0.48


@pytest.mark.parametrize("learner", [LGBMRegressor, LGBMClassifier])
def test_lightgbm_stays_closer_to_its_anchor_than_a_plain_retrain(learner):
    learner = learner(n_estimators=40, num_leaves=8, verbose=-1, n_jobs=1)
    v1 = StableClassifier(learner, **TINY).fit(X[:500], y[:500])
    before = v1.decision_function(X[1000:])
    anchored, plain = (
        StableClassifier(learner, operator=operator, anchor=v1)
        .fit(X[500:1000], y[500:1000])
        .decision_function(X[1000:])
        for operator in (None, "none")
    )
    assert np.abs(anchored - before).mean() < 0.85 * np.abs(plain - before).mean()


def test_the_anchor_survives_clone_grid_search_and_pickling():
    v1 = StableClassifier(**TINY).fit(X[:500].drop(columns="usage"), y[:500])
    v2 = StableClassifier(anchor=FrozenEstimator(v1))
    expected = clone(v2).fit(X, y).decision_function(X)
    assert not np.allclose(expected, StableClassifier(chains=0).fit(X, y).decision_function(X), atol=0.05)
    assert pickle.loads(pickle.dumps(v2)).fit(X, y).decision_function(X) == pytest.approx(expected)
    search = GridSearchCV(v2, {"alpha": [0.2, 0.9]}, cv=2, error_score="raise").fit(X, y)
    assert search.best_estimator_.anchor.estimator is v1


def test_a_bare_anchor_that_cloning_emptied_gets_a_remedy():
    with pytest.raises(InputError, match="FrozenEstimator"):
        clone(StableClassifier(anchor=StableClassifier(chains=0).fit(X, y))).fit(X, y)


def test_a_pickle_does_not_nest_its_ancestors():
    model, sizes = StableClassifier(chains=0).fit(X, y), []
    for _ in range(8):
        model = StableClassifier(anchor=FrozenEstimator(model)).fit(X, y)
        sizes.append(len(pickle.dumps(model)))
    assert sizes[-1] <= sizes[0] * 1.02


def test_the_anchor_still_sees_a_dropped_feature():
    v1 = StableClassifier(chains=0).fit(X, y)
    v2 = StableClassifier(anchor=v1, drop=["usage"]).fit(X, y)
    assert len(v2.predict(X.drop(columns="usage"))) == len(X)
    with pytest.raises(InputError, match='reads "usage"'):
        StableClassifier(anchor=v1).fit(X.drop(columns="usage"), y)


def test_an_anchor_on_arrays_is_told_its_columns():
    numbers = X[["age", "spend", "usage"]]
    v1 = StableClassifier(chains=0).fit(numbers[["usage", "age"]].to_numpy(), y)
    with pytest.raises(InputError, match="anchor_columns"):
        StableClassifier(anchor=v1).fit(numbers.to_numpy(), y)
    by_position = StableClassifier(anchor=v1, anchor_columns=[2, 0]).fit(numbers.to_numpy(), y)
    by_name = StableClassifier(anchor=StableClassifier(chains=0).fit(numbers[["usage", "age"]], y)).fit(numbers, y)
    assert by_position.decision_function(numbers.to_numpy()) == pytest.approx(by_name.decision_function(numbers))


class Spy(LogisticRegression):
    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.fits.append((y, sample_weight))
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("wrap", [lambda spy: spy, lambda spy: make_pipeline(StandardScaler(), make_pipeline(spy))])
def test_diplopias_weights_times_the_users_reach_the_learner(wrap):
    numbers, signs = X[["age", "usage"]], (y == "stay").to_numpy()
    anchor = LogisticRegression().fit(numbers, y)
    p = anchor.predict_proba(numbers)[:, 1]
    paper = np.where((p >= 0.5) == signs, 0.5 * p + 0.5 * signs, np.where(signs, 0.75, 0.25))
    own = np.linspace(1, 2, len(y))
    Spy.fits.clear()
    StableClassifier(wrap(Spy()), anchor=FrozenEstimator(anchor)).fit(numbers, y, sample_weight=own)
    codes, weights = Spy.fits[1]  # the first is the plain fit, and the others calibrate
    assert weights[codes == 1] == pytest.approx(paper * own)
    assert weights[codes == 0] == pytest.approx((1 - paper) * own)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (KNeighborsClassifier(), "sample weights"),
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), "sample weights"),
        (CalibratedClassifierCV(KNeighborsClassifier()), "sample weights"),
        (GradientBoostingClassifier(n_iter_no_change=3), "split the copies"),
    ],
)
def test_diplopia_refuses_up_front(learner, message):
    with pytest.raises(InputError, match=message):
        StableClassifier(learner, operator="diplopia").fit(X, y)


@pytest.mark.skipif(not has_fit_parameter(HistGradientBoostingClassifier, "X_val"), reason="needs scikit-learn 1.7")
def test_a_learners_own_splits_keep_a_rows_copies_together():
    seen = []

    class Stopping(HistGradientBoostingClassifier):
        def fit(self, X, y, sample_weight=None, *, X_val=None, y_val=None, sample_weight_val=None):
            seen.extend([] if X_val is None else [(X[["usage", "age"]].to_numpy(), X_val[["usage", "age"]].to_numpy())])
            return super().fit(X, y, sample_weight, X_val=X_val, y_val=y_val, sample_weight_val=sample_weight_val)

    class Folds(CalibratedClassifierCV):
        def fit(self, X, y, sample_weight=None):
            seen.extend(
                (np.asarray(X)[train], np.asarray(X)[test])
                for train, test in (() if sample_weight is None else self.cv)
            )
            return super().fit(X, y, sample_weight)

    anchor = StableClassifier(chains=0).fit(X, y)
    for learner in (Stopping(early_stopping=True, max_iter=5), Folds(LogisticRegression(), cv=3)):
        StableClassifier(learner, anchor=anchor).fit(X, y)
    assert len(seen) > 4  # with the fits that calibrate
    assert all(not set(map(bytes, train)) & set(map(bytes, held)) for train, held in seen)


def test_a_pipeline_may_select_raw_columns_by_name():
    own = make_column_transformer((OneHotEncoder(), ["plan"]), ("passthrough", ["age", "usage"]))
    assert StableClassifier(make_pipeline(own, LogisticRegression()), **TINY).fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("names", [(False, True), (3, 7), ("no", "yes"), (0.0, 1.0)])
def test_users_get_their_own_labels_back(names):
    labels = np.array(names)[(y == "stay").to_numpy(int)]
    predicted = StableClassifier(**TINY).fit(X, labels).predict(X)
    assert predicted.dtype == labels.dtype
    assert (predicted == labels).mean() > 0.85


def test_classes_may_appear_and_vanish():
    v1 = StableClassifier("logistic", chains=0).fit(X, np.where(X["age"] > 55, "old", y))
    later = np.where(X["usage"] > 1, "heavy", y)
    v2 = StableClassifier("logistic", anchor=v1).fit(X, later)
    assert list(v2.classes_) == ["heavy", "leave", "stay"]
    assert (v2.predict(X)[later == "heavy"] == "heavy").mean() > 0.8


@pytest.mark.parametrize("learner", ["ridge", "logistic", "svm"])
def test_one_feature_a_one_row_class_and_a_rare_category_do_not_break_a_chain(learner):
    table = pd.DataFrame({"plan": ["once", *["a"] * 30, *["b"] * 30]})
    labels = ["lonely", *["x"] * 30, *["y"] * 30]
    assert StableClassifier(learner, chains=3, steps=6).fit(table, labels).score(table[1:], labels[1:]) == 1


def test_ridge_on_nomao_churns_at_most_three_quarters_as_much_as_plain_fits():
    table = pd.read_parquet(real_data("nomao.parquet"))
    figures = []
    for seed in range(5):
        rows = table.sample(frac=1, random_state=seed)
        labels, wide = rows["label"], rows.drop(columns="label").select_dtypes("float")
        narrow = wide.sample(84, axis=1, random_state=seed)
        a, b, v1 = StableClassifier(chains=0), StableClassifier(chains=0), StableClassifier(random_state=seed)
        a.fit(narrow[:4000], labels[:4000]), b.fit(wide[:5000], labels[:5000]), v1.fit(narrow[:4000], labels[:4000])
        v2 = StableClassifier(anchor=v1).fit(wide[:5000], labels[:5000])
        a, b, v1, v2 = (model.predict(wide[6000:]) for model in (a, b, v1, v2))
        figures.append([(v1 != v2).sum() / (a != b).sum(), (v2 == labels[6000:]).mean() - (b == labels[6000:]).mean()])
    ratio, accuracy_change = np.mean(figures, axis=0)
    assert ratio <= 0.75
    assert accuracy_change >= -0.001


def test_the_learner_gets_the_columns_in_the_frames_order():
    numbers = X[["usage", "age"]]
    expected = Ridge().fit(StandardScaler().fit_transform(numbers), np.where(y == "stay", 1, -1)).coef_
    assert StableClassifier(chains=0).fit(numbers, y).estimator_.coef_ == pytest.approx(expected)


def test_a_column_of_records_draws_a_warning():
    with pytest.warns(UserWarning, match='"calls" holds records'):
        StableClassifier(chains=0).fit(X.assign(calls=[{"n": n % 3} for n in range(len(X))]), y)


def test_a_pickle_from_a_later_release_is_refused(monkeypatch):
    stored = pickle.dumps(StableClassifier(chains=0).fit(X, y))
    monkeypatch.setattr(churn_core.estimator, "MODEL_FORMAT", 1)
    with pytest.raises(DechurnError, match="Upgrade dechurn"):
        pickle.loads(stored)
