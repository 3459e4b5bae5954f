"""Bring up to date a StableClassifier that was pickled in format 1 or 2."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from churn_core.legacy.classes import UNRECORDED
from churn_core.legacy.reasons import recorded
from churn_core.method.operators import Operator, operator_class
from churn_core.tables.fingerprints import RowFilter

_ADDED_PARAMETERS = ("threshold", "flag_rate", "positive", "metric", "band")


class BloomFilter(RowFilter):
    """Format 1's record of the training rows. Its `hashes` are the packed bits of a one-hash Bloom filter."""

    def _lacks(self, hashes: np.ndarray) -> np.ndarray:
        return np.unpackbits(self.hashes)[hashes % np.uint64(8 * len(self.hashes))] == 0


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """Upgrade an estimator's attributes. Its model has been upgraded by now, as it was unpickled."""
    state = dict.fromkeys(_ADDED_PARAMETERS) | state
    if "rows_" in state:
        state["rows_"] = _upgraded_rows(state["rows_"])
    if (choice := state.get("choice_")) and "explanation" in vars(choice):
        vars(choice)["finding"] = recorded(vars(choice).pop("explanation")).as_note()
    for operator in filter(
        None, [state.get("operator_"), *(each.operator for each in (choice, *getattr(choice, "points", ())) if each)]
    ):
        _give_its_class(operator)
    return state


def _give_its_class(operator: Operator) -> None:
    """Both formats pickled an operator's name, and format 1 had no subclasses."""
    if name := vars(operator).pop("name", None):
        object.__setattr__(operator, "__class__", operator_class(name))


def _upgraded_rows(rows: RowFilter) -> RowFilter:
    conventions, carried = vars(rows).get("conventions", UNRECORDED), tuple(map(_upgraded_rows, rows.carried))
    if (bits := vars(rows).get("bits")) is not None:
        return BloomFilter(rows.schema, bits, conventions, carried)
    return replace(rows, conventions=conventions, carried=carried)


def decides_on_its_score(estimator: Any) -> bool:
    """A regressor of format 1 had no probabilities, so its owner's threshold is on its score."""
    return not estimator.model_.rule.calibrator and not is_classifier(estimator.unfitted_learner())
