"""The tables that a run reads besides its data: the evaluation file, and the rows that must not flip."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.errors import InputError, listed
from churn_core.findings import note
from churn_core.models.champion import Champion
from churn_core.runtime.names import UNKNOWN, match_columns
from churn_core.tables.dataset import Dataset
from churn_core.tables.deduplication import with_duplicates_marked, without_duplicates
from churn_core.tables.fingerprints import row_hashes
from churn_core.tables.loading import read_rows, weighted
from churn_core.tables.raw_columns import raw_columns_in
from churn_core.tables.schema import unmatched
from churn_core.tables.selection import serial_columns
from churn_core.tables.splits import RowKey, RowMemory
from churn_core.tables.times import label_delay, up_to

# Values identify a row only if this fraction of the training rows is distinct. Below it, rows also match by chance.
DISTINCT_SHARE = 0.99


def _read_like(source: str, settings: TrainSettings, train: Dataset, classes: list[object]) -> Dataset:
    schema = {name: kind for name, kind in train.schema.items() if name not in train.ignored}
    given = None if train.given is None else ()
    return read_rows(source, settings, schema, train.conventions, classes, given=given, others_unused=True)


def _require(rows: Dataset, needed: list[str], roles: Sequence[str] = ()) -> None:
    if missing := unmatched((*roles, *needed), rows.frame):
        as_feature = (
            " Or, if the champion does not read it, do not --add it; at a launch, or with --add '*', leave it out "
            "with --drop."
        )
        raise InputError(
            f"{rows.name} lacks {listed(dict.fromkeys(missing))}, which the models or the settings need.",
            "Add the column to that file." + ("" if missing[0] in roles else as_feature),
        )


def read_evaluation(settings: TrainSettings, train: Dataset, needed: list[str], classes: list[object]) -> Dataset:
    """Read --eval, mark its duplicate rows, and leave out labels that are not mature."""
    evaluation = _read_like(str(settings.eval), settings.with_query(settings.eval_query), train, classes)
    _require(evaluation, needed, [*settings.segment, *filter(None, [settings.group])])
    serials = serial_columns(evaluation.frame, settings, [*needed, *settings.segment], unused=evaluation.frame)
    evaluation = with_duplicates_marked(weighted(evaluation, settings.weight), settings, serials)[0]
    return evaluation if train.mature_until is None else _with_mature_labels(evaluation, train, settings)


def _with_mature_labels(evaluation: Dataset, train: Dataset, settings: TrainSettings) -> Dataset:
    """Drop the rows whose labels are not mature. If no label is mature, keep all the rows, as unlabelled."""
    name, labelled = evaluation.name, evaluation.labels.notna()
    if not labelled.any():
        return evaluation
    if settings.time not in evaluation.frame:
        return evaluation.with_notes(note("evaluation-lacks-time", table=name, time=settings.time))
    times = evaluation.frame[settings.time]
    until = max(train.mature_until, times.max() - label_delay(train, settings.mature_after))
    young = (times > until).to_numpy()
    if not (young & labelled).any():
        return evaluation
    if (labelled & ~young).any():
        left_out = note("immature-evaluation-rows", table=name, rows=young.sum())
        return evaluation.rows(np.flatnonzero(~young)).with_notes(left_out)
    blank = np.full(len(evaluation), UNKNOWN)
    return replace(evaluation, codes=blank).with_notes(note("no-mature-label", table=name))


def unseen_rows(
    evaluation: Dataset, train: Dataset, own: RowMemory, champion: Champion | None, settings: TrainSettings
) -> tuple[Dataset, bool]:
    """Return the rows of --eval that neither model trained on, without duplicates, and whether the test is fair.

    If there are no such rows, return all but those whose id was trained on, and False. An id or a time proves that a
    row was trained on. Equal values do so only where nearly all training rows are distinct.
    """
    frame, name = evaluation.frame, evaluation.name
    proven, alike, unknown = np.zeros((3, len(frame)), bool)
    for memory, id_column in [(own, settings.id), *([(champion.memory, champion.card.id)] if champion else [])]:
        if memory and (key := memory.key_for(frame)) and not key.numbered:
            overlap = proven if key.columns == (id_column,) else alike
            if train.whole and memory is own:
                overlap |= train.whole.has(train, frame, key)
                continue
            rest = np.flatnonzero(~(proven | alike)) if memory.samples else np.arange(len(frame))
            recorded, _, perhaps_trained = memory.recall_apart(frame.iloc[rest])
            overlap[rest] |= recorded
            if memory.samples:  # rows that are in DATA are known for sure, and say nothing of the others
                unknown[rest] = perhaps_trained & ~overlap[rest]
    if proven.all():
        raise InputError(
            f"Every row of {name} has an id that was trained on.",
            "Evaluate on other rows, or leave out --eval to hold out part of the data.",
        )
    notes, first = [], np.ones(len(frame), bool) if evaluation.duplicates is None else ~evaluation.duplicates
    if trained := int((proven & first).sum()):
        notes.append(note("overlap-by-id", table=name, rows=trained))
    seen = proven | alike if alike.any() and _values_identify_rows(train) else proven.copy()
    if champion and champion.card.trained_until and settings.time in frame:
        seen |= up_to(evaluation, champion.card.trained_until, "--trained-until")
    if doubtful := int((unknown & ~seen & first).sum()):
        notes.append(note("outside-champions-sample", table=name, rows=doubtful))
    seen |= unknown
    fair, left_out = not seen.all(), proven if seen.all() else seen
    if others := int((left_out & ~proven & ~unknown & first).sum()):
        notes.append(note("trained-on-rows", table=name, rows=others))
    if suspect := int((alike & ~left_out & first).sum()):
        notes.append(note("overlap-by-value", table=name, equal=suspect, rows=first.sum()))
    if settings.group and (shared := int(_in_known_groups(frame, train, settings.group).sum())):
        notes.append(note("overlap-by-group", table=name, rows=shared))
    return without_duplicates(evaluation.rows(np.flatnonzero(~left_out))).with_notes(*notes), fair


def _in_known_groups(frame: pd.DataFrame, train: Dataset, group: str) -> pd.Series:
    known = train.whole.has(train, frame, RowKey((group,))) if train.whole else frame[group].isin(train.frame[group])
    return frame[group].notna() & known


def _values_identify_rows(train: Dataset) -> bool:
    hashes = row_hashes(train.deduplicated().frame, train.features)
    return len(pd.unique(hashes)) >= DISTINCT_SHARE * len(hashes)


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
        raw_names = list(raw_columns_in(rows, rows.columns).values())
        pinned = replace(pinned, frame=rows.drop(columns=raw_names), given=rows[raw_names])
    _require(pinned, needed)
    return pinned
