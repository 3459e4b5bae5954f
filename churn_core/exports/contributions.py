"""Each feature's part in a row's score, and the reasons that follow from those."""

from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer

from churn_core.errors import InputError, listed, told
from churn_core.exports.native import RETRAIN, Native
from churn_core.exports.standalone import calibrated
from churn_core.learners import adapter_for
from churn_core.learners.rows import take
from churn_core.learners.scikit_learn.linear import coefficients_of, is_linear
from churn_core.models.card import Card
from churn_core.models.parts import Parts
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Rows
from churn_core.runtime.names import class_codes

BIAS = "bias"
MOST_VALUES = 4_000_000  # that are worked out at once
TINY = 1e-15
_AVERAGING_TREES = ("RandomForest", "ExtraTree", "DecisionTree")
_SHAP_TREES = (*_AVERAGING_TREES, "GradientBoosting", "HistGradientBoosting")


def contributions(model: Classifier, card: Card, rows: Rows, label: Any = None) -> pd.DataFrame:
    """Return a column for each feature and then the bias, for the class `label`.

    By default that is the flagged one of two classes, or each row's predicted class.
    """
    native = Native.of(model)
    model.require_probabilities()
    parts, estimator = native.parts, native.parts.estimators[0]
    if parts.calibrated:
        raise InputError("This version is several calibrated fits, which have no common contributions.", RETRAIN)
    X, outputs = parts.input(rows), _outputs_for(native, card, rows, label)
    owners = _owners(parts, X.shape[1])
    features = list(dict.fromkeys([*model.columns, *filter(None, owners)]))
    places = np.array([*pd.Index(features).get_indexer(owners), len(features)])
    grouping = sparse.csr_matrix((places >= 0, (np.arange(len(places)), np.maximum(places, 0))), dtype=float)
    estimator = adapter_for(estimator).bare(estimator, getattr(native.fitted, "rounds", 0))
    step, values = max(1, MOST_VALUES // (X.shape[1] * len(model.classes))), [np.empty((0, len(features) + 1))]
    for chosen in np.split(np.arange(len(outputs)), range(step, len(outputs), step)) if len(outputs) else ():
        every = _by_library(estimator, take(X, chosen), card)
        own = every[:, -1] if len(model.classes) == 2 else every[np.arange(len(chosen)), outputs[chosen]]
        values.append(own @ grouping)
    table = np.vstack(values)
    if len(model.classes) == 2 and len(table):
        table = _as_log_odds(table, native, rows) * (1 if outputs[0] else -1)
    return pd.DataFrame(table, columns=[*features, BIAS])


def reasons(contributions: pd.DataFrame, count: int) -> pd.DataFrame:
    """Name the features that push each row most toward its class. One that does not push that way is no reason."""
    values, names = contributions.to_numpy()[:, :-1], contributions.columns.to_numpy(object)
    order = np.argsort(-values, axis=1, kind="stable")[:, :count]
    found = pd.DataFrame(np.where(np.take_along_axis(values, order, 1) > 0, names[order], None))
    return found.reindex(columns=range(count)).astype("string").rename(columns=lambda n: f"reason_{n + 1}")


def needs_shap(model: Classifier) -> bool:
    """Say whether its contributions come from the SHAP library, which is slow to import and to run."""
    with suppress(InputError):
        return type(Native.of(model).parts.estimators[0]).__name__.startswith(_SHAP_TREES)
    return False


def input_means(model: Classifier, sample: pd.DataFrame | None) -> list[float] | None:
    """Return the means of a linear model's input, from which its contributions are measured; None for any other."""
    with suppress(InputError):
        parts = Native.of(model).parts
        if sample is not None and len(sample) and is_linear(parts.estimators[0]):
            X = parts.input(sample.iloc[:: 1 + len(sample) // 20_000])
            return np.ravel((X if sparse.issparse(X) else np.asarray(X, float)).mean(axis=0)).tolist()
    return None


def _outputs_for(native: Native, card: Card, rows: Rows, label: Any) -> np.ndarray:
    """Return, for each row, the position of the class to explain among the estimator's."""
    model, classes = native.model, native.classes
    if label is None and len(classes) > 2:
        return class_codes(model.predict(rows), classes)
    flagged = model.cutoff.positive if model.cutoff else card.positive
    label = (np.sort(classes)[-1] if flagged is None else flagged) if label is None else label
    if (place := class_codes([label], classes)[0]) < 0:
        raise InputError(f'The model has no class "{label}".', f"Name one of {listed(classes)}.")
    return np.full(len(rows), place)


def _by_library(estimator: Any, X: Any, card: Card) -> np.ndarray:
    """Return an array of shape (n_rows, n_outputs, n_inputs + 1), in the units of the estimator's own output."""
    if (own := adapter_for(estimator).contributions(estimator, X)) is not None:
        return own.reshape(X.shape[0], -1, X.shape[1] + 1)
    X, kind = X.toarray() if sparse.issparse(X) else X, type(estimator).__name__
    if is_linear(estimator):
        if card.input_means is None:
            raise InputError(
                "This version does not record its features' means, from which a linear model's contributions count.",
                "Retrain it with dechurn train, or adopt it again with --data.",
            )
        coefficients, means = coefficients_of(estimator), np.array(card.input_means)
        values, bias = (
            (np.asarray(X, float) - means)[:, None] * coefficients,
            coefficients @ means + estimator.intercept_,
        )
    elif kind.startswith(_SHAP_TREES) and getattr(estimator, "is_categorical_", None) is None:
        if not find_spec("shap"):
            raise InputError(f"{kind} has no contributions of its own.", "Install SHAP: pip install shap")
        from shap import TreeExplainer

        try:
            explainer = TreeExplainer(estimator)
            values = explainer.shap_values(X, check_additivity=False).reshape(*X.shape, -1).transpose(0, 2, 1)
        except Exception as error:  # SHAP's errors have no common class
            raise _has_none(kind, f" SHAP says: {told(error)}.") from error
        bias = np.ravel(explainer.expected_value)
    else:
        raise _has_none(kind)
    return np.concatenate([values, np.broadcast_to(bias[:, None], (*values.shape[:2], 1))], axis=2)


def _has_none(kind: str, why: str = "") -> InputError:
    return InputError(
        f"This version's {kind} has no contributions.{why}",
        "Train LightGBM, XGBoost, CatBoost, a forest or a linear model with --learner.",
    )


def _as_log_odds(table: np.ndarray, native: Native, rows: Rows) -> np.ndarray:
    """Scale each row's contributions to add up to the second class's log-odds, if the output is something else."""
    probabilities = np.maximum(native.model.probabilities(rows)[:, native.parts.order], TINY)
    total, bias = table.sum(axis=1), table[:1, -1:]
    if np.allclose(calibrated(total[:, None] / 2, "margins", None), probabilities, rtol=0, atol=1e-5):
        return table
    sums_probabilities = type(native.parts.estimators[0]).__name__.startswith(_AVERAGING_TREES)
    if native.output == "probabilities" and not sums_probabilities:
        bias = calibrated(bias / 2, "margins", None)
    usual = np.maximum(calibrated(bias, native.output, native.calibration), TINY)
    log_odds, bias = (np.log(each[:, 1] / each[:, 0]) for each in (probabilities, usual))
    change = total - table[:, -1]
    scales = np.divide(log_odds - bias, change, out=np.ones(len(table)), where=np.abs(change) > 1e-12)
    return np.column_stack([table[:, :-1] * scales[:, None], np.broadcast_to(bias, len(table))])


def _owners(parts: Parts, width: int) -> list[str | None]:
    """Name the feature behind each of the estimator's inputs. One that a step makes of several keeps its own name."""
    sources = [name for name, _ in parts.sources]
    if not parts.all_steps:
        return sources
    if len(set(sources)) == 1:
        return sources[:1] * width
    names = parts.step_names(width)
    if names is None and len(sources) == width and all(map(_keeps_columns, (step for _, step in parts.all_steps))):
        return sources
    known = dict(zip(parts.model.input_schema.learner_names, sources, strict=False)) if parts.model.input_schema else {}
    candidates = [known] * width
    if (
        isinstance(first := parts.all_steps[0][1], ColumnTransformer)
        and max(s.stop for s in first.output_indices_.values()) == width
    ):
        for name, _, chosen in first.transformers_:
            own, span = _selected(chosen, known), first.output_indices_[name]
            candidates[span] = [own] * (span.stop - span.start)
    if names is None and any(len(own) != 1 for own in candidates):
        raise InputError(
            "A step of this version's Pipeline does not name its outputs, so they cannot be traced to the features.",
            'Give it get_feature_names_out, or a FunctionTransformer feature_names_out="one-to-one", and train again.',
        )
    names = names or [""] * width
    return [_owner(str(name), own) for name, own in zip(names, candidates, strict=True)]


def _keeps_columns(step: Any) -> bool:
    return type(step).__name__.endswith(("Scaler", "Imputer")) or isinstance(getattr(step, "func", None), np.ufunc)


def _selected(chosen: Any, known: dict[str, str | None]) -> dict[str, str | None]:
    names: Sequence[Any] = [] if isinstance(chosen, slice) else np.atleast_1d(chosen).tolist()
    names = [list(known)[each] if type(each) is int else each for each in names]
    return {name: known[name] for name in names if name in known} or known


def _owner(output: str, known: dict[str, str | None]) -> str | None:
    """scikit-learn names an output after its column, with a step's name before it and perhaps a category after."""
    if len(known) == 1:
        return next(iter(known.values()))
    bare = output.partition("__")[2] or output
    spellings = (output, bare, bare.removeprefix("missingindicator_"))
    fitting = [name for name in known if any(each == name or each.startswith(f"{name}_") for each in spellings)]
    return known[max(fitting, key=len)] if fitting else bare
