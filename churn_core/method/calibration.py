"""Give a fitted model its readout: probabilities on a scale that lasts from version to version, and its cut-off.

A learner that has probabilities sets the scale, so what its owner chose, such as class weights, stays. Any other is
calibrated on the labels. Without a cut-off, calibration changes no prediction.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import is_classifier

from churn_core.learners.nesting import has_probabilities
from churn_core.method.calibrator_fit import fit_calibrator
from churn_core.method.folds import Fit
from churn_core.method.model_scores import ModelScores
from churn_core.method.operators import PLAIN, Operator
from churn_core.method.policy import Policy
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import Calibrator, Cutoff, DecisionRule
from churn_core.runtime.ensembles import Banded
from churn_core.runtime.names import class_codes
from churn_core.runtime.scores import to_probabilities
from churn_core.tables.ranks import threshold_for

FOLDS, FOLD_ROWS = 4, 10_000
FEWEST_ROWS = 50
# Of scored rows outside the commonest class: those that it asks for, and that it makes do with if they are at hand.
WANTED_ROWS, ENOUGH_ROWS = 500, 100
BLEND_ROWS = 5_000
MOST_NUDGE = 0.15  # in log-odds
RECENT_SHARE, RECENT_ROWS, UNSEEN_ROWS = 0.25, 1_000, 200


class CalibrationFitter:
    """Works from cross-fitted scores of training rows. `run` does the fits."""

    def __init__(self, data: TrainingSet, policy: Policy, seed: int, run: Callable[[list[Fit]], list[np.ndarray]]):
        self.data, self.policy, self.seed, self.run = data, policy, seed, run
        self.own_scale = has_probabilities(data.learner)
        self._offered: list[np.ndarray] = []
        self._scored: dict[Operator, np.ndarray] = {}

    def at(self, boundary: float) -> "CalibrationFitter":
        """With its fits so far, for operators that see the cut-off at this raw score."""
        moved = copy(self)
        moved.data = replace(self.data, boundary=boundary)
        return moved

    def offer(self, folds: list[np.ndarray], scored: dict[Operator, np.ndarray]) -> None:
        """Fits that were made anyway save its own, unless a cut-off depends on them or they part a group."""
        counts = np.bincount(self.data.y[np.concatenate(folds)])
        if not self.policy.cuts and self.data.groups is None and counts.sum() - counts.max() >= ENOUGH_ROWS:
            self._offered, self._scored = folds, scored

    @cached_property
    def _folds(self) -> list[np.ndarray]:
        """Each has its share of every class, or else whole groups, and leaves a row of every class to fit."""
        data, rows = self.data, len(self.data.y)
        if self._offered or (rows < FEWEST_ROWS and not self.policy.cuts):
            return self._offered
        unit = np.empty(rows, np.intp)
        unit[data.canonical_order[np.argsort(data.y[data.canonical_order], kind="stable")]] = np.arange(rows)
        if data.groups is not None and data.groups.max() >= FOLDS * len(data.classes):
            unit = data.groups
        count = max(FOLDS, rows // FOLD_ROWS)
        fold = np.where(np.isin(unit, unit[data.class_members]), -1, unit % count)
        telling = (rows - np.bincount(data.y).max()) / count
        wanted = FOLDS if self.policy.cuts else min(FOLDS, int(np.ceil(WANTED_ROWS / telling)))
        return [held for number in range(wanted) if len(held := np.flatnonzero(fold == number))]

    @cached_property
    def _held(self) -> np.ndarray:
        return np.concatenate([np.empty(0, np.intp), *self._folds])

    def _cross_fitted(self, operator: Operator, anchor: np.ndarray | None) -> np.ndarray:
        if operator in self._scored:
            return self._scored[operator]
        numbered = enumerate(self._folds, start=1)
        fits = [
            Fit(f"{operator}-calibration-{n}", self.data, operator, anchor, held, self.seed) for n, held in numbered
        ]
        return np.vstack([np.empty((0, len(self.data.classes))), *self.run(fits)])

    @cached_property
    def _plain_scores(self) -> np.ndarray:
        return self._cross_fitted(PLAIN, None)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.eye(len(self.data.classes))[self.data.y[self._held]]

    def calibrator(self, scores: np.ndarray, probabilities: np.ndarray, rows: np.ndarray) -> Calibrator:
        weights = np.ones(len(rows)) if self.data.weights is None else self.data.weights[rows]
        of_probabilities = is_classifier(self.data.learner) and np.abs(scores).max(initial=0) <= 1 + 1e-6
        weights = weights * len(rows) / (weights.sum() or 1)
        return fit_calibrator(
            scores, probabilities, weights, of_probabilities=of_probabilities, keep_classes=not self.policy.cuts
        )

    @cached_property
    def plain(self) -> DecisionRule:
        """That of a fit to the labels."""
        calibrator = None if self.own_scale else self.calibrator(self._plain_scores, self._labels, self._held)
        return DecisionRule(calibrator, self._cutoff(calibrator, lambda: self._plain_scores))

    def of_plain(self, scores: np.ndarray) -> ModelScores:
        """A fit to the labels that gave these scores, with its probabilities."""
        return ModelScores(scores, self.plain.probabilities(scores))

    def retargeted(self, operator: Operator, anchor: ModelScores) -> DecisionRule:
        """That of a fit to an operator's targets, which shrink its scores. It is anchored as the fit was."""
        scores, anchor_there = self._cross_fitted(operator, anchor.raw), anchor.on(self._held)
        probabilities = to_probabilities(self._plain_scores) if self.own_scale else self._labels
        if (own := anchor_there.probabilities) is not None:
            known = np.isclose(own.sum(axis=1, keepdims=True), 1) & ~np.isnan(anchor_there.raw).any(axis=1)[:, None]
            probabilities = np.where(known, operator.alpha * own + (1 - operator.alpha) * probabilities, probabilities)
        calibrator = self.calibrator(scores, probabilities, self._held)
        return DecisionRule(calibrator, self._cutoff(calibrator, lambda: scores, anchor.cutoff))

    def _blend_calibrator(
        self, operator: Operator, champion: ModelScores, plain: Classifier, blend: Classifier, frame: pd.DataFrame
    ) -> Calibrator | None:
        """Makes a blend's scores give the blend of its members' probabilities. It needs no labels, so any rows do."""
        rows = self.data.canonical_order[:: 1 + len(frame) // BLEND_ROWS]
        if isinstance(blend, Banded) or (self.plain.calibrator is None and champion.on(rows).is_uncalibrated):
            return None
        probabilities = operator.follow(
            champion.on(rows), self.of_plain(plain.raw_scores(frame.iloc[rows]))
        ).probabilities
        assert probabilities is not None
        calibrator = self.calibrator(scores := blend.raw_scores(frame.iloc[rows]), probabilities, rows)
        if self.policy.threshold is None:
            return calibrator
        # A few pieces only approximate the members' mean. At the cut-off, that error alone would flip rows.
        column = class_codes([self.policy.positive], self.data.classes)[0]
        if not 0 < (flagged := float(np.mean(probabilities[:, column] >= self.policy.threshold))) < 1:
            return calibrator
        error = logit(self.policy.threshold) - logit(
            threshold_for(calibrator.probabilities(scores)[:, column], flagged)
        )
        return replace(
            calibrator, values=calibrator.values + np.clip(error if column else -error, -MOST_NUDGE, MOST_NUDGE)
        )

    def blended(
        self,
        operator: Operator,
        champion: ModelScores,
        plain: Classifier,
        blend: Classifier,
        frame: pd.DataFrame,
        unseen: np.ndarray | None,
    ) -> DecisionRule:
        """That of a model that keeps the champion. `unseen` masks the rows that the champion did not train on."""
        calibrator = (
            self.plain.calibrator if blend is plain else self._blend_calibrator(operator, champion, plain, blend, frame)
        )
        # The champion is too sure of rows that it trained on. Without others, the plain fit stands in for the blend.
        if not self.policy.flag_rate or unseen is None or (fresh := unseen[self._held]).sum() < UNSEEN_ROWS:
            return DecisionRule(
                calibrator, self._cutoff(self.plain.calibrator, lambda: self._plain_scores, champion.cutoff)
            )
        scores = operator.follow(champion.on(self._held), self.of_plain(self._plain_scores)).raw[fresh]
        scores, near = self._plain_scores[fresh] if blend is plain else scores, champion.cutoff or self.plain.cutoff
        return DecisionRule(
            calibrator, self.policy.cutoff(DecisionRule(calibrator).probabilities(scores), self.data.classes, near)
        )

    def _cutoff(
        self, calibrator: Calibrator | None, scores: Callable[[], np.ndarray], near: Cutoff | None = None
    ) -> Cutoff | None:
        """A flag rate is met on cross-fitted scores: those of the newest rows, where they have times."""
        probabilities = DecisionRule(calibrator).probabilities(scores()) if self.policy.flag_rate else np.empty((0, 2))
        if self.policy.flag_rate and self.data.times is not None:
            newest = max(RECENT_ROWS, int(RECENT_SHARE * len(probabilities)))
            probabilities = probabilities[np.argsort(self.data.times[self._held])[-newest:]]
        return self.policy.cutoff(probabilities, self.data.classes, near)
