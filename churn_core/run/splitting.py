"""Split a run's table into training rows and evaluation rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.findings import Finding, note
from churn_core.models.champion import Champion
from churn_core.tables.dataset import Dataset
from churn_core.tables.loading import MIN_ROWS, require_trainable
from churn_core.tables.splits import RowKey, RowMemory, hold_out
from churn_core.tables.times import up_to

DEFAULT_HOLDOUT = 0.2
ENOUGH_NEW_ROWS, ENOUGH_FOR_PROOF = 100, 500  # evaluation rows wanted: in general, and to prove a gain


@dataclass(frozen=True, eq=False)
class Split:
    train: Dataset
    evaluation: Dataset
    memory: RowMemory  # the rows that the candidate trains on and holds out
    baseline: Champion | None  # as in RunInputs
    notes: list[Finding]


def held_out(
    dataset: Dataset, keys: list[RowKey], settings: TrainSettings, champion: Champion | None, champion_runs: bool
) -> Split:
    share = settings.holdout or DEFAULT_HOLDOUT
    roles: dict[str, Any] = {"group": settings.group, "time": settings.time}
    split = partial(hold_out, dataset.frame, keys[0], share, codes=dataset.codes, originals=dataset.originals, **roles)
    of_new_rows = settings.refits or bool(champion and champion.card.refitted)
    baseline, (held, notes) = champion, split(memory=champion.memory if champion else None, of_new_rows=of_new_rows)
    if champion and champion.before_refit and champion_runs and held.sum() < _rows_wanted(dataset, settings, champion):
        passed = champion.before_refit()
        if (earlier := split(memory=passed.memory))[0].sum() > 2 * held.sum():
            baseline, (held, notes) = passed, earlier
            notes.append(note("judged-before-refit", champion=str(champion), sampled=bool(dataset.whole)))
    memory = baseline.memory if baseline else None
    if memory and memory.samples and (doubtful := int(memory.recall_apart(dataset.frame)[2].sum())):
        notes.append(note("outside-champions-sample", table=dataset.name, rows=doubtful))
    train, evaluation = dataset.rows(np.flatnonzero(~held)), dataset.rows(np.flatnonzero(held)).deduplicated()
    require_trainable(train, MIN_ROWS // 2)
    return Split(train, evaluation, memory_of(dataset, keys, held), baseline, notes)


def memory_of(dataset: Dataset, keys: Iterable[RowKey], held: np.ndarray | None = None) -> RowMemory:
    """Record the rows as trained on, except the `held` ones."""
    memory = RowMemory.record(dataset.frame, np.zeros(len(dataset), bool) if held is None else held, keys)
    return replace(memory, samples=(dataset.whole.sample,)) if dataset.whole else memory


def _rows_wanted(dataset: Dataset, settings: TrainSettings, champion: Champion) -> int:
    """Return how many evaluation rows the gate needs.

    Proving a gain takes more. But with --time, a larger hold-out would leave the candidate no new rows to learn from,
    so it is wanted only if there is a new feature.
    """
    has_more_to_learn = not settings.time or dataset.features.keys() - set(champion.model.columns)
    return ENOUGH_FOR_PROOF if settings.promote in ("better", "not-worse") and has_more_to_learn else ENOUGH_NEW_ROWS


def row_keys(dataset: Dataset, settings: TrainSettings, champion: Champion | None) -> list[RowKey]:
    """Return the keys by which rows are recognized in later runs, best first.

    The first is the id, or else the columns recorded at launch, if they fit. The last is the current features.
    """
    by_values = RowKey.from_values(dataset.frame, [*dataset.features, *filter(None, [settings.time])], settings.target)
    if settings.id:
        if blank := int(dataset.frame[settings.id].isna().sum()):
            raise InputError(
                f'{blank:,} rows of {dataset.name} have no "{settings.id}".',
                "Fill in the ids, or train without --id.",
            )
        return [RowKey((settings.id,)), by_values]
    if champion and champion.card.key_columns:
        recorded = RowKey(tuple(champion.card.key_columns), champion.card.key_numbered)
        if recorded.fits(dataset.frame):
            return [recorded, by_values]
        unknown = champion.memory and not champion.memory.key_for(dataset.frame)
        if unknown and not settings.eval and settings.needs_champion_to_run:
            raise InputError(
                f"{dataset.name} lacks the columns by which {champion} knows the rows that it trained on.",
                "Keep those columns in the file, or evaluate on fresh rows with --eval FILE.",
            )
    return [by_values]


def with_trained_until(
    champion: Champion | None, dataset: Dataset, keys: list[RowKey], settings: TrainSettings
) -> Champion | None:
    """Return an adopted champion with the table's rows up to its --trained-until recorded as its training rows."""
    if champion is None or not (until := champion.card.trained_until) or (settings.eval and not settings.time):
        return champion
    if not settings.time:
        raise InputError(
            f"{champion} was adopted with --trained-until {until}, which needs the rows' times.",
            "Name their column with --time.",
        )
    seen = up_to(dataset, until, "--trained-until")
    if champion.memory and champion.memory.key_for(dataset.frame):
        seen |= champion.memory.recall(dataset.frame)[0]
    return replace(champion, memory=RowMemory.record(dataset.frame[seen], np.zeros(seen.sum(), bool), keys))
