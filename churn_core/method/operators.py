"""Stabilization operators: how a new model is made from an anchor and the labels. OPERATORS names them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from churn_core.errors import InputError, listed
from churn_core.findings import Finding, note
from churn_core.learners.fitting import require_copies
from churn_core.method.model_scores import ModelScores
from churn_core.method.tracking import followed
from churn_core.models.combining import banded, carry_over
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.ensembles import Banded, blend_scores
from churn_core.runtime.model import Model
from churn_core.runtime.names import match_columns
from churn_core.runtime.scores import normalized, one_hot


@dataclass(frozen=True)
class Operator:
    """A way of keeping a new model close to its anchor, and how strongly it does so.

    A subclass says what the learner is fitted to (`pull`), or how the champion and a plain fit become one model
    (`combine`). `operator_class` finds a subclass by its name.

    Attributes
    ----------
    alpha : float
        The pull toward the anchor, from 0 to 1.
    epsilon : float
        The target where the anchor is wrong.
    band : float
        The deadband's half-width, in log-odds.
    """

    alpha: float = 0.5
    epsilon: float = 0.5
    band: float = 0.0

    name: ClassVar[str]
    anchors: ClassVar[bool] = True  # whether the anchor matters at all
    tunes: ClassVar[bool] = False  # whether it stands for a choice among the others
    retargets: ClassVar[bool] = False  # whether it fits to targets of its own, and not to the labels
    keeps_champion: ClassVar[bool] = False  # whether the champion, and so its training rows, live on in the result
    projects: ClassVar[bool] = False  # whether the result is one model of the learner's own kind, where that can be
    wants_classifier: ClassVar[bool | None] = None  # which of a preset's two learners it takes, if it matters
    uses: ClassVar[tuple[str, ...]] = ("alpha",)
    most_epsilon: ClassVar[float] = 1.0

    @property
    def usual_alpha(self) -> float:
        return type(self)().alpha

    def __str__(self) -> str:
        return f"{self.name} at {self.alpha:g}" if self.anchors and not self.tunes else self.name

    @classmethod
    def for_learner(
        cls,
        learner: Any,
        name: str | None = None,
        alpha: float | None = None,
        epsilon: float | None = None,
        band: float | None = None,
    ) -> "Operator":
        """Fill in the defaults, and refuse what cannot work before anything is trained."""
        name = name or ("deadband" if band is not None else "diplopia" if is_classifier(learner) else "rcp")
        kind = operator_class(name)
        given = {"alpha": alpha, "epsilon": epsilon, "band": band if "band" in kind.uses else None}
        operator = kind(**{field: value for field, value in given.items() if value is not None})
        if not 0 <= operator.band < np.inf:
            raise InputError(f"band is {band}.", "Choose a band of 0 or more, in log-odds.")
        operator.check(learner)
        for label, value, limit in (("alpha", operator.alpha, 1.0), ("epsilon", operator.epsilon, kind.most_epsilon)):
            if not 0 <= value <= limit:
                raise InputError(
                    f"{label} is {value}, outside the range that {name} allows.",
                    f"Choose {label} between 0 and {limit:g}.",
                )
        return operator

    def check(self, learner: Any) -> None:
        """Refuse a learner that this operator cannot work with."""
        if self.retargets and is_classifier(learner):
            require_copies(learner, f"The {self.name} operator")

    def suits(self, learner: Any) -> bool:
        try:
            self.check(learner)
        except InputError:
            return False
        return True

    def objection(self, champion: Classifier, features: Iterable[str]) -> Finding | None:
        """Return the reason why this operator cannot be used with the champion, or None if it can."""
        if not self.keeps_champion:
            return None
        if not champion.scores_new_rows:
            return note("anchor-is-a-file")
        kept = match_columns(champion.columns, features)
        if dropped := [name for name in champion.columns if name not in kept]:
            return note("anchor-needs-dropped-columns", columns=dropped)
        return None

    def require(self, champion: Classifier, features: Iterable[str]) -> None:
        if reason := self.objection(champion, features):
            dropped = listed(reason.figures.get("columns", ()), total=reason.figures.get("columns_count", 0))
            why = f"it reads {dropped}, which the new model drops" if dropped else "it is only a file of scores"
            raise InputError(
                f"The {self.name} operator keeps the champion inside the new model, but {why}.",
                "Use the operator auto, rcp or distill for this version.",
            )

    @property
    def in_force(self) -> dict[str, float]:
        """The parameters that this operator uses, by name."""
        return {name: getattr(self, name) for name in self.uses}

    def strengths(self, learner: Any) -> tuple[float, ...]:
        """Return the values of alpha that `auto` tries."""
        return ()

    def settings(self, learner: Any) -> list["Operator"]:
        """Return the variants of this operator that `auto` tries, weakest first."""
        return [replace(self, alpha=alpha) for alpha in self.strengths(learner)]

    def for_chains(self, learner: Any) -> "Operator":
        """Return the operator that a launch's chains use.

        Chains retrain from scratch, so an anchoring operator with no targets of its own is replaced by the paper's.
        """
        return self if self.retargets or not self.anchors else Operator.for_learner(learner)

    def targets(self, anchor: np.ndarray | None, y: np.ndarray, n_classes: int, boundary: float = 0.5) -> np.ndarray:
        """Return the target scores for rows of class `y`. Right, wrong and ε are measured from the `boundary`.

        `anchor` is NaN for a class or a row that it cannot score. Such rows, and the rows of such a class, keep their
        full label, because there is no anchor score to stay close to.
        """
        truth = one_hot(y, n_classes)
        if anchor is None or not self.retargets:
            return truth
        if not np.isnan(anchor.sum()):
            return self.pull(anchor, truth, y, boundary)
        unknown = np.isnan(anchor)
        return np.where(
            unknown[np.arange(len(y)), y, None], truth, self.pull(np.where(unknown, 0.0, anchor), truth, y, boundary)
        )

    def pull(self, anchor: np.ndarray, truth: np.ndarray, y: np.ndarray, boundary: float) -> np.ndarray:
        return self.alpha * anchor + (1 - self.alpha) * truth

    def combine(self, champion: Classifier, fresh: Model, sample: pd.DataFrame) -> Classifier:
        """Return the model to ship, given the champion, the model fitted to `targets` and a sample of training rows."""
        return fresh

    def follow(self, champion: ModelScores, fresh: ModelScores) -> ModelScores:
        """Return the scores that the model from `combine` would give, so settings can be tried without building it."""
        return fresh


class Plain(Operator):
    """An ordinary fit to the labels, which ignores the anchor."""

    name = "none"
    anchors = False
    uses = ()


class Auto(Operator):
    """A placeholder for whichever other operator `Tuner` chooses on the training rows."""

    name = "auto"
    tunes = projects = True
    uses = ()


class Ensemble(Auto):
    """As `auto`, but the result is an ensemble of the champion's members and the plain fit."""

    name = "ensemble"
    projects = False


class Rcp(Operator):
    """The paper's equation 2: pull toward the anchor where it is right, and target ε × the label where it is wrong.

    The paper's labels are ±1. The targets here are on the scale of probabilities, and the regressor gets them signed.
    """

    name = "rcp"
    retargets, wants_classifier = True, False
    uses = ("alpha", "epsilon")

    def check(self, learner: Any) -> None:
        if is_classifier(learner):
            raise InputError(
                f"RCP fits a regressor, and {type(learner).__name__} only classifies.",
                "Use the diplopia operator, or the learner's regressor.",
            )

    def strengths(self, learner: Any) -> tuple[float, ...]:
        return (0.5,)

    def pull(self, anchor: np.ndarray, truth: np.ndarray, y: np.ndarray, boundary: float) -> np.ndarray:
        return _corrected(super().pull(anchor, truth, y, boundary), anchor, truth, y, self.epsilon, boundary)


@dataclass(frozen=True)
class Diplopia(Operator):
    """The counterpart of RCP for a classifier, which is trained on one weighted duplicate of each row per class.

    The targets are those weights, the paper's Λ.
    """

    epsilon: float = 0.25

    name = "diplopia"
    retargets = wants_classifier = True
    uses = ("alpha", "epsilon")
    most_epsilon = 0.5

    def check(self, learner: Any) -> None:
        if not is_classifier(learner):
            raise InputError(
                f"Diplopia fits a classifier, and {type(learner).__name__} is not one.",
                "Use the rcp operator, or the learner's classifier.",
            )
        super().check(learner)

    def pull(self, anchor: np.ndarray, truth: np.ndarray, y: np.ndarray, boundary: float) -> np.ndarray:
        anchor = normalized(anchor)
        return _corrected(super().pull(anchor, truth, y, boundary), anchor, truth, y, 2 * self.epsilon, boundary)


class Distill(Operator):
    """Distillation: pull every row's target toward the anchor, whether the anchor is right or wrong."""

    name = "distill"
    retargets = True

    def strengths(self, learner: Any) -> tuple[float, ...]:
        return (0.5,) if is_classifier(learner) else (0.25, 0.5, 0.7)  # duplicate rows double a classifier's cost


@dataclass(frozen=True)
class Carry(Operator):
    """Carry-over: a blend that scores α × the champion's score + (1 − α) × a plain fit's score."""

    alpha: float = 0.6

    name = "carry"
    keeps_champion = True

    def strengths(self, learner: Any) -> tuple[float, ...]:
        return (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)

    def combine(self, champion: Classifier, fresh: Model, sample: pd.DataFrame) -> Classifier:
        if isinstance(champion, Banded):  # its members must count toward the same size limit
            return banded(champion, fresh, self.alpha, 0.0, sample)
        return carry_over(champion, fresh, self.alpha)

    def follow(self, champion: ModelScores, fresh: ModelScores) -> ModelScores:
        raw, probabilities = blend_scores([champion.raw, fresh.raw], [self.alpha, 1 - self.alpha]), fresh.probabilities
        if champion.probabilities is None or probabilities is None:
            return ModelScores(raw, probabilities)
        mean = champion.deadband_state.after(probabilities, self.alpha, 0.0)
        return ModelScores(raw, mean.probabilities) if champion.target is None else ModelScores.from_deadband(mean)


@dataclass(frozen=True)
class Deadband(Operator):
    """The champion's probability, moved only as far as it takes to stay within `band` of a carry-over's."""

    alpha: float = 0.4
    band: float = 0.3

    name = "deadband"
    keeps_champion = True
    uses = ("alpha", "band")

    def __str__(self) -> str:
        return f"deadband of {self.band:g}" + (f" around a carry of {self.alpha:g}" if self.alpha else "")

    def settings(self, learner: Any) -> list[Operator]:
        rungs = ((0.1, 0.08), (0.2, 0.15), (0.3, 0.22), (0.4, 0.3), (0.5, 0.45), (0.6, 0.7), (0.7, 1.1))
        return [replace(self, alpha=alpha, band=band) for alpha, band in rungs]

    def combine(self, champion: Classifier, fresh: Model, sample: pd.DataFrame) -> Classifier:
        return banded(champion, fresh, self.alpha, self.band, sample)

    def follow(self, champion: ModelScores, fresh: ModelScores) -> ModelScores:
        return ModelScores.from_deadband(
            champion.deadband_state.after(fresh.deadband_state.probabilities, self.alpha, self.band)
        )


@dataclass(frozen=True)
class Projected(Operator):
    """A deadband whose scores are then projected onto one model of the learner's own kind. See `method.tracking`."""

    alpha: float = 0.4
    band: float = 0.38
    cutoff: float | None = None  # the owner's, as a probability of the second of two classes
    edges: tuple[float, ...] = ()  # of the owner's risk grades, on the same scale

    name = "projected"
    keeps_champion = projects = True
    uses = ("alpha", "band")

    def __str__(self) -> str:
        return f"projected deadband of {self.band:g}" + (f" with a carry of {self.alpha:g}" if self.alpha else "")

    def objection(self, champion: Classifier, features: Iterable[str]) -> Finding | None:
        """The champion is not needed when serving, so it may read columns that are dropped."""
        return super().objection(champion, champion.columns)

    def settings(self, learner: Any) -> list[Operator]:
        rungs = ((0.1, 0.08), (0.2, 0.16), (0.3, 0.27), (0.4, 0.38), (0.5, 0.48), (0.6, 0.65), (0.7, 1.0))
        return [replace(self, alpha=alpha, band=band) for alpha, band in rungs]

    def follow(self, champion: ModelScores, fresh: ModelScores, recent: np.ndarray | None = None) -> ModelScores:
        now = fresh.deadband_state.probabilities
        wanted = followed(champion.completed_by(now), now, self.alpha, self.band, self.cutoff, recent, self.edges)
        return ModelScores(wanted, wanted)


OPERATORS: dict[str, type[Operator]] = {
    kind.name: kind for kind in (Plain, Auto, Rcp, Diplopia, Distill, Carry, Deadband, Projected, Ensemble)
}


def operator_class(name: str) -> type[Operator]:
    if name not in OPERATORS:
        raise InputError(f'There is no operator "{name}".', f"Use one of {', '.join(OPERATORS)}.")
    return OPERATORS[name]


PLAIN = Plain(alpha=0.0)


def _corrected(
    pulled: np.ndarray, anchor: np.ndarray, truth: np.ndarray, y: np.ndarray, confidence: float, boundary: float
) -> np.ndarray:
    wrong = _wrong_rows(anchor, y, boundary)
    undecided = _undecided(anchor[wrong], y[wrong]) if truth.shape[1] > 2 else np.array([1 - boundary, boundary])
    pulled[wrong] = confidence * truth.take(wrong, axis=0) + (1 - confidence) * undecided
    return pulled


def _wrong_rows(anchor: np.ndarray, y: np.ndarray, boundary: float) -> np.ndarray:
    """Return the rows where the anchor ranks another class above the true one. Ties are right, as in the paper."""
    if anchor.shape[1] == 2:
        lead = anchor[:, 1] - anchor[:, 0] - (2 * boundary - 1)
        return np.flatnonzero(((lead > 0) != (y > 0)) & (lead != 0))
    return np.flatnonzero(anchor[np.arange(len(y)), y] < anchor.max(axis=1))


def _undecided(anchor: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return scores that give half the probability to the true class and half to the other classes.

    The other classes share their half in the anchor's proportions. Spreading it evenly over many classes would flatten
    a classifier's probabilities, and so add churn.
    """
    rows = np.arange(len(y))
    other_classes = normalized(anchor)
    other_classes[rows, y] = 0
    probabilities = other_classes / other_classes.sum(axis=1, keepdims=True) / 2
    probabilities[rows, y] = 0.5
    return probabilities
