"""Record which rows an adopted model has trained on, so that it is never evaluated on them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from churn_core.config import AdoptSettings
from churn_core.errors import InputError, listed
from churn_core.run.prediction import read_for
from churn_core.run.side_files import DISTINCT_SHARE
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import Schema, match_columns
from churn_core.tables.fingerprints import RowFilter
from churn_core.tables.profiles import Profile
from churn_core.tables.schema import missing_columns, require_columns
from churn_core.tables.splits import Fingerprints, RowKey, RowMemory
from churn_core.tables.text_values import as_id
from churn_core.tables.times import end_of

_NONE = np.empty(0, np.uint64)


class TrainedRows(NamedTuple):
    memory: RowMemory  # recognizes the rows by id and by values
    kinds: Schema  # the column types that they were read with
    rows: int
    profile: Profile | None  # of the first batch of rows


def read_trained_rows(model: Classifier, settings: AdoptSettings) -> TrainedRows:
    """Read --trained-on in batches, and fingerprint its rows."""
    id = settings.id and match_columns([settings.id], model.columns).get(settings.id, settings.id)
    hashes, kinds, rows, profile = dict[RowKey, list[np.ndarray]](), Schema(), 0, None
    for table in read_for(model, str(settings.trained_on), settings, id):
        require_columns(table.frame, [("--id", id)], table.name)
        frame = table.frame.assign(**{id: as_id(table.frame[id])}) if id and id not in model.columns else table.frame
        if (missing := missing_columns(model.columns, table.frame.columns)) and not id:
            raise InputError(
                f"{table.name} lacks {listed(missing)}, so its rows could not be recognized later.",
                "Give --trained-on the model's columns, or a column of ids that --id names.",
            )
        for key in list(hashes) or _keys(table.frame, id, [] if missing else model.columns):
            hashes.setdefault(key, []).append(key.hashes(frame))
        kinds, rows = table.schema, rows + len(table.frame)
        profile = profile or Profile.of_sample(table.frame, kinds, model.columns)
    found = tuple(Fingerprints(key, np.unique(np.concatenate(parts)), _NONE) for key, parts in hashes.items())
    # Another export may spell the ids differently, or round. So every key that identifies rows counts.
    by_values = tuple(each for each in found[1:] if len(each.trained) >= DISTINCT_SHARE * rows)
    return TrainedRows(RowMemory(found, by_values), kinds, rows, profile)


def _keys(frame: pd.DataFrame, id: str | None, columns: list[str]) -> list[RowKey]:
    """Return the keys to recognize rows by: the id, all the columns, and the columns that rounding cannot change."""
    whole = [name for name in columns if frame[name].dtype.kind != "f" or not (frame[name] % 1 > 0).any()]
    return [RowKey(names) for names in dict.fromkeys([(id,) if id else (), tuple(columns), tuple(whole)]) if names]


def memory_from_filter(rows: RowFilter) -> RowMemory | None:
    """Read a StableClassifier's own record of its rows; None if that is a Bloom filter, which cannot be listed."""
    records = [rows, *rows.carried]
    found = [
        Fingerprints(RowKey(tuple(each.schema)), each.hashes, _NONE) for each in records if each.hashes is not None
    ]
    return RowMemory(tuple(found[:1]), tuple(found[1:])) if len(found) == len(records) else None


def check_trained_until(text: str | None) -> None:
    if text is not None and end_of(text) is None and pd.isna(pd.to_numeric(text, errors="coerce")):
        raise InputError(
            f'--trained-until is "{text}", which is neither an ISO date nor a number.',
            "Write it year first, as 2025-03-31, 2025-03 or 2025-03-31T18:00. For a --time of numbers, give a number.",
        )
