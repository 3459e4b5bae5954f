"""Find columns that leak the label. They are filled in after the outcome, so a live model would not have them."""

from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from churn_core.tables.dataset import Dataset

SAMPLE_ROWS = 10_000
FEWEST_ERRORS = 20  # of the majority-class baseline; with fewer, chance can look like a leak
FEW_VALUES, BINS = 20, 200
# A column leaks if it makes at most this share of the baseline's errors. A measurement can be a legitimately good
# predictor, so its limit is stricter than that of a categorical column.
OF_A_CODE, OF_A_MEASUREMENT = 0.05, 0.01
NEARLY = 4.0  # the `leeway` at which a column counts as nearly leaking the label
COMMON_VALUE = 0.25  # a value is common if this share of the rows have it
# Two classes are separated by a gap if the first NEAR of the way from their border to one class's median holds at most
# SPARSE times as many rows as the rarer class has.
NEAR, SPARSE = 0.3, 0.03


def leaking_features(dataset: Dataset, leeway: float = 1.0, *, smooth: bool = False) -> list[str]:
    """Return the features that each reveal the label alone. A `leeway` above 1 adds those that nearly do.

    `smooth` adds measurements that decide the label by a threshold, but whose own distribution shows no trace of it.
    Those may be legitimate, since the label may be a rule that the model is meant to imitate.
    """
    sample = dataset.rows(dataset.shuffled[:SAMPLE_ROWS]) if len(dataset) > SAMPLE_ROWS else dataset
    baseline_errors = len(sample) - np.bincount(sample.codes, minlength=1).max()
    if baseline_errors < FEWEST_ERRORS:
        return []
    return [
        name
        for name in dataset.features
        if _leaks_label(sample.frame[name], sample.codes, leeway * baseline_errors, smooth)
    ]


def _leaks_label(values: pd.Series, labels: np.ndarray, baseline_errors: float, smooth: bool) -> bool:
    codes, distinct = pd.factorize(values, sort=True)
    codes, is_text = codes + 1, values.dtype.kind not in "fM"  # a missing value gets code 0
    if len(distinct) <= max(2, len(values) // 10 if is_text else min(FEW_VALUES, len(values) // 10)):
        return _errors(codes, labels).sum() <= OF_A_CODE * baseline_errors
    # An amount recovered, or the date of a charge-off, is 0 or empty for all the other rows.
    commonest = np.bincount(codes)[1:].argmax() + 1
    if _errors(np.minimum(codes, 1) + (codes == commonest), labels).sum() <= OF_A_CODE * baseline_errors:
        return True
    bins = np.ceil(codes * min(BINS, len(values) // 10) / len(distinct)).astype(np.intp)
    errors, cuts = np.sort(_errors(bins, labels)), np.count_nonzero(np.bincount(labels))
    # A tree keeps the errors of every bin that it does not cut. That quickly rules out nearly all columns.
    if is_text or errors.sum() > baseline_errors / 2 or errors[:-cuts].sum() > OF_A_MEASUREMENT * baseline_errors:
        return False
    tree = DecisionTreeClassifier(max_leaf_nodes=cuts + 1, random_state=0)
    predictions = tree.fit(codes[:, None], labels).predict(codes[:, None])
    if (predictions != labels).sum() > OF_A_MEASUREMENT * baseline_errors:
        return False
    numbers = values.dropna().astype("int64" if values.dtype.kind == "M" else float).to_numpy(float)
    # Days past due are 0 for many rows, and a noisy copy has a cluster for each class.
    return smooth or np.mean(codes == commonest) >= COMMON_VALUE or _has_gap(numbers, predictions[codes > 0])


def _has_gap(numbers: np.ndarray, classes: np.ndarray) -> bool:
    """Return whether almost no values lie near a border between two classes, on at least one side of it."""
    order = np.argsort(numbers, kind="stable")
    runs = np.split(numbers[order], np.flatnonzero(np.diff(classes[order])) + 1)
    for low, high in pairwise(runs):
        border, fewest = (low[-1] + high[0]) / 2, min(len(low), len(high))
        near = min(np.sum(np.abs(run - border) < NEAR * abs(np.median(run) - border)) for run in (low, high))
        if fewest >= FEWEST_ERRORS and near <= SPARSE * fewest:
            return True
    return False


def _errors(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return, for each code, the number of errors made by predicting its commonest label."""
    classes = int(labels.max()) + 1
    counts = np.bincount(codes * classes + labels, minlength=(codes.max() + 1) * classes).reshape(-1, classes)
    return counts.sum(axis=1) - counts.max(axis=1)
