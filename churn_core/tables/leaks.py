"""Find columns that copy the label. They are filled in after the outcome, so a live model would not have them."""

from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from churn_core.tables.dataset import Dataset

SAMPLE_ROWS = 10_000
FEWEST_ERRORS = 20  # of always guessing the commonest class; with fewer, chance can look like a copy
FEW_VALUES, BINS = 20, 200
# The share of those errors that a copy may leave. A measurement can predict well in good faith, so it must do better.
OF_A_CODE, OF_A_MEASUREMENT = 0.05, 0.01
NEARLY = 4.0  # the leeway within which a column nearly copies the label
COMMON_VALUE = 0.25  # of the rows
NEAR, SPARSE = 0.3, 0.03  # a gap: this far toward a class's median, there is only this share of the rarer class's rows


def copying_features(dataset: Dataset, leeway: float = 1.0, *, smooth: bool = False) -> list[str]:
    """Those that give the label away, each by itself. With a `leeway` above 1, also those that nearly do.

    With `smooth`, also measurements that decide the label by a threshold but show no trace of it in their own values.
    The label may be a rule that the model is meant to imitate.
    """
    sample = dataset.rows(dataset.shuffled[:SAMPLE_ROWS]) if len(dataset) > SAMPLE_ROWS else dataset
    guessing = len(sample) - np.bincount(sample.codes, minlength=1).max()
    if guessing < FEWEST_ERRORS:
        return []
    return [name for name in dataset.features if _copies(sample.frame[name], sample.codes, leeway * guessing, smooth)]


def _copies(values: pd.Series, labels: np.ndarray, guessing: float, smooth: bool) -> bool:
    codes, distinct = pd.factorize(values, sort=True)
    codes, is_text = codes + 1, values.dtype.kind not in "fM"  # a gap is 0
    if len(distinct) <= max(2, len(values) // 10 if is_text else min(FEW_VALUES, len(values) // 10)):
        return _errors(codes, labels) <= OF_A_CODE * guessing
    # An amount recovered, or the date of a charge-off, is 0 or empty for all the other rows.
    commonest = np.bincount(codes)[1:].argmax() + 1
    if _errors(np.minimum(codes, 1) + (codes == commonest), labels) <= OF_A_CODE * guessing:
        return True
    bins = np.ceil(codes * min(BINS, len(values) // 10) / len(distinct)).astype(np.intp)
    if is_text or _errors(bins, labels) > guessing / 2:  # a quick way to clear nearly all columns
        return False
    ranges = DecisionTreeClassifier(max_leaf_nodes=len(np.unique(labels)) + 1, random_state=0)
    said = ranges.fit(codes[:, None], labels).predict(codes[:, None])
    if (said != labels).sum() > OF_A_MEASUREMENT * guessing:
        return False
    numbers = values.dropna().astype("int64" if values.dtype.kind == "M" else float).to_numpy(float)
    # Days past due are 0 for many rows, and a noisy copy has a cluster for each class.
    return smooth or np.mean(codes == commonest) >= COMMON_VALUE or _has_gap(numbers, said[codes > 0])


def _has_gap(numbers: np.ndarray, classes: np.ndarray) -> bool:
    """Whether next to no values lie near a border between two classes, on one side of it."""
    order = np.argsort(numbers, kind="stable")
    runs = np.split(numbers[order], np.flatnonzero(np.diff(classes[order])) + 1)
    for low, high in pairwise(runs):
        border, fewest = (low[-1] + high[0]) / 2, min(len(low), len(high))
        near = min(np.sum(np.abs(run - border) < NEAR * abs(np.median(run) - border)) for run in (low, high))
        if fewest >= FEWEST_ERRORS and near <= SPARSE * fewest:
            return True
    return False


def _errors(codes: np.ndarray, labels: np.ndarray) -> int:
    """Of guessing the commonest label for each code."""
    classes = int(labels.max()) + 1
    counts = np.bincount(codes * classes + labels, minlength=(codes.max() + 1) * classes).reshape(-1, classes)
    return len(labels) - int(counts.max(axis=1).sum())
