"""Look into a learner, and make copies of it, whatever its library and however it is nested."""

import re
from collections.abc import Callable, Iterator
from copy import copy
from numbers import Integral
from typing import TYPE_CHECKING, Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from churn_core.learners import adapter_for

if TYPE_CHECKING:
    from churn_core.learners.base import Adapter

_SEED = re.compile(r"random_state|(\w+_)?seed")
_ABOUT_COLUMNS = re.compile(
    r"transformers$|monoton(ic_cst|e_constraints?)$|interaction_(cst|constraints)|(cat|categorical|ignored)_"
    r"(features?|column)|feature_(weights|contri|penalt)|penalty_feature|by_feature"
)


def final_step(learner: Any) -> tuple[str, Any]:
    """Return the prefix that routes arguments to the estimator at the end of any Pipelines, and that estimator."""
    prefix = ""
    while isinstance(learner, Pipeline):
        name, learner = learner.steps[-1]
        prefix += f"{name}__"
    return prefix, learner


def parts_of(learner: Any) -> Iterator[Any]:
    """Yield the learner, and every estimator in it."""
    yield learner
    yield from (part for part in learner.get_params().values() if _is_estimator(part))


def names_columns(learner: Any) -> bool:
    """Say whether a parameter refers to columns, by name or by position."""
    about = [value for key, value in learner.get_params().items() if _ABOUT_COLUMNS.search(key)]
    return any(hasattr(value, "__len__") and len(value) and str(value) not in ("from_dtype", "auto") for value in about)


def is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample") and not isinstance(step, Pipeline)


def is_vectorizer(step: Any) -> bool:
    """Say whether a step reads one column of text, and not a table."""
    if parts := getattr(step, "steps", getattr(step, "transformer_list", None)):
        return is_vectorizer(parts[0][1])
    return hasattr(step, "build_analyzer") or (hasattr(step, "estimator") and is_vectorizer(step.estimator))


def has_probabilities(learner: Any) -> bool:
    final = final_step(learner)[1]
    return hasattr(learner, "predict_proba") and not adapter_for(final).gives_margins(final)


def adjusted(learner: Any, change: Callable[["Adapter", Any], dict[str, Any]] = lambda *_: {}) -> Any:
    """Return an unfitted copy, in which every estimator has the parameters that `change` gives for it."""
    if not _is_estimator(learner) or isinstance(learner, FrozenEstimator):
        return learner
    adapter = adapter_for(learner)
    if isinstance(learner, Pipeline):  # it may hold a step that scikit-learn cannot clone
        shell = copy(learner)
        shell.steps = [(name, "passthrough") for name, _ in learner.steps]
        shell = clone(shell).set_params(verbose=False)
        shell.steps = [(name, adjusted(step, change)) for name, step in learner.steps]
        return shell
    blank = adapter.clone(learner, **change(adapter, learner))
    inside = {key: part for key, part in blank.get_params().items() if "__" not in key and _is_estimator(part)}
    if inside:
        blank.set_params(**{key: adjusted(part, change) for key, part in inside.items()})
    return blank


def seeded(learner: Any, seed: int) -> Any:
    """Return a copy that logs nothing, and in which every seed that was left unset is `seed`."""
    return adjusted(learner, lambda adapter, part: adapter.quiet(part) | adapter.seed(part, seed))


def reseeded(learner: Any) -> Any:
    """Return a copy in which every seed that its owner has set is another. `seeded` deals with the rest."""

    def others(_: "Adapter", part: Any) -> dict[str, int]:
        seeds = {name: value for name, value in part.get_params(deep=False).items() if _SEED.fullmatch(name)}
        return {name: int(value) ^ 1 for name, value in seeds.items() if isinstance(value, Integral)}

    return adjusted(learner, others)


def single_threaded(learner: Any) -> Any:
    """Return a copy that uses one core, for fits that run side by side."""
    return adjusted(learner, lambda adapter, part: adapter.one_thread(part))


def _is_estimator(part: Any) -> bool:
    return hasattr(part, "get_params") and not isinstance(part, type)
