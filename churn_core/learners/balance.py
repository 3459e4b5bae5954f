"""What a learner does about class balance, which weighted copies of its rows must not undo.

Every row has a copy in every class, so the copies are balanced already, and a class weight would fall on the copy's
class and not on the row's. So class weights become weights of the rows. What has no such form is refused.
"""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from churn_core.learners import adapter_for
from churn_core.learners.nesting import adjusted, final_step, is_sampler, parts_of
from churn_core.runtime.names import class_codes

UNEVEN = 1.5  # class weights that differ by less change little
# Each with the value at which it does nothing.
_WEIGHTS = {"class_weight": None, "class_weights": None, "auto_class_weights": None, "scale_pos_weight": 1}
_WEIGHTS |= dict.fromkeys(("is_unbalance", "unbalance", "unbalanced_sets"), False)
_OTHERS = {"priors": None, "class_prior": None, "fit_prior": True, "pos_bagging_fraction": 1, "neg_bagging_fraction": 1}


def _in_use(estimator: Any, idle: dict[str, Any]) -> dict[str, Any]:
    params = estimator.get_params(deep=False)
    found = {name: params[name] for name in idle if params.get(name) is not None}
    return {name: value for name, value in found.items() if str(value) != "None" and not np.all(value == idle[name])}


def undone_by_copies(learner: Any) -> str | None:
    """Name the part of a learner that weighted copies would undo, if it has one."""
    final = final_step(learner)[1]
    for part in parts_of(learner):
        kind = type(part).__name__
        if is_sampler(part) or (type(part).__module__.startswith("imblearn.ensemble")):
            return f"{kind}'s resampling"
        if "response_method" in part.get_params(deep=False):
            return f"{kind}'s own cut-off"
        if used := _in_use(part, _OTHERS if part is final else _OTHERS | _WEIGHTS):
            return f"{kind}'s {next(iter(used))}"
        if searched := _searched(part):
            return f"the {searched} that {kind} searches"
    if (objective := adapter_for(final).objective(final)) and not _is_even(objective):
        return f"any balance of the classes in {type(final).__name__}'s objective"
    return None


def _searched(search: Any) -> str | None:
    grids = getattr(search, "param_grid", getattr(search, "param_distributions", []))
    for key, values in (pair for grid in ([grids] if isinstance(grids, dict) else grids) for pair in grid.items()):
        steps = [each for each in values if hasattr(each, "get_params")] if isinstance(values, list | tuple) else []
        if key.rpartition("__")[2] in _WEIGHTS | _OTHERS or any(
            _in_use(s, _WEIGHTS) or undone_by_copies(s) for s in steps
        ):
            return key
    return None


def _is_even(objective: Any) -> bool:
    """Say whether a loss is seen to pull as hard toward either of two classes."""
    try:
        gradient = objective(np.array([0.0, 1.0]), np.zeros(2), np.ones(2))[0]
        return bool(np.isclose(gradient[0], -gradient[1]))
    except Exception:
        return False


def class_weights(learner: Any, labels: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """Return the weight that a learner gives each class, by a parameter or by resampling; None if all are equal.

    `labels` are its names for the classes, and `y` the rows' codes among them.
    """
    counts, final = np.bincount(y, minlength=len(labels)), final_step(learner)[1]
    if "Calibrated" in type(final).__name__:  # which undoes the weights inside it
        return None
    for part in parts_of(learner):
        if is_sampler(part) or type(part).__module__.startswith("imblearn.ensemble"):
            ratio = part.get_params(deep=False).get("sampling_strategy")
            wanted = np.maximum(counts, ratio * counts.max()) if isinstance(ratio, float) else counts.max()
            return _uneven(wanted / counts)
    if _in_use(final, _WEIGHTS):
        return _uneven(np.bincount(y, as_row_weights(final, labels[y])[1]) / counts)
    inner = final.get_params(deep=False).get("estimator")  # of a search, or of bagging
    return class_weights(inner, labels, y) if hasattr(inner, "get_params") else None


def _uneven(weights: np.ndarray) -> np.ndarray | None:
    return weights if weights.max() >= UNEVEN * weights.min() > 0 else None


def as_row_weights(learner: Any, y: np.ndarray) -> tuple[Any, np.ndarray]:
    """Return the learner without its class weights, and the weight that they give each row of these labels."""
    final, weights = final_step(learner)[1], np.ones(len(y))
    used = _in_use(final, _WEIGHTS)
    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    for name, value in used.items():
        if name == "class_weight" or isinstance(value, dict):
            weights *= compute_sample_weight(value if isinstance(value, dict) else "balanced", y)
        elif name == "class_weights":
            order = final.get_params().get("class_names")
            weights *= np.asarray(value, float)[codes if order is None else class_codes(y, order)]
        elif name == "scale_pos_weight":
            weights *= np.where((codes == 1) & (len(classes) == 2), value, 1)
        else:
            weights *= (counts.max() / counts[codes]) ** (0.5 if value == "SqrtBalanced" else 1)
    idle = {name: None if adapter_for(final).module == "catboost" else _WEIGHTS[name] for name in used}
    return adjusted(learner, lambda _, part: idle if part is final else {}), weights
