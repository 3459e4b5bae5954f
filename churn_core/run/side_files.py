"""The tables that a run reads besides its data: the evaluation file, and the rows that must not flip."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.errors import InputError, listed
from churn_core.tables.dataset import Dataset
from churn_core.tables.given import twins_in
from churn_core.tables.loading import read_rows, weighted
from churn_core.tables.once import with_copies_marked, without_copies
from churn_core.tables.schema import match_columns
from churn_core.tables.selection import serial_columns
from churn_core.tables.splits import RowMemory


def _read_like(source: str, settings: TrainSettings, train: Dataset, classes: list[object]) -> Dataset:
    return read_rows(
        source, settings, train.schema, train.conventions, classes, given=None if train.given is None else ()
    )


def _require(rows: Dataset, needed: list[str]) -> None:
    if missing := [name for name in needed if not match_columns([name], rows.frame)]:
        raise InputError(
            f"{rows.name} lacks {listed(missing)}, which the models or the settings need.",
            "Add the column to that file. A feature that the champion does not read can be left out with --drop.",
        )


def read_evaluation(
    settings: TrainSettings,
    train: Dataset,
    needed: list[str],
    classes: list[object],
    memories: list[tuple[RowMemory | None, str | None]],
) -> Dataset:
    """Read --eval, without copies. Rows that either model trained on are counted, and left out where ids prove it.

    `memories` pairs each model's record of its rows with its id column.
    """
    evaluation = _read_like(str(settings.eval), settings.with_query(settings.eval_query), train, classes)
    frame = evaluation.frame
    _require(evaluation, [*needed, *settings.segment, *filter(None, [settings.group])])
    serials = serial_columns(frame, settings, [*needed, *settings.segment], unused=frame)
    evaluation = with_copies_marked(weighted(evaluation, settings.weight), settings, serials)[0]
    proven, alike = np.zeros(len(frame), bool), np.zeros(len(frame), bool)
    for memory, id_column in memories:
        if memory and (key := memory.key_for(frame)) and not key.numbered:
            overlap = proven if key.columns == (id_column,) else alike
            overlap |= memory.recall(frame)[0]
    if proven.all():
        raise InputError(
            f"Every row of {evaluation.name} has an id that was trained on.",
            "Evaluate on other rows, or leave out --eval to hold out part of the data.",
        )
    notes, first = [], np.ones(len(frame), bool) if evaluation.copies is None else ~evaluation.copies
    if trained := int((proven & first).sum()):
        notes.append(f"{trained:,} rows of {evaluation.name} overlap the training rows by id, and were left out.")
    if suspect := int((alike & ~proven & first).sum()):
        notes.append(
            f"{suspect:,} of {first.sum():,} rows in {evaluation.name} equal a training row. Overlap flatters "
            "the models; with --id, rows that were trained on are left out."
        )
    if settings.group and (shared := int(frame[settings.group].isin(train.frame[settings.group].dropna()).sum())):
        notes.append(f"{shared:,} rows of {evaluation.name} belong to a group that is in the training data.")
    return without_copies(evaluation.rows(np.flatnonzero(~proven))).noting(*notes)


def read_pinned(settings: TrainSettings, tables: list[Dataset], needed: list[str]) -> Dataset:
    """Read --must-not-flip: whole rows, or only ids, which are looked up in `tables`."""
    pinned = _read_like(str(settings.must_not_flip), settings.with_query(None), tables[0], [])
    ids = settings.id
    if ids and ids in pinned.frame and not match_columns(set(needed) - {ids}, pinned.frame):
        known = pd.concat([table.view() for table in tables if ids in table.frame]).drop_duplicates(ids)
        if len(absent := pinned.frame[ids][~pinned.frame[ids].isin(known[ids])]):
            raise InputError(
                f"{pinned.name} lists the id {listed(absent)}, which is in neither the data nor --eval.",
                "Give whole rows in that file, so that they can be checked after they leave the data.",
            )
        rows = pinned.frame[[ids]].merge(known, on=ids)
        twins = list(twins_in(rows, rows.columns).values())
        pinned = replace(pinned, frame=rows.drop(columns=twins), given=rows[twins])
    _require(pinned, needed)
    return pinned
