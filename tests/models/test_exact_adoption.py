"""An adopted model predicts just what it does in its owner's hands, or is refused."""

import subprocess
import sys
from pathlib import Path

import catboost
import joblib
import lightgbm
import mlflow
import numpy as np
import pandas as pd
import pytest
import sklearn.base
import xgboost
from owners import accounts, adopted, as_read, categories, features, for_xgboost
from runs import run
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from support import figures

from churn_core.config import PredictSettings
from churn_core.errors import InputError
from churn_core.learners.pickling import pickle_portably
from churn_core.models.card import Card
from churn_core.models.storage import save_model
from churn_core.report.wording import notes_of
from churn_core.run.prediction import predict_file
from churn_core.tables.reading import read_table

OLD, NEW = accounts(600), accounts(200, seed=1)
QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


def both(probabilities):
    return (
        np.column_stack([1 - probabilities.astype(float), probabilities]) if probabilities.ndim == 1 else probabilities
    )


def lightgbm_wrapper(y):
    model = lightgbm.LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1).fit(categories(OLD), y)
    return model, model.predict_proba(categories(NEW)), model.booster_.save_model, mlflow.lightgbm


def lightgbm_booster(y):
    goal = {"objective": "multiclass", "num_class": 3} if y.max() > 1 else {"objective": "binary"}
    model = lightgbm.train(goal | {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(categories(OLD), y), 8)
    return model, both(model.predict(categories(NEW))), model.save_model, mlflow.lightgbm


def xgboost_wrapper(y):
    model = xgboost.XGBClassifier(n_estimators=30, enable_categorical=True, early_stopping_rounds=2, learning_rate=1)
    model.fit(categories(OLD)[:400], y[:400], eval_set=[(categories(OLD)[400:], y[400:])], verbose=False)
    return model, model.predict_proba(categories(NEW)), model.save_model, mlflow.xgboost


def xgboost_booster(y):
    goal = {"objective": "multi:softprob", "num_class": 3} if y.max() > 1 else {"objective": "binary:logistic"}
    model = xgboost.train(goal, xgboost.DMatrix(categories(OLD), y, enable_categorical=True), 8)
    own = both(model.predict(xgboost.DMatrix(categories(NEW), enable_categorical=True)))
    return model, own, model.save_model, mlflow.xgboost


def catboost_wrapper(y):
    model = catboost.CatBoostClassifier(iterations=8, **QUIET).fit(features(OLD), y, cat_features=["store", "plan"])
    return model, model.predict_proba(features(NEW)), model.save_model, mlflow.catboost


def catboost_booster(y):
    goal = {"iterations": 8, "loss_function": "MultiClass" if y.max() > 1 else "Logloss"} | QUIET
    model = catboost.train(catboost.Pool(features(OLD), y, cat_features=[1, 3]), goal)
    return model, model.predict(features(NEW), "Probability"), model.save_model, mlflow.catboost


BOOSTERS = [lightgbm_wrapper, lightgbm_booster, xgboost_wrapper, xgboost_booster, catboost_wrapper, catboost_booster]


@pytest.mark.parametrize("target", ["late", "tier"])
@pytest.mark.parametrize("make", BOOSTERS)
def test_a_booster_from_a_pickle_its_own_file_or_mlflow(make, target):
    model, own, save, flavor = make(OLD[target])
    save("model.json" if "xgboost" in make.__name__ else "model.bin")
    flavor.save_model(model, "saved", pip_requirements=[])
    needed = for_xgboost(OLD) if "xgboost" in make.__name__ else None
    for source, sample in ((model, OLD), (str(next(Path().glob("model.*"))), needed), ("saved", OLD)):
        ours = adopted(source, sample).model
        assert bool(adopted.notes) == ("xgboost" in make.__name__ and source is not model)  # its file lacks settings
        for rows in (as_read(ours, NEW), as_read(ours, NEW, sep=";", decimal=","), NEW):
            assert np.array_equal(ours.probabilities(rows), own)
            assert np.array_equal(ours.predict(rows), own.argmax(axis=1))


@pytest.mark.parametrize("make", [xgboost_wrapper, lightgbm_booster, catboost_wrapper])
def test_classes_names_those_of_a_model_of_0_and_1(make):
    model, own, *_ = make(OLD["late"])
    ours = adopted(model, OLD, classes=["paid", "late"]).model
    assert list(ours.predict(NEW)) == list(np.array(["paid", "late"])[own.argmax(axis=1)])
    assert np.array_equal(ours.predict_proba(NEW)[:, 0], own[:, 1])
    with pytest.raises(InputError, match="gives 3 names"):
        adopted(model, classes=["a", "b", "c"])


def test_an_unseen_category_and_a_gap_among_whole_numbers_are_missing_to_xgboost():
    model = xgboost_wrapper(OLD["late"])[0]
    ours, odd = adopted(model, for_xgboost(OLD)).model, NEW[:2].assign(store=[np.nan, 10], plan=["gold", "new"])
    expected = odd.assign(store=pd.Categorical([None, 10], [3, 10, 25, 40]), plan=pd.Categorical(["gold", None]))
    assert np.array_equal(ours.probabilities(as_read(ours, odd)), model.predict_proba(features(expected)))


@pytest.mark.parametrize(
    ("known", "in_file"), [("{:.1f}", "{:.1f}"), ("{:03}", "{:03}"), ("{}", "{:03}"), ("{:.1f}", "{}")]
)
def test_catboost_gets_its_own_spelling_of_a_code(known, in_file):
    def coded(table, spelling):
        return table[["days"]].assign(store=table["store"].map(spelling.format))

    model = catboost.CatBoostClassifier(iterations=8, cat_features=["store"], one_hot_max_size=4, **QUIET)
    ours = adopted(model.fit(coded(OLD, known), OLD["store"] == 10), coded(OLD, in_file)).model
    assert np.array_equal(
        ours.probabilities(as_read(ours, coded(NEW, in_file))), model.predict_proba(coded(NEW, known))
    )


@pytest.mark.parametrize("with_rows", [True, False])
@pytest.mark.parametrize("reading", [{}, {"keep_default_na": False, "na_values": [""]}])
def test_catboost_gets_a_files_na_as_its_owner_read_it(reading, with_rows):
    """To pandas, "n/a" is a missing value unless it is told otherwise."""

    def saved(table, name):
        years = table["store"].map({3: "n/a", 10: None, 25: "2 years", 40: "9 years"})
        table[["days"]].fillna(0).assign(years=years).to_csv(name, index=False)
        return pd.read_csv(name, **reading).fillna({"years": "nan"})

    old, new = saved(OLD, "old.csv"), saved(NEW, "new.csv")
    model = catboost.CatBoostClassifier(iterations=8, cat_features=["years"], **QUIET)
    model.fit(old, (OLD["store"] == 3) | (OLD["days"] > OLD["days"].median()))
    ours = (champion := adopted(model, **({"data": "old.csv"} if with_rows else {}))).model
    assert np.array_equal(ours.probabilities(read_table("new.csv", given=()).view), model.predict_proba(new))
    table = pd.read_csv("old.csv", **reading).assign(bad=(OLD["store"] == 3).to_numpy())
    after = run(table, champion, promote="always").successor.model
    from_file, from_frame = read_table("new.csv", given=()).view, pd.read_csv("new.csv", **reading)
    assert np.array_equal(after.probabilities(from_file), after.probabilities(from_frame))


def test_catboosts_text_features_are_refused_since_their_copies_crash():
    X = pd.DataFrame({"note": [f"w{n % 7} w{n % 5} w{n % 3}" for n in range(600)], "days": OLD["days"]})
    model = catboost.CatBoostClassifier(iterations=2, text_features=["note"], **QUIET).fit(X, OLD["late"])
    joblib.dump(model, "text.joblib")
    with pytest.raises(InputError, match="TfidfVectorizer"):
        adopted("text.joblib")


def test_lightgbms_ordered_categories_are_found_in_the_sample():
    def ordered(table):
        return categories(table).astype({"store": pd.CategoricalDtype([40, 3, 25, 10], ordered=True)})

    model = lightgbm.LGBMClassifier(n_estimators=8, verbose=-1).fit(ordered(OLD), OLD["late"])
    with pytest.raises(InputError, match="--data SAMPLE"):
        adopted(model)
    assert np.array_equal(adopted(model, OLD).model.probabilities(NEW), model.predict_proba(ordered(NEW)))


def test_a_booster_inside_a_calibration_keeps_its_categories():
    inner = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1)
    model = CalibratedClassifierCV(inner, cv=2).fit(categories(OLD), OLD["late"])
    ours = adopted(model, OLD).model
    assert np.array_equal(ours.probabilities(as_read(ours, NEW)), model.predict_proba(categories(NEW)))


def written(table):
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta((table["monthly fee"] * 3).round().abs(), unit="D")
    return pd.DataFrame(
        {
            "rate": (13 + 3 * table["monthly fee"]).map("{:.2f}%".format),
            "sum": (5000 + 900 * table["monthly fee"]).map("{:,.0f}".format),
            "day": day.dt.strftime("%d/%m/%Y"),  # dechurn could not tell day from month
            "plan": table["plan"],
            "store": table["store"],
        }
    )


def own_parsing(X):
    parsed = [X["rate"].str.rstrip("%"), X["sum"].str.replace(",", "").str[:2], X["day"].str[:2], X["plan"].str.len()]
    return np.column_stack([*parsed, X["store"].astype(str).str.len()]).astype(float)


@pytest.mark.parametrize("with_sample", [False, True])
def test_a_pipeline_that_parses_its_cells_gets_them_as_they_are_written(with_sample):
    model = make_pipeline(FunctionTransformer(own_parsing), LogisticRegression()).fit(written(OLD), OLD["late"])
    ours = adopted(model, written(OLD) if with_sample else None).model
    for rows in (as_read(ours, written(NEW)), written(NEW)):
        assert np.array_equal(ours.probabilities(rows), model.predict_proba(written(NEW)))


def test_a_model_of_numbers_does_not_guess_what_a_percentage_is():
    X = pd.DataFrame({"rate": (13 + 3 * OLD["monthly fee"]).round(2) / 100})
    model = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1).fit(X, OLD["late"])
    with pytest.raises(InputError, match='--number "rate"'):
        adopted(model, written(OLD))
    ours = adopted(model, written(OLD), number=["rate"]).model
    assert ours.probabilities(as_read(ours, written(OLD))) == pytest.approx(model.predict_proba(X))


def test_a_pipeline_of_dates_gets_dates_from_a_file():
    X = pd.DataFrame({"day": pd.to_datetime(written(OLD)["day"], dayfirst=True)})
    model = make_pipeline(FunctionTransformer(lambda t: t["day"].dt.day.to_frame()), LogisticRegression())
    ours = adopted(model.fit(X, OLD["late"])).model
    assert np.array_equal(ours.probabilities(as_read(ours, X)), model.predict_proba(X))


def test_an_encoder_gets_its_own_types_and_nothing_is_trimmed():
    X = pd.DataFrame({"zip": OLD["store"].map("{:03}".format), "land": OLD["tier"].map({0: "NA", 1: "DE", 2: "None"})})
    preprocessor = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["zip", "land"]))
    model = make_pipeline(preprocessor, LogisticRegression()).fit(X, OLD["late"])
    untidy = X.replace("DE", "DE ")
    ours = adopted(model, untidy).model
    assert notes_of(adopted.notes) == ['To the model, "DE " in "land" is unknown: it knows another spelling.']
    Path("new.csv").write_text("zip,land\n003,de\n010,FR\n")
    notes = predict_file(adopted(model), PredictSettings(data="new.csv", model="m", output="said.csv"))[1]
    assert figures(notes, "unknown-spelling") == {"column": "land", "values": ["de"]}
    for table in (X, untidy):
        assert np.array_equal(ours.probabilities(as_read(ours, table)), model.predict_proba(table))


def test_a_model_whose_predictions_depend_on_their_batch_is_refused():
    model = make_pipeline(FunctionTransformer(lambda X: X - X.mean()), LogisticRegression())
    with pytest.raises(InputError, match="differ from the model's own"):
        adopted(model.fit(OLD[["monthly fee"]], OLD["late"]), OLD)


def test_steps_from_the_current_folder_get_a_dataframe_and_travel_with_the_model():
    Path("my_sums.py").write_text("import lightgbm\ndef gap(X):\n    return X['monthly fee'] - X.store\n")
    Path("my_steps.py").write_text(
        "import my_sums\nfrom sklearn.base import BaseEstimator, TransformerMixin\n"
        "class Gap(TransformerMixin, BaseEstimator):\n"
        "    def fit(self, X, y=None):\n        return self\n"
        "    def transform(self, X):\n        return X[['store']].assign(gap=my_sums.gap(X))\n"
    )
    sys.path.append(str(Path.cwd()))
    model = make_pipeline(__import__("my_steps").Gap(), LogisticRegression()).fit(OLD, OLD["late"])
    joblib.dump(model, "own.joblib")
    sys.path.pop()
    del sys.modules["my_steps"], sys.modules["my_sums"]
    ours = adopted("own.joblib", OLD).model
    assert ours.columns == ["monthly fee", "store"]
    pickled, libraries = pickle_portably(ours)
    assert "lightgbm" in libraries
    Path("elsewhere").mkdir()
    rows = "__import__('pandas').DataFrame({'monthly fee': [2.0], 'store': [10]})"
    code = f"import pickle, sys; print(pickle.load(sys.stdin.buffer).probabilities({rows})[0, 1])"
    said = subprocess.check_output([sys.executable, "-c", code], input=pickled, cwd="elsewhere")
    assert float(said) == model.predict_proba(eval(rows))[0, 1]


@pytest.mark.parametrize("breaks", ["to predict", "to load"])
def test_a_pickle_of_another_version_names_both(monkeypatch, breaks):
    X = OLD[["monthly fee", "days"]]
    model = make_pipeline(SimpleImputer(), LogisticRegression()).fit(X, OLD["late"])
    del model[0].statistics_
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.2.2")
        joblib.dump(model, "old.joblib")
    if breaks == "to load":
        Path("old.joblib").write_bytes(
            Path("old.joblib").read_bytes().replace(b"linear_model._log", b"linear_model._old")
        )
    with pytest.raises(InputError, match=f"scikit-learn 1.2.2, and {sklearn.__version__} is installed.\nInstall"):
        adopted("old.joblib", OLD)


def test_a_pyfunc_of_a_probability_for_each_class_and_its_requirements():
    def softmax(model_input):
        odds = np.exp(np.outer(model_input["monthly fee"], [-1, 0, 1]) + np.array([0, 0.3, 0]))
        return odds / odds.sum(axis=1, keepdims=True)

    signature = mlflow.models.infer_signature(OLD[["monthly fee"]])
    mlflow.pyfunc.save_model("saved", python_model=softmax, signature=signature, pip_requirements=["psutil"])
    ours = adopted("saved", OLD, classes=["low", "mid", "high"]).model
    assert np.array_equal(ours.probabilities(NEW), softmax(NEW))
    assert list(ours.predict(NEW)) == list(np.array(["low", "mid", "high"])[softmax(NEW).argmax(axis=1)])
    assert "psutil" in save_model(ours, Card(), Path("stored"), None).libraries
