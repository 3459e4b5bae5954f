"""A stored model is a manifest and its learners' own files, and it predicts as the model did."""

import ast
import json
import math
import pickletools
import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from samples import reloaded
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import ROOT, customers
from xgboost import XGBClassifier, XGBRegressor

from churn_core import StableClassifier
from churn_core.errors import DechurnError
from churn_core.models.adoption import Hints, wrap
from churn_core.models.card import Card
from churn_core.models.storage import load_model, save_model
from churn_core.runtime import manifest

pytestmark = pytest.mark.usefixtures("folder")

TABLE = customers(900).rename(columns={"plan": "type"})  # as the manifest's own key is called
X, Y, LATER = TABLE.drop(columns=["id", "label"]), TABLE["label"], customers(300, 1).rename(columns={"plan": "type"})
THREE = Y.mask(X["usage"] > 1, "grow")
STORED = Path("stored")
BOOSTERS = {
    "lightgbm": (lightgbm.LGBMClassifier(n_estimators=8), ".txt"),
    "lightgbm-regressor": (lightgbm.LGBMRegressor(n_estimators=8), ".txt"),
    "xgboost-stopped-early": (XGBClassifier(n_estimators=60, learning_rate=1, early_stopping_rounds=3), ".ubj"),
    "xgboost-regressor": (XGBRegressor(n_estimators=8), ".ubj"),
    "catboost": (CatBoostClassifier(iterations=8), ".cbm"),
}


def array(values, dtype="float64"):
    return {"type": "array", "dtype": {"type": "dtype", "name": dtype}, "values": values}


BY_HAND = {
    "format": 3,
    "libraries": {},
    "classes": array(["paid", "late"], "object"),
    "members": [
        {
            "type": "model",
            "conventions": {"type": "conventions", "na": ["-1"]},
            "encoder": {
                "type": "matrix-encoder",
                "schema": {"type": "dict", "items": [["debt", "number"], ["home", "text"]]},
                "mean": array([10]),
                "scale": array([5]),
                "levels": {"type": "dict", "items": [["home", ["own", "rent"]]]},
            },
            "predictor": {
                "type": "merged-linear",
                "coefficients": array([[0.25], [-0.1], [0.1]]),
                "intercept": array([0]),
                "if_missing": array([[0.3], [0], [0]]),
                "logits": False,
            },
        }
    ],
    "combination": None,
    "calibration": {"type": "calibrator", "knots": array([-1, 1]), "values": array([-2, 2]), "of_probabilities": False},
    "cutoff": {"type": "cutoff", "positive": "late", "threshold": 0.7},
}


def test_a_manifest_that_is_written_by_hand_predicts_as_hand_arithmetic_does():
    """The scores are 0.25 × 2 + 0.1 and 0.3 − 0.1, and the log-odds twice those."""
    Path(manifest.MANIFEST).write_text(json.dumps(BY_HAND))
    model, rows = manifest.load(Path()), pd.DataFrame({"Home": ["RENT", "own"], "debt": ["$20", "-1"]})
    assert model.probabilities(rows)[:, 1] == pytest.approx([1 / (1 + math.exp(-1.2)), 1 / (1 + math.exp(-0.4))])
    assert model.predict(rows).tolist() == ["late", "paid"]


def test_a_newer_manifest_is_refused():
    Path(manifest.MANIFEST).write_text(json.dumps(BY_HAND | {"format": 4}))
    with pytest.raises(DechurnError, match="Upgrade dechurn"):
        manifest.load(Path())


def with_successor(learner, labels, operator):
    first = StableClassifier(learner, chains=0).fit(X[:500], labels[:500])
    return StableClassifier(learner, operator=operator, anchor=first).fit(X, labels).model_


@pytest.mark.parametrize("labels", [Y, THREE], ids=["two", "three"])
@pytest.mark.parametrize("name", BOOSTERS)
def test_a_booster_is_stored_in_its_own_files_and_needs_only_its_library(name, labels):
    (learner, suffix), library = BOOSTERS[name], name.partition("-")[0]
    model = with_successor(learner, labels, "deadband")
    libraries = save_model(model, Card(), STORED, X).libraries
    assert {path.suffix for path in (STORED / "model").iterdir()} == {".json", suffix}
    assert {each.removesuffix("-cpu") for each in libraries} == {"numpy", "pandas", library}
    odd = LATER.assign(type=LATER["type"].mask(LATER.index < 5, "unheard of"))
    assert np.array_equal(load_model(STORED).probabilities(odd), model.probabilities(odd))


@pytest.mark.parametrize("operator", ["carry", "deadband"])
@pytest.mark.parametrize("learner", ["ridge", "forest", "svm", "logistic", "boosting"])
def test_no_pickle_has_a_class_of_ours(learner, operator):
    model = with_successor(learner, Y, operator)
    save_model(model, Card(), STORED, X)
    pickles = [path.read_bytes() for path in STORED.rglob("*.pkl")]
    assert not [word for each in pickles for _, word, _ in pickletools.genops(each) if "churn" in str(word)[:20]]
    assert np.array_equal(load_model(STORED).probabilities(LATER), model.probabilities(LATER))


def test_lightgbm_gets_its_own_codes_though_a_spec_has_the_categories_in_another_order():
    frame = X[["age", "type"]].astype({"type": pd.CategoricalDtype(["pro", "basic", "plus"])})
    own = lightgbm.LGBMClassifier(n_estimators=8, verbose=-1).fit(frame, Y)
    stored = reloaded(wrap(own, Hints())).estimator
    other = frame["type"].cat.set_categories(["basic", "gone", "plus", "pro"]).mask(frame.index < 9, "gone")
    matrix = stored.as_matrix([frame["age"].to_numpy(), other.array])
    assert np.array_equal(stored.predict_proba(matrix), own.predict_proba(frame.assign(type=other)))


def test_only_a_users_estimator_with_a_stable_classifier_inside_needs_dechurn():
    inside = make_pipeline(StandardScaler(), StableClassifier(chains=0)).fit(X[["age", "usage"]], Y)
    card = save_model(wrap(inside, Hints()), Card(), STORED, None)
    assert card.embeds_dechurn and "pydantic" in card.libraries
    assert not save_model(inside[-1].model_, Card(), Path("alone"), None).embeds_dechurn


def test_the_runtime_is_small_and_imports_only_numpy_and_pandas():
    sources = {path.name: path.read_text() for path in (ROOT / "churn_core" / "runtime").glob("*.py")}
    assert sum(len(source.splitlines()) for source in sources.values()) <= 3000
    imports = [node for source in sources.values() for node in ast.parse(source).body]
    names = {alias.name for node in imports if isinstance(node, ast.Import) for alias in node.names}
    names |= {node.module for node in imports if isinstance(node, ast.ImportFrom) and not node.level}
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"numpy", "pandas"}
