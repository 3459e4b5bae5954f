"""Check the arguments of an estimator's `fit`, with the errors that scikit-learn's conventions expect."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from churn_core.errors import InputError


def column_names(columns: Sequence[int | str], frame: pd.DataFrame) -> list[str]:
    return [name if isinstance(name, str) else frame.columns[name] for name in columns]


def check_labels(y: Any, frame: pd.DataFrame) -> np.ndarray:
    if y is None:
        raise InputError("StableClassifier requires y to be passed, but the target y is None.", "Pass labels.")
    if missing := int(pd.isna(np.asarray(y)).sum()):
        raise InputError(f"Input y contains NaN in {missing:,} rows.", "Leave out the rows with no label.")
    labels = column_or_1d(np.asarray(y), warn=True)
    if labels.dtype.kind == "f":
        check_array(labels, ensure_2d=False, input_name="y")
    if labels.dtype.kind not in "OSM":
        check_classification_targets(labels)
    check_consistent_length(frame, labels)
    return labels


def weighted_rows(sample_weight: Any, rows: int, as_counts: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows that count, and their weights.

    For a chain, small whole weights are counts of identical rows, which a perturbation keeps
    or drops one by one.
    """
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,) or (weights < 0).any() or not weights.any():
        raise InputError(
            "sample_weight has the wrong shape, is negative or is all zero.",
            f"Pass {rows:,} weights, none negative and at least one non-zero.",
        )
    if as_counts and (weights % 1 == 0).all() and weights.mean() <= 10:
        return np.repeat(np.arange(rows), weights.astype(int)), None
    return np.flatnonzero(weights), weights[weights > 0]
