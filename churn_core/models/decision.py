"""A decision is a probability and a cut-off. Any model's raw scores go through a `Readout` to give both."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from churn_core.models.link import Link
from churn_core.models.scores import to_probabilities, widen
from churn_core.tables.labels import class_codes

_HAIR = 1e-9


@dataclass(frozen=True)
class Cutoff:
    """Flags the `positive` one of two classes from this probability up. `rate` is the share of rows it was set for."""

    positive: Any
    threshold: float
    rate: float | None = None

    def column(self, classes: Iterable[Any]) -> int:
        return int(class_codes([self.positive], classes)[0])

    def on(self, positive: Any) -> "Cutoff":
        """The same decision, as a cut-off on either class."""
        if self.column([positive]) == 0:
            return self
        return Cutoff(positive, round(1 - self.threshold, 15), self.rate and round(1 - self.rate, 15))

    def scores(self, probabilities: np.ndarray, classes: Iterable[Any]) -> np.ndarray:
        column = self.column(classes)
        return widen(centred(probabilities[:, column], self.threshold) * (1 if column else -1))


def centred(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """2p − 1, once the odds are scaled to put the threshold at one half. A tie is above it."""
    distance = (probabilities - threshold) / (probabilities + threshold - 2 * probabilities * threshold)
    return off_zero(distance, probabilities >= threshold)


def observed_threshold(values: np.ndarray, positive: np.ndarray, usual: float, estimator: Any) -> float | None:
    """The cut-off on these `values` that explains which rows an estimator calls positive, unless the `usual` does."""
    if ((values > usual) == positive).all():
        return None
    below, above = values[~positive].max(initial=-np.inf), values[positive].min(initial=np.inf)
    final = estimator[-1] if hasattr(estimator, "steps") else estimator
    stated = [
        each for name in ("best_threshold_", "threshold") if isinstance(each := getattr(final, name, None), float)
    ]
    # Otherwise, its owner most likely typed the shortest number that fits.
    middles = (round(float(below + above) / 2, digits) for digits in range(1, 18) if np.isfinite(below + above))
    return next((float(each) for each in (*stated, *middles) if below < each <= above and each != 1), None)


def off_zero(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    return np.where(positive, np.maximum(scores, _HAIR), np.minimum(scores, -_HAIR))


@dataclass(frozen=True, eq=False)
class Readout:
    """With no link, the raw scores are 2p − 1 already. With no cut-off, the highest score wins."""

    link: Link | None = None
    cutoff: Cutoff | None = None

    def probabilities(self, raw: np.ndarray) -> np.ndarray:
        # Rounding undoes the error of 2p − 1, which would put a forest's 0.15 on either side of a cut-off of 0.15.
        return self.link.probabilities(raw) if self.link else np.round(to_probabilities(raw), 15)

    def scores(self, raw: np.ndarray, classes: Iterable[Any]) -> np.ndarray:
        return self.cutoff.scores(self.probabilities(raw), classes) if self.cutoff else raw

    def boundary(self, classes: Iterable[Any]) -> float:
        """The second class's raw score at the cut-off."""
        if self.cutoff is None:
            return 0.0
        probability = self.cutoff.threshold if self.cutoff.column(classes) else 1 - self.cutoff.threshold
        return self.link.score_at(probability) if self.link else 2 * probability - 1


AS_THEY_ARE = Readout()
