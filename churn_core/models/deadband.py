"""The deadband: a row keeps the champion's probability, unless that is too far from the target's.

The target is a running mean of fresh fits' probabilities, and distance is in log-odds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.models.carry import Blend, blend_scores
from churn_core.models.model import Classifier, Model
from churn_core.models.scores import to_probabilities

MOST_FITS = 5  # with the work around them, under six times a plain model's size and time


@dataclass(frozen=True, eq=False)
class DeadbandState:
    """A model's probabilities on some rows, and the target that it follows. An unknown class is NaN."""

    shares: np.ndarray
    target: np.ndarray

    def after(self, fresh: np.ndarray, alpha: float, band: float) -> "DeadbandState":
        """With no band this is carry-over, whose target is the model itself."""
        if not band:
            return DeadbandState(mean := _mean(self.shares, fresh, alpha), mean)
        target = _mean(self.target, fresh, alpha)
        return DeadbandState(within(_mean(self.shares, fresh, 1.0), target, band), target)


def within(shares: np.ndarray, target: np.ndarray, band: float) -> np.ndarray:
    """Each class's probability, moved no further than it takes to come within `band` of the target's log-odds."""
    factor, rest = np.exp(-min(band, 500.0)), 1 - target
    low, high = factor * target / (factor * target + rest), target / (target + factor * rest)
    clipped = np.minimum(np.maximum(shares, low), high)
    return clipped if shares.shape[1] == 2 else clipped / clipped.sum(axis=1, keepdims=True)


def _mean(old: np.ndarray, fresh: np.ndarray, alpha: float) -> np.ndarray:
    if np.isnan(old).any():
        return to_probabilities(blend_scores([2 * old - 1, 2 * fresh - 1], [alpha, 1 - alpha]))
    return old if alpha == 1 else alpha * old + (1 - alpha) * fresh


def shares_of(model: Classifier, frame: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """Its probabilities or, if it has none, what its scores stand for. They add up over `classes`."""
    own = model.probabilities(frame) if model.has_probabilities else to_probabilities(model.raw_scores(frame))
    return own if np.array_equal(model.classes, classes) else _rescaled(model.matched(own, classes, np.nan))


def _rescaled(shares: np.ndarray) -> np.ndarray:
    """A row that was all for a class that is gone is left with no opinion."""
    total = np.nansum(shares, axis=1, keepdims=True)
    return np.divide(shares, total, out=np.full(shares.shape, np.nan), where=total > 0)


@dataclass(frozen=True, eq=False)
class Banded(Blend):
    """A first model and the fresh fits that moved it, oldest first. Each has its readout, α (a weight) and band."""

    bands: tuple[float, ...] = ()

    def parts(self) -> list[tuple[Classifier, float]]:
        return [(self, 1.0)]

    @property
    def fits(self) -> int:
        return sum(len(member.parts()) for member in self.members)

    def deadband_state(self, frame: pd.DataFrame) -> DeadbandState:
        return self._replayed(self._opinions(self.read(frame)))

    def _opinions(self, frame: pd.DataFrame) -> list[np.ndarray]:
        return [self._opinion(member, rows) for member, rows in self.rows_by_member(frame)]

    def _opinion(self, member: Classifier, rows: pd.DataFrame) -> np.ndarray:
        """Reading the rows is over half of a linear model's time, so it is done once where it can be."""
        if isinstance(member, Model) and member.reads_like(self) and np.array_equal(member.classes, self.classes):
            return member.probabilities_once_read(rows)
        return shares_of(member, rows, self.classes)

    def _replayed(self, opinions: Sequence[np.ndarray]) -> DeadbandState:
        first, *later = (each if each is opinions[-1] else _mean(each, opinions[-1], 1.0) for each in opinions)
        deadband_state = DeadbandState(first, first)
        for fresh, alpha, band in zip(later, self.weights[1:], self.bands[1:], strict=True):
            deadband_state = deadband_state.after(fresh, alpha, band)
        return deadband_state

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        return 2 * self._replayed(self._opinions(frame)).shares - 1

    def _without(self, place: int) -> "Banded":
        members, weights, bands = (
            (*each[:place], *each[place + 1 :]) for each in (self.members, self.weights, self.bands)
        )
        return replace(self, members=members, weights=weights, bands=bands)

    def pruned(self, sample: pd.DataFrame) -> "Banded":
        """While it is too large, it drops the older member whose loss moves the sample's probabilities least."""
        if self.fits <= MOST_FITS or len(self.members) < 3:
            return self
        opinions = self._opinions(self.read(sample))
        whole = self._replayed(opinions).shares

        def move(place: int) -> float:
            others = [*opinions[:place], *opinions[place + 1 :]]
            return float(np.abs(self._without(place)._replayed(others).shares - whole).mean())

        return self._without(min(range(len(opinions) - 1), key=move)).pruned(sample)


def deadband_state_of(model: Classifier, frame: pd.DataFrame, classes: np.ndarray) -> DeadbandState:
    if not isinstance(model, Banded):
        return DeadbandState(shares := shares_of(model, frame, classes), shares)
    own = model.deadband_state(frame)
    return DeadbandState(*(_rescaled(model.matched(each, classes, np.nan)) for each in (own.shares, own.target)))


def banded(champion: Classifier, fresh: Classifier, alpha: float, band: float, sample: pd.DataFrame) -> Classifier:
    """The champion after one more step. `fresh` has its calibration, and `sample` needs no labels."""
    if not alpha and not band:
        return fresh
    old = champion if isinstance(champion, Banded) else Banded((champion,), (0.0,), champion.classes, bands=(0.0,))
    grown = Banded((*old.members, fresh), (*old.weights, alpha), fresh.classes, bands=(*old.bands, band))
    return grown.pruned(sample)
