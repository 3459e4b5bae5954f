"""Turn a run's settings and its champion into the rows that it trains and evaluates on."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.errors import InputError, in_shell, listed
from churn_core.evidence.guardrails import flip_limits, recall_floors
from churn_core.findings import note
from churn_core.learners.presets import is_own
from churn_core.models.anchors import Unavailable, inherited_conventions
from churn_core.models.card import Card
from churn_core.models.categories import near_misses
from churn_core.models.champion import Champion
from churn_core.run.blockers import losses, trained_on_all, unknown_rows
from churn_core.run.input_notes import (
    about_anchor,
    about_changes,
    about_rare_classes,
    about_repeated_ids,
    about_unfound_rows,
)
from churn_core.run.inputs import DataFingerprints, RunInputs
from churn_core.run.learners import asked_for
from churn_core.run.policy import rule
from churn_core.run.side_files import read_evaluation, read_pinned, unseen_rows
from churn_core.run.splitting import DEFAULT_HOLDOUT, Split, held_out, memory_of, row_keys, with_trained_until
from churn_core.run.stored_scores import StoredScores, read_stored_scores
from churn_core.runtime.classifier import Classifier
from churn_core.tables.dataset import Dataset
from churn_core.tables.fingerprints import table_fingerprints
from churn_core.tables.layout import Block
from churn_core.tables.loading import read_dataset
from churn_core.tables.roles import EVERY_COLUMN
from churn_core.tables.schema import missing_columns, require_columns, unmatched
from churn_core.tables.selection import Inherited, choose_features
from churn_core.tables.splits import RowKey


def read_data(settings: TrainSettings, champion: Champion | None, blocks: list[Block] | None = None) -> Dataset:
    """Read DATA, or only these `blocks` of it, as the champion's training table was read."""
    dropped = champion.card.dropped if champion else []
    return read_dataset(settings, dropped_before=dropped, blocks=blocks, **how_to_read(settings, champion))


def how_to_read(settings: TrainSettings, champion: Champion | None) -> dict[str, Any]:
    """Return the column types and parsing conventions of the champion's table, as keywords for `read_rows`."""
    kinds = {**champion.card.kinds, **champion.model.schema} if champion else {}
    known = list(champion.model.classes) if champion else []
    features = champion.features if champion else None
    typed = [*(features or ()), *settings.segment, *(asked_for(settings, {}) if features else ())]
    return {
        "schema": kinds,
        "conventions": inherited_conventions(champion.model if champion else None),
        "known": known,
        "typed": typed,
        "given": _read_as_given(settings, champion),
        "others_unused": bool(features) and EVERY_COLUMN not in settings.add,
    }


def with_features(dataset: Dataset, settings: TrainSettings, champion: Champion | None) -> Dataset:
    """Choose the dataset's features: the champion's, with those that the settings add or drop."""
    card, before = (champion.card, champion.features) if champion else (Card(), None)
    segments = [*card.segments, *settings.segment]
    roles = [settings.id, settings.group, *segments]
    free = {} if before else {name: kind for name, kind in dataset.schema.items() if name not in roles}
    dataset = choose_features(dataset, settings, Inherited(before, segments, asked_for(settings, free)))
    # A feature that was dropped may have kept its place in the learner's table.
    placed = [*(before or ()), *(champion.model.input_schema.specs if champion and champion.model.input_schema else ())]
    new = unmatched(dataset.features, placed) if before else []
    return replace(dataset, added=tuple(dict.fromkeys([*card.added, *dataset.added, *new])))


def prepare(settings: TrainSettings, champion: Champion | None, dataset: Dataset | None = None) -> RunInputs:
    """Read, check and split the data. Every refusal of bad data happens here, before any training."""
    dataset = read_data(settings, champion) if dataset is None else dataset
    dataset, unlabelled = replace(dataset, unlabelled=None), dataset.unlabelled
    anchor = _anchor(settings, champion, dataset)
    dataset = with_features(dataset, settings, champion)
    keys = row_keys(dataset, settings, champion)
    champion = with_trained_until(champion, dataset, keys, settings)
    needed = list(dict.fromkeys([*dataset.features, *(anchor.columns if anchor else [])]))
    classes = [*dataset.classes, *(champion.model.classes if champion else ())]
    blockers = list(losses(champion, dataset, settings)) if champion and anchor else []
    champion_runs = champion is not None and anchor is champion.model

    if settings.eval:
        own = memory_of(dataset, keys)
        evaluation = read_evaluation(settings, dataset, needed, classes)
        evaluation, fair = unseen_rows(evaluation, dataset, own, champion, settings)
        split = Split(dataset, evaluation, own, champion, [])
        blockers += [] if fair else [trained_on_all(evaluation)]
    else:
        split = held_out(dataset, keys, settings, champion, champion_runs)
        if champion and champion_runs and not (champion.memory and champion.memory.key_for(dataset.frame)):
            blockers.append(unknown_rows(champion))
    train, evaluation, baseline = split.train, split.evaluation, split.baseline
    anchor = baseline.model if baseline and champion_runs else anchor
    side_frames = [evaluation.frame] if settings.eval else []
    if isinstance(anchor, StoredScores):
        side_frames.append(pd.DataFrame(anchor.table).add_prefix("s").assign(id=anchor.ids))
        evaluation = _with_stored_scores(anchor, train, evaluation)
    pinned = read_pinned(settings, [dataset, evaluation], needed) if settings.must_not_flip else None
    _check_evaluation(settings, dataset, evaluation, anchor, pinned)
    _check_guardrails(settings, dataset, evaluation, classes)
    resolved_policy = rule(settings, baseline, anchor, train, evaluation)
    notes = [*split.notes, *resolved_policy.notes]
    notes += about_rare_classes(dataset, evaluation, settings)
    notes += about_repeated_ids(evaluation, settings.id)
    notes += about_anchor(settings, anchor, baseline.memory if baseline else None, dataset.frame)
    notes += about_unfound_rows(champion, dataset) if champion and not settings.eval else []
    notes += near_misses(anchor, dataset.view()) if anchor else []
    notes += about_changes(champion, dataset, settings) if champion else []

    others = tuple(table_fingerprints(frame)[1] for frame in (*side_frames, *([pinned.frame] if pinned else [])))
    whole = table_fingerprints(dataset.frame)
    deduplicated = whole if dataset.duplicates is None else table_fingerprints(dataset.deduplicated().frame)
    if dataset.whole:
        whole = deduplicated = (whole[0] + dataset.whole.digest, whole[1] + dataset.whole.digest)
    former = (
        (evaluation.fingerprints_with_duplicates[1], *others[1:])
        if settings.eval and evaluation.fingerprints_with_duplicates
        else others
    )
    return RunInputs(
        table=dataset,
        train=train,
        evaluation=evaluation,
        pinned=pinned,
        resolved_policy=resolved_policy,
        card=_card(settings, champion, dataset, keys[0]),
        memory=split.memory,
        champion=champion,
        baseline=baseline,
        unlabelled=unlabelled,
        contents=DataFingerprints(*whole, others),
        earlier_contents=(
            DataFingerprints(*deduplicated, others),
            DataFingerprints(*(dataset.fingerprints_with_duplicates or whole), former),
        ),
        eval_fingerprint=whole[0] + table_fingerprints(evaluation.frame)[0],
        blockers=tuple(blockers),
        notes=tuple(dict.fromkeys((*dataset.notes, *evaluation.notes, *notes))),
    )


def _card(settings: TrainSettings, champion: Champion | None, dataset: Dataset, key: RowKey) -> Card:
    typed = [*key.columns, *dataset.features, *filter(None, [settings.time])]
    earlier = champion.card if champion else Card()
    return Card(
        **settings.model_dump(include={"target", "id", "group", "time", "weight", "refit", "mature_after"}),
        features=list(dataset.features),
        added=list(dataset.added),
        dropped=settings.drop,
        segments=list(dict.fromkeys([*earlier.segments, *settings.segment])),
        holdout=settings.holdout or DEFAULT_HOLDOUT,
        key_columns=list(key.columns),
        key_numbered=key.numbered,
        kinds={name: dataset.schema[name] for name in typed if name != settings.target},
    )


def _read_as_given(settings: TrainSettings, champion: Champion | None) -> list[str] | None:
    """Return the raw columns that the user's own code parses by itself, or None if the run has no such code."""
    if champion and champion.model.takes_raw:
        return champion.model.columns
    return [] if is_own(settings.learner) or (champion and is_own(champion.card.learner)) else None


def _with_stored_scores(anchor: StoredScores, train: Dataset, evaluation: Dataset) -> Dataset:
    scored = anchor.covers(evaluation.frame)
    return evaluation.rows(np.flatnonzero(scored)).with_notes(
        note(
            "stored-scores-cover",
            training=anchor.covers(train.frame).sum(),
            training_rows=len(train),
            evaluation=scored.sum(),
            evaluation_rows=len(evaluation),
        )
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
    if anchor and not len(evaluation) and needs_rows:  # unless-worse holds the candidate instead, and may say why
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
        _require_champion_columns(champion, dataset, settings)
    model = champion.model
    return None if isinstance(model, Unavailable) or missing_columns(model.columns, dataset.frame.columns) else model


def _require_champion_columns(champion: Champion, dataset: Dataset, settings: TrainSettings) -> None:
    if not (missing := missing_columns(champion.model.columns, dataset.frame.columns)):
        return
    familiar = [*champion.model.columns, *champion.card.kinds, *settings.drop, settings.target, settings.id]
    others = [name for name in dataset.frame if name not in familiar]
    alike = [*get_close_matches(missing[0], others, 1), *(name for name in others if name.startswith(missing[0]))]
    new = alike[0] if alike else "NEW"
    raise InputError(
        f"Cannot anchor on {champion}: it reads {listed(missing)}, which {dataset.name} lacks.",
        f"If the column has a new name, say which, as in --rename {in_shell(f'{missing[0]}={new}')}. To stop learning "
        f"from it, keep it in the file once more and pass --drop {in_shell(missing[0])}. If it is gone for good, pass "
        "--drop with the champion's stored scores (--anchor-scores FILE --id COLUMN), or start anew with --relaunch "
        "--promote always.",
    )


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
