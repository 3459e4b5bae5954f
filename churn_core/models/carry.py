"""Carry-over: the new model's score is α × the champion's + (1 − α) × a fresh fit's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn_core.errors import listed
from churn_core.models.merging import merge
from churn_core.models.model import Classifier, Model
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

    @property
    def schema(self) -> Schema:
        return self.members[-1].schema

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        return blend_scores([member.scores_for(frame, self.classes) for member in self.members], self.weights)


def why_not_carry(champion: Classifier, features: Iterable[str]) -> str | None:
    if not champion.scores_new_rows:
        return "the anchor is only a file of scores"
    kept = match_columns(champion.columns, features)
    dropped = [name for name in champion.columns if name not in kept]
    return f"it would need {listed(dropped)} when serving, which the new model drops" if dropped else None


def carry_over(champion: Classifier, fresh: Model, alpha: float) -> Classifier:
    """Linear models and forests merge into one. Others join a blend, which drops its faded members."""
    if not alpha:
        return fresh
    old = zip(champion.members, champion.weights, strict=True) if isinstance(champion, Blend) else [(champion, 1.0)]
    members, newest, own = [(member, alpha * weight) for member, weight in old], fresh, 1 - alpha
    last, weight = members[-1]
    if merged := merge(last, fresh, weight / (weight + own) if own else 1.0):
        members, newest, own = members[:-1], merged, own + weight
    heaviest = sorted((pair for pair in members if pair[1] >= FADED), key=lambda pair: -pair[1])[: MAX_MEMBERS - 1]
    if not (kept := [pair for pair in members if any(pair is other for other in heaviest)]):
        return newest
    rescale = (1 - own) / sum(weight for _, weight in kept)
    return Blend((*(m for m, _ in kept), newest), (*(rescale * w for _, w in kept), own), fresh.classes)
