"""Refuse to train on a target whose values are not classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from churn_core.errors import InputError, in_shell, listed
from churn_core.runtime.names import class_codes, label_key, match_columns
from churn_core.tables.dataset import Dataset
from churn_core.tables.dates import looks_like_date
from churn_core.tables.labels import is_code
from churn_core.tables.roles import DataOptions

FEW_CLASSES = 20  # more whole numbers than this may be a count or an amount
EVEN_ENOUGH = 0.1  # numbered classes each have at least this share of the commonest class's rows


def check_target(dataset: Dataset, options: DataOptions, known: Sequence[Any]) -> None:
    """Refuse a target that holds measurements or stray values. The champion's `known` classes are always accepted."""
    counts = np.bincount(dataset.codes, minlength=len(dataset.classes))
    classes, counts = dataset.classes[counts > 0], counts[counts > 0]
    if not known and not match_columns([options.target], options.text):
        _refuse_measurements(classes, counts, options.target)
    if options.exact_labels or len(classes) < 3:
        return
    is_new = class_codes(classes, known) < 0
    for name in classes[is_new & _strays(classes, counts)]:
        rows = dataset.frame.index[dataset.labels == name]
        others = listed(other for other in classes if other != name)
        raise InputError(
            f'The target "{options.target}" is "{name}" in {len(rows):,} row{"s" * (len(rows) > 1)}, such as row '
            f"{rows[0] + 1:,}, and that may not be a class like {others}.",
            f"If it means that the label is not known, pass --na {in_shell(name)}. If it is another spelling of a "
            f"class, pass --label-map {in_shell(f'{name}=CLASS')}. If it is a class, pass --exact-labels.",
        )


def _refuse_measurements(classes: np.ndarray, counts: np.ndarray, target: str) -> None:
    words = [str(name) for name in classes]
    if len(words) > 2 and looks_like_date(words).mean() > 0.5:
        kind = "dates"
    elif len(words) > FEW_CLASSES and all(map(is_code, words)) and not _numbers_classes(words, counts):
        kind = "a count or an amount"
    else:
        return
    raise InputError(
        f'The target "{target}" seems to hold {kind}: it has {len(words):,} different values, such as '
        f"{listed(words[:3])}.",
        "dechurn trains classifiers, so choose another --target. "
        f"If each value is a class, pass --text {in_shell(target)}.",
    )


def _numbers_classes(words: list[str], counts: np.ndarray) -> bool:
    """Return whether the labels number classes consecutively from 0 or 1, with no class very rare.

    A count, by contrast, thins out toward its largest values.
    """
    keys = set(map(label_key, words))
    unbroken = any(keys == set(map(str, range(first, first + len(keys)))) for first in (0, 1))
    return unbroken and counts.min() >= EVEN_ENOUGH * counts.max()


def _strays(classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return a mask of the suspect classes: NA, words beside 0 and 1, and a third class that has a single row."""
    keys, codes = np.array(list(map(label_key, classes))), np.array(list(map(is_code, classes)))
    binary = set(keys[codes]) in ({"0", "1"}, {"-1", "1"}) and (~codes).sum() <= 2
    return np.asarray((keys == "na") | (binary & ~codes) | ((counts == 1) & ((counts > 1).sum() == 2)))
