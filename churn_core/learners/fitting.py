"""Fit a learner to target scores: a regressor directly, a classifier through weighted copies of each row."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.model_selection import GroupKFold
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from churn_core.errors import InputError, told
from churn_core.learners import adapter_for
from churn_core.learners.balance import as_row_weights, undone_by_copies
from churn_core.learners.margins import fit_sharpness, observed_threshold
from churn_core.learners.nesting import adjusted, final_step, has_probabilities, is_sampler, parts_of, seeded
from churn_core.learners.rows import VALIDATION_SHARE, Rows, Validation, take
from churn_core.learners.shared import BINS
from churn_core.runtime.predictors import ClassifierPredictor, Predictor, RegressorPredictor
from churn_core.runtime.scores import mirrored, normalized, to_signed
from churn_core.runtime.wrappers import MarginModel, unwrapped

# With many classes, copies lighter than this are left out: they would multiply the rows for nothing.
LIGHTEST_COPY = 1e-3


class LearnerFailed(InputError):
    """The learner's own code raised the `original` error."""

    original: Exception

    @classmethod
    def because(cls, learner: Any, error: Exception) -> "LearnerFailed":
        failure = cls(
            f"{type(final_step(learner)[1]).__name__} cannot be fitted to these rows: {told(error)}.",
            "Check that its own fit takes this table. Change a setting with --param, leave a column out with --drop, "
            "or say how one is read with --text, --number or --na.",
        )
        failure.original = error
        return failure


def fit_predictor(learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Predictor:
    """Fit a copy of `learner`. Every seed that it leaves unset gets `seed`."""
    try:
        with config_context(enable_metadata_routing=False):
            return (_fit_classifier if is_classifier(learner) else _fit_regressor)(
                seeded(learner, seed), rows, targets, seed
            )
    except MemoryError:
        raise
    except Exception as error:
        raise LearnerFailed.because(learner, error) from error


def fit_estimator(learner: Any, X: Any, y: np.ndarray, weights: np.ndarray, seed: int) -> Any:
    """Fit a copy of `learner` to exactly these targets."""
    with config_context(enable_metadata_routing=False):
        return _fit(seeded(learner, seed), Rows(X, y), None, y, weights, seed)


def require_weights(learner: Any, purpose: str) -> None:
    """Refuse a learner that would ignore or reject sample weights."""
    final = final_step(learner)[1]
    if sampler := next(filter(is_sampler, parts_of(learner)), None):
        raise InputError(
            f"{purpose} needs sample weights, and {type(sampler).__name__} makes rows that have none.",
            "Do without weights, or balance the classes with class_weight in its place.",
        )
    if adapter_for(final).objective(final) and not adapter_for(final).weighs_in_objective(final):
        raise InputError(
            f"{purpose} needs sample weights, and {type(final).__name__}'s custom objective takes none.",
            "Give it a third argument, sample_weight, and multiply its gradient and hessian by that.",
        )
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
    if part := undone_by_copies(learner):
        raise InputError(
            f"{purpose} gives each row a copy in every class, which would undo {part}.",
            "Use the operator auto or carry, which leave the learner's own fit as it is.",
        )
    require_weights(learner, purpose)
    final = final_step(learner)[1]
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


def _fit_regressor(learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Predictor:
    outputs, final = to_signed(targets), final_step(learner)[1]
    together = outputs.shape[1] > 1 and not adapter_for(final).is_booster and get_tags(final).target_tags.multi_output
    columns = [outputs] if together else outputs.T.copy()
    return RegressorPredictor(tuple(_fit(adjusted(learner), rows, None, y, rows.weights, seed) for y in columns))


def copies_of(targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split each row into a weighted copy for each class. Return the copies' rows, class codes and weights."""
    probabilities = normalized(targets)
    source, codes = np.nonzero(
        probabilities > (0 if probabilities.shape[1] == 2 else min(LIGHTEST_COPY, 0.5 / probabilities.shape[1]))
    )
    return source, codes, probabilities[source, codes]


def _fit_classifier(learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Predictor:
    (source, codes, probabilities), n_classes = copies_of(targets), targets.shape[1]
    labels = np.arange(n_classes) if rows.labels is None else rows.labels
    if len(source) == len(targets):  # hard labels: an ordinary fit
        learner = _fit(learner, rows, None, labels[codes], rows.weights, seed)
    else:
        learner, weights = as_row_weights(learner, labels[rows.y])
        weights = probabilities * (weights * (1 if rows.weights is None else rows.weights))[source]
        learner = _fit(learner, rows, source, labels[codes], weights, seed)
    places = None if rows.labels is None else np.array([list(labels).index(each) for each in learner.classes_])
    if hasattr(learner, "predict_proba") and not has_probabilities(learner):
        learner = MarginModel(learner, learner.classes_)
    if hasattr(learner, "predict_proba") or not hasattr(learner, "decision_function"):
        return ClassifierPredictor(learner, n_classes, codes=places)
    margins, offset = learner.decision_function(rows.X), 0.0
    if margins.ndim == 1 and hasattr(final_step(learner)[1], "response_method"):
        offset = observed_threshold(margins, learner.predict(rows.X) == learner.classes_[1], 0, learner) or 0.0
    known = normalized(targets)[:, learner.classes_ if places is None else places]
    return ClassifierPredictor(learner, n_classes, fit_sharpness(mirrored(margins - offset), known), places, offset)


def _fit(
    learner: Any, rows: Rows, source: np.ndarray | None, y: np.ndarray, weights: np.ndarray | None, seed: int
) -> Any:
    """Fit to the rows or, with the `source` row of each, to copies, which stay together in any split."""
    prefix, final = final_step(learner)
    adapter, params, copied = adapter_for(final), final.get_params(deep=False), source is not None
    validation = None
    if share := _validation_share(learner, rows, copied):
        source = np.arange(len(y)) if source is None else source
        held = rows.validation(seed, share)[source]
        validation = Validation(take(rows.X, source[held]), y[held], None if weights is None else weights[held])
        source, y, weights = source[~held], y[~held], None if weights is None else weights[~held]
    X = rows.X if source is None else take(rows.X, source)
    arguments = adapter.fit_arguments(final, X, y, validation)
    if validation and not adapter.is_booster:
        arguments = {"X_val": validation.X, "y_val": validation.y, "sample_weight_val": validation.weights}
    if weights is not None:
        arguments["sample_weight"] = weights
    cv = params.get("cv")
    grouped = rows.groups is not None and "Group" in type(cv).__name__
    if regroups := grouped or (copied and "cv" in params):
        folds: Any = GroupKFold(getattr(cv, "n_splits", cv if isinstance(cv, int) else 5)) if not grouped else cv
        groups = (
            source if rows.groups is None or not grouped else rows.groups[slice(None) if source is None else source]
        )
        final.set_params(cv=list(folds.split(y, y, groups)))
    with ExitStack() as contexts:
        for part in parts_of(learner):
            contexts.enter_context(adapter_for(part).default_threads(part))
        if rows.keeps_bins and X is rows.X and adapter.is_stock_booster(learner):
            contexts.enter_context(adapter.keeping_bins(learner, arguments, partial(rows.shared.put, BINS, X)))
        learner.fit(X, y, **{prefix + name: value for name, value in arguments.items()})
    if regroups:
        final.set_params(cv=params["cv"])  # the folds are as large as the data
    return learner


def _validation_share(learner: Any, rows: Rows, copied: bool) -> float:
    """Return the share of the rows that dechurn must set aside for the learner to stop early on.

    scikit-learn's boosting draws its own, unless that would part copies or groups, or ignore time.
    """
    final = final_step(learner)[1]
    params = final.get_params(deep=False)
    if adapter_for(final).is_booster:
        return VALIDATION_SHARE * adapter_for(final).stops_early(final)
    if copied and params.get("early_stopping") == "auto" and not _takes_validation_rows(final):
        final.set_params(early_stopping=False)  # scikit-learn 1.6 takes no rows to stop on, and would part the copies
    related = copied or rows.groups is not None or rows.times is not None
    if not (related and params.get("early_stopping") and _takes_validation_rows(final)):
        return 0
    if final is not learner and not copied:
        return 0
    # "auto" means above 10,000 rows, and copies are not rows.
    stops = final is learner and (params["early_stopping"] is True or len(rows.y) > 10_000)
    final.set_params(early_stopping=stops)
    share = (params["validation_fraction"] or 0) * stops
    return share / len(rows.y) if share >= 1 else share


def estimators_of(predictor: Predictor) -> tuple[Any, ...]:
    """Return the fitted learners in a predictor. A merged one has none."""
    return tuple(map(unwrapped, predictor.estimators))
