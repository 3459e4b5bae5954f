"""Fit a learner to target scores: a regressor directly, a classifier through weighted copies of each row."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from churn_core.errors import InputError
from churn_core.models.heads import ClassifierHead, Head, RegressionHead
from churn_core.models.scores import fit_sharpness, narrow, to_probabilities, widen

# With many classes, copies lighter than this are left out: they would multiply the rows for nothing.
LIGHTEST_COPY = 1e-3


def fit_head(learner: Any, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, seed: int) -> Head:
    """Fit a clone of `learner`. Every `random_state` that it leaves unset gets `seed`."""
    learner = seeded(learner, seed)
    with config_context(enable_metadata_routing=False):
        if is_classifier(learner):
            return _fit_classifier(learner, X, targets, weights, seed)
        outputs = narrow(targets)
        together = outputs.shape[1] > 1 and get_tags(_final_step(learner)[1]).target_tags.multi_output
        extra = _weight_argument(learner, weights)
        return RegressionHead(
            tuple(clone(learner).fit(X, y, **extra) for y in ([outputs] if together else outputs.T.copy()))
        )


def seeded(estimator: Any, seed: int) -> Any:
    unset = [key for key, value in estimator.get_params().items() if _is(key, "random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))


def single_threaded(learner: Any) -> Any:
    """A clone for chains, which run side by side. Outside scikit-learn, n_jobs=None may mean all cores."""
    native = type(_final_step(learner)[1]).__module__.startswith("sklearn.")
    params = learner.get_params()
    jobs = [key for key in params if _is(key, "n_jobs") and not (native and params[key] is None)]
    return clone(learner).set_params(**dict.fromkeys(jobs, 1))


def require_weights(learner: Any, purpose: str) -> None:
    """Refuse a learner that would ignore or reject sample weights."""
    final = _final_step(learner)[1]
    inner = getattr(final, "estimator", None)
    if hasattr(final, "cv") and inner is not None:
        takes_weights = has_fit_parameter(inner, "sample_weight")  # a wrapper only warns if this cannot
    else:
        takes_weights = has_fit_parameter(final, "sample_weight")
    if not takes_weights:
        raise InputError(
            f"{purpose} needs sample weights, and {type(final).__name__} cannot pass them to its fit.",
            "Use a learner that takes sample_weight, or a regressor with the rcp operator.",
        )


def require_copies(learner: Any, purpose: str) -> None:
    """Refuse a classifier that cannot be trained on weighted copies of its rows."""
    require_weights(learner, purpose)
    final = _final_step(learner)[1]
    for key, value in final.get_params().items():
        if _is(key, "probability") and value is True:
            remedy = f"Leave {key} unset: dechurn calibrates margins itself."
        elif _splits_rows(final, key, value) and not (final is learner and _takes_validation_rows(final)):
            remedy = f"Turn {key} off, or use a regressor with the rcp operator."
        else:
            continue
        raise InputError(
            f"{purpose} copies each row, and {type(final).__name__}'s {key}={value!r} would split the copies "
            "between its own training and validation rows.",
            remedy,
        )


def _is(key: str, name: str) -> bool:
    return key.rpartition("__")[2] == name


def _splits_rows(final: Any, key: str, value: Any) -> bool:
    if _is(key, "early_stopping"):
        return value is True
    has_switch = key.replace("n_iter_no_change", "early_stopping") in final.get_params()
    return _is(key, "n_iter_no_change") and value is not None and not has_switch


def _takes_validation_rows(estimator: Any) -> bool:
    return has_fit_parameter(estimator, "X_val")


def _final_step(learner: Any) -> tuple[str, Any]:
    """The estimator at the end of any nested Pipelines, and the prefix that routes arguments to it."""
    prefix = ""
    while isinstance(learner, Pipeline):
        name, learner = learner.steps[-1]
        prefix += f"{name}__"
    return prefix, learner


def _weight_argument(learner: Any, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    return {} if weights is None else {f"{_final_step(learner)[0]}sample_weight": weights}


def _fit_classifier(learner: Any, X: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, seed: int) -> Head:
    shares = to_probabilities(targets)
    n_classes = shares.shape[1]
    rows, codes = np.nonzero(shares > (0 if n_classes == 2 else min(LIGHTEST_COPY, 0.5 / n_classes)))
    if len(rows) == len(X):  # hard labels: an ordinary fit
        learner.fit(X, codes, **_weight_argument(learner, weights))
    else:
        copy_weights = shares[rows, codes] * (1 if weights is None else weights[rows])
        _fit_copies(learner, X, rows, codes, copy_weights, seed)
    if hasattr(learner, "predict_proba") or not hasattr(learner, "decision_function"):
        return ClassifierHead(learner, n_classes)
    margins = widen(learner.decision_function(X))
    return ClassifierHead(learner, n_classes, fit_sharpness(margins, shares[:, learner.classes_]))


def _fit_copies(
    learner: Any, X: np.ndarray, rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, seed: int
) -> None:
    """Fit on copies of the rows, keeping a row's copies together in the learner's own splits."""
    final = _final_step(learner)[1]
    params = final.get_params(deep=False)
    extra: dict[str, Any] = {}
    stopping = params.get("early_stopping")
    if stopping and _takes_validation_rows(final):
        # "auto" means above 10,000 rows, and copies are not rows.
        stops = final is learner and (stopping is True or len(X) > 10_000)
        final.set_params(early_stopping=stops)
        if stops and (share := params["validation_fraction"]):
            size = share if share >= 1 else max(1, round(share * len(X)))
            held = np.isin(rows, np.random.default_rng(seed).permutation(len(X))[:size])
            extra = {"X_val": X[rows[held]], "y_val": codes[held], "sample_weight_val": weights[held]}
            rows, codes, weights = rows[~held], codes[~held], weights[~held]
    if "cv" in params:
        cv = params["cv"]
        folds = GroupKFold(getattr(cv, "n_splits", cv if isinstance(cv, int) else 5))
        final.set_params(cv=list(folds.split(rows, groups=rows)))
    learner.fit(X[rows], codes, **_weight_argument(learner, weights), **extra)
    if "cv" in params:
        final.set_params(cv=params["cv"])  # the folds are as large as the data
