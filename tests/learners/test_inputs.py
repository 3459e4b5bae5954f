"""A learner gets the table in the form that it declares, and its own error is not hidden by another fit."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from imblearn import pipeline as imblearn
from imblearn.over_sampling import RandomOverSampler
from lightgbm import LGBMClassifier
from samples import reloaded
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

from churn_core import StableClassifier
from churn_core.learners.encoding import encode
from churn_core.learners.inputs import InputChoice
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.input_schema import InputSchema
from churn_core.tables.arguments import as_dataset, with_features
from churn_core.tables.dataset import Dataset

N = np.arange(120)
X = pd.DataFrame({"n": N % 17 / 3, "gap": np.where(N % 7, N % 5, np.nan), "far": np.where(N % 9, N % 4, np.inf)})
X = X.assign(plan=np.array(["a", "b", "c"])[N % 3], rate=[f"{n % 31}.5%" for n in N])
X = X.assign(day=pd.date_range("2024-01-01", periods=120).strftime("%Y-%m-%d"))
Y = (N % 17 > 8) * 1
LINEAR, TREES = LogisticRegression(), LGBMClassifier(n_estimators=2)
SCALED = make_column_transformer((OneHotEncoder(), ["plan"]), remainder=StandardScaler())
BY_DTYPE = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_exclude="number")))


def form(chosen):
    return "encoded" if chosen.schema is None else chosen.form or "table"


@pytest.mark.parametrize(
    ("learner", "columns", "expected"),
    [
        (LINEAR, "n", "table"),
        (LINEAR, "n rate", "parsed"),
        (LINEAR, "n gap", "encoded"),
        (LINEAR, "n plan", "encoded"),
        (LINEAR, "n day", "encoded"),
        (RandomForestClassifier(5), "n gap", "table"),
        (RandomForestClassifier(5), "n far", "finite"),
        (make_pipeline(StandardScaler(), LINEAR), "n gap", "encoded"),
        (make_pipeline(SimpleImputer(), LINEAR), "n gap", "table"),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), LINEAR), "plan gap", "table"),
        (make_pipeline(SCALED, LINEAR), "n plan", "table"),
        (make_pipeline(SCALED, LINEAR), "rate plan", "parsed"),
        (make_pipeline(BY_DTYPE, LINEAR), "rate plan gap", "table"),
        (HistGradientBoostingClassifier(max_iter=2), "gap far plan day", "table"),
        (HistGradientBoostingClassifier(max_iter=2, max_bins=2), "n plan", "encoded"),
        (make_pipeline(OrdinalEncoder(), LINEAR), "n gap", "encoded"),
        (TREES, "gap far plan rate day", "table"),
        (GridSearchCV(TREES, {"num_leaves": [2]}, cv=2), "gap plan", "table"),
        (VotingClassifier([("a", TREES), ("b", LINEAR)], voting="soft"), "n gap", "encoded"),
        (XGBClassifier(n_estimators=2), "far plan", "finite"),
        (XGBClassifier(n_estimators=2, tree_method="exact"), "n plan", "encoded"),
    ],
)
def test_the_declared_form_is_one_that_the_learner_can_be_fitted_to(learner, columns, expected):
    table = X[columns.split()]
    dataset = with_features(as_dataset(table, Y, None), [], {}, Conventions())
    choice = InputChoice(learner, dataset, InputSchema())
    assert form(choice.after(ValueError()) or choice.first()) == expected
    assert StableClassifier(learner, operator="none").fit(table, Y).predict(table).shape == Y.shape


class Own(ClassifierMixin, BaseEstimator):
    inputs: ClassVar = []

    def __init__(self, prepare=None):
        self.prepare = prepare

    def fit(self, X, y):
        self.inputs.append(type(X))
        self.inner_ = LogisticRegression().fit(self.prepare(X), y)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(self.prepare(X))

    def predict(self, X):
        return self.inner_.predict(self.prepare(X))


def fitted(prepare, columns):
    Own.inputs.clear()
    return StableClassifier(Own(prepare), operator="none").fit(X[columns.split()], Y)


@pytest.mark.parametrize("error", [KeyError("amout"), ValueError("too few rows"), ZeroDivisionError()])
def test_a_bug_in_the_users_code_stops_the_first_fit_though_a_matrix_would_get_past_it(error):
    def prepare(rows):
        if isinstance(rows, pd.DataFrame):
            raise error
        return rows

    with pytest.raises(ValueError, match=type(error).__name__) as raised:
        fitted(prepare, "n plan rate")
    assert raised.value.__cause__ is error and Own.inputs == [pd.DataFrame]


@pytest.mark.parametrize(
    ("prepare", "columns", "second"),
    [
        (lambda rows: rows, "n plan", np.ndarray),
        (lambda rows: rows[["n", "rate"]], "n rate", pd.DataFrame),
        (lambda rows: rows[:, :1], "n", np.ndarray),
        (lambda rows: rows[["n"]].assign(month=rows["day"].dt.month), "n day", pd.DataFrame),
    ],
)
def test_own_code_that_complains_of_its_inputs_type_gets_what_it_asks_for(prepare, columns, second):
    assert fitted(prepare, columns).score(X, Y) > 0.9
    assert Own.inputs[0] is pd.DataFrame and set(Own.inputs[1:]) == {second}


def test_an_own_step_that_parses_its_text_gets_it_as_it_is():
    parse = FunctionTransformer(lambda rows: rows.assign(rate=rows["rate"].str.rstrip("%").astype(float)))
    own, table = make_pipeline(parse, LogisticRegression()), X[["n", "rate"]]
    ours = StableClassifier(own, operator="none").fit(table, Y)
    assert ours.predict_proba(table) == pytest.approx(own.fit(table, Y).predict_proba(table))


@pytest.mark.parametrize(
    ("learner", "table"),
    [
        (
            imblearn.make_pipeline(RandomOverSampler(random_state=0), TREES),
            X[["n", "plan"]].astype({"plan": "category"}),
        ),
        (BaggingClassifier(make_pipeline(SimpleImputer(), LINEAR), 2, random_state=0), X[["n", "gap"]]),
        (GridSearchCV(make_pipeline("passthrough", LINEAR), {"passthrough": [SimpleImputer()]}, cv=2), X[["n", "gap"]]),
        (StackingClassifier([("a", LINEAR)], cv=2), X[["n"]]),
    ],
)
def test_a_learner_that_takes_more_than_its_parts_declare_is_still_its_owners_fit(learner, table):
    ours = StableClassifier(learner, operator="none").fit(table, Y)
    assert ours.predict_proba(table) == pytest.approx(clone(learner).fit(table, Y).predict_proba(table))


@pytest.mark.parametrize("learner", [TREES, XGBClassifier(n_estimators=2), CatBoostClassifier(iterations=2)])
def test_a_booster_learns_from_dtypes_that_its_library_refuses(learner):
    odd = pd.DataFrame({"band": pd.cut(X["n"], 4), "day": pd.to_datetime(X["day"]).dt.floor("30D").astype("category")})
    odd = odd.assign(arrow=X["gap"].astype("float64[pyarrow]"), known=(X["gap"] > 1).astype("boolean").mask(N < 3))
    odd["two\nlines"] = pd.Categorical(N % 2 == 0)
    model = StableClassifier(learner, operator="none").fit(odd, Y).model_
    assert np.mean(reloaded(model, odd).predict(odd) == Y) > 0.9


@pytest.mark.parametrize(
    ("learner", "table"),
    [
        (make_pipeline(FunctionTransformer(lambda rows: rows * 2), LINEAR), X[["n", "far"]]),
        (make_pipeline(FunctionTransformer(lambda rows: rows.fillna(0)), LINEAR), X[["n", "far"]]),
        (
            make_pipeline(FunctionTransformer(lambda rows: np.tanh(rows[:, :2] - 2.8)), LINEAR),
            X[["n"]].assign(count=pd.array(N % 4, "Int64")),
        ),
        (LGBMClassifier(n_estimators=20, verbose=-1), X[["n", "gap"]].rename(columns={"n": ""})),
    ],
    ids=["a step that passes infinities on", "one that fills them", "one that indexes an array", "an unnamed column"],
)
def test_a_table_that_the_learner_alone_would_fail_on_is_learned_from(learner, table):
    model = StableClassifier(learner, operator="none", chains=0).fit(table, Y)
    assert (reloaded(model.model_).predict(table) == Y).mean() > 0.95


class OwnBooster(LGBMClassifier):
    """The user's own code may write to its input."""


@pytest.mark.parametrize(("learner", "shared"), [(TREES, True), (OwnBooster(), False)])
def test_only_a_librarys_own_booster_gets_the_tables_numbers_without_a_copy(learner, shared):
    frame, schema = X[["n", "gap"]].copy(), {"n": "number", "gap": "number"}
    dataset = Dataset(frame, np.arange(2), Y, schema, schema)
    given = encode(learner, dataset, InputChoice(learner, dataset, None).first().schema, 0)[2]
    assert np.shares_memory(given["n"].to_numpy(), frame["n"].to_numpy()) == shared
