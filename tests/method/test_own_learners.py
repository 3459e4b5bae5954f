"""The control is the user's own fit, and no operator undoes their learner."""

import os
import sys
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from owners import accounts, adopted, as_read, categories, features, for_xgboost, retrained
from samples import risks
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC
from support import codes, figures

from churn_core import StableClassifier
from churn_core.errors import InputError
from churn_core.learners.fitting import fit_predictor
from churn_core.learners.rows import Rows
from churn_core.method.chain import ChainLength
from churn_core.method.recipe import length_for
from churn_core.models.combining import weighted_members
from churn_core.runtime.scores import from_signed

TABLE, TEST = accounts(900), accounts(300, seed=1)
OLD = TABLE[:500]
LIGHT = {"n_estimators": 10, "verbose": -1, "n_jobs": 1}
CAT = {"iterations": 10, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


def preprocessor():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    return make_column_transformer((OneHotEncoder(), ["plan", "store"]), (numbers, ["monthly fee", "days"]))


def by_lightgbm(table, y):
    more = {"class_weight": "balanced", "monotone_constraints": [1, 0, -1, 0, 0], "colsample_bytree": 0.7}
    return lightgbm.LGBMClassifier(**more, **LIGHT).fit(categories(table), y).predict_proba, categories


def by_lightgbm_with_codes(table, y):
    def numbers(rows):
        return features(rows).drop(columns="plan")

    return lightgbm.LGBMClassifier(**LIGHT).fit(numbers(table), y, categorical_feature=["store"]).predict_proba, numbers


def by_a_lightgbm_booster(table, y):
    params = {"objective": "binary", "min_data": 5, "eta": 0.2, "feature_fraction": 0.7, "verbose": -1}
    return lightgbm.train(params, lightgbm.Dataset(categories(table), y), 10).predict, categories


def by_xgboost(table, y):
    kept, held = map(np.sort, train_test_split(np.arange(len(y)), test_size=0.1, stratify=y, random_state=0))
    model = xgboost.XGBClassifier(early_stopping_rounds=3, enable_categorical=True, scale_pos_weight=3, subsample=0.8)
    X = categories(table)
    return model.fit(X.iloc[kept], y[kept], eval_set=[(X.iloc[held], y[held])], verbose=False).predict_proba, categories


class XgboostsOwn:
    def __init__(self, booster):
        self.__self__ = booster

    def __call__(self, X):
        return self.__self__.predict(xgboost.DMatrix(X, enable_categorical=True))


def by_an_xgboost_booster(table, y):
    params = {"objective": "binary:logistic", "max_depth": 2, "eta": 0.2, "lambda": 3, "scale_pos_weight": 2}
    rows = xgboost.DMatrix(categories(table), y, enable_categorical=True)
    return XgboostsOwn(xgboost.train(params, rows, 10)), categories


def by_catboost(table, y):
    model = catboost.CatBoostClassifier(class_weights=[1, 3], **CAT)
    return model.fit(features(table), y, cat_features=["store", "plan"]).predict_proba, features


def by_a_calibrated_pipeline(table, y):
    model = make_pipeline(preprocessor(), CalibratedClassifierCV(LogisticRegression(), cv=3))
    return model.fit(features(table), y).predict_proba, features


def by_a_calibration_of_a_pipeline(table, y):
    model = CalibratedClassifierCV(make_pipeline(preprocessor(), LogisticRegression()), cv=3)
    return model.fit(features(table), y).predict_proba, features


def by_smote(table, y):
    model = make_sampling_pipeline(preprocessor(), SMOTE(random_state=0), LogisticRegression())
    return model.fit(features(table), y).predict_proba, features


def by_histograms(table, y):
    return HistGradientBoostingClassifier(max_iter=10).fit(categories(table), y).predict_proba, categories


def by_a_bare_forest(table, y):
    def numbers(rows):
        return features(rows).drop(columns="plan")

    return RandomForestClassifier(5, random_state=1).fit(numbers(table), y).predict_proba, numbers


def by_an_xgboost_forest(table, y):
    return xgboost.XGBRFClassifier(n_estimators=5, enable_categorical=True).fit(
        categories(table), y
    ).predict_proba, categories


def by_xgboost_with_its_own_order(table, y):
    def own(rows):
        return categories(rows).astype({"store": pd.CategoricalDtype([40, 3, 25, 10])})

    return xgboost.XGBClassifier(n_estimators=5, enable_categorical=True).fit(own(table), y).predict_proba, own


def by_a_selector_of_categories(table, y):
    chosen = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include="category")))
    return make_pipeline(chosen, LogisticRegression()).fit(categories(table), y).predict_proba, categories


def by_passing_categories_on(table, y):
    passing = make_column_transformer((StandardScaler(), ["days"]), remainder="passthrough").set_output(
        transform="pandas"
    )
    return make_pipeline(passing, lightgbm.LGBMClassifier(**LIGHT)).fit(categories(table), y).predict_proba, categories


def by_lightgbm_after_an_ordinal_encoder(table, y):
    coding = make_column_transformer((OrdinalEncoder(), ["plan", "store"]), ("passthrough", ["days"]))
    model = make_pipeline(coding, lightgbm.LGBMClassifier(**LIGHT))
    return model.fit(features(table), y, lgbmclassifier__categorical_feature=[0, 1]).predict_proba, features


def by_a_calibrated_catboost(table, y):
    model = CalibratedClassifierCV(catboost.CatBoostClassifier(cat_features=("store", "plan"), **CAT), cv=2)
    return model.fit(features(table), y).predict_proba, features


OWNERS = [by_lightgbm, by_lightgbm_with_codes, by_a_lightgbm_booster, by_xgboost, by_an_xgboost_booster, by_catboost]
OWNERS += [by_a_calibrated_pipeline, by_a_calibration_of_a_pipeline, by_smote, by_histograms, by_a_bare_forest]
OWNERS += [by_an_xgboost_forest, by_xgboost_with_its_own_order, by_a_selector_of_categories, by_passing_categories_on]
OWNERS += [by_lightgbm_after_an_ordinal_encoder, by_a_calibrated_catboost]


def flagged(model, rows):
    return model.predict_proba(as_read(model, rows))[:, -1]


def own_flagged(predict, rows):
    return predict(rows).reshape(len(rows), -1)[:, -1]


@pytest.mark.parametrize("fit", OWNERS)
def test_an_adopted_models_control_is_its_owners_retrain_version_after_version(fit):
    predict, spec = fit(OLD, OLD["late"].to_numpy())
    table = TABLE[[*spec(TABLE)[:0].columns[::-1], "late"]]  # the file has its columns in another order
    champion = adopted(predict.__self__, OLD)
    for rows in (700, 900):
        candidate, champion = retrained(champion, table[:rows])
        own = own_flagged(fit(TABLE[:rows], TABLE["late"][:rows].to_numpy())[0], spec(TEST))
        assert flagged(candidate.plain, TEST) == pytest.approx(own, abs=1e-7)  # XGBoost's are float32
        assert "input-changed" not in codes(retrained.notes)


def test_named_classes_keep_their_weights_though_they_sort_the_other_way():
    predict, spec = by_xgboost(OLD, OLD["late"].to_numpy())
    named = TABLE.assign(late=TABLE["late"].map({0: "paid", 1: "late"}))
    plain = retrained(adopted(predict.__self__, for_xgboost(OLD), classes=["paid", "late"]), named)[0].plain
    own = own_flagged(by_xgboost(TABLE, TABLE["late"].to_numpy())[0], spec(TEST))
    assert plain.predict_proba(TEST)[:, 0] == pytest.approx(own, abs=1e-7)


class Clip(TransformerMixin, BaseEstimator):
    """It learns nothing, and so never looks fitted."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.clip(X, 2, 40)


@pytest.mark.parametrize(
    ("learner", "spec"),
    [
        (lightgbm.LGBMClassifier(class_weight={"late": 4, "paid": 1}, **LIGHT), categories),
        (catboost.CatBoostClassifier(cat_features=["store", "plan"], **CAT), features),
        (LogisticRegression(C=0.01, class_weight={"late": 4}), lambda table: table[["monthly fee", "store"]]),
        (make_pipeline(Clip(), GaussianNB()), lambda table: table[["monthly fee", "store"]]),
        (GaussianNB(), lambda table: table[["monthly fee", "store"]].to_numpy()),
    ],
)
def test_the_estimator_with_no_operator_is_the_learners_own_fit(learner, spec):
    y = TABLE["late"].map({0: "paid", 1: "late"})
    ours = StableClassifier(learner, operator="none").fit(spec(TABLE), y).predict_proba(spec(TEST))
    assert ours == pytest.approx(learner.fit(spec(TABLE), y).predict_proba(spec(TEST)), abs=1e-12)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
def test_a_boosters_preset_launches_quietly_on_a_table_of_any_kind(name, capfd):
    table = TABLE.rename(columns={"days": "days [<30]: a,b"}).assign(since=pd.date_range("2020", periods=900))
    candidate, _ = retrained(None, table, "tier", learner=name, param=["n_estimators=8"], chains=2, drop_features=2)
    assert (candidate.model.predict(as_read(candidate.model, table)) == table["tier"]).mean() > 0.55
    assert capfd.readouterr() == ("", "")
    assert sorted(os.listdir()) == ["eval.csv", "rows.csv", "train.csv"]  # noqa: PTH208


def test_parameters_that_count_columns_keep_their_meaning_when_features_come_and_go():
    champion = adopted(by_lightgbm(OLD, OLD["late"])[0].__self__)
    model = retrained(champion, TABLE, drop=["store"], operator="diplopia", chains=1, drop_features=2)[0].model
    sweep = TEST.iloc[[0] * 50].assign(days=np.linspace(-3, 3, 50)).drop(columns="store")
    changes = np.diff(model.probabilities(sweep)[:, 1])
    assert changes.max() <= 0 > changes.min()


def test_a_learner_that_cannot_take_the_table_gets_the_encoding_and_says_so():
    candidate, _ = retrained(None, TABLE, learner="sklearn.linear_model:LogisticRegression", chains=0)
    assert figures(retrained.notes, "input-changed")["form"] == "encoded"
    assert (candidate.model.predict(TEST) == TEST["late"]).mean() > 0.85
    complete = StableClassifier(LogisticRegression(), chains=0).fit(TABLE[["monthly fee"]], TABLE["late"])
    gap, mean = complete.predict_proba(pd.DataFrame({"monthly fee": [np.nan, TABLE["monthly fee"].mean()]}))
    assert gap == pytest.approx(mean)


def test_what_cannot_work_is_refused_before_any_chain():
    with pytest.raises(InputError, match=r"LGBMClassifier cannot be fitted.*monotone_constraints.*\nCheck"):
        retrained(None, TABLE, learner="lightgbm", param=["monotone_constraints=[1]"])


@pytest.mark.parametrize("role", ["groups", "times", "both"])
def test_the_rows_to_stop_early_on_respect_groups_and_time(role):
    rng = np.random.default_rng(0)
    times = rng.permutation(1000)
    roles = {"groups": times // 7, "times": times}
    held = Rows(None, rng.integers(2, size=1000), **(roles if role == "both" else {role: roles[role]})).validation(0)
    assert 0.08 < held.mean() < 0.12
    assert role == "times" or not set(roles["groups"][held]) & set(roles["groups"][~held])
    assert role == "groups" or times[held].min() > times[~held].max()


def test_early_stopping_keeps_a_rows_copies_together():
    seen = []

    class Watched(xgboost.XGBClassifier):
        def fit(self, X, y, sample_weight=None, **more):
            seen.append((set(X["x0"] + 1j * X["x1"]), more["eval_set"][0][0], len(X)))
            return super().fit(X, y, sample_weight=sample_weight, **more)

    X, y, _ = risks(400, 0)
    anchor = LogisticRegression().fit(X, y)
    StableClassifier(Watched(n_estimators=5, early_stopping_rounds=2), anchor=anchor).fit(X, y)
    assert max(rows for *_, rows in seen) == 720
    assert all(not trained & set(held["x0"] + 1j * held["x1"]) for trained, held, _ in seen)


def logistic_loss(y, z, sample_weight=None):
    weight = 1 if sample_weight is None else sample_weight
    return weight * (expit(z) - y), weight * expit(z) * expit(-z)


def unweighted_loss(y, z):
    return logistic_loss(y, z)


@pytest.mark.parametrize("loss", [logistic_loss, unweighted_loss])
def test_a_custom_objective_is_adopted_and_retrained(loss):
    def fit(table):
        return lightgbm.LGBMClassifier(objective=loss, **LIGHT).fit(categories(table), table["late"])

    champion = adopted(fit(OLD), OLD)
    assert np.array_equal(champion.model.predict(TEST), fit(OLD).predict(categories(TEST), raw_score=True) > 0)
    candidate, _ = retrained(champion, TABLE)
    assert np.array_equal(candidate.plain.predict(TEST), fit(TABLE).predict(categories(TEST), raw_score=True) > 0)
    assert candidate.model.probabilities(TEST)[:, 1].mean() == pytest.approx(TEST["late"].mean(), abs=0.05)


def notes_of(rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    texts = [" ".join(f"w{n}" for n in rng.integers(40 * each, 300 + 40 * each, 12)) for each in y]
    return pd.DataFrame({"note": texts, "late": y})


class OnlySparse(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        assert sparse.issparse(X)
        return super().fit(X, y, sample_weight)


def text_alone():
    return make_pipeline(TfidfVectorizer(), OnlySparse())


def text_by_name():
    return make_pipeline(make_column_transformer((TfidfVectorizer(), "note"), sparse_threshold=1), OnlySparse())


def text_in_a_search():
    return GridSearchCV(text_alone(), {"onlysparse__C": [1]}, cv=2)


def text_after_a_step():
    return make_pipeline(FunctionTransformer(lambda notes: notes.str.lower()), TfidfVectorizer(), OnlySparse())


@pytest.mark.parametrize("make", [text_alone, text_by_name, text_in_a_search, text_after_a_step])
def test_text_stays_sparse_at_a_launch_and_after_an_adoption(make):
    table, test = notes_of(400, 0), notes_of(100, 1)
    column = ["note"] if make is text_by_name else "note"
    own = make().fit(table[column], table["late"]).predict_proba(test[column])[:, 1]
    champion = adopted(make().fit(table[column][:200], table["late"][:200]), table, columns=["note"])
    launch = retrained(None, table, learner=f"{__name__}:{make.__name__}", chains=2)[0]
    for candidate in (launch, retrained(champion, table)[0]):
        assert flagged(candidate.plain, test) == pytest.approx(own, abs=1e-12)
        assert np.corrcoef(flagged(candidate.model, test), own)[0, 1] > 0.9


RISKS, (LATER, LATE, _) = risks(3000, 0)[:2], risks(4000, 1)


def recall(model):
    return model.predict(LATER)[LATE == 1].mean()


@pytest.mark.parametrize("operator", ["diplopia", "distill", "carry", "deadband"])
@pytest.mark.parametrize(
    "learner",
    [
        LogisticRegression(class_weight="balanced"),
        LinearSVC(class_weight={0: 1, 1: 9}),
        lightgbm.LGBMClassifier(is_unbalance=True, num_leaves=4, **LIGHT | {"n_estimators": 30}),
        xgboost.XGBClassifier(scale_pos_weight=9, n_estimators=15, max_depth=2),
        catboost.CatBoostClassifier(auto_class_weights="Balanced", depth=2, **CAT),
        catboost.CatBoostClassifier(class_names=[1, 0], class_weights=[9, 1], depth=2, **CAT),
    ],
)
def test_class_weights_survive_each_operator(learner, operator):
    own = StableClassifier(learner, operator="none").fit(*RISKS)
    later = own
    for _ in range(2):
        later = StableClassifier(learner, operator=operator, anchor=later).fit(*RISKS)
    assert recall(own) > 0.65
    assert recall(later) == pytest.approx(recall(own), abs=0.06)
    assert later.predict(LATER).mean() == pytest.approx(own.predict(LATER).mean(), abs=0.04)


@pytest.mark.parametrize(
    ("learner", "part"),
    [
        (make_sampling_pipeline(SMOTE(random_state=0), LogisticRegression()), "SMOTE's resampling"),
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.1), "own cut-off"),
        (FixedThresholdClassifier(LinearSVC(), threshold=-0.8), "own cut-off"),
        (TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=20), "own cut-off"),
        (GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2), "GridSearchCV searches"),
        (catboost.CatBoostClassifier(loss_function="Focal:focal_alpha=0.9;focal_gamma=2", **CAT), "objective"),
        (GaussianNB(priors=[0.5, 0.5]), "GaussianNB's priors"),
    ],
)
def test_what_copies_would_undo_is_refused_by_name_and_else_kept(learner, part):
    with pytest.raises(InputError, match=f"would undo .*{part}"):
        StableClassifier(learner, operator="diplopia").fit(*RISKS)
    first = StableClassifier(learner).fit(*RISKS)
    assert np.array_equal(first.predict(LATER), learner.fit(*RISKS).predict(LATER))
    later = StableClassifier(learner, anchor=first).fit(LATER[:2000], LATE[:2000])
    assert later.operator_.name in ("projected", "deadband", "none")
    assert recall(later) == pytest.approx(recall(first), abs=0.1)
    assert recall(later) > 0.65


def test_own_forests_and_linear_models_still_merge():
    X, y = RISKS
    for learner in (LogisticRegression(), RandomForestClassifier(10)):
        first = StableClassifier(learner, chains=0).fit(X.iloc[:500, 1:], y[:500])
        later = StableClassifier(learner, operator="carry", anchor=first).fit(X[:900], y[:900])
        assert len(weighted_members(later.model_)) == 1
        assert np.abs(later.predict_proba(X) - first.predict_proba(X)).mean() < 0.07


def test_only_learners_with_a_fast_solver_default_to_the_papers_steps():
    forest = RandomForestClassifier()
    assert length_for(Ridge(), None, 40) == length_for(forest, 30, 40) == ChainLength(30)
    assert length_for(forest, None, 40) == ChainLength(auto=True, light=True)
    assert length_for(forest, None, 2) == length_for(LogisticRegression(), None, 40) == ChainLength(auto=True)


def test_a_factory_in_the_current_folder_may_hold_catboost_with_lists():
    Path("their_cats.py").write_text(
        "import catboost\ndef make():\n    return catboost.CatBoostClassifier(cat_features=[1, 3], iterations=5)\n"
    )
    plain = retrained(None, TABLE, learner="their_cats:make", chains=0)[0].plain
    own = catboost.CatBoostClassifier(cat_features=[1, 3], **CAT | {"iterations": 5}).fit(
        features(TABLE), TABLE["late"]
    )
    assert flagged(plain, TEST) == pytest.approx(own.predict_proba(features(TEST))[:, 1], abs=1e-12)


def test_boosting_does_not_take_copies_for_rows_enough_to_stop_early():
    X = np.random.default_rng(0).normal(size=(6_000, 2))
    targets = from_signed(np.tanh(X[:, :1]))
    predictor = fit_predictor(HistGradientBoostingClassifier(max_iter=2), Rows(X, (X[:, 0] > 0) * 1), targets, 0)
    assert not predictor.estimator.do_early_stopping_
