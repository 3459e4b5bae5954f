"""Decide which columns a model may learn from."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.tables.dataset import Dataset
from churn_core.tables.roles import DataOptions
from churn_core.tables.schema import match_columns, require_columns

LEAK_SAMPLE_ROWS = 10_000
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid|key|index|idx|row|no|nr|number)|unnamed.*|level_\d+|_*index_level_\d_*)"
    r"|.*[a-z](Id|ID)"
)


def choose_features(dataset: Dataset, options: DataOptions, established: Iterable[str] = ()) -> Dataset:
    """The rows with their `features`, and notes on the choice.

    The `established` columns, which the champion or the learner reads, stay features whatever they look like today.
    """
    frame = dataset.frame
    require_columns(frame, [("--keep", name) for name in options.keep], dataset.name)
    roles = [options.target, options.id, options.group, options.time, options.weight, *options.drop]
    spoken_for = set(match_columns(filter(None, roles), frame).values())
    names = [name for name in frame if name not in spoken_for]
    doubted = set(names) - set(match_columns([*options.keep, *established], frame).values())
    reasons: dict[str, Callable[[pd.Series], bool]] = {
        "Left out, as empty: {}.": lambda values: values.isna().all(),
        "Left out, as nested records or lists: {}. To learn from their fields, make each a column.": (
            lambda values: values.name in dataset.nested
        ),
        "Left out, as an id or index with a value for each row: {}. "
        "--id uses such a column to identify rows; --keep learns from it.": _identifies_rows,
    }
    features, notes = names, []
    for note, applies in reasons.items():
        if unfit := [name for name in features if name in doubted and applies(frame[name])]:
            features = [name for name in features if name not in unfit]
            notes.append(note.format(listed(sorted(unfit, key=str.casefold))))
    if not features:
        raise InputError(
            " ".join([f"{dataset.name} has no column left to learn from.", *notes]),
            "Add a feature column, or drop fewer. The target, id, group, time and weight are not features.",
        )
    sample = dataset.rows(np.random.default_rng(0).permutation(len(dataset))[:LEAK_SAMPLE_ROWS])
    if leaks := [name for name in features if _gives_label_away(sample.frame[name], sample.codes)]:
        notes.append(
            f"Possible leak: {listed(leaks)} all but copies the label. If it is not known at the time of "
            "prediction, leave it out with --drop."
        )
    return replace(dataset, features={name: dataset.schema[name] for name in features}).noting(*notes)


def serial_columns(
    frame: pd.DataFrame, options: DataOptions, established: Iterable[str], unused: Iterable[str]
) -> list[str]:
    """The columns that each export may fill anew: those that only number or name the rows, and the `unused` ones."""
    roles = [options.target, options.group, options.time, options.weight, *options.keep, *established]
    meaningful = set(match_columns(filter(None, roles), frame).values())
    ignored = set(match_columns(unused, frame).values()) - {options.id}
    likely = {n for n in frame if n == options.id or _ID_NAME.fullmatch(n) or frame[n].dtype.kind == "f"}

    def is_serial(name: str) -> bool:
        if _identifies_rows(frame[name]):
            return True
        # The rows that an id proves to be copies do not count against it.
        return name == options.id and _identifies_rows(frame[name][~frame.duplicated()])

    return [n for n in frame if n not in meaningful and (n in ignored or (n in likely and is_serial(n)))]


def _identifies_rows(values: pd.Series) -> bool:
    values = values.dropna()
    if values.dtype.kind == "M" or (values.dtype.kind == "f" and (values[:1_000] % 1).any()):
        return False
    distinct, named = values.nunique(), bool(_ID_NAME.fullmatch(str(values.name)))
    if distinct < max(20, 0.95 * len(values)):
        return False
    # Amounts can all differ too, but they do not fill their range as row numbers do.
    return (
        named or values.dtype.kind != "f" or (distinct == len(values) and values.max() - values.min() < 1.5 * distinct)
    )


def _gives_label_away(values: pd.Series, labels: np.ndarray) -> bool:
    """Whether this column alone avoids 95% of the errors of always guessing the commonest class."""
    codes, distinct = pd.factorize(values, sort=True)
    most = max(2, len(values) // 10)
    if len(distinct) > most:
        if values.dtype.kind == "O":
            return False
        codes = np.where(codes < 0, -1, codes * min(most, 200) // len(distinct))
    n_classes = int(labels.max()) + 1
    counts = np.bincount((codes + 1) * n_classes + labels, minlength=(codes.max() + 2) * n_classes).reshape(
        -1, n_classes
    )
    errors, guessing = len(labels) - counts.max(axis=1).sum(), len(labels) - counts.sum(axis=0).max()
    return bool(guessing >= 5 and errors <= 0.05 * guessing)
