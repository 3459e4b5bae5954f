"""Bring up to date a StableClassifier that was pickled in format 1 or 2."""

from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier

from churn_core.legacy.classes import UNRECORDED
from churn_core.method.operators import Operator, operator_class
from churn_core.tables.fingerprints import RowFilter

_ADDED_PARAMETERS = ("threshold", "flag_rate", "positive", "metric", "band")


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """Its model has been upgraded by now, as it was unpickled."""
    state = dict.fromkeys(_ADDED_PARAMETERS) | state
    if "rows_" in state:
        state["rows_"] = _with_conventions(state["rows_"])
    choice = state.get("choice_")
    for operator in filter(
        None, [state.get("operator_"), *(each.operator for each in (choice, *getattr(choice, "points", ())) if each)]
    ):
        _give_its_class(operator)
    return state


def _give_its_class(operator: Operator) -> None:
    """Both formats pickled an operator's name, and format 1 had no subclasses."""
    if name := vars(operator).pop("name", None):
        object.__setattr__(operator, "__class__", operator_class(name))


def _with_conventions(rows: RowFilter) -> RowFilter:
    conventions = vars(rows).get("conventions", UNRECORDED)
    return replace(rows, conventions=conventions, carried=tuple(map(_with_conventions, rows.carried)))


def decides_on_its_score(estimator: Any) -> bool:
    """A regressor of format 1 had no probabilities, so its owner's threshold is on its score."""
    return not estimator.model_.rule.calibrator and not is_classifier(estimator.unfitted_learner())
