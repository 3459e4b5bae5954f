"""Turn the arguments of an estimator's `fit` into a Dataset, raising the errors that scikit-learn expects."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from churn_core.errors import InputError, listed
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import Schema, match_columns
from churn_core.tables.dataset import Dataset
from churn_core.tables.frames import learn_frame


def column_names(columns: Sequence[int | str], frame: pd.DataFrame) -> list[str]:
    return [name if isinstance(name, str) else frame.columns[name] for name in columns]


def as_dataset(frame: pd.DataFrame, y: Any, sample_weight: Any) -> Dataset:
    """Check the labels and weights, and return a Dataset without the zero-weight rows. Columns are not parsed yet."""
    labels, weights = _check_labels(y, frame), None
    if sample_weight is not None:
        weights = _check_weights(sample_weight, len(frame))
        frame, labels, weights = frame[weights > 0].reset_index(drop=True), labels[weights > 0], weights[weights > 0]
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y has only one class, {listed(classes)}.", "Train on at least two classes.")
    return Dataset(frame, classes, codes, {}, weights=weights, raw=frame)


def with_features(dataset: Dataset, dropped: list[str], known: Schema, given: Conventions) -> Dataset:
    """Parse the columns by the rules for files, and make those that are not `dropped` the features.

    The `known` columns, which the anchor reads, keep their kinds.
    """
    frame = dataset.frame
    kinds = {column: known[name] for name, column in match_columns(known, frame).items()}
    features = list(frame.columns.drop(dropped))
    typed, schema, conventions = learn_frame(frame[list(dict.fromkeys([*features, *kinds]))], kinds, given)
    objects = {name: frame[name].dropna() for name in features if frame[name].dtype == object}
    if nested := [
        name
        for name, values in objects.items()
        if len(values) and all(isinstance(c, dict | list | np.ndarray) for c in values)
    ]:
        warnings.warn(f"{listed(nested)} holds records or lists, and each is learned as one category.", stacklevel=3)
    return replace(
        dataset, frame=typed, schema=schema, features={name: schema[name] for name in features}, conventions=conventions
    )


def _check_labels(y: Any, frame: pd.DataFrame) -> np.ndarray:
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


def _check_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,) or (weights < 0).any() or not weights.any():
        raise InputError(
            "sample_weight has the wrong shape, is negative or is all zero.",
            f"Pass {rows:,} weights, none negative and at least one non-zero.",
        )
    return weights
