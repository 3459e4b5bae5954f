"""What a user should know about how this run differs from the champion's."""

import pandas as pd

from churn_core.config import TrainSettings
from churn_core.errors import listed
from churn_core.models.champion import Champion
from churn_core.models.model import Classifier
from churn_core.tables.dataset import Dataset
from churn_core.tables.schema import match_columns
from churn_core.tables.splits import RowMemory


def about_anchor(
    settings: TrainSettings, anchor: Classifier | None, memory: RowMemory | None, frame: pd.DataFrame
) -> list[str]:
    if anchor is None:
        unchecked = ", ".join(settings.guardrails)
        return [f"With no champion to compare with, these were not checked: {unchecked}."] if unchecked else []
    if memory and memory.complete and memory.key_for(frame):
        return []
    return [
        "Some of the champion's training rows are unknown. If any are among the evaluation rows, it looks "
        "better than it is" + ("." if settings.eval else ": evaluate on fresh rows with --eval.")
    ]


def about_changes(champion: Champion, dataset: Dataset, settings: TrainSettings) -> list[str]:
    """Changes since the champion that a user may not have meant."""
    card, notes = champion.card, []
    if card.learner and card.learner != settings.learner:
        notes.append(f"The champion's learner is {card.learner}; this candidate's is {settings.learner}.")
    if revived := list(match_columns(card.dropped, dataset.features).values()):
        notes.append(f"{listed(revived)} was dropped from the champion, but this candidate learns from it.")
    before, now = map(set, (map(str, champion.model.classes), map(str, dataset.present_classes)))
    if before and now - before:
        notes.append(f"New classes: {listed(sorted(now - before))}.")
    if before - now:
        notes.append(f"No row has the class {listed(sorted(before - now))}: the candidate never predicts it.")
    return notes
