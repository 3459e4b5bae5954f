"""Tables, learners and retrains for the tests of projection and export."""

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from churn_core import StableClassifier

NUMBERS, COLUMNS = ["debt", "income", "age"], ["debt", "income", "age", "region"]
RISKS = {"alps": 1.2, "coast": -0.8, "north": 0.5, "south": -0.4, "west": 0.0}


def applicants(rows, seed, classes=2, regions=tuple(RISKS)):
    """Risk rises with debt and falls with income, which is missing for some. Return the table and its labels."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 3)).round(3) * [1, 20, 1] + [0, 50, 0], columns=NUMBERS)
    table["region"] = rng.choice(regions, rows)
    risk = 1.3 * table["debt"] - (table["income"] - 50) / 20 + np.sin(2 * table["age"]) + table["region"].map(RISKS)
    labels = np.digitize(risk + rng.logistic(size=rows), [0.7] if classes == 2 else [-0.8, 1])
    return table.assign(income=table["income"].mask(rng.random(rows) < 0.1)), np.array(["good", "bad", "worse"])[labels]


def encoded(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (text, ["region"])), estimator)


def lightgbm(**params):
    return LGBMClassifier(**{"n_estimators": 30, "num_leaves": 12, "learning_rate": 0.2, "n_jobs": 1} | params)


def xgboost(**params):
    return XGBClassifier(**{"n_estimators": 30, "max_depth": 4, "learning_rate": 0.2, "n_jobs": 1} | params)


def _logistic_loss(y, margins, weights):
    p, weights = 1 / (1 + np.exp(-margins)), 1 if weights is None else weights
    return weights * (p - y), weights * p * (1 - p)


LEARNERS = {
    "lightgbm": lightgbm(),
    "lightgbm-weighted": lightgbm(class_weight="balanced"),
    "lightgbm-regressor": LGBMRegressor(n_estimators=30, num_leaves=12, learning_rate=0.2, n_jobs=1),
    "lightgbm-own-loss": lightgbm(objective=_logistic_loss),
    "lightgbm-calibrated": CalibratedClassifierCV(lightgbm(), cv=2, ensemble=False),
    "lightgbm-in-a-pipeline": encoded(lightgbm()),
    "xgboost": xgboost(),
    "xgboost-weighted": xgboost(scale_pos_weight=3),
    "xgboost-stopping-early": xgboost(n_estimators=200, early_stopping_rounds=10),
    "catboost": CatBoostClassifier(iterations=40, depth=4, learning_rate=0.25, thread_count=1),
    "histogram-boosting": encoded(HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=12, learning_rate=0.2)),
    "histogram-categories": HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=12, learning_rate=0.2),
    "gradient-boosting": encoded(GradientBoostingClassifier(n_estimators=20, learning_rate=0.3)),
    "forest": encoded(RandomForestClassifier(30, min_samples_leaf=8)),
    "logistic": encoded(LogisticRegression()),
    "logistic-searched": GridSearchCV(encoded(LogisticRegression()), {"logisticregression__C": [0.5, 1]}, cv=2),
    "logistic-preset": "logistic",
    "ridge-preset": "ridge",
}
MANY_CLASSES = ["lightgbm", "xgboost", "catboost", "histogram-boosting", "forest", "logistic", "ridge-preset"]
CASES = [*((name, 2) for name in LEARNERS), *((name, 3) for name in MANY_CLASSES)]


def two_versions(learner, classes=2, **settings):
    """Return a plain first version, its retrain under auto, and a plain retrain.

    The first never saw the region that sorts first, so every category's code moves.
    """
    (old, y_old), (new, y_new) = (
        applicants(1_000, 0, classes, tuple(RISKS)[1:]),
        applicants(500, 1, classes, tuple(RISKS)[1:]),
    )
    new.loc[:20, "region"] = "alps"
    X, y = pd.concat([old, new], ignore_index=True), np.append(y_old, y_new)
    first = StableClassifier(learner, operator="none").fit(old, y_old)
    second = StableClassifier(learner, **{"operator": "auto", "anchor": first} | settings).fit(X, y)
    return first, second, StableClassifier(learner, operator="none").fit(X, y)
