"""Models that combine several members: by a weighted mean, or by the deadband."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .classifier import Classifier
from .columns import Columns, Rows
from .conventions import Conventions
from .decision import HIGHEST_SCORE, DecisionRule
from .input_schema import InputSchema
from .names import Schema
from .scores import normalized


@dataclass(frozen=True, eq=False)
class Blend(Classifier):
    """A weighted mean of members' raw scores, oldest first. The newest reads every column and knows every class."""

    members: tuple[Classifier, ...]
    weights: tuple[float, ...]
    classes: np.ndarray
    rule: DecisionRule = HIGHEST_SCORE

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
    def input_schema(self) -> InputSchema | None:  # type: ignore[override]
        return self.members[-1].input_schema

    def _with_columns(self, columns: Columns) -> list[tuple[Classifier, Columns]]:
        """Older members get the rows as the newest reads them, as they did when they were its anchor."""
        mixed = len({member.takes_raw for member in self.members}) > 1 and self.conventions.recorded
        parsed = columns.read(self.schema, self.conventions) if mixed else columns
        return [(member, columns if member.takes_raw else parsed) for member in self.members]

    def _raw_scores(self, columns: Columns) -> np.ndarray:
        scores = [member.scores_for(own, self.classes) for member, own in self._with_columns(columns)]
        return blend_scores(scores, self.weights)


def blend_scores(members: Sequence[np.ndarray], weights: Iterable[float]) -> np.ndarray:
    """Take a weighted mean. On a class that it does not know (NaN), a member defers to the last one."""
    newest, total = members[-1], np.zeros(members[-1].shape)
    for scores, weight in zip(members, weights, strict=True):
        if (unknown := np.isnan(scores)).any():
            ceded = np.clip((newest * unknown).sum(axis=1, keepdims=True), 0, 1)
            scores = np.where(unknown, newest, scores * (1 - ceded))
        total += weight * scores
    return total


@dataclass(frozen=True, eq=False)
class DeadbandState:
    """A model's probabilities on some rows, and the target that they follow. An unknown class is NaN."""

    probabilities: np.ndarray
    target: np.ndarray

    def after(self, fresh: np.ndarray, alpha: float, band: float) -> "DeadbandState":
        """Take in a fresh fit's probabilities. With no band this is carry-over, whose target is the model itself."""
        if not band:
            return DeadbandState(mean := _mean(self.probabilities, fresh, alpha), mean)
        target = _mean(self.target, fresh, alpha)
        return DeadbandState(within(_mean(self.probabilities, fresh, 1.0), target, band), target)


def within(probabilities: np.ndarray, target: np.ndarray, band: float) -> np.ndarray:
    """Move each class's probability no further than it takes to come within `band` of the target's log-odds."""
    factor, rest = np.exp(-min(band, 500.0)), 1 - target
    low, high = factor * target / (factor * target + rest), target / (target + factor * rest)
    clipped = np.minimum(np.maximum(probabilities, low), high)
    return clipped if probabilities.shape[1] == 2 else clipped / clipped.sum(axis=1, keepdims=True)


def _mean(old: np.ndarray, fresh: np.ndarray, alpha: float) -> np.ndarray:
    if np.isnan(old).any():
        return normalized(blend_scores([old, fresh], [alpha, 1 - alpha]))
    return old if alpha == 1 else alpha * old + (1 - alpha) * fresh


@dataclass(frozen=True, eq=False)
class Banded(Blend):
    """The deadband: a row keeps its probability, unless that is too far in log-odds from a running mean of fresh fits.

    The members are a first model and the fits that moved it. Each has its own calibration, α (its weight) and band.
    """

    bands: tuple[float, ...] = ()

    def member_probabilities(self, columns: Columns) -> list[np.ndarray]:
        return [probabilities_for(member, own, self.classes) for member, own in self._with_columns(columns)]

    def replay(self, by_member: Sequence[np.ndarray]) -> DeadbandState:
        """Apply each member's step in turn, given its probabilities."""
        first, *later = (each if each is by_member[-1] else _mean(each, by_member[-1], 1.0) for each in by_member)
        state = DeadbandState(first, first)
        for fresh, alpha, band in zip(later, self.weights[1:], self.bands[1:], strict=True):
            state = state.after(fresh, alpha, band)
        return state

    def _raw_scores(self, columns: Columns) -> np.ndarray:
        return self.replay(self.member_probabilities(columns)).probabilities


def probabilities_for(model: Classifier, rows: Rows, classes: np.ndarray) -> np.ndarray:
    """Return a model's probabilities for these classes or, if it has none, its raw scores in their place."""
    own = model.probabilities(rows) if model.has_probabilities else normalized(model.raw_scores(rows))
    return own if np.array_equal(model.classes, classes) else rescaled(model.matched(own, classes, np.nan))


def rescaled(probabilities: np.ndarray) -> np.ndarray:
    """Make each row add up to 1. One that was all for a class that is gone becomes NaN."""
    total = np.nansum(probabilities, axis=1, keepdims=True)
    return np.divide(probabilities, total, out=np.full(probabilities.shape, np.nan), where=total > 0)
