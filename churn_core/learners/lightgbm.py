"""LightGBM."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy, deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.preprocessing import LabelEncoder

from churn_core.errors import InputError
from churn_core.learners.accepted import UNLIMITED, Accepts
from churn_core.learners.base import COLUMN_SHARE, Adapter, Preset, Unknown, continued, fewer_rounds
from churn_core.learners.binned import with_booster
from churn_core.learners.constraints import Constraints
from churn_core.learners.lightgbm_dask import trained_on_dask
from churn_core.learners.lightgbm_solver import LightGbmSolver
from churn_core.learners.lightgbm_text import read_trees, with_trees
from churn_core.learners.lightgbm_threads import one_lightgbm_thread
from churn_core.learners.rows import Rows, Validation
from churn_core.learners.solver import Solver
from churn_core.learners.specs import with_category_types
from churn_core.learners.trees import Tree, by_round
from churn_core.runtime.cores import LIGHTGBM_THREADS, counts_cores_itself
from churn_core.runtime.names import match_columns
from churn_core.runtime.specs import Categories, ColumnSpec, Number
from churn_core.runtime.wrappers import BareModel, MarginModel, ProbabilityModel
from churn_core.tables.text_values import as_text

_PROBABLE = ("binary", "multiclass", "multiclassova", "cross_entropy")
_ROUNDS = ("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round", "num_rounds", "nrounds")
_ROUNDS += ("num_boost_round", "max_iter")  # type: ignore[assignment]
_OBJECTIVES = ("objective_type", "app", "application", "loss")  # its other names for the objective
_STOPS = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
# A model's file has each parameter under its main name, which would silently win over the estimator's.
_IN_ESTIMATOR = {
    "boosting": "boosting_type",
    "num_iterations": "n_estimators",
    "bin_construct_sample_cnt": "subsample_for_bin",
    "min_gain_to_split": "min_split_gain",
    "min_sum_hessian_in_leaf": "min_child_weight",
    "min_data_in_leaf": "min_child_samples",
    "bagging_fraction": "subsample",
    "bagging_freq": "subsample_freq",
    "feature_fraction": "colsample_bytree",
    "lambda_l1": "reg_alpha",
    "lambda_l2": "reg_lambda",
    "seed": "random_state",
}
_PER_COLUMN = re.compile(r"monotone_constraints?|monotonic_cst|mc|feature_(contrib?|penalty)|f[cp]|max_bin_by_feature")
_OF_THE_RUN = ("categorical_feature", "num_class", "num_threads", "verbosity")
_OF_THE_SHAPE = {
    *("num_leaves", "max_depth", "min_data_in_leaf", "max_bin", "max_bin_by_feature", "feature_contri"),
    *("monotone_constraints", "monotone_constraints_method", "interaction_constraints"),
    *("use_missing", "zero_as_missing", "max_cat_threshold", "max_cat_to_onehot", "min_data_per_group"),
}
_CODES = "categorical_column"  # dechurn's record of the number columns that were categories at `fit`


def _booster(model: Any) -> Any:
    return getattr(model, "booster_", model)


def _recorded(booster: Any) -> dict[str, Any]:
    """Return a booster's parameters. Before 4.7, LightGBM reads them from a file, but not from a string."""
    with TemporaryDirectory(prefix="dechurn-") as folder:
        booster.save_model(path := Path(folder, "model.txt"), num_iteration=1)
        return dict(type(booster)(model_file=path).params)


def _seed_from(state: Any) -> Any:
    """Draw a seed from a copy of a generator, as LightGBM's estimators do from the generator itself."""
    if isinstance(state, np.random.Generator):
        return int(deepcopy(state).integers(np.iinfo(np.int32).max))
    return deepcopy(state).randint(np.iinfo(np.int32).max) if isinstance(state, np.random.RandomState) else state


def _was_weighted(booster: Any, params: dict[str, Any], rarest_share: float | None) -> bool:
    """Detect weights from the first tree's root, which holds the weighted class rates and the sum of hessians."""
    if params.get("objective") not in ("binary", "multiclass") or params["boosting"] == "rf":
        return False
    if params["is_unbalance"] or params["scale_pos_weight"] != 1:  # those are kept
        return False
    trees = booster.dump_model(num_iteration=1)["tree_info"]
    if "internal_count" not in (root := trees[0]["tree_structure"]):
        return False
    classes, slope = max(2, len(trees)), params["sigmoid"] if len(trees) == 1 else 1
    share = expit(slope * root["internal_value"]) if len(trees) == 1 else np.exp(root["internal_value"])
    if not params["boost_from_average"]:
        share = 1 / classes
    elif rarest_share is not None and rarest_share < 0.8 / classes and abs(share * classes - 1) < 0.02:
        return True  # "balanced" leaves the total weight as it was
    hessian = share * (1 - share) * (slope**2 if len(trees) == 1 else classes / (classes - 1))
    exact = params["boosting"] != "dart" and params["bagging_fraction"] == 1
    return bool(abs(root["internal_weight"] / (root["internal_count"] * hessian) - 1) > (0.02 if exact else 0.15))


class LightGbm(Adapter):
    module, boosts, is_booster, refused_in_names = "lightgbm", True, True, '",:[]{}\n\r'
    presets: ClassVar = {"lightgbm": Preset("lightgbm:LGBMRegressor", "lightgbm:LGBMClassifier")}
    trains_on_dask = True

    def accepts(self, learner: Any, nested: bool) -> Accepts:
        return Accepts(numeric_text=False, most_categories=UNLIMITED, missing=True, infinity=True)

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        binned = not self.stops_early(learner) and rows.y.max() <= 1 and self.has_usual_loss(learner)
        return (LightGbmSolver if binned else Solver)(learner, rows)

    def training_specs(self, learner: Any, specs: Mapping[str, ColumnSpec]) -> dict[str, ColumnSpec]:
        return with_category_types(specs, ("string", "integer", "floating", "boolean", "mixed-integer"))

    def native(self, model: Any) -> Any:
        """Take out the booster, unless a subclass or a prediction setting would make it predict otherwise."""
        if type(model).__module__ != "lightgbm.sklearn" or model.get_params().get("pred_early_stop"):
            return model
        if not hasattr(model, "predict_proba"):
            return BareModel(model.booster_)
        if self.gives_margins(model):  # it is within a MarginModel already
            return model.booster_
        return ProbabilityModel(model.booster_, model.classes_)

    def bare(self, model: Any, rounds: int = 0) -> Any:
        return _booster(model)

    def as_step(self, model: Any, classes: np.ndarray | None) -> Any:
        from lightgbm import LGBMClassifier, LGBMRegressor

        estimator: Any = LGBMRegressor() if classes is None else LGBMClassifier()
        width, objective = model.num_feature(), _recorded(model).get("objective")
        vars(estimator).update(
            _Booster=model, _n_features=width, _n_features_in=width, _objective=objective, fitted_=True
        )
        if classes is not None:
            vars(estimator).update(_classes=classes, _n_classes=len(classes), _le=LabelEncoder().fit(classes))
        return estimator

    def labelled(self, model: Any, classes: np.ndarray) -> Any:
        if hasattr(model, "_le"):
            model, encoder = copy(model), LabelEncoder()
            encoder.classes_ = model._classes = classes
            model._le = encoder
        return model

    def contributions(self, model: Any, X: Any) -> np.ndarray:
        sums = np.asarray(model.predict(X.toarray() if hasattr(X, "toarray") else X, pred_contrib=True))
        averages = "\naverage_output\n" in model.model_to_string(num_iteration=1)  # as under boosting="rf"
        return sums / (model.current_iteration() if averages else 1)

    def save_onnx(self, model: Any, width: int, path: Path) -> None:
        from onnxmltools import convert_lightgbm
        from onnxmltools.convert.common.data_types import FloatTensorType

        converted = convert_lightgbm(model, "model", [("input", FloatTensorType([None, width]))], zipmap=False)
        converted.graph.output[0].type.tensor_type.shape.dim[0].Clear()  # it declares one label, however many rows
        path.write_bytes(converted.SerializeToString())

    def save(self, model: Any, stem: Path) -> tuple[Path, str] | None:
        if type(model).__module__ != "lightgbm.basic":
            return None
        (path := stem.with_suffix(".txt")).write_text(model.model_to_string(), encoding="utf-8")
        return path, "lightgbm"

    def load(self, path: Path, start: bytes) -> Any:
        if not start.startswith((b"tree\nversion=", b"tree\r\nversion=")):
            return None
        from lightgbm import Booster

        return Booster(model_str=path.read_text(encoding="utf-8"))

    def as_estimator(self, model: Any) -> Any:
        if hasattr(model, "get_params"):
            return model
        classes, objective = np.arange(max(2, model.num_model_per_iteration())), _recorded(model).get("objective")
        if objective in _PROBABLE:
            return ProbabilityModel(model, classes)
        return MarginModel(model, classes) if objective in (None, "custom") else BareModel(model)

    def names(self, model: Any) -> tuple[list[str], int]:
        names = _booster(model).feature_name()
        return [] if names[0] == "Column_0" else names, len(names)

    def specs(self, model: Any, columns: Sequence[str], sample: pd.DataFrame | None) -> dict[str, ColumnSpec]:
        booster = _booster(model)
        lists, declared = booster.pandas_categorical or [], self._declared(booster, columns)
        owners = declared if len(declared) == len(lists) or not lists else self._owners(lists, columns, sample)
        categories = {
            name: Categories(pd.Index(known), ordered=name not in declared)
            for name, known in zip(owners, lists, strict=False)
        }
        return {name: categories.get(name, Number()) for name in columns}

    def _declared(self, booster: Any, columns: Sequence[str]) -> list[str]:
        places = _recorded(booster).get("categorical_feature", [])
        return [columns[place] for place in sorted(places) if isinstance(place, int)]

    def _owners(self, lists: list[list[Any]], columns: Sequence[str], sample: pd.DataFrame | None) -> list[str]:
        """Find the column of each list of categories. A model does not say which columns had ordered ones."""
        owners, later = [], iter(columns if sample is not None else ())
        for known in (as_text(pd.Series(each, dtype=object)) for each in lists):
            fits = (name for name in later if sample is not None and _mostly_in(as_text(sample[name]), known))
            if (owner := next(fits, None)) is None:
                raise InputError(
                    "The model does not say which of its columns are categories.",
                    "Adopt it with --data SAMPLE: rows in which each category has values that it was trained on.",
                )
            owners.append(owner)
        return owners

    def learner_of(self, model: Any, columns: Sequence[str]) -> tuple[Any, int | None]:
        booster = _booster(model)
        if model is booster:
            import lightgbm

            params = {_IN_ESTIMATOR.get(k, k): v for k, v in _recorded(booster).items() if k not in _OF_THE_RUN}
            if params.get("objective", "custom") == "custom":
                raise TypeError("a Booster does not keep its custom objective")
            learner = (lightgbm.LGBMClassifier if params["objective"] in _PROBABLE else lightgbm.LGBMRegressor)(
                **params
            )
        else:
            learner = self.clone(model)
        declared = self._declared(booster, columns)
        if len(declared) > len(booster.pandas_categorical or ()):
            learner.set_params(**{_CODES: tuple(declared if self.names(model)[0] else map(columns.index, declared))})
        # The rows on which its owner stopped it early are not to be had.
        rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
        stopped = booster.best_iteration > 0 or model is booster
        if stopped and rounds < self._rounds(learner) and not self.stops_early(learner):
            learner.set_params(**self._with_rounds(learner, rounds))
            return learner, rounds
        return learner, None

    def unknowns(self, model: Any, rarest_share: float | None) -> list[Unknown]:
        booster, params = _booster(model), _recorded(_booster(model))
        rounds = booster.current_iteration()
        found = continued(rounds, params.get("num_iterations", rounds), ("n_estimators", *_ROUNDS))
        if getattr(model, "class_weight", None) is None and _was_weighted(booster, params, rarest_share):
            what = "its first tree shows that its classes or rows were weighted, and it does not keep the weights"
            remedy = (
                "Give them with --param class_weight=balanced, or --param 'class_weight={0: 1, 1: 5}', or as a column "
                "with --weight. To train without weights, pass --param class_weight=None."
            )
            found.append(Unknown(what, remedy, ("class_weight", "scale_pos_weight", "is_unbalance"), True))
        return found

    def _rounds(self, learner: Any) -> int:
        params = learner.get_params()
        return next(params[name] for name in (*_ROUNDS, "n_estimators") if params.get(name))

    def _with_rounds(self, learner: Any, rounds: int) -> dict[str, Any]:
        return dict.fromkeys(learner.get_params().keys() & {*_ROUNDS, "n_estimators"}, rounds)

    def recorded_defaults(self) -> Mapping[str, Any]:
        import lightgbm

        with one_lightgbm_thread():
            rows = lightgbm.Dataset(np.arange(100.0)[:, None], np.arange(100) // 50)
            recorded = _recorded(lightgbm.train({"objective": "binary", "verbosity": -1}, rows, 1))
        named = lightgbm.LGBMClassifier().get_params()
        return {name: value for name, value in recorded.items() if name not in named}

    def quiet(self, learner: Any) -> dict[str, Any]:
        return {"verbosity" if "verbosity" in learner.get_params() else "verbose": -1}

    def seed(self, learner: Any, seed: int) -> dict[str, Any]:
        """Leave it unseeded for seed 0, since its own fixed seeds are not what 0 gives."""
        return super().seed(learner, seed) if seed else {}

    def one_thread(self, learner: Any) -> dict[str, Any]:
        return dict.fromkeys(learner.get_params().keys() & LIGHTGBM_THREADS, 1)

    def default_threads(self, learner: Any) -> AbstractContextManager[None]:
        """Its wrapper counts the machine's cores. With 0 it takes OpenMP's count, here and wherever it is loaded."""
        if counts_cores_itself(learner) and not learner.__sklearn_is_fitted__():
            learner.set_params(n_jobs=0)
        return nullcontext()

    def light(self, learner: Any, many_classes: bool = False) -> dict[str, Any]:
        rounds, rate = fewer_rounds(self._rounds(learner), learner.learning_rate, many_classes)
        return self._with_rounds(learner, rounds) | {"learning_rate": rate}

    def randomized(self, learner: Any) -> dict[str, Any]:
        params = learner.get_params()
        name = next(name for name in ("feature_fraction", "sub_feature", "colsample_bytree") if params.get(name))
        seeds = params.keys() & {"random_state", "seed", "random_seed", "feature_fraction_seed"}
        return dict.fromkeys(seeds) | {name: min(params[name], COLUMN_SHARE)}

    def trees(self, model: Any) -> list[list[Tree]] | None:
        booster = _booster(model)
        if "\nis_linear=1\n" in (text := booster.model_to_string()):
            return None
        trees, outputs = read_trees(text), booster.num_model_per_iteration()
        return [trees[output::outputs] for output in range(outputs)]

    def with_trees(self, model: Any, trees: Sequence[Sequence[Tree]]) -> Any:
        from lightgbm import LGBMClassifier

        estimator: Any = LGBMClassifier()
        classes = getattr(model, "classes_", np.arange(max(2, len(trees))))
        vars(estimator).update(vars(model), objective=None, _objective="binary" if len(trees) == 1 else "multiclass")
        vars(estimator).update(_classes=classes, _n_classes=len(classes), _le=LabelEncoder().fit(classes))
        vars(estimator).update(_Booster=self._booster_of(model, trees), _best_iteration=-1)
        return estimator

    def _booster_of(self, model: Any, trees: Sequence[Sequence[Tree]]) -> Any:
        text = _booster(model).model_to_string(num_iteration=1)
        return type(_booster(model))(model_str=with_trees(text, by_round(trees), len(trees)))

    def reach(self, model: Any, trees: Sequence[Tree], X: Any) -> list[np.ndarray]:
        ranks = self._booster_of(model, [trees]).predict(X, pred_leaf=True).reshape(X.shape[0], -1)
        return [tree.leaves[each] for tree, each in zip(trees, np.ascontiguousarray(ranks.T), strict=True)]

    def regressor(self, model: Any, rounds: int, rate: float) -> Any:
        from lightgbm import LGBMRegressor

        recorded = _recorded(_booster(model))
        shape = {_IN_ESTIMATOR.get(name, name): value for name, value in recorded.items() if name in _OF_THE_SHAPE}
        shape |= {_CODES: tuple(recorded["categorical_feature"])} if recorded.get("categorical_feature") else {}
        return LGBMRegressor(n_estimators=rounds, learning_rate=rate, n_jobs=model.n_jobs, force_col_wise=True, **shape)

    def fit_regressor(self, regressor: Any, rows: Rows, targets: np.ndarray, weights: np.ndarray) -> Any:
        return LightGbmSolver(regressor, rows).booster("regression", targets, weights)

    def constraints(self, model: Any, names: Sequence[Any]) -> Constraints:
        recorded = _recorded(_booster(model))
        keys = ("monotone_constraints", "interaction_constraints", "max_depth", "num_leaves")
        return Constraints.declared(names, *map(recorded.get, keys))

    def stops_early(self, learner: Any) -> bool:
        return any((learner.get_params().get(name) or 0) > 0 for name in _STOPS)

    def gives_margins(self, learner: Any) -> bool:
        return callable(self.objective(learner)) and hasattr(learner, "predict_proba")

    def objective(self, learner: Any) -> Any:
        objective = getattr(learner, "objective", None)
        return objective if callable(objective) else None

    def weighs_in_objective(self, learner: Any) -> bool:
        return len(inspect.signature(learner.objective).parameters) > 2

    def has_usual_loss(self, learner: Any) -> bool:
        params = learner.get_params()
        unusual = any(params.get(name) for name in ("linear_tree", "feature_contri", "reg_sqrt", *_OBJECTIVES))
        return learner.objective in (None, "binary", "regression") and params.get("sigmoid", 1) == 1 and not unusual

    def training_parameters(self, learner: Any) -> tuple[dict[str, Any], int]:
        """Return an estimator's parameters as `lightgbm.train` takes them, and its number of rounds."""
        seed = {"random_state": _seed_from(learner.random_state)}
        params = (learner.get_params() | self.quiet(learner) | seed).items()
        own = ("class_weight", "importance_type", "n_estimators", "metric", _CODES, *_ROUNDS)
        return {name: value for name, value in params if value is not None and name not in own}, self._rounds(learner)

    def categorical(self, learner: Any, X: Any) -> list[int]:
        """Return the positions of the columns that it takes as categories."""
        declared = codes if isinstance(codes := learner.get_params().get(_CODES), tuple) else ()
        if not isinstance(X, pd.DataFrame):
            return [place for place in declared if isinstance(place, int)]
        chosen = [*declared, *(name for name in X.select_dtypes("category") if not X[name].cat.ordered)]
        named = match_columns([each for each in chosen if isinstance(each, str)], map(str, X)).values()
        return [place for place, name in enumerate(X) if place in chosen or str(name) in named]

    def keeping_bins(
        self, learner: Any, arguments: dict[str, Any], keep: Callable[[Any], None]
    ) -> AbstractContextManager[None]:
        arguments["callbacks"] = [lambda state: keep(state.model.train_set)]
        return nullcontext()

    def fit_on_dask(self, client: Any, learner: Any, template: Any, X: Any, y: Any, weights: Any) -> Any:
        (params, rounds), recorded = self.training_parameters(learner), _recorded(template.booster_)
        params |= {"objective": recorded["objective"], "num_class": recorded["num_class"], "n_estimators": rounds}
        booster = trained_on_dask(client, params, X, y, weights, recorded.get("categorical_feature"))
        return with_booster(template, booster)

    def fit_arguments(self, learner: Any, X: Any, y: np.ndarray, validation: Validation | None) -> dict[str, Any]:
        for name, value in learner.get_params().items():  # LightGBM aborts the process on a list of another length
            listed = value.split(",") if isinstance(value, str) else value
            if _PER_COLUMN.fullmatch(name) and listed is not None and len(listed) not in (0, X.shape[1]):
                raise ValueError(f"{name} has {len(listed)} entries, for {X.shape[1]} columns")
        arguments: dict[str, Any] = {}
        if isinstance(learner.get_params().get(_CODES), tuple):
            arguments["categorical_feature"] = self.categorical(learner, X) or "auto"
            del learner._other_params[_CODES]  # LightGBM warns of it even if it is None
        if validation is None:
            return arguments
        arguments["eval_sample_weight"] = None if validation.weights is None else [validation.weights]
        if "eval_X" not in inspect.signature(learner.fit).parameters:
            return arguments | {"eval_set": [(validation.X, validation.y)]}
        classifies = hasattr(learner, "predict_proba")  # it encodes the training labels, but not these
        held = np.searchsorted(np.unique(y), validation.y) if classifies else validation.y
        return arguments | {"eval_X": validation.X, "eval_y": held}


def _mostly_in(values: pd.Series, known: pd.Series) -> bool:
    present = values.dropna()
    return bool(present.isin(known).mean() > 0.9 and 2 * present.nunique() >= min(len(known), 20))
