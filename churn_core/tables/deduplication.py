"""Mark and remove a Dataset's duplicate rows, with notes for the user."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.findings import note
from churn_core.runtime.names import UNKNOWN
from churn_core.tables.dataset import Dataset
from churn_core.tables.duplicates import find_duplicates
from churn_core.tables.fingerprints import table_fingerprints
from churn_core.tables.roles import DataOptions

# If chance would give a class this many duplicates and it has almost none, the other classes were oversampled.
DUE_COPIES = 10


def with_duplicates_marked(dataset: Dataset, options: DataOptions, serials: list[str]) -> tuple[Dataset, pd.Index]:
    """Return the dataset with its duplicate rows marked, and the index of the duplicates to train on anyway.

    Those are the duplicates that no id proves, and those of an oversampled class.
    """
    found = find_duplicates(dataset.frame, options.target, options.id, serials)
    known, classes = dataset.codes != UNKNOWN, len(dataset.classes)
    duplicates, originals = (
        np.bincount(dataset.codes[rows & known], minlength=classes) for rows in (found.part, ~found.all)
    )
    expected = duplicates.sum() * originals / max(1, originals.sum())
    oversampled = ((expected >= DUE_COPIES) & (duplicates <= expected / 20)).any()
    marked = replace(dataset, duplicates=found.all, originals=found.originals) if found.all.any() else dataset
    return marked, dataset.frame.index[known & found.all & (~found.proven | (found.part & oversampled))]


def without_duplicates(dataset: Dataset, spared: pd.Index | None = None) -> Dataset:
    """Remove the duplicate rows, except the `spared` ones, which stay marked as duplicates."""
    if dataset.duplicates is None:
        return dataset
    stays = dataset.duplicates & dataset.frame.index.isin([] if spared is None else spared)
    gone, name = dataset.duplicates & ~stays, dataset.name
    if gone.any():
        dataset = replace(dataset, fingerprints_with_duplicates=table_fingerprints(dataset.frame)).with_notes(
            note(
                "duplicate-rows",
                table=name,
                duplicates=gone.sum(),
                rows=len(dataset),
                first=dataset.frame.index[gone][0] + 1,
            )
        )
    if stays.any():
        dataset = dataset.with_notes(note("repeated-rows", table=name, rows=stays.sum()))
        return dataset.rows(np.flatnonzero(~gone))
    return dataset.deduplicated()
