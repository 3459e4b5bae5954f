"""From settings and a champion to the rows that a run trains and evaluates on."""

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.errors import InputError, listed
from churn_core.evidence.guardrails import flip_limits, recall_floors
from churn_core.method.cautions import about_anchor, about_changes
from churn_core.method.prepared import Prepared
from churn_core.method.retraining import require_carry
from churn_core.method.side_files import read_evaluation, read_pinned
from churn_core.models.champion import Champion
from churn_core.models.model import Classifier, Unavailable
from churn_core.models.storage import Card
from churn_core.models.stored_scores import StoredScores, read_stored_scores
from churn_core.tables.examples import MIN_ROWS, Examples, read_examples, require_columns, require_trainable
from churn_core.tables.fingerprints import table_fingerprints
from churn_core.tables.schema import Schema, match_columns
from churn_core.tables.selection import choose_features
from churn_core.tables.splits import RowKey, RowMemory, hold_out

DEFAULT_HOLDOUT = 0.2


def with_inherited_roles(settings: TrainSettings, champion: Champion | None) -> TrainSettings:
    """Keep the champion's id, group, time and holdout unless others are set. An empty name clears one."""
    card = champion.card if champion else Card()
    roles = {name: getattr(settings, name) for name in ("id", "group", "time", "holdout")}
    roles = {name: (getattr(card, name) if value is None else value) or None for name, value in roles.items()}
    # The table's columns will take the champion's spelling, so the settings must too.
    familiar = [*card.kinds, *filter(None, [card.target]), *(champion.model.columns if champion else ())]
    named = {role: name for role, name in (roles | {"target": settings.target}).items() if isinstance(name, str)}
    spelled = {role: match_columns([name], familiar).get(name, name) for role, name in named.items()}
    return settings.updated(**(roles | spelled))


def prepare(settings: TrainSettings, champion: Champion | None) -> Prepared:
    """Read, check and split the data. Every refusal of bad data happens here, before any training."""
    kinds = {**champion.card.kinds, **champion.model.schema} if champion else {}
    known = list(champion.model.classes) if champion else []
    established = champion.model.columns if champion else []
    examples = read_examples(settings, kinds, known, [*established, *settings.segment])
    anchor = _anchor(settings, champion, examples)
    features, notes = choose_features(examples, settings, established)
    if anchor and settings.operator == "carry" and not settings.relaunch:
        require_carry(anchor, list(features))
    key = _row_key(examples, features, settings, champion)
    holdout = settings.holdout or DEFAULT_HOLDOUT
    memory = champion.memory if champion else None
    timed = [*features, *filter(None, [settings.time])]
    keys = [key, RowKey.from_values(examples.frame, timed, settings.target)]
    needed = list(dict.fromkeys([*features, *(anchor.columns if anchor else [])]))
    classes = [*examples.labels.categories, *known]

    if settings.eval:
        train, own = examples, RowMemory.record(examples.frame, np.zeros(len(examples), bool), keys)
        memories = [(own, settings.id), (memory, champion.card.id if champion else None)]
        evaluation = read_evaluation(settings, train, needed, classes, memories)
    else:
        held = hold_out(examples.frame, key, holdout, group=settings.group, time=settings.time, memory=memory)
        train, evaluation = examples.rows(np.flatnonzero(~held)), examples.rows(np.flatnonzero(held))
        own = RowMemory.record(examples.frame, held, keys)
        require_trainable(train, MIN_ROWS // 2)
    sides = [evaluation.frame] if settings.eval else []
    if isinstance(anchor, StoredScores):
        sides.append(pd.DataFrame(anchor.table).add_prefix("s").assign(id=anchor.ids))
        evaluation = _with_stored_scores(anchor, train, evaluation)
    pinned = read_pinned(settings, [examples, evaluation], needed) if settings.must_not_flip else None
    _check_evaluation(settings, examples, evaluation, anchor, pinned)
    _check_guardrails(settings, examples, evaluation, classes)
    notes += about_anchor(settings, anchor, memory, examples.frame)
    if champion:
        notes += about_changes(champion, examples, features, settings)

    card = Card(
        **settings.model_dump(include={"target", "learner", "id", "group", "time"}),
        dropped=settings.drop,
        holdout=holdout,
        key_columns=list(key.columns),
        key_numbered=key.numbered,
        kinds={name: examples.schema[name] for name in (*key.columns, *timed) if name != settings.target},
    )
    ordered, unordered = table_fingerprints(examples.frame)
    return Prepared(
        train=train,
        evaluation=evaluation,
        pinned=pinned,
        features=features,
        anchor=anchor,
        card=card,
        memory=own,
        champion_memory=memory,
        fingerprint=ordered,
        unordered_fingerprint=unordered,
        eval_fingerprint=table_fingerprints(evaluation.frame)[1],
        side_fingerprints=tuple(table_fingerprints(side)[1] for side in (*sides, *([pinned.frame] if pinned else []))),
        notes=tuple(dict.fromkeys((*examples.notes, *evaluation.notes, *notes))),
    )


def _with_stored_scores(anchor: StoredScores, train: Examples, evaluation: Examples) -> Examples:
    scored = anchor.covers(evaluation.frame)
    return evaluation.rows(np.flatnonzero(scored)).noting(
        f"The stored scores cover {anchor.covers(train.frame).sum():,} of {len(train):,} training rows and "
        f"{scored.sum():,} of {len(evaluation):,} evaluation rows; only those are anchored and compared."
    )


def _check_evaluation(
    settings: TrainSettings,
    examples: Examples,
    evaluation: Examples,
    anchor: Classifier | None,
    pinned: Examples | None,
) -> None:
    if anchor and pinned and not anchor.covers(pinned.frame).all():
        raise InputError(f"Some rows of {pinned.name} have no stored score.", "Add them to --anchor-scores.")
    if anchor and not len(evaluation) and (settings.promote not in ("always", "never") or settings.guardrails):
        raise InputError(
            f"No row of {examples.name} is left to evaluate on: the champion trained on those that would be held out, "
            "or --group or --time has too few values.",
            "Evaluate on fresh rows with --eval FILE, or add new rows to the data.",
        )


def _anchor(settings: TrainSettings, champion: Champion | None, examples: Examples) -> Classifier | None:
    if settings.anchor_scores:
        if not settings.id:
            raise InputError("--anchor-scores matches rows by id.", "Name the id column of both files with --id.")
        return read_stored_scores(settings.anchor_scores, settings.id, examples)
    if champion is None:
        return None
    if settings.needs_champion_to_run:
        _require_champion_columns(champion, examples)
    model = champion.model
    return None if isinstance(model, Unavailable) or model.missing_from(examples.frame.columns) else model


def _require_champion_columns(champion: Champion, examples: Examples) -> None:
    if missing := champion.model.missing_from(examples.frame.columns):
        raise InputError(
            f"Cannot anchor on {champion}: it reads {listed(missing)}, which {examples.name} lacks.",
            f"Keep that column in the file and pass --drop {missing[0]} to leave it out of the new model. "
            "If it is gone for good, pass the champion's stored scores with --anchor-scores FILE and --id, "
            "or start afresh with --relaunch --promote always.",
        )


def _row_key(examples: Examples, features: Schema, settings: TrainSettings, champion: Champion | None) -> RowKey:
    """The id, or else the columns recorded at launch, or else today's features."""
    if settings.id:
        if blank := int(examples.frame[settings.id].isna().sum()):
            raise InputError(
                f'{blank:,} rows of {examples.name} have no "{settings.id}".',
                "Fill in the ids, or train without --id.",
            )
        return RowKey((settings.id,))
    if champion and champion.card.key_columns:
        recorded = RowKey(tuple(champion.card.key_columns), champion.card.key_numbered)
        if recorded.fits(examples.frame):
            return recorded
        if (
            champion.memory
            and not champion.memory.key_for(examples.frame)
            and not settings.eval
            and settings.needs_champion_to_run
        ):
            raise InputError(
                f"{examples.name} lacks the columns by which {champion} knows the rows that it trained on.",
                "Keep those columns in the file, or evaluate on fresh rows with --eval FILE.",
            )
    return RowKey.from_values(examples.frame, [*features, *filter(None, [settings.time])], settings.target)


def _check_guardrails(settings: TrainSettings, examples: Examples, evaluation: Examples, classes: list[object]) -> None:
    require_columns(examples.frame, [("--segment", name) for name in settings.segment], examples.name)
    flip_limits(settings, classes)
    recall_floors(settings, classes)
    if settings.max_segment_churn is not None and not settings.segment:
        raise InputError("--max-segment-churn needs segments.", "Name their column with --segment.")
    if settings.min_recall and settings.eval and evaluation.labels.isna().all():
        raise InputError(
            f"--min-recall cannot be checked: {evaluation.name} has no labels, and labelled diffs do not give recall.",
            "Label some random rows of it, or protect the class with --max-flip.",
        )
