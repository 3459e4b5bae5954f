"""XGBoost."""

import inspect
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.learners.accepted import UNLIMITED, Accepts
from churn_core.learners.base import COLUMN_SHARE, Adapter, Preset, Unknown, continued, fewer_rounds
from churn_core.learners.binned import with_booster
from churn_core.learners.constraints import Constraints
from churn_core.learners.rows import LARGE_ROWS, Rows, Validation
from churn_core.learners.solver import Solver
from churn_core.learners.specs import categories_in, with_category_types
from churn_core.learners.trees import Tree
from churn_core.learners.xgboost_json import read_trees, with_trees
from churn_core.learners.xgboost_solver import XgBoostSolver, training_parameters
from churn_core.runtime.specs import Categories, ColumnSpec, Number
from churn_core.runtime.wrappers import BareModel, MarginModel, ProbabilityModel

_PROBABLE = ("binary:logistic", "reg:logistic", "multi:softprob")
_MARGINAL = ("binary:logitraw", "binary:hinge", "multi:softmax")
_ALIASES = ("alpha", "lambda", "eta", "min_split_loss")  # a configuration has each under another name too
_OF_THE_SHAPE = {
    *("max_depth", "max_leaves", "grow_policy", "max_bin", "monotone_constraints", "interaction_constraints"),
    *("missing", "enable_categorical", "feature_types", "max_cat_to_onehot", "max_cat_threshold", "n_jobs"),
}
_ROUNDS, _RATE, _DEPTH = 100, 0.3, 6  # its defaults


def _booster(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def _config(booster: Any) -> dict[str, Any]:
    return json.loads(booster.save_config())["learner"]


def _is_from_a_file(model: Any) -> bool:
    """Say whether it came from XGBoost's own file, which loads with default settings and without the fit's metric."""
    config = _config(_booster(model))
    trees = _tree_parameters(config)
    usual = np.isclose(float(trees.get("eta", _RATE)), _RATE) and int(trees.get("max_depth", _DEPTH)) == _DEPTH
    return not config["metrics"] and bool(usual) and getattr(model, "n_estimators", None) is None


def _tree_parameters(config: dict[str, Any]) -> dict[str, str]:
    return config["gradient_booster"].get("gbtree", config["gradient_booster"]).get("tree_train_param", {})


class XgBoost(Adapter):
    module, boosts, is_booster, refused_in_names = "xgboost", True, True, "[]<"
    presets: ClassVar = {"xgboost": Preset("xgboost:XGBRegressor", "xgboost:XGBClassifier")}
    trains_on_dask = True

    def accepts(self, learner: Any, nested: bool) -> Accepts:
        splits_categories = not {"gblinear", "exact", "multi_output_tree"} & {
            learner.booster,
            learner.tree_method,
            learner.multi_strategy,
        }
        enabled = splits_categories and (learner.enable_categorical or not nested)
        return Accepts(numeric_text=False, most_categories=UNLIMITED * enabled, missing=True)

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        usual = (
            learner.objective in ("binary:logistic", "reg:squarederror")
            and learner.booster in (None, "gbtree")
            and learner.tree_method in (None, "auto", "hist")
            and getattr(learner, "feature_weights", None) is None
            and not (learner.callbacks or self.stops_early(learner))
        )
        return (XgBoostSolver if usual and rows.y.max() <= 1 and len(rows.y) >= LARGE_ROWS else Solver)(learner, rows)

    def training_specs(self, learner: Any, specs: Mapping[str, ColumnSpec]) -> dict[str, ColumnSpec]:
        return with_category_types(specs, ("string", "integer"))

    def native(self, model: Any) -> Any:
        """Take out the booster, unless it would lose `missing` or a subclass's code. A linear one stays, to merge."""
        if type(model).__module__ != "xgboost.sklearn" or callable(model.objective) or model.booster == "gblinear":
            return model
        booster = model.get_booster()
        codes_in_an_array = "c" in (booster.feature_types or ()) and not booster.feature_names
        if codes_in_an_array or not (model.missing is None or np.isnan(model.missing)):
            return model
        rounds = int(booster.attr("best_iteration") or -1) + 1
        if not hasattr(model, "predict_proba"):
            return BareModel(booster, rounds=rounds)
        return (
            ProbabilityModel(booster, model.classes_, "float32", rounds=rounds)
            if model.objective in _PROBABLE
            else model
        )

    def bare(self, model: Any, rounds: int = 0) -> Any:
        booster = _booster(model)
        if model is not booster and model.booster != "gblinear":
            rounds = int(booster.attr("best_iteration") or -1) + 1
        return booster[:rounds] if rounds else booster

    def as_step(self, model: Any, classes: np.ndarray | None) -> Any:
        from xgboost import XGBClassifier, XGBRegressor

        estimator = (XGBRegressor if classes is None else XGBClassifier)(enable_categorical=True)
        estimator.load_model(bytearray(model.save_raw("ubj")))
        return estimator

    def contributions(self, model: Any, X: Any) -> np.ndarray:
        from xgboost import DMatrix

        types = None if isinstance(X, pd.DataFrame) else model.feature_types
        return model.predict(DMatrix(X, feature_types=types, enable_categorical=True), pred_contribs=True)

    def save_onnx(self, model: Any, width: int, path: Path) -> None:
        from onnxmltools import convert_xgboost
        from onnxmltools.convert.common.data_types import FloatTensorType

        classifier = self.as_step(model, np.arange(2))  # the converter would guess a Booster's classes
        classifier.get_booster().feature_names = None  # it knows only numbered features
        converted = convert_xgboost(classifier, "model", [("input", FloatTensorType([None, width]))])
        path.write_bytes(converted.SerializeToString())

    def save(self, model: Any, stem: Path) -> tuple[Path, str] | None:
        if type(model).__module__ != "xgboost.core":
            return None
        (path := stem.with_suffix(".ubj")).write_bytes(model.save_raw("ubj"))
        return path, "xgboost"

    def load(self, path: Path, start: bytes) -> Any:
        if not re.match(rb'\{(\s*"|L\0{7}\x07|[iU]\x07)learner', start):
            return None
        import xgboost

        content = bytearray(path.read_bytes())
        booster = xgboost.Booster(model_file=content)
        if "classifier" not in (booster.attr("scikit_learn") or ""):
            return booster
        model = xgboost.XGBClassifier()  # unlike a Booster, it predicts with its best round
        model.load_model(content)
        return model

    def as_estimator(self, model: Any) -> Any:
        if hasattr(model, "get_params"):
            return model
        config = _config(model)
        classes, objective = np.arange(max(2, int(config["learner_model_param"]["num_class"]))), config["objective"]
        if objective["name"] in _PROBABLE:
            return ProbabilityModel(model, classes)
        return MarginModel(model, classes) if objective["name"] in _MARGINAL else BareModel(model)

    def names(self, model: Any) -> tuple[list[str], int]:
        return list(_booster(model).feature_names or ()), _booster(model).num_features()

    def specs(self, model: Any, columns: Sequence[str], sample: pd.DataFrame | None) -> dict[str, ColumnSpec]:
        booster = _booster(model)
        specs: dict[str, ColumnSpec] = dict.fromkeys(columns, Number())
        categories = [name for name, kind in zip(columns, booster.feature_types or (), strict=False) if kind == "c"]
        if not categories or not booster.feature_names:  # an array holds their codes
            return specs
        stored = booster.get_categories(export_to_arrow=True) if hasattr(booster, "get_categories") else None
        if stored is not None and not stored.empty():
            known = dict(zip(columns, (values for _, values in stored.to_arrow()), strict=True))
            return specs | {name: Categories(pd.Index(known[name].to_pandas())) for name in categories}
        if sample is None:
            raise InputError(
                f"The model knows {listed(categories)} by codes alone, as XGBoost did before 3.1.",
                "Adopt it with --data and its training rows, whose sorted values give the codes.",
            )
        return specs | {name: categories_in(sample[name]) for name in categories}

    def learner_of(self, model: Any, columns: Sequence[str]) -> tuple[Any, int | None]:
        booster = _booster(model)
        config = _config(booster)
        learner = self._from_config(config, _tree_parameters(config)) if model is booster else self.clone(model)
        if _is_from_a_file(model):  # which keeps the intercept that was fitted, and the weight of the positive class
            weight = config["objective"].get("reg_loss_param", {}).get("scale_pos_weight", "1")
            learner.set_params(base_score=None, scale_pos_weight=None if weight == "1" else _number(weight))
        rounds, best = booster.num_boosted_rounds(), booster.attr("best_iteration")
        if self.stops_early(learner) or type(learner).__name__.startswith("XGBRF"):  # a forest has one round
            return learner, None
        if best is not None and int(best) + 1 < rounds:
            rounds = int(best) + 1
            return learner.set_params(n_estimators=rounds), rounds
        return learner.set_params(n_estimators=rounds), None

    def unknowns(self, model: Any, rarest_share: float | None) -> list[Unknown]:
        if _is_from_a_file(model):
            what = "XGBoost's own files keep no hyper-parameters but the objective, the rounds and scale_pos_weight"
            remedy = (
                "Give yours, as in --param max_depth=4 --param learning_rate=0.1, or adopt the pickled estimator. "
                'If it has XGBoost\'s defaults, pass --param "".'
            )
            return [Unknown(what, remedy)]
        recorded = getattr(model, "n_estimators", None)
        return continued(_booster(model).num_boosted_rounds(), recorded, ("n_estimators",)) if recorded else []

    def _from_config(self, config: dict[str, Any], trees: dict[str, str]) -> Any:
        import xgboost

        objective = config["objective"]["name"]
        texts = trees | config["objective"].get("reg_loss_param", {}) | {"seed": config["generic_param"]["seed"]}
        params = {
            name: _number(text) for name, text in texts.items() if name not in _ALIASES and text not in ("", "()")
        }
        kind = xgboost.XGBClassifier if objective in (*_PROBABLE, *_MARGINAL) else xgboost.XGBRegressor
        return kind(
            objective=objective,
            booster=config["gradient_booster"]["name"],
            reg_alpha=params.pop("reg_alpha", None),
            random_state=params.pop("seed"),
            **params,
        )

    def quiet(self, learner: Any) -> dict[str, Any]:
        return {"verbosity": 0}

    def one_thread(self, learner: Any) -> dict[str, Any]:
        return dict.fromkeys(learner.get_params().keys() & {"nthread", "n_jobs"}, 1)

    def light(self, learner: Any, many_classes: bool = False) -> dict[str, Any]:
        params = learner.get_params()
        if "num_parallel_tree" in params and (params["num_parallel_tree"] or 1) > 1:
            return {}
        rate_name = "eta" if params.get("eta") else "learning_rate"
        rounds, rate = fewer_rounds(params["n_estimators"] or _ROUNDS, params[rate_name] or _RATE, many_classes)
        return {"n_estimators": rounds, rate_name: rate}

    def randomized(self, learner: Any) -> dict[str, Any]:
        return {"colsample_bytree": min(learner.colsample_bytree or 1, COLUMN_SHARE), "random_state": None}

    def trees(self, model: Any) -> list[list[Tree]] | None:
        booster = _booster(model)
        if (best := booster.attr("best_iteration")) and _config(booster)["gradient_booster"]["name"] != "gblinear":
            booster = booster[: int(best) + 1]
        return read_trees(json.loads(booster.save_raw("json")))

    def with_trees(self, model: Any, trees: Sequence[Sequence[Tree]]) -> Any:
        from xgboost import XGBClassifier

        params = model.get_params() | {"objective": "binary:logistic" if len(trees) == 1 else "multi:softprob"}
        estimator = XGBClassifier(**params | {"booster": None, "num_parallel_tree": None, "base_score": None})
        estimator._Booster, estimator.n_classes_ = self._booster_of(model, trees), max(2, len(trees))
        return estimator

    def _booster_of(self, model: Any, trees: Sequence[Sequence[Tree]]) -> Any:
        document = with_trees(json.loads(_booster(model)[:1].save_raw("json")), trees)
        return type(_booster(model))(
            {"nthread": model.n_jobs or 0}, model_file=bytearray(json.dumps(document), "ascii")
        )

    def reach(self, model: Any, trees: Sequence[Tree], X: Any) -> list[np.ndarray]:
        from xgboost import DMatrix

        types = None if isinstance(X, pd.DataFrame) else model.feature_types
        matrix = DMatrix(X, missing=model.missing, feature_types=types, enable_categorical=True, nthread=model.n_jobs)
        nodes = self._booster_of(model, [trees]).predict(matrix, pred_leaf=True).reshape(X.shape[0], -1)
        return list(np.ascontiguousarray(nodes.T, np.intp))

    def regressor(self, model: Any, rounds: int, rate: float) -> Any:
        from xgboost import XGBRegressor

        shape = {name: value for name, value in model.get_params().items() if name in _OF_THE_SHAPE}
        # A weight is at most 0.25 a row, and a leaf of a few rows would only learn their noise.
        return XGBRegressor(n_estimators=rounds, learning_rate=rate, min_child_weight=4, base_score=0, **shape)

    def constraints(self, model: Any, names: Sequence[Any]) -> Constraints:
        depth = _DEPTH if model.max_depth is None else model.max_depth
        declared = (model.monotone_constraints, model.interaction_constraints, depth, model.max_leaves)
        constraints = Constraints.declared(names, *declared)
        alone = (frozenset([place]) for place in range(len(names)))  # XGBoost may start a tree with any feature
        return replace(constraints, interactions=constraints.interactions and (*constraints.interactions, *alone))

    def stops_early(self, learner: Any) -> bool:
        callbacks = (type(each).__name__ for each in learner.callbacks or ())
        return bool(learner.early_stopping_rounds) or "EarlyStopping" in callbacks

    def objective(self, learner: Any) -> Any:
        objective = getattr(learner, "objective", None)
        return objective if callable(objective) else None

    def weighs_in_objective(self, learner: Any) -> bool:
        return "sample_weight" in inspect.signature(learner.objective).parameters

    def fit_on_dask(self, client: Any, learner: Any, template: Any, X: Any, y: Any, weights: Any) -> Any:
        from xgboost import dask

        params = training_parameters(learner)
        params |= {"objective": template.objective, "nthread": None, "n_jobs": None}  # a worker's threads decide
        params |= {"num_class": template.n_classes_} if template.n_classes_ > 2 else {}
        form = {"missing": learner.missing, "feature_types": template.feature_types, "enable_categorical": True}
        if learner.booster == "gblinear" or learner.tree_method == "approx":
            matrix = dask.DaskDMatrix(client, X, y, weight=weights, **form)
        else:
            matrix = dask.DaskQuantileDMatrix(client, X, y, weight=weights, max_bin=learner.max_bin, **form)
        return with_booster(template, dask.train(client, params, matrix, learner.get_num_boosting_rounds())["booster"])

    @contextmanager
    def keeping_bins(self, learner: Any, arguments: dict[str, Any], keep: Callable[[Any], None]) -> Iterator[None]:
        """Its callbacks never see the training matrix, so this wraps the method that makes it."""
        create = learner._create_dmatrix

        def create_and_keep(*given: Any, **options: Any) -> Any:
            keep(matrix := create(*given, **options))
            return matrix

        learner._create_dmatrix = create_and_keep
        try:
            yield
        finally:
            del learner._create_dmatrix

    def fit_arguments(self, learner: Any, X: Any, y: np.ndarray, validation: Validation | None) -> dict[str, Any]:
        if isinstance(X, pd.DataFrame) and not X.select_dtypes("category").empty:
            learner.set_params(enable_categorical=True, feature_types=None)
        for callback in learner.callbacks or ():
            if getattr(callback, "stopping_history", None):  # it remembers its owner's fit
                vars(callback).update(current_rounds=0, best_scores={}, stopping_history={})
        if validation is None:
            return {}
        weights = None if validation.weights is None else [validation.weights]
        return {"eval_set": [(validation.X, validation.y)], "sample_weight_eval_set": weights, "verbose": False}


def _number(text: str) -> int | float | str:
    if re.fullmatch(r"-?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[\d.]+([eE][-+]?\d+)?", text) else text
