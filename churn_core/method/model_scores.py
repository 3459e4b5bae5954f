"""A model's raw scores and probabilities on a set of rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import Predictions
from churn_core.models.combining import deadband_state_of
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import Cutoff
from churn_core.runtime.ensembles import Banded, DeadbandState
from churn_core.runtime.scores import normalized, top_class


@dataclass(frozen=True, eq=False)
class ModelScores:
    """Raw scores and, where they exist, probabilities, a cut-off that stays in force and a deadband's `target`."""

    raw: np.ndarray
    probabilities: np.ndarray | None = None
    cutoff: Cutoff | None = None
    target: np.ndarray | None = None

    @classmethod
    def of(
        cls, model: Classifier, frame: pd.DataFrame, classes: np.ndarray, cutoff: Cutoff | None = None
    ) -> "ModelScores":
        if isinstance(model, Banded):
            return cls.from_deadband(deadband_state_of(model, frame, classes), cutoff)
        if not model.has_probabilities:
            return cls(model.scores_for(frame, classes), None, cutoff)
        raw, probabilities = model.raw_scores_and_probabilities(frame)
        return cls(model.matched(raw, classes, np.nan), model.matched(probabilities, classes, 0.0), cutoff)

    @classmethod
    def from_deadband(cls, deadband_state: DeadbandState, cutoff: Cutoff | None = None) -> "ModelScores":
        return cls(
            deadband_state.probabilities,
            np.nan_to_num(deadband_state.probabilities),
            cutoff,
            deadband_state.target,
        )

    def on(self, rows: np.ndarray) -> "ModelScores":
        probabilities, target = (None if each is None else each[rows] for each in (self.probabilities, self.target))
        return ModelScores(self.raw[rows], probabilities, self.cutoff, target)

    def decided(self, cutoff: Cutoff | None, classes: np.ndarray) -> Predictions:
        if cutoff and self.probabilities is not None:
            return Predictions(cutoff.codes(self.probabilities, classes), self.probabilities)
        return Predictions(top_class(np.nan_to_num(self.raw, nan=-np.inf)), self.probabilities)

    @property
    def deadband_state(self) -> DeadbandState:
        own = self.probabilities
        own = normalized(np.nan_to_num(self.raw) if own is None else own)
        probabilities = np.where(np.isnan(self.raw), np.nan, own)
        return DeadbandState(probabilities, probabilities if self.target is None else self.target)

    def completed_by(self, fresh: np.ndarray) -> np.ndarray:
        """Return the probabilities, which defer to those of a `fresh` fit on a class that this model does not know."""
        return self.deadband_state.after(fresh, 1.0, 0.0).probabilities

    @property
    def is_uncalibrated(self) -> bool:
        """Whether the probabilities are just the raw scores, rescaled."""
        rescaled = normalized(np.nan_to_num(self.raw))
        return self.probabilities is not None and np.allclose(rescaled, self.probabilities, atol=1e-4)


class LazyScores:
    """A model's scores on a table, of which a projection needs only a few. Rows are scored when they are asked for."""

    def __init__(self, score: Callable[[pd.DataFrame], ModelScores], frame: pd.DataFrame, cutoff: Cutoff | None):
        self._score, self._frame, self.cutoff = score, frame, cutoff
        self._whole: ModelScores | None = None

    @property
    def whole(self) -> ModelScores:
        self._whole = self._whole or self._score(self._frame)
        return self._whole

    @property
    def raw(self) -> np.ndarray:
        return self.whole.raw

    def on(self, rows: np.ndarray) -> ModelScores:
        few = self._whole is None and 0 < 2 * len(rows) < len(self._frame)
        return self._score(self._frame.iloc[rows]) if few else self.whole.on(rows)


AnchorScores = ModelScores | LazyScores
