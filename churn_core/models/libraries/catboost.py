"""CatBoost."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from churn_core.errors import InputError
from churn_core.models.intake import Form, Number, Values, Words
from churn_core.models.libraries.base import Library, Unknown, Validation, continued, fewer_rounds
from churn_core.tables.compat import holds_strings

_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_ALIASES = (_ROUNDS, ("learning_rate", "eta"), ("depth", "max_depth"), ("l2_leaf_reg", "reg_lambda"))
_USUAL_LOSSES = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
_NO_TEXT = (
    "CatBoost's text_features are not supported: once such a model is loaded, CatBoost saves a copy that crashes it.",
    "Put a TfidfVectorizer before CatBoost in a Pipeline, or anchor on stored scores with --anchor-scores.",
)
_STOPS = ("early_stopping_rounds", "od_wait", "od_type", "od_pval", "use_best_model")
_NOISE = ("verbose", "silent", "metric_period", "train_dir", "save_snapshot")
_CATEGORY = Words("nan")  # it takes no gap in a category, and this is what `astype(str)` used to make of one


def _named(params: Mapping[str, Any], key: str, columns: Sequence[str]) -> list[str]:
    chosen = params.get(key)
    return [each if isinstance(each, str) else columns[each] for each in (() if chosen is None else chosen)]


class CatBoost(Library):
    module, is_booster = "catboost", True

    def load(self, path: Path, head: bytes) -> Any:
        is_json = head.lstrip().startswith(b"{") and any(key in head for key in (b'"ctr_data"', b'"features_info"'))
        if not (head.startswith(b"CBM1") or is_json):
            return None
        from catboost import CatBoost

        return CatBoost().load_model(str(path), "json" if is_json else "cbm")

    def as_estimator(self, model: Any) -> Any:
        from catboost import CatBoost, to_classifier, to_regressor

        if type(model) is not CatBoost:
            return model
        return (to_classifier if len(model.classes_) else to_regressor)(model.copy())

    def names(self, model: Any) -> tuple[list[str], int]:
        if model.get_text_feature_indices():
            raise InputError(*_NO_TEXT)
        names = list(model.feature_names_)
        return [] if names == list(map(str, range(len(names)))) else names, len(names)

    def forms(self, model: Any, columns: Sequence[str], sample: pd.DataFrame | None) -> dict[str, Form]:
        forms: dict[str, Form] = dict.fromkeys(columns, Number())
        forms |= {columns[place]: Form() for place in model.get_embedding_feature_indices()}
        return forms | {columns[place]: _CATEGORY for place in model.get_cat_feature_indices()}

    def learner_of(self, model: Any, columns: Sequence[str]) -> tuple[Any, str]:
        """Its owner may have named the categories at `fit`, which its parameters do not show."""
        learner = self.updated(model, cat_features=model.get_cat_feature_indices() or None)
        used = model.get_all_params()
        if self.stops_early(learner) or (rounds := model.tree_count_) >= used["iterations"]:
            return learner, ""
        shorter = {"iterations": rounds, "learning_rate": used["learning_rate"]}
        return self.updated(learner, **shorter), f"with the {rounds} rounds at which it stopped early"

    def unknowns(self, model: Any, rarest_share: float | None) -> list[Unknown]:
        return continued(model.tree_count_, model.get_all_params().get("iterations", model.tree_count_), _ROUNDS)

    def updated(self, learner: Any, **params: Any) -> Any:
        """scikit-learn cannot clone it if a parameter is a list, and None unsets one."""
        known = inspect.signature(type(learner).__init__).parameters
        replaced = [name for names in _ALIASES if params.keys() & names for name in names]
        own = {name: value for name, value in learner.get_params().items() if name in known and name not in replaced}
        if (own | params).get("text_features"):
            raise InputError(*_NO_TEXT)
        return type(learner)(**{name: value for name, value in (own | params).items() if value is not None})

    def quiet(self, learner: Any) -> dict[str, Any]:
        return dict.fromkeys(_NOISE) | {"logging_level": "Silent", "allow_writing_files": False}

    def seed(self, learner: Any, seed: int) -> dict[str, Any]:
        return {} if learner.get_params().keys() & {"random_seed", "random_state"} else {"random_seed": seed}

    def one_thread(self, learner: Any) -> dict[str, Any]:
        return {"thread_count": 1}

    def light(self, learner: Any) -> dict[str, Any]:
        """Left unset, the rate follows from the number of rounds."""
        params = learner.get_params()
        rate = params.get("learning_rate") or params.get("eta")
        rounds = next((params[name] for name in _ROUNDS if name in params), 1_000)
        rounds, faster = fewer_rounds(rounds, rate or min(0.3, 30 / rounds))
        return {"iterations": rounds, "learning_rate": rate and faster}

    def training_forms(self, learner: Any, forms: Mapping[str, Form]) -> dict[str, Form]:
        params, columns = learner.get_params(), list(forms)
        categories = [name for name, form in forms.items() if isinstance(form, Values)]
        chosen = dict.fromkeys([*categories, *_named(params, "cat_features", columns)], _CATEGORY)
        return {name: chosen.get(name, form) for name, form in forms.items()}

    def stops_early(self, learner: Any) -> bool:
        return any(learner.get_params().get(name) for name in _STOPS)

    def objective(self, learner: Any) -> Any:
        params = learner.get_params()
        losses = (params[key] for key in ("loss_function", "objective") if key in params)
        return next((loss for loss in losses if is_classifier(learner) and loss not in _USUAL_LOSSES), None)

    def fit_arguments(self, learner: Any, X: Any, y: np.ndarray, validation: Validation | None) -> dict[str, Any]:
        params = learner.get_params()
        if isinstance(X, pd.DataFrame):
            declared = _named(params, "cat_features", list(X))
            words = [name for name, cells in X.items() if holds_strings(cells) or cells.dtype == "category"]
            if more := [name for name in words if name not in declared]:
                learner.set_params(cat_features=[*declared, *more])
        if validation is None:
            return {}
        from catboost import Pool

        categories = learner.get_params().get("cat_features")
        return {"eval_set": Pool(validation.X, validation.y, weight=validation.weights, cat_features=categories)}
