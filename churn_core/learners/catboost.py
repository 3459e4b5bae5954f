"""CatBoost."""

import inspect
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from churn_core.errors import InputError
from churn_core.learners.accepted import Accepts
from churn_core.learners.base import Adapter, Preset, Unknown, continued, fewer_rounds
from churn_core.learners.catboost_leaves import counted
from churn_core.learners.fitting import copies_of
from churn_core.learners.rows import Validation, take
from churn_core.runtime.cores import call_within_cores, usable_cores
from churn_core.runtime.specs import ColumnSpec, Dropped, KnownValues, Number, Text
from churn_core.tables.compat import holds_strings

_ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")
_ALIASES = (_ROUNDS, ("learning_rate", "eta"), ("depth", "max_depth"), ("l2_leaf_reg", "reg_lambda"))
_USUAL_LOSSES = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
_NO_TEXT = (
    "CatBoost's text_features are not supported: once such a model is loaded, CatBoost saves a copy that crashes it.",
    "Put a TfidfVectorizer before CatBoost in a Pipeline, or anchor on stored scores with --anchor-scores.",
)
_STOPS = ("early_stopping_rounds", "od_wait", "od_type", "od_pval", "use_best_model")
_OF_THE_LABELS = (
    *("class_weights", "auto_class_weights", "scale_pos_weight", "class_names", "objective"),
    *("eval_metric", "custom_metric", "custom_loss", "subsample", "bagging_temperature"),
)
_MOST_ONE_HOT = 255
_NOISE = ("verbose", "silent", "metric_period", "train_dir", "save_snapshot")
_CATEGORY = Text("nan")  # it takes no missing value in a category, and this is what `astype(str)` used to make of one


def _named(params: Mapping[str, Any], key: str, columns: Sequence[str]) -> list[str]:
    chosen = params.get(key)
    return [each if isinstance(each, str) else columns[each] for each in (() if chosen is None else chosen)]


def _constraints(model: Any) -> list[Any]:
    options = json.loads(dict(model.get_metadata()).get("params", "{}")).get("tree_learner_options", {})
    return [options.get("depth"), options.get("monotone_constraints") or None]


class CatBoost(Adapter):
    module, boosts, is_booster = "catboost", True, True
    presets: ClassVar = {"catboost": Preset("catboost:CatBoostRegressor", "catboost:CatBoostClassifier")}

    def accepts(self, learner: Any, nested: bool) -> Accepts:
        declared = not nested or learner.get_params().get("cat_features") is not None
        return Accepts(
            text=declared, missing=learner.get_params().get("nan_mode") != "Forbidden", infinity=True, mixed_types=True
        )

    def save(self, model: Any, stem: Path) -> tuple[Path, str] | None:
        formats = {"CatBoostClassifier": "catboost-classifier", "CatBoostRegressor": "catboost-regressor"}
        kind, has_own_code = type(model), any(hasattr(value, "__dict__") for value in model.get_params().values())
        if kind.__module__ != "catboost.core" or kind.__name__ not in formats or has_own_code:
            return None
        model.save_model(str(path := stem.with_suffix(".cbm")))
        return path, formats[kind.__name__]

    def contributions(self, model: Any, X: Any) -> np.ndarray:
        from catboost import Pool

        rows = Pool(X, cat_features=model.get_cat_feature_indices(), thread_count=usable_cores())
        return model.get_feature_importance(rows, type="ShapValues", thread_count=usable_cores())

    def save_onnx(self, model: Any, width: int, path: Path) -> None:
        model.save_model(str(path), format="onnx")

    def load(self, path: Path, start: bytes) -> Any:
        is_json = start.lstrip().startswith(b"{") and any(key in start for key in (b'"ctr_data"', b'"features_info"'))
        if not (start.startswith(b"CBM1") or is_json):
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

    def specs(self, model: Any, columns: Sequence[str], sample: pd.DataFrame | None) -> dict[str, ColumnSpec]:
        specs: dict[str, ColumnSpec] = dict.fromkeys(columns, Number())
        specs |= {columns[place]: ColumnSpec() for place in model.get_embedding_feature_indices()}
        return specs | {columns[place]: _CATEGORY for place in model.get_cat_feature_indices()}

    def learner_of(self, model: Any, columns: Sequence[str]) -> tuple[Any, int | None]:
        """Also pass on the categories, which its owner may have named at `fit` and not in its parameters."""
        learner = self.clone(model, cat_features=model.get_cat_feature_indices() or None)
        used = model.get_all_params()
        if self.stops_early(learner) or (rounds := model.tree_count_) >= used["iterations"]:
            return learner, None
        shorter = {"iterations": rounds, "learning_rate": used["learning_rate"]}
        return self.clone(learner, **shorter), rounds

    def unknowns(self, model: Any, rarest_share: float | None) -> list[Unknown]:
        return continued(model.tree_count_, model.get_all_params().get("iterations", model.tree_count_), _ROUNDS)

    def clone(self, learner: Any, **params: Any) -> Any:
        """Build a new one, since scikit-learn cannot clone it if a parameter is a list. None unsets a parameter."""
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

    @contextmanager
    def default_threads(self, learner: Any) -> Iterator[None]:
        if learner.is_fitted() or learner.get_params().get("thread_count"):
            yield
            return
        learner.set_params(thread_count=usable_cores())
        yield
        del learner._init_params["thread_count"]  # `set_params` refuses once it is fitted
        if learner.is_fitted():  # within a search, a copy is fitted instead
            recorded = json.loads(learner.get_metadata()["params"])
            for group in ("flat_params", "system_options"):
                recorded.get(group, {}).pop("thread_count", None)
            learner.get_metadata()["params"] = json.dumps(recorded)

    def _fitted(self, learner: Any, rows: Any) -> Any:
        with self.default_threads(learner):
            return learner.fit(rows)

    def light(self, learner: Any, many_classes: bool = False) -> dict[str, Any]:
        """Shorten the fit. If the rate is unset it stays so, since CatBoost sets it from the number of rounds."""
        params = learner.get_params()
        rate = params.get("learning_rate") or params.get("eta")
        rounds = next((params[name] for name in _ROUNDS if name in params), 1_000)
        rounds, faster = fewer_rounds(rounds, rate or min(0.3, 30 / rounds), many_classes)
        return {"iterations": rounds, "learning_rate": rate and faster}

    def distils(self, model: Any) -> bool:
        """Its trees share tables of category statistics, which cannot be pooled and pruned tree by tree."""
        return is_classifier(model) and not self.objective(model)

    def distilled(self, model: Any, X: Any, probabilities: np.ndarray, weights: np.ndarray, start: Any) -> Any:
        """Keep the champion's first trees, up to a plain fit's number, and fit the rest to what those leave."""
        from catboost import Pool, sum_models

        used, base, is_binary = model.get_all_params(), None, probabilities.shape[1] == 2
        # CatBoost cannot add up models that have statistics of categories, so those are one-hot where it allows.
        values = pd.DataFrame(X).iloc[:, places].nunique().max() if (places := model.get_cat_feature_indices()) else 0
        has_settings = start is not None and {"params", "output_options"} <= set(start.get_metadata())  # a sum may not
        is_one_hot = has_settings and values <= start.get_all_params().get("one_hot_max_size", 0)
        if is_one_hot and not self.objective(start) and _constraints(start) == _constraints(model):
            base = start.copy()
            base.shrink(min(start.tree_count_, model.tree_count_))
        params = dict.fromkeys([*_STOPS, *_OF_THE_LABELS]) | {
            "loss_function": "CrossEntropy" if is_binary else "MultiClass",
            "iterations": max(1, int(1.8 * model.tree_count_) - (base.tree_count_ if base else 0)),
            "learning_rate": min(0.3, 3 * used["learning_rate"]),
            "random_strength": 0,  # the targets have no noise to guard against
            "bootstrap_type": "No",
            "one_hot_max_size": _MOST_ONE_HOT,
        }
        source, y, shares = (np.arange(len(weights)), probabilities[:, 1], 1) if is_binary else copies_of(probabilities)
        rows = Pool(take(X, source), y, places, weight=shares * weights[source], thread_count=usable_cores())
        if base is None:
            return counted(self._fitted(self.clone(model, **params), rows), X)
        margins = call_within_cores(base, "predict", rows, prediction_type="RawFormulaVal")
        rows.set_baseline(margins.reshape(len(source), -1))
        added = self._fitted(self.clone(model, **params | {"boost_from_average": None}), rows)
        for part in (base, added):  # soft labels name the classes differently, and a sum's parts must agree
            part.get_metadata()["class_params"] = model.get_metadata()["class_params"]
        total = sum_models([base, added], ctr_merge_policy="KeepAllTables")
        for name in ("params", "class_params", "output_options"):
            total.get_metadata()[name] = added.get_metadata()[name]
        return counted(total, X)

    def labelled(self, model: Any, classes: np.ndarray) -> Any:
        from catboost import CatBoostClassifier

        names = [each.item() if isinstance(each, np.generic) else each for each in classes]
        kind = {bool: "Boolean", int: "Integer", float: "Float"}.get(type(names[0]), "String")
        params = {
            "class_label_type": kind,
            "class_names": list(map(str, names)) if kind == "String" else names,
            "class_to_label": list(range(len(names))),
            "classes_count": 0,
        }
        (model := model.copy()).get_metadata()["class_params"] = json.dumps(params)
        return CatBoostClassifier().load_model(blob=model._serialize_model())

    def training_specs(self, learner: Any, specs: Mapping[str, ColumnSpec]) -> dict[str, ColumnSpec]:
        params, columns = learner.get_params(), list(specs)
        categories = [name for name, spec in specs.items() if isinstance(spec, KnownValues)]
        chosen = dict.fromkeys([*categories, *_named(params, "cat_features", columns)], _CATEGORY)
        texts = ((name, spec) for name, spec in specs.items() if name in chosen and isinstance(spec, Text))
        chosen |= {name: replace(_CATEGORY, na_words=spec.na_words) for name, spec in texts}
        nullable = {
            name: spec for name, spec in specs.items() if isinstance(spec, Number) and hasattr(spec.dtype, "na_value")
        }
        return {
            **specs,
            **{name: replace(spec, dtype=np.dtype(float)) for name, spec in nullable.items()},
            **{n: Dropped(spec) if isinstance(specs[n], Dropped) else spec for n, spec in chosen.items() if n in specs},
        }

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
            words = [name for name, values in X.items() if holds_strings(values) or values.dtype == "category"]
            if more := [name for name in words if name not in declared]:
                learner.set_params(cat_features=[*declared, *more])
        if validation is None:
            return {}
        from catboost import Pool

        categories = learner.get_params().get("cat_features")
        return {"eval_set": Pool(validation.X, validation.y, weight=validation.weights, cat_features=categories)}
