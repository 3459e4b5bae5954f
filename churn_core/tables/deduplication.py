"""Mark and remove a Dataset's duplicate rows, with notes for the user."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.runtime.names import UNKNOWN
from churn_core.tables.dataset import Dataset
from churn_core.tables.duplicates import find_duplicates
from churn_core.tables.fingerprints import table_fingerprints
from churn_core.tables.roles import DataOptions

# If chance would give a class this many duplicates and it has almost none, the other classes were oversampled.
DUE_COPIES = 10


def with_copies_marked(dataset: Dataset, options: DataOptions, serials: list[str]) -> tuple[Dataset, pd.Index]:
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
    marked = replace(dataset, copies=found.all, originals=found.originals) if found.all.any() else dataset
    return marked, dataset.frame.index[known & found.all & (~found.proven | (found.part & oversampled))]


def without_copies(dataset: Dataset, spared: pd.Index | None = None) -> Dataset:
    """Remove the duplicate rows, except the `spared` ones, which stay marked as duplicates."""
    if dataset.copies is None:
        return dataset
    stays = dataset.copies & dataset.frame.index.isin([] if spared is None else spared)
    gone, name = dataset.copies & ~stays, dataset.name
    if gone.any():
        dataset = replace(dataset, with_copies=table_fingerprints(dataset.frame)).with_notes(
            f"{gone.sum():,} of {len(dataset):,} rows of {name} are copies of other rows, such as row "
            f"{dataset.frame.index[gone][0] + 1:,}. Each row counts once."
        )
    if stays.any():
        dataset = dataset.with_notes(
            f"{stays.sum():,} rows of {name} repeat other rows, as from oversampling, a join or a file that "
            "was included twice. They are trained on, but count once as evidence."
        )
        return dataset.rows(np.flatnonzero(~gone))
    return dataset.once()
