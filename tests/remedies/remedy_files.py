"""The files that the commands in `refusals` name. Each is made when it is first asked for."""

import json
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import sklearn
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

OWN_CODE = """
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

class Remote(DummyClassifier):
    def __init__(self, api_key=None):
        super().__init__()
        self.api_key = api_key

class positive(DummyClassifier):
    def __init__(self, lowest=-9):
        super().__init__()
        self.lowest = lowest

    def fit(self, X, y, sample_weight=None):
        numbers = X.select_dtypes("number").to_numpy() if hasattr(X, "columns") else X
        if (numbers < self.lowest).any():
            raise ValueError("too low")
        return super().fit(X, y)

def reading(*columns):
    return make_pipeline(make_column_transformer(("passthrough", list(columns))), LogisticRegression())

def without_z(): return reading("x", "y")
def with_z(): return reading("x", "y", "z")
def with_y_new(): return reading("x", "y", "y_new")
def text(): return make_pipeline(CountVectorizer(), LogisticRegression())
"""


def _rows(count):
    rng = np.random.default_rng(0)
    x, y, z, noise = rng.normal(size=(4, count)).round(4)
    return pd.DataFrame(
        {
            "id": [f"c{n}" for n in range(count)],
            "x": x,
            "y": y,
            "z": z,
            "w": rng.uniform(1, 2, count).round(2),
            "plan": rng.choice(["basic", "plus"], count),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(count), "D"),
            "label": (x + y + 2 * z + noise / 2 > 0) * 1,
        }
    )


ALL = _rows(900)
OLD, NEW, FRESH = ALL[:300].drop(columns="z"), ALL[:600], ALL[600:]
X, N = OLD[["x", "y"]], np.arange(len(OLD))
FITTED = LogisticRegression().fit(X, OLD["label"])
SCORES = ALL[["id"]].assign(score=FITTED.predict_proba(ALL[["x", "y"]])[:, 1])
WORDS = {0: "good", 1: "bad"}


def _with_x(values):
    return OLD[["id", "x", "y", "label"]].assign(x=values)


def _predictions(shift):
    score = (SCORES["score"][:300] + shift).clip(0, 1)
    return OLD[["id"]].assign(prediction=(score > 0.5) * 1, score=score, other_score=1 - score)


def _text(table, **how):
    return table[["x", "y", "label"]].to_csv(index=False, **how)


TABLES = {
    "some_percents": _with_x([f"{n % 90}%" if n > 250 else f"{n % 90}" for n in N]),
    "ids_alone": OLD[["id", "label"]],
    "all": ALL,
    "old": OLD,
    "new": NEW,
    "fresh": FRESH,
    "pool": FRESH.drop(columns="label"),
    "pool_of_pairs": FRESH.drop(columns="label").assign(id=[f"p{n % 50}" for n in N]),
    "fresh_without_z": FRESH.drop(columns="z"),
    "fresh_words": FRESH.assign(label=FRESH["label"].map(WORDS)),
    "new_without_day": NEW.drop(columns="day"),
    "renamed": NEW.rename(columns={"y": "y_new"}),
    "swapped": ALL.rename(columns={"y": "y_new", "z": "y"}),
    "stray": _with_x(OLD["x"].astype(str).mask(N == 5, "lost")),
    "marked": _with_x(OLD["x"].mask(N == 5, -999)),
    "percents": _with_x(OLD["x"].astype(str) + "%"),
    "constant": _with_x(0).assign(y=OLD["w"]),
    "counts": _with_x(100 + N // 10),
    "gaps": _with_x(pd.Series(100 + N // 10, dtype="Int64").mask(N == 5)),
    "leak": _with_x(OLD["label"]),
    "points": _with_x(OLD["x"]).assign(y=N % 7),
    "mixed_dates": _with_x(["25/01/2024", "01/25/2024"] * 150),
    "unclear_dates": _with_x([f"0{1 + n % 9}/0{1 + n % 7}/2024" for n in N]),
    "month_first": _with_x(["01/25/2024", "01/02/2024"] * 150),
    "odd_dates": _with_x(OLD["day"].dt.strftime("%j_%Y")),
    "many_classes": pd.concat([ALL] * 4).assign(x=[f"k{n % 1200}" for n in range(3600)]).drop(columns="id"),
    "two_texts": _with_x(["a word", "no more", "all of it"] * 100).assign(y=OLD["plan"]),
    "open": OLD.assign(label=OLD["label"].astype(str).mask(N % 20 == 0, "open")),
    "dotted": NEW.assign(label=NEW["label"].astype(str) + "."),
    "words": OLD.assign(label=np.where(OLD["x"] > OLD["x"].median(), "bad", "good")),
    "three": NEW.assign(label=NEW["label"] + (NEW["label"] * NEW["x"] > 0.5)),
    "blank_id": OLD.assign(id=OLD["id"].mask(N == 3)),
    "formulas": OLD.assign(id="=" + OLD["id"]),
    "unclear_target": OLD[["label", "plan", "x"]].rename(columns={"label": "paid"}),
    "said": OLD.assign(said=FITTED.predict(X)),
    "scores": SCORES,
    "few_scores": SCORES[:300],
    "marked_scores": SCORES.assign(score=SCORES["score"].mask(SCORES.index == 3, -999)),
    **{f"both_{name}": _predictions(shift) for name, shift in (("a", 0), ("b", 0.1))},
    **{f"classes_{name}": _predictions(shift)[["id", "prediction"]] for name, shift in (("a", 0), ("b", 0.1))},
    **{
        f"keyed_{name}": _predictions(0).rename(columns={"id": "key"})[:rows] for name, rows in (("a", 300), ("b", 290))
    },
}

TEXTS = {
    "own.py": OWN_CODE,
    "c.toml": 'target = "label"\nmodel = "m"\n',
    "titled.csv": "Loans, all\n" + _text(OLD),
    "two_headers.csv": "in,in,out\n" + _text(OLD),
    "same_names.csv": _text(OLD).replace("x,y", "x,x"),
    "headless.csv": _text(OLD[OLD["label"].cummax() == 1], header=False),
    "commas_in_cells.csv": _text(_with_x(["a,b", "c", "d"] * 100).assign(y=N % 7), sep=";").replace("x;y", "x,w;y"),
    "like_a_picture.csv": "GIF89a\0\n" + _text(OLD),
    "unclear_numbers.csv": _text(_with_x([f"1.{200 + n}" for n in N]).assign(y=N % 7), sep=";"),
}


class Score:
    def predict(self, X):
        return 1 / (1 + np.exp(-np.asarray(X, float).sum(axis=1)))


class Rule:
    def predict(self, X):
        return (np.asarray(X, float).sum(axis=1) > 0) * 1


class Positive(Rule):
    def predict(self, X):
        if (np.asarray(X, float) < -9).any():
            raise ValueError("too low")
        return super().predict(X)


class Picky(LogisticRegression):
    def fit(self, X, y):
        if (np.asarray(X, float) < -9).any():
            raise ValueError("too low")
        return super().fit(X, y)


class Ranking:
    def predict(self, X):
        return (pd.Series(np.asarray(X, float).sum(axis=1)).rank() <= 100).to_numpy() * 1


def _pickled(model, version=sklearn.__version__):
    cloudpickle.register_pickle_by_value(module := import_module(__name__))
    pickled = cloudpickle.dumps(model)
    cloudpickle.unregister_pickle_by_value(module)
    return pickled.replace(sklearn.__version__.encode(), version.encode())


def _spelling():
    as_words = FunctionTransformer(lambda X: X.map(str))
    return make_pipeline(as_words, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())


def _lightgbm(rows=X, init_model=None, **params):
    from lightgbm import LGBMClassifier

    fitted = LGBMClassifier(n_estimators=5, verbose=-1, **params).fit(rows, OLD["label"], init_model=init_model)
    return fitted.booster_


def _xgboost(rows, form):
    from xgboost import XGBClassifier

    fitted = XGBClassifier(n_estimators=5, enable_categorical=True).fit(rows, OLD["label"])
    return bytes(fitted.get_booster().save_raw(form))


def _without_categories():
    model = json.loads(_xgboost(OLD[["x", "plan"]].astype({"plan": "category"}), "json"))
    model["learner"]["gradient_booster"]["model"].pop("cats", None)
    return json.dumps(model).encode()


ORDERED = OLD[["x", "plan"]].astype({"plan": pd.CategoricalDtype(ordered=True)})
BYTES = {
    "latin.csv": lambda: OLD.assign(plan="Köln").to_csv(index=False).encode("cp1252"),
    "logistic.pkl": lambda: _pickled(FITTED),
    "older.pkl": lambda: _pickled(FITTED, "0" + sklearn.__version__[1:]),
    "array.pkl": lambda: _pickled(LogisticRegression().fit(X.to_numpy(), OLD["label"])),
    "picky.pkl": lambda: _pickled(Picky().fit(X, OLD["label"])),
    "spelling.pkl": lambda: _pickled(_spelling().fit(TABLES["counts"][["x"]], OLD["label"])),
    "margins.pkl": lambda: _pickled(RidgeClassifier().fit(X, OLD["label"])),
    "regressor.pkl": lambda: _pickled(Ridge().fit(X, OLD["label"])),
    **{f"{kind.__name__.lower()}.pkl": lambda kind=kind: _pickled(kind()) for kind in (Score, Rule, Positive, Ranking)},
    "lightgbm.txt": lambda: _lightgbm().model_to_string().encode(),
    "weighted.txt": lambda: _lightgbm(class_weight={0: 1, 1: 5}).model_to_string().encode(),
    "continued.txt": lambda: _lightgbm(init_model=_lightgbm()).model_to_string().encode(),
    "ordered.txt": lambda: _lightgbm(ORDERED).model_to_string().encode(),
    "xgboost.ubj": lambda: _xgboost(X, "ubj"),
    "codes.json": _without_categories,
}


def make(word):
    """Write the file that a word of a command names, if it names one."""
    name = "own.py" if word.startswith("own:") else word.removeprefix("sqlite:///")
    if "/" in name or len(name) > 40 or (path := Path(name)).exists():
        return
    if name in TEXTS:
        path.write_text(TEXTS[name])
    elif name in BYTES:
        path.write_bytes(BYTES[name]())
    elif name == "t.db":
        with closing(sqlite3.connect(path)) as database:
            OLD.to_sql("old", database, index=False)
            FRESH.to_sql("fresh", database, index=False)
    elif path.suffix and path.stem in TABLES:
        getattr(TABLES[path.stem], "to_excel" if path.suffix == ".xlsx" else "to_csv")(path, index=False)
