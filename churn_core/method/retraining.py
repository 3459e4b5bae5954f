"""The next version of a model, by any operator."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn_core.errors import InputError
from churn_core.method.operators import Operator
from churn_core.method.training import TrainingSet
from churn_core.method.tuning import Choice, Fit, Tuner
from churn_core.models.carry import carry_over, why_not_carry
from churn_core.models.model import Classifier, Model


def require_carry(champion: Classifier, features: list[str]) -> None:
    if reason := why_not_carry(champion, features):
        raise InputError(
            f"Carry-over is not eligible: {reason}.", "Use the operator auto, rcp or distill for this version."
        )


def _run_here(fits: list[Fit]) -> list[np.ndarray]:
    return [fit.run() for fit in fits]


@dataclass(frozen=True, eq=False)
class Retraining:
    """New data, a champion on the operators' scale, and its scores for that data."""

    data: TrainingSet
    champion: Classifier
    scores: np.ndarray
    seed: int

    @classmethod
    def of(cls, data: TrainingSet, frame: pd.DataFrame, champion: Classifier, seed: int) -> "Retraining":
        """The champion scores the raw rows, with its own columns and preprocessing."""
        champion = champion.as_anchor(frame, data.classes[data.y])
        return cls(data, champion, champion.scores_for(frame, data.classes), seed)

    def tune(
        self,
        unseen: np.ndarray | None,
        times: np.ndarray | None = None,
        max_churn: float | None = None,
        run: Callable[[list[Fit]], list[np.ndarray]] = _run_here,
    ) -> Choice:
        """What `auto` stands for here. `run` does the validation fits."""
        tuner = Tuner(self.data, self.champion, self.scores, self.seed, unseen=unseen, times=times, max_churn=max_churn)
        return tuner.choose(run(tuner.fits))

    def fit(self, operator: Operator, plain: Model | None = None) -> Classifier:
        """B* = S(champion, data). `plain` saves a fit where the operator needs the plain retrain."""
        if operator.name == "none":
            return plain or self.data.fit(self.seed)
        if operator.name != "carry":
            return self.data.fit(self.seed, operator, self.scores)
        require_carry(self.champion, list(self.data.encoder.schema))
        return carry_over(self.champion, plain or self.data.fit(self.seed), operator.alpha)
