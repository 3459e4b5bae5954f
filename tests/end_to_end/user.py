"""A user of the public interface, whom any release can play. It works in the current folder.

python user.py store       fills the home, and pickles estimators beside it
python user.py use FILE    reads all of that, trains on, and writes what it saw to FILE
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import customers

from churn_core import StableClassifier
from churn_core.config import AdoptSettings, ReviewSettings, TrainSettings
from churn_core.deployments.running import local_services

TABLE, POOL = customers(1200), customers(1500, seed=1)
X, Y = TABLE.drop(columns=["id", "label"]), TABLE["label"]
SMALL = {"forest": ["n_estimators=8"], "boosting": ["max_iter=10"], "stumps": ["max_iter=10"]}
PRESETS = ("ridge", "forest", "svm", "linear-svm", "stumps", "boosting", "logistic")
MODELS = {
    **{name: {"learner": name, "param": SMALL.get(name, [])} for name in PRESETS},
    **{f"{name}-copies": {"learner": name, "operator": "diplopia"} for name in ("ridge", "svm")},
    "lightgbm": {"learner": "lightgbm:LGBMClassifier", "param": ["n_estimators=5", "verbose=-1"]},
    "pipeline": {"learner": "user:pipeline"},
    "no-id": {"id": None},
    "written": {"id": None, "data": "written-march.csv"},
}
# The upgrade steps in CHANGELOG.md that make a retrain do what it did before.
UPGRADED = "add" in TrainSettings.model_fields
EVERY_COLUMN = {"add": ["*"]} if UPGRADED else {}
AS_BEFORE = EVERY_COLUMN | {"refit": False} if UPGRADED else {}
FIRST_RELEASE = "band" not in TrainSettings.model_fields
CARRIED = ("ridge", "forest", "boosting", "logistic", "svm")


def pipeline():
    front = make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), ["age"]))
    return make_pipeline(front, LogisticRegression())


def command(*words):
    program = Path(sys.executable).with_name("dechurn")
    return json.loads(subprocess.check_output([program, *map(str, words), "--json"]))


def settings(model, **changes):
    usual = {"data": "march.csv", "target": "label", "id": "id", "chains": 0, "steps": 2, "promote": "always"}
    return TrainSettings(model=model, **(usual | MODELS.get(model, {}) | changes))


def write_files():
    TABLE[:600].drop(columns="usage").to_csv("march.csv", index=False)
    TABLE.to_csv("april.csv", index=False)
    POOL.drop(columns="label").to_csv("pool.csv", index=False)
    POOL.to_csv("late.csv", index=False)
    pd.concat([TABLE, POOL]).drop_duplicates(["age", "spend", "plan"]).merge(POOL["id"]).to_csv("new.csv", index=False)
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(TABLE["age"] * 300, unit="D")
    written = TABLE.assign(born=born.dt.strftime("%d/%m/%y"), spend=TABLE["spend"].map("{:.1f}%".format, "ignore"))
    written[:600].to_csv("written-march.csv", index=False)
    written.to_csv("written-april.csv", index=False)
    TABLE.assign(plan=TABLE["plan"].mask(Y == "leave", "")).to_parquet("empty-strings.parquet")


def store(flows):
    import mlflow

    from churn_core.flows.manage import adopt, rollback
    from churn_core.flows.review import review

    write_files()
    for model in MODELS:
        flows.train(settings(model, chains=1))
    flows.train(settings("empty-strings", data="empty-strings.parquet", learner="user:pipeline"))
    for model in CARRIED:
        flows.train(settings(model, operator="carry", seed=1))

    joblib.dump(pipeline().fit(X[:60], Y[:60]), "own.joblib")
    signature = mlflow.models.infer_signature(X[["age"]], np.array(["stay"]))
    rule = lambda model_input: np.where(model_input["age"] > 42, "stay", "leave")  # noqa: E731
    mlflow.pyfunc.save_model("rule", python_model=rule, signature=signature, pip_requirements=[])
    adopt(AdoptSettings(source="rule", model="pyfunc"))
    adopt(AdoptSettings(source="own.joblib", model="trial", threshold=0.4, data="april.csv"))
    flows.train(settings("trial", data="april.csv", operator="carry", alpha=0.9))
    flows.train(settings("trial", data="april.csv"))
    rollback("trial", reason="complaints")
    flows.train(settings("trial", data="april.csv", eval="pool.csv", promote="better", operator="none"))
    command("diffs", "--model", "trial", "--size", 5, "--output", "sheet.csv")
    POOL[POOL["id"].isin(pd.read_csv("sheet.csv")["id"])].to_csv("sheet.csv", index=False)
    review(ReviewSettings(file="sheet.csv", model="trial"))
    Path("estimators.pkl").write_bytes(pickle.dumps(fit_estimators()))
    Path("models.pkl").write_bytes(pickle.dumps(fit_models()))


def fit_estimators():
    fitted = {}
    for name in ("ridge", "forest", "svm", "boosting", "logistic"):
        first = fitted[name] = StableClassifier(name, chains=1, steps=2).fit(X[:400], Y[:400])
        for operator in ("carry", "auto"):
            later = StableClassifier(name, operator=operator, anchor=FrozenEstimator(first))
            fitted[f"{name} {operator}"] = later.fit(X[200:800], Y[200:800])
    fitted["pipeline"] = StableClassifier(pipeline(), chains=0).fit(X, Y)
    fitted["foreign"] = StableClassifier(operator="carry", anchor=FrozenEstimator(pipeline().fit(X, Y))).fit(X, Y)
    array = StableClassifier(chains=0).fit(X[["usage"]].to_numpy(), Y)
    for columns in (["age", "usage"], ["spend", "age", "usage"]):
        array = StableClassifier(operator="carry", anchor=array, anchor_columns=range(1, len(columns)))
        array.fit(X[columns].to_numpy(), Y)
    return fitted | {"array": array}


def fit_models():
    """Models by themselves, as `model_` gives them. The second release gave users' own learners the table as it is."""
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from sklearn.feature_extraction.text import CountVectorizer
    from xgboost import XGBClassifier

    if FIRST_RELEASE:
        return {"ridge": StableClassifier(chains=0).fit(X, Y).model_}
    text = make_column_transformer((CountVectorizer(), "plan"), (StandardScaler(), ["age"]))
    learners = LGBMClassifier(n_estimators=5), XGBClassifier(n_estimators=5), CatBoostClassifier(iterations=5)
    models = {}
    for learner in (*learners, make_pipeline(text, LogisticRegression())):
        first = StableClassifier(learner, chains=0, threshold=0.3, positive="leave").fit(X[:400], Y[:400])
        models[type(learner).__name__] = StableClassifier(learner, operator="deadband", anchor=first).fit(X, Y).model_
    return models


def read_model(model):
    if UPGRADED:  # as the member of a later version, it is stored again in today's format
        from samples import reloaded

        model = reloaded(model, X)
    return [model.predict(POOL).tolist(), model.scores(POOL[:50]).round(5).tolist()]


def read_estimator(model):
    rows = X if hasattr(model, "feature_names_in_") else X[["spend", "age", "usage"]].to_numpy()
    later = StableClassifier(operator="carry", anchor=FrozenEstimator(model)).fit(rows, Y)
    return {
        "predictions": model.predict(rows).tolist(),
        "scores": model.decision_function(rows[:50]).tolist(),
        "operator": [str(model.operator_), model.operator_.name, model.operator_.alpha, model.operator_.epsilon],
        "choice": model.choice_ and [model.choice_.explanation, [str(p.operator) for p in model.choice_.points]],
        "traces": [trace.accuracy for trace in model.traces_],
        "unseen": int(model.rows_.unseen(X).sum()) if rows is X else None,
        "carried scores": later.decision_function(rows[:50]).tolist() if rows is X else None,
        "auto learns": StableClassifier(operator="auto", anchor=model).fit(rows, Y).score(rows, Y) > 0.7,
    }


def read_versions():
    """The models run on this release's code, which is imported already, and not on their own copy of it."""
    import mlflow

    uri = f"sqlite:///{Path('home/mlflow.db').resolve()}"
    mlflow.set_tracking_uri(uri)
    seen = {}
    for version in mlflow.MlflowClient(uri, uri).search_model_versions("name != 'written'"):
        served = mlflow.pyfunc.load_model(f"models:/{version.name}/{version.version}")
        model = served.get_raw_model()
        scores = model.scores(POOL[:50]).tolist() if len(model.classes) else None
        seen[f"{version.name} {version.version}"] = [served.predict(POOL).tolist(), scores]
    return seen


def train_on(flows, model):
    """The rows on each side follow from the champion's memory, and its accuracy from its predictions."""
    data = "written-april.csv" if model == "written" else "april.csv"
    learner = {"learner": "ridge"} if model == "pyfunc" else {}
    outcome = flows.train(settings(model, data=data, operator="carry", holdout=0.4, **learner, **AS_BEFORE))
    return [outcome.version, *(outcome.metrics[name] for name in ("train_rows", "eval_rows", "anchor_accuracy"))]


def predictions_for_empty_strings():
    command("predict", "empty-strings.parquet", "--model", "empty-strings", "--output", "gaps.csv")
    return Path("gaps.csv").read_text()


def learner_of(outcome):
    import mlflow

    logged = mlflow.get_run(outcome.run_id).data.params
    return [logged["learner"], logged["param"]]


def use(flows):
    estimators = pickle.loads(Path("estimators.pkl").read_bytes())
    inheriting = {"data": "april.csv", "target": "label", "model": "forest", "promote": "never", "operator": "none"}
    inheriting |= AS_BEFORE
    if FIRST_RELEASE:  # it inherits no learner
        inheriting |= MODELS["forest"]
    seen = {
        "estimators": {name: read_estimator(model) for name, model in estimators.items()},
        "models": {name: read_model(model) for name, model in pickle.loads(Path("models.pkl").read_bytes()).items()},
        "history": command("history", "--model", "trial"),
        "versions": read_versions(),
        "predict": command("predict", "written-april.csv", "--model", "written", "--output", "said.csv"),
        "said": Path("said.csv").read_text(),
        "empty strings": predictions_for_empty_strings(),
        "compare": command("compare", 1, 2, "--model", "forest", "--data", "april.csv"),
        "diffs": command("diffs", "--model", "trial", "--size", 5, "--output", "next.csv"),
        "next sheet": Path("next.csv").read_text(),
        "review": command("review", "late.csv", "--model", "trial"),
        "rolled-back data": flows.train(settings("trial", data="april.csv")).decision,
        "unchanged data": flows.train(settings("no-id", chains=1)).decision,
        "same learner": learner_of(flows.train(TrainSettings(**inheriting))),
        "trained on": {model: train_on(flows, model) for model in [*MODELS, "pyfunc", "trial"]},
        "train": command(
            *["train", "april.csv", "--target", "label", "--model", "no-id", "--eval", "new.csv", "--operator", "rcp"],
            *["--add", "*"] * UPGRADED,
        ),
        "rollback": command("rollback", "--model", "ridge", "--to", 1),
        "wlr": command("wlr", "--wins", 59, "--losses", 41),
    }
    Path(sys.argv[2]).write_text(json.dumps(seen, default=lambda value: value.item()))


if __name__ == "__main__":
    with local_services() as flows:
        {"store": store, "use": use}[sys.argv[1]](flows)
