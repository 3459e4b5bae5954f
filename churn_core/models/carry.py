"""Carry-over: the new model's score is α × the champion's + (1 − α) × a fresh fit's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.models.decision import AS_THEY_ARE, Readout
from churn_core.models.families import FAMILIES
from churn_core.models.features import Translation
from churn_core.models.heads import is_reordered
from churn_core.models.intake import Intake
from churn_core.models.model import Classifier, Model
from churn_core.tables.conventions import Conventions
from churn_core.tables.frames import read_frame
from churn_core.tables.labels import class_codes
from churn_core.tables.schema import Schema, match_columns

MAX_MEMBERS = 4
FADED = 0.02


def blend_scores(members: Sequence[np.ndarray], weights: Iterable[float]) -> np.ndarray:
    """A weighted mean. On a class that it does not know (NaN), a member defers to the last one."""
    newest, total = members[-1], np.zeros(members[-1].shape)
    for scores, weight in zip(members, weights, strict=True):
        if (unknown := np.isnan(scores)).any():
            ceded = np.clip(((newest + 1) / 2 * unknown).sum(axis=1, keepdims=True), 0, 1)
            scores = np.where(unknown, newest, (scores + 1) * (1 - ceded) - 1)
        total += weight * scores
    return total


@dataclass(frozen=True, eq=False)
class Blend(Classifier):
    """A few models, oldest first, none of which is a blend. The newest reads every column and knows every class."""

    members: tuple[Classifier, ...]
    weights: tuple[float, ...]
    classes: np.ndarray
    readout: Readout = AS_THEY_ARE  # the members' own are not used

    @property
    def schema(self) -> Schema:
        return self.members[-1].schema

    @property
    def conventions(self) -> Conventions:  # type: ignore[override]
        return self.members[-1].conventions

    @property
    def takes_raw(self) -> bool:
        return any(member.takes_raw for member in self.members)

    @property
    def intake(self) -> Intake | None:  # type: ignore[override]
        return self.members[-1].intake

    def renamed(self, names: Mapping[str, str]) -> "Blend":
        # A member may spell a column in another letter case.
        spellings = (match_columns(member.columns, self.columns) for member in self.members)
        own = ({name: names[column] for name, column in spelled.items()} for spelled in spellings)
        return replace(self, members=tuple(m.renamed(new) for m, new in zip(self.members, own, strict=True)))

    def parts(self) -> list[tuple[Classifier, float]]:
        pairs = zip(self.members, self.weights, strict=True)
        return [(part, weight * share) for member, weight in pairs for part, share in member.parts()]

    def rows_by_member(self, frame: pd.DataFrame) -> list[tuple[Classifier, pd.DataFrame]]:
        """Older members get the rows as the newest reads them, as they did when they were its anchor."""
        mixed = len({member.takes_raw for member in self.members}) > 1 and self.conventions.recorded
        typed = read_frame(frame, self.schema, self.conventions) if mixed else frame
        return [(member, frame if member.takes_raw else typed) for member in self.members]

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        scores = [member.scores_for(rows, self.classes) for member, rows in self.rows_by_member(frame)]
        return blend_scores(scores, self.weights)


def merge(old: Classifier, fresh: Model, share: float) -> Model | None:
    """One model that is `share` of `old` and the rest `fresh`; None if no family can make it.

    The old model is rewritten for the fresh one's preprocessing. A category that has no indicator there is unseen
    to both.
    """
    if not isinstance(old, Model) or any(is_reordered(each.head) for each in (old, fresh)):
        return None
    same_classes = list(class_codes(old.classes, fresh.classes)) == list(range(len(fresh.classes)))
    if not same_classes or not old.schema.items() <= fresh.schema.items():
        return None
    if not (translation := Translation.between(old.encoder, fresh.encoder)):
        return None
    heads = (family.merge(old.head, fresh.head, translation, share) for family in FAMILIES)
    return next((replace(fresh, head=head) for head in heads if head), None)


def carry_over(champion: Classifier, fresh: Model, alpha: float) -> Classifier:
    """Linear models and forests merge into one. Others join a blend, which drops its faded members."""
    if not alpha:
        return fresh
    members, newest, own = [(part, alpha * weight) for part, weight in champion.parts()], fresh, 1 - alpha
    last, weight = members[-1]
    if merged := merge(last, fresh, weight / (weight + own) if own else 1.0):
        members, newest, own = members[:-1], merged, own + weight
    heaviest = sorted((pair for pair in members if pair[1] >= FADED), key=lambda pair: -pair[1])[: MAX_MEMBERS - 1]
    if not (kept := [pair for pair in members if any(pair is other for other in heaviest)]):
        return newest
    rescale = (1 - own) / sum(weight for _, weight in kept)
    return Blend((*(m for m, _ in kept), newest), (*(rescale * w for _, w in kept), own), fresh.classes)
