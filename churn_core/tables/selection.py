"""Decide which columns a model may learn from."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.tables.examples import Examples, require_columns
from churn_core.tables.roles import DataOptions
from churn_core.tables.schema import Schema, match_columns

LEAK_SAMPLE_ROWS = 10_000
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid|key|index|idx|row|no|nr|number)|unnamed.*|level_\d+|_*index_level_\d_*)"
    r"|.*[a-z](Id|ID)"
)


def choose_features(
    examples: Examples, options: DataOptions, established: Iterable[str] = ()
) -> tuple[Schema, list[str]]:
    """The feature columns, in an order that does not depend on the file's, and notes on the choice.

    The `established` columns, which the champion reads, stay features whatever they look like today.
    """
    frame = examples.frame
    require_columns(frame, [("--keep", name) for name in options.keep], examples.name)
    roles = [options.target, options.id, options.group, options.time, *options.drop]
    spoken_for = set(match_columns(filter(None, roles), frame).values())
    names = sorted((name for name in frame if name not in spoken_for), key=str.casefold)
    doubted = set(names) - set(match_columns([*options.keep, *established], frame).values())
    empty = [name for name in names if name in doubted and frame[name].isna().all()]
    id_like = [name for name in names if name in doubted and name not in empty and _identifies_rows(frame[name])]
    features = [name for name in names if name not in empty and name not in id_like]
    notes = [f"Left out, as empty: {listed(empty)}."] if empty else []
    if id_like:
        notes.append(
            f"Left out, as an id or index with a value for each row: {listed(id_like)}. "
            "--id uses such a column to identify rows; --keep learns from it."
        )
    if not features:
        raise InputError(
            " ".join([f"{examples.name} has no column left to learn from.", *notes]),
            "Add a feature column, or drop fewer. The target, id, group and time are not features.",
        )
    sample = examples.rows(np.random.default_rng(0).permutation(len(examples))[:LEAK_SAMPLE_ROWS])
    if leaks := [name for name in features if _gives_label_away(sample.frame[name], sample.labels.codes)]:
        notes.append(
            f"Possible leak: {listed(leaks)} all but copies the label. If it is not known at the time of "
            "prediction, leave it out with --drop."
        )
    return {name: examples.schema[name] for name in features}, notes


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
