"""From a model's raw scores to its decision: calibration gives probabilities, and a cut-off gives the class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .names import class_codes
from .scores import mirrored, normalized, softmax, to_signed

_SMALLEST_LEAD = 1e-9
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Calibrator:
    """An increasing, piecewise linear map from scores to log-odds.

    All classes share one map, so it keeps a row's ranking of them, and with two classes the ranking of rows. With
    `of_probabilities`, it maps the raw scores' logits or, for many classes, their logs. Otherwise they come from a
    regressor and may pass 0 or 1, so it maps that regressor's signed scores.
    """

    knots: np.ndarray
    values: np.ndarray
    of_probabilities: bool

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        inputs = calibrator_inputs(scores, self.of_probabilities)
        return softmax(logits_by_class(np.interp(inputs, self.knots, self.values)))

    def score_at(self, probability: float) -> float:
        """Return the raw score that gives the second of two classes this probability."""
        at = float(np.interp(np.log(probability / (1 - probability)), self.values, self.knots))
        return (1 + (float(np.tanh(at / 2)) if self.of_probabilities else at)) / 2


def calibrator_inputs(scores: np.ndarray, of_probabilities: bool) -> np.ndarray:
    """Return what a calibrator maps, which is one column for two classes."""
    if scores.shape[1] == 2:
        lead = scores[:, 1:] - scores[:, :1]
        return 2 * np.arctanh(np.clip(lead, _TINY - 1, 1 - _TINY)) if of_probabilities else lead
    return np.log(normalized(scores) + _TINY) if of_probabilities else to_signed(scores)


def logits_by_class(outputs: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros(len(outputs)), outputs]) if outputs.shape[1] == 1 else outputs


@dataclass(frozen=True)
class Cutoff:
    """Flags the `positive` one of two classes from this probability up. `rate` is the share of rows it was set for."""

    positive: Any
    threshold: float
    rate: float | None = None

    def column(self, classes: Iterable[Any]) -> int:
        return int(class_codes([self.positive], classes)[0])

    def on(self, positive: Any) -> "Cutoff":
        """Return the same decision as a cut-off on either class."""
        if self.column([positive]) == 0:
            return self
        return Cutoff(positive, round(1 - self.threshold, 15), self.rate and round(1 - self.rate, 15))

    def codes(self, probabilities: np.ndarray, classes: Iterable[Any]) -> np.ndarray:
        """Return the position in `classes` of each row's decision."""
        own = probabilities[:, column := self.column(classes)]
        return (own >= self.threshold if column else own < self.threshold).astype(np.intp)

    def margins(self, probabilities: np.ndarray, classes: Iterable[Any]) -> np.ndarray:
        """Return each class's signed distance from the cut-off, between −1 and 1."""
        column = self.column(classes)
        return mirrored(centred(probabilities[:, column], self.threshold) * (1 if column else -1))


def centred(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """Return 2p − 1, once the odds are scaled to put the threshold at one half. A tie is above it."""
    distance = (probabilities - threshold) / (probabilities + threshold - 2 * probabilities * threshold)
    return off_zero(distance, probabilities >= threshold)


def off_zero(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    return np.where(positive, np.maximum(scores, _SMALLEST_LEAD), np.minimum(scores, -_SMALLEST_LEAD))


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """With no calibrator, the raw scores are the probabilities. With no cut-off, the highest score wins."""

    calibrator: Calibrator | None = None
    cutoff: Cutoff | None = None

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        # Without rounding, floating-point error would put a forest's 0.15 on either side of a cut-off of 0.15.
        return self.calibrator.probabilities(raw) if self.calibrator else normalized(raw).round(15)

    def boundary(self, classes: Iterable[Any]) -> float:
        """Return the second class's raw score at the cut-off."""
        if self.cutoff is None:
            return 0.5
        probability = self.cutoff.threshold if self.cutoff.column(classes) else 1 - self.cutoff.threshold
        return self.calibrator.score_at(probability) if self.calibrator else probability


HIGHEST_SCORE = DecisionRule()
