"""Notes for the user on this run's data, and on how it differs from the champion's."""

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.findings import Finding, note
from churn_core.models.champion import Champion
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset
from churn_core.tables.schema import unmatched
from churn_core.tables.splits import ENOUGH_OF_A_CLASS, RowMemory, is_rare


def about_anchor(
    settings: TrainSettings, anchor: Classifier | None, memory: RowMemory | None, frame: pd.DataFrame
) -> list[Finding]:
    if anchor is None:
        return [note("guardrails-unchecked", flags=list(settings.guardrails))] if settings.guardrails else []
    known = bool(memory and memory.key_for(frame))
    if (memory and memory.complete and known) or (anchor.scores_new_rows and not known and not settings.eval):
        return []  # in the second case, the verdict already reports the unknown rows
    return [note("some-training-rows-unknown", has_eval=bool(settings.eval))]


def about_unfound_rows(champion: Champion, dataset: Dataset) -> list[Finding]:
    """Return a note if none of an adopted model's training rows is found in the data.

    Its rows are recognized by their values, which an export may have rounded or reformatted.
    """
    card, memory = champion.card, champion.memory
    if card.key_columns or card.trained_until or not (memory and memory.key_for(dataset.frame)):
        return []
    found = memory.recall(dataset.frame)[0].any()
    return [] if found else [note("no-training-row-found", table=dataset.name, champion=str(champion))]


def about_rare_classes(dataset: Dataset, evaluation: Dataset, settings: TrainSettings) -> list[Finding]:
    """Return a note if the evaluation rows have too few of a rare class to show a fall in recall.

    There is no note while most of the rows still await their labels.
    """
    if not len(evaluation) or evaluation.labels.isna().mean() > 0.5:
        return []
    counts = np.bincount(dataset.codes, minlength=len(dataset.classes))
    codes = class_codes(evaluation.labels, dataset.classes)
    held = np.bincount(codes[codes >= 0], minlength=len(counts))
    if not len(short := np.flatnonzero(is_rare(counts) & (held < ENOUGH_OF_A_CLASS))):
        return []
    figures = {"classes": dataset.classes[short], "rows": held[short], "needed": ENOUGH_OF_A_CLASS}
    return [note("few-rows-of-rare-class", has_eval=bool(settings.eval), **figures)]


def about_repeated_ids(evaluation: Dataset, id: str | None) -> list[Finding]:
    ids = evaluation.frame[id].dropna() if id in evaluation.frame else pd.Series([])
    if not len(repeated := ids[ids.duplicated()].unique()):
        return []
    return [note("repeated-evaluation-ids", count=len(repeated), ids=list(repeated[:3]))]


def about_changes(champion: Champion, dataset: Dataset, settings: TrainSettings) -> list[Finding]:
    """Return notes on changes since the champion that the user may not have intended."""
    card, notes, features = champion.card, [], champion.features or []
    for name in ("target", "id", "group", "time", "holdout", "weight", "mature_after"):
        old, new = getattr(card, name), getattr(settings, name)
        # An adopted model had no such settings, so giving one changes nothing.
        if old != new and (old or card.key_columns or name == "weight"):
            notes.append(note("setting-changed", setting=name, before=old, after=new))
    if card.refit is not None and card.refit != settings.refit:
        notes.append(note("refit-changed", refit=settings.refit))
    if renames := {old: new for old, new in champion.renames.items() if new in features}:
        notes.append(note("features-renamed", renames=renames))
    if added := champion.new_among(dataset.features):
        notes.append(note("features-added", columns=added))
    if lost := unmatched(features, dataset.features):
        notes.append(note("features-dropped", columns=lost))
    before, now = map(set, (map(str, champion.model.classes), map(str, dataset.present_classes)))
    if before and now - before:
        notes.append(note("new-classes", classes=sorted(now - before)))
    return notes
