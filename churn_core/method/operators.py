"""Stabilization operators: what a new model is asked to learn, given an anchor and the labels."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from sklearn.base import is_classifier

from churn_core.config import OperatorName
from churn_core.errors import InputError
from churn_core.models.fitting import require_copies
from churn_core.models.scores import label_scores, to_probabilities

OPERATORS = get_args(OperatorName)
CARRY_ALPHA = 0.6


@dataclass(frozen=True)
class Operator:
    """An operator and its strength. `alpha` pulls toward the anchor; `epsilon` corrects its errors."""

    name: str = "rcp"
    alpha: float = 0.5
    epsilon: float = 0.5

    @classmethod
    def for_learner(
        cls, learner: Any, name: str | None = None, alpha: float | None = None, epsilon: float | None = None
    ) -> "Operator":
        """Fill in the defaults, and refuse what cannot work before anything is trained."""
        classifies = is_classifier(learner)
        name = name or ("diplopia" if classifies else "rcp")
        kind = type(learner).__name__
        if name not in OPERATORS:
            raise InputError(f'There is no operator "{name}".', f"Use one of {', '.join(OPERATORS)}.")
        if name == "rcp" and classifies:
            raise InputError(
                f"RCP fits a regressor, and {kind} only classifies.",
                "Use the diplopia operator, or the learner's regressor.",
            )
        if name == "diplopia" and not classifies:
            raise InputError(
                f"Diplopia fits a classifier, and {kind} is not one.",
                "Use the rcp operator, or the learner's classifier.",
            )
        if classifies and name in ("diplopia", "distill"):
            require_copies(learner, f"The {name} operator")
        most = 0.5 if name == "diplopia" else 1.0
        usual = CARRY_ALPHA if name == "carry" else 0.5
        operator = cls(name, usual if alpha is None else alpha, most / 2 if epsilon is None else epsilon)
        for label, value, limit in (("alpha", operator.alpha, 1.0), ("epsilon", operator.epsilon, most)):
            if not 0 <= value <= limit:
                raise InputError(
                    f"{label} is {value}, outside the range that {name} allows.",
                    f"Choose {label} between 0 and {limit:g}.",
                )
        return operator

    def __str__(self) -> str:
        return self.name if self.name in ("none", "auto") else f"{self.name} at {self.alpha:g}"

    def for_chains(self, learner: Any) -> "Operator":
        """A chain's steps retrain from scratch, so under carry and auto they use the paper's operator."""
        return Operator.for_learner(learner) if self.name in ("carry", "auto") else self

    def targets(self, anchor: np.ndarray | None, y: np.ndarray, n_classes: int) -> np.ndarray:
        """Target scores for rows of class `y`: the paper's equation 2, or 2Λ − 1 for Diplopia.

        `anchor` is NaN for a class or a row that it knows nothing of. Such rows, and the rows of
        such a class, keep their full label: there is no opinion on them to stay close to.
        """
        truth = label_scores(y, n_classes)
        if anchor is None or self.name == "none":
            return truth
        if np.isnan(anchor.sum()):
            unknown = np.isnan(anchor)
            known = self.targets(np.where(unknown, -1.0, anchor), y, n_classes)
            return np.where(unknown[np.arange(len(y)), y, None], truth, known)
        confidence = self.epsilon
        if self.name == "diplopia":
            anchor, confidence = 2 * to_probabilities(anchor) - 1, 2 * self.epsilon
        pulled = self.alpha * anchor + (1 - self.alpha) * truth
        if self.name == "distill":  # the same pull on every row, right or wrong
            return pulled
        wrong = _wrong_rows(anchor, y)
        corrected = confidence * truth.take(wrong, axis=0)
        if n_classes > 2:
            corrected += (1 - confidence) * _undecided(anchor[wrong], y[wrong])
        pulled[wrong] = corrected
        return pulled


def _wrong_rows(anchor: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Where the anchor ranks another class above the true one. A tie counts as right, as in the paper."""
    if anchor.shape[1] == 2:
        lead = anchor[:, 1] - anchor[:, 0]
        return np.flatnonzero(((lead > 0) != (y > 0)) & (lead != 0))
    return np.flatnonzero(anchor[np.arange(len(y)), y] < anchor.max(axis=1))


def _undecided(anchor: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Scores that give half to the true class and half to its rivals, in the anchor's proportions.

    For two classes that is 0. Spreading evenly over many classes would flatten a classifier's
    probabilities, and so add churn.
    """
    rows = np.arange(len(y))
    rivals = to_probabilities(anchor)
    rivals[rows, y] = 0
    shares = rivals / rivals.sum(axis=1, keepdims=True) / 2
    shares[rows, y] = 0.5
    return 2 * shares - 1
