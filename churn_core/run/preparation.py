"""From settings and a champion to the rows that a run trains and evaluates on."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.errors import InputError, listed
from churn_core.evidence.guardrails import flip_limits, recall_floors
from churn_core.models.champion import Champion
from churn_core.models.families import is_own
from churn_core.models.model import Classifier, Unavailable, inherited
from churn_core.models.storage import Card
from churn_core.run.cautions import about_anchor, about_changes, about_rare_classes, about_repeated_ids
from churn_core.run.inputs import Contents, RunInputs
from churn_core.run.learners import asked_for
from churn_core.run.policy import rule
from churn_core.run.side_files import read_evaluation, read_pinned
from churn_core.run.stored_scores import StoredScores, read_stored_scores
from churn_core.tables.dataset import Dataset
from churn_core.tables.fingerprints import table_fingerprints
from churn_core.tables.loading import MIN_ROWS, read_dataset, require_trainable
from churn_core.tables.schema import require_columns
from churn_core.tables.selection import choose_features
from churn_core.tables.splits import RowKey, RowMemory, hold_out

DEFAULT_HOLDOUT = 0.2
ENOUGH_NEW_ROWS = 100  # to evaluate on


def read_data(settings: TrainSettings, champion: Champion | None) -> Dataset:
    """DATA, read as the champion's was."""
    kinds = {**champion.card.kinds, **champion.model.schema} if champion else {}
    known = list(champion.model.classes) if champion else []
    typed = [*(champion.model.columns if champion else ()), *settings.segment]
    conventions = inherited(champion.model if champion else None)
    dropped = champion.card.dropped if champion else []
    return read_dataset(settings, kinds, conventions, known, typed, dropped, _read_as_given(settings, champion))


def prepare(settings: TrainSettings, champion: Champion | None, dataset: Dataset | None = None) -> RunInputs:
    """Read, check and split the data. Every refusal of bad data happens here, before any training."""
    dataset = read_data(settings, champion) if dataset is None else dataset
    dataset, unlabelled = replace(dataset, unlabelled=None), dataset.unlabelled
    known = list(champion.model.classes) if champion else []
    established = champion.model.columns if champion else []
    anchor = _anchor(settings, champion, dataset)
    dataset = choose_features(dataset, settings, [*established, *asked_for(settings, dataset.schema)])
    features, notes = dataset.features, list[str]()
    key = _row_key(dataset, settings, champion)
    holdout = settings.holdout or DEFAULT_HOLDOUT
    rival, memory = champion, champion.memory if champion else None
    timed = [*features, *filter(None, [settings.time])]
    keys = [key, RowKey.from_values(dataset.frame, timed, settings.target)]
    needed = list(dict.fromkeys([*features, *(anchor.columns if anchor else [])]))
    classes = [*dataset.classes, *known]

    if settings.eval:
        train, own = dataset, RowMemory.record(dataset.frame, np.zeros(len(dataset), bool), keys)
        memories = [(own, settings.id), (memory, champion.card.id if champion else None)]
        evaluation = read_evaluation(settings, train, needed, classes, memories)
    else:
        split = partial(hold_out, dataset.frame, key, holdout, group=settings.group, time=settings.time)
        of_new_rows = settings.refits or bool(champion and champion.card.refitted)
        held, notes = split(memory=memory, codes=dataset.codes, of_new_rows=of_new_rows)
        if champion and champion.before_refit and anchor is champion.model and held.sum() < ENOUGH_NEW_ROWS:
            passed = champion.before_refit()
            if (earlier := split(memory=passed.memory, codes=dataset.codes))[0].sum() > 2 * held.sum():
                rival, anchor, memory, (held, notes) = passed, passed.model, passed.memory, earlier
                notes.append(
                    f"Too few rows are new to {champion} to judge on. So the candidate faces that version as it was "
                    "before its refit, on rows that were then held out."
                )
        train, evaluation = dataset.rows(np.flatnonzero(~held)), dataset.rows(np.flatnonzero(held)).once()
        own = RowMemory.record(dataset.frame, held, keys)
        require_trainable(train, MIN_ROWS // 2)
    sides = [evaluation.frame] if settings.eval else []
    if isinstance(anchor, StoredScores):
        sides.append(pd.DataFrame(anchor.table).add_prefix("s").assign(id=anchor.ids))
        evaluation = _with_stored_scores(anchor, train, evaluation)
    pinned = read_pinned(settings, [dataset, evaluation], needed) if settings.must_not_flip else None
    _check_evaluation(settings, dataset, evaluation, anchor, pinned)
    _check_guardrails(settings, dataset, evaluation, classes)
    ruling = rule(settings, rival, anchor, train, evaluation)
    notes += ruling.notes
    notes += about_rare_classes(dataset, evaluation, settings)
    notes += about_repeated_ids(evaluation, settings.id)
    notes += about_anchor(settings, anchor, memory, dataset.frame)
    notes += anchor.near_misses(dataset.view()) if anchor else []
    if champion:
        notes += about_changes(champion, dataset, settings)

    card = Card(
        **settings.model_dump(include={"target", "id", "group", "time", "weight", "refit"}),
        dropped=settings.drop,
        holdout=holdout,
        key_columns=list(key.columns),
        key_numbered=key.numbered,
        kinds={name: dataset.schema[name] for name in (*key.columns, *timed) if name != settings.target},
    )
    others = tuple(table_fingerprints(side)[1] for side in (*sides, *([pinned.frame] if pinned else [])))
    whole = table_fingerprints(dataset.frame)
    former = (evaluation.with_copies[1], *others[1:]) if settings.eval and evaluation.with_copies else others
    return RunInputs(
        table=dataset,
        train=train,
        evaluation=evaluation,
        pinned=pinned,
        ruling=ruling,
        card=card,
        memory=own,
        rival=rival,
        unlabelled=unlabelled,
        contents=Contents(*whole, others),
        contents_with_copies=Contents(*(dataset.with_copies or whole), former),
        eval_fingerprint=whole[0] + table_fingerprints(evaluation.frame)[0],
        notes=tuple(dict.fromkeys((*dataset.notes, *evaluation.notes, *notes))),
    )


def _read_as_given(settings: TrainSettings, champion: Champion | None) -> list[str] | None:
    """The columns that code of the user's reads by itself; None if no such code is in this run."""
    if champion and champion.model.takes_raw:
        return champion.model.columns
    return [] if is_own(settings.learner) or (champion and is_own(champion.card.learner)) else None


def _with_stored_scores(anchor: StoredScores, train: Dataset, evaluation: Dataset) -> Dataset:
    scored = anchor.covers(evaluation.frame)
    return evaluation.rows(np.flatnonzero(scored)).noting(
        f"The stored scores cover {anchor.covers(train.frame).sum():,} of {len(train):,} training rows and "
        f"{scored.sum():,} of {len(evaluation):,} evaluation rows; only those are anchored and compared."
    )


def _check_evaluation(
    settings: TrainSettings,
    dataset: Dataset,
    evaluation: Dataset,
    anchor: Classifier | None,
    pinned: Dataset | None,
) -> None:
    if anchor and pinned and not anchor.covers(pinned.frame).all():
        raise InputError(f"Some rows of {pinned.name} have no stored score.", "Add them to --anchor-scores.")
    needs_rows = settings.promote in ("better", "not-worse") or (
        settings.guardrails and settings.promote != "unless-worse"
    )
    if anchor and not len(evaluation) and needs_rows:  # unless-worse holds by itself, and may know why there are none
        raise InputError(
            f"No row of {dataset.name} is left to evaluate on: the champion trained on those that would be held out, "
            "or --group or --time has too few values.",
            "Evaluate on fresh rows with --eval FILE, or add new rows to the data.",
        )


def _anchor(settings: TrainSettings, champion: Champion | None, dataset: Dataset) -> Classifier | None:
    if settings.anchor_scores:
        if not settings.id:
            raise InputError("--anchor-scores matches rows by id.", "Name the id column of both files with --id.")
        positive = settings.positive or (champion.card.positive if champion else None)
        return read_stored_scores(settings.anchor_scores, settings.id, dataset, settings, positive)
    if champion is None:
        return None
    if settings.needs_champion_to_run:
        _require_champion_columns(champion, dataset)
    model = champion.model
    return None if isinstance(model, Unavailable) or model.missing_from(dataset.frame.columns) else model


def _require_champion_columns(champion: Champion, dataset: Dataset) -> None:
    if missing := champion.model.missing_from(dataset.frame.columns):
        raise InputError(
            f"Cannot anchor on {champion}: it reads {listed(missing)}, which {dataset.name} lacks.",
            f"Keep that column in the file and pass --drop {missing[0]} to leave it out of the new model. "
            "If it is gone for good, pass the champion's stored scores with --anchor-scores FILE and --id, "
            "or start afresh with --relaunch --promote always.",
        )


def _row_key(dataset: Dataset, settings: TrainSettings, champion: Champion | None) -> RowKey:
    """The id, or else the columns recorded at launch, or else today's features."""
    if settings.id:
        if blank := int(dataset.frame[settings.id].isna().sum()):
            raise InputError(
                f'{blank:,} rows of {dataset.name} have no "{settings.id}".',
                "Fill in the ids, or train without --id.",
            )
        return RowKey((settings.id,))
    if champion and champion.card.key_columns:
        recorded = RowKey(tuple(champion.card.key_columns), champion.card.key_numbered)
        if recorded.fits(dataset.frame):
            return recorded
        if (
            champion.memory
            and not champion.memory.key_for(dataset.frame)
            and not settings.eval
            and settings.needs_champion_to_run
        ):
            raise InputError(
                f"{dataset.name} lacks the columns by which {champion} knows the rows that it trained on.",
                "Keep those columns in the file, or evaluate on fresh rows with --eval FILE.",
            )
    return RowKey.from_values(dataset.frame, [*dataset.features, *filter(None, [settings.time])], settings.target)


def _check_guardrails(settings: TrainSettings, dataset: Dataset, evaluation: Dataset, classes: list[object]) -> None:
    require_columns(dataset.frame, [("--segment", name) for name in settings.segment], dataset.name)
    flip_limits(settings, classes)
    recall_floors(settings, classes)
    if settings.max_segment_churn is not None and not settings.segment:
        raise InputError("--max-segment-churn needs segments.", "Name their column with --segment.")
    if settings.min_recall and settings.eval and evaluation.labels.isna().all():
        raise InputError(
            f"--min-recall cannot be checked: {evaluation.name} has no labels, and labelled diffs do not give recall.",
            "Label some random rows of it, or protect the class with --max-flip.",
        )
