"""Notes for the user on this run's data, and on how it differs from the champion's."""

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.errors import listed
from churn_core.models.champion import Champion
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes, match_columns
from churn_core.tables.dataset import Dataset
from churn_core.tables.splits import ENOUGH_OF_A_CLASS, RowMemory, is_rare


def about_anchor(
    settings: TrainSettings, anchor: Classifier | None, memory: RowMemory | None, frame: pd.DataFrame
) -> list[str]:
    if anchor is None:
        unchecked = ", ".join(settings.guardrails)
        return [f"With no champion to compare with, these were not checked: {unchecked}."] if unchecked else []
    known = bool(memory and memory.key_for(frame))
    if (memory and memory.complete and known) or (anchor.scores_new_rows and not known and not settings.eval):
        return []  # in the second case, the verdict already reports the unknown rows
    return [
        "Some of the champion's training rows are unknown. If any are among the evaluation rows, it looks "
        "better than it is" + ("." if settings.eval else ": evaluate on fresh rows with --eval.")
    ]


def about_unfound_rows(champion: Champion, dataset: Dataset) -> list[str]:
    """Return a note if none of an adopted model's training rows is found in the data.

    Its rows are recognized by their values, which an export may have rounded or reformatted.
    """
    card, memory = champion.card, champion.memory
    if card.key_columns or card.trained_until or not (memory and memory.key_for(dataset.frame)):
        return []
    return [
        f"No row of {dataset.name} equals one that {champion} trained on, so all count as new. If its rows are there "
        "in another form, they flatter it: adopt it again with --trained-until, or with an --id that both tables share."
    ] * (not memory.recall(dataset.frame)[0].any())


def about_rare_classes(dataset: Dataset, evaluation: Dataset, settings: TrainSettings) -> list[str]:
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
    found = ", ".join(f"{held[code]} of class {listed([dataset.classes[code]])}" for code in short[:4])
    more = f", and under {ENOUGH_OF_A_CLASS} of {len(short) - 4} more classes" if len(short) > 4 else ""
    remedy = "Add such rows to --eval" if settings.eval else "Raise --holdout, or pass more such rows with --eval"
    return [f"The evaluation rows have only {found}{more}: too few to show a fall in recall. {remedy}."]


def about_repeated_ids(evaluation: Dataset, id: str | None) -> list[str]:
    ids = evaluation.frame[id].dropna() if id in evaluation.frame else pd.Series([])
    if not len(repeated := ids[ids.duplicated()].unique()):
        return []
    return [
        f"{len(repeated):,} ids have several evaluation rows that differ, such as {listed(repeated[:3])}. "
        "The rows of an id cast one vote."
    ]


def about_changes(champion: Champion, dataset: Dataset, settings: TrainSettings) -> list[str]:
    """Return notes on changes since the champion that the user may not have intended."""
    card, notes, features = champion.card, [], champion.features or []
    for name in ("target", "id", "group", "time", "holdout", "weight", "mature_after"):
        old, new = getattr(card, name), getattr(settings, name)
        # An adopted model had no such settings, so giving one changes nothing.
        if old != new and (old or card.key_columns or name == "weight"):
            change = f"from {listed([old]) if old else 'none'} to {listed([new]) if new else 'none'}"
            notes.append(f"--{name.replace('_', '-')} changed {change}.")
    if card.refit is not None and card.refit != settings.refit:
        notes.append(f"--refit is now {'on' if settings.refit else 'off'}.")
    if renames := [f'"{new}" for "{old}"' for old, new in champion.renames.items() if new in features]:
        notes.append(f"Callers of the new version must send {', '.join(renames)}.")
    if added := champion.new_among(dataset.features):
        notes.append(f"The candidate also learns from {listed(added)}, so its callers must send that too.")
    if lost := [name for name in features if not match_columns([name], dataset.features)]:
        notes.append(f"The champion reads {listed(lost)}, but this candidate does not learn from it.")
    before, now = map(set, (map(str, champion.model.classes), map(str, dataset.present_classes)))
    if before and now - before:
        notes.append(f"New classes: {listed(sorted(now - before))}.")
    return notes
