"""Fit a model's decision rule: its cut-off, and a calibrator that keeps probabilities comparable across versions.

A learner that has probabilities sets the scale, so its owner's choices, such as class weights, are kept. Any other
learner is calibrated on the labels. Without a cut-off, calibration changes no prediction.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.base import is_classifier

from churn_core.method.calibrator_fit import fit_calibrator
from churn_core.method.folds import Fit
from churn_core.method.model_scores import AnchorScores, ModelScores
from churn_core.method.operators import PLAIN, Operator
from churn_core.method.policy import Policy
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import Calibrator, Cutoff, DecisionRule
from churn_core.runtime.ensembles import Banded
from churn_core.runtime.names import class_codes
from churn_core.runtime.predictors import RegressorPredictor
from churn_core.runtime.scores import normalized
from churn_core.tables.thresholds import threshold_for

FOLDS, FOLD_ROWS = 4, 10_000
MOST_HELD = 0.15  # the share of the rows that merged folds may hold out
FEWEST_ROWS = 50
# Out-of-fold rows outside the commonest class: how many to aim for, and how many are enough to reuse existing fits.
WANTED_ROWS, ENOUGH_ROWS = 500, 100
BLEND_ROWS = 5_000
MOST_NUDGE = 0.15  # in log-odds
RECENT_SHARE, RECENT_ROWS, UNSEEN_ROWS = 0.25, 1_000, 200


class CalibrationFitter:
    """Fits decision rules to out-of-fold scores of the training rows. `run` executes the fits of the folds."""

    def __init__(self, data: TrainingSet, policy: Policy, seed: int, run: Callable[[list[Fit]], list[np.ndarray]]):
        self.data, self.policy, self.seed, self.run = data, policy, seed, run
        self.own_scale = data.gives_probabilities
        self._reused_folds: list[np.ndarray] = []
        self._scored: dict[Operator, np.ndarray] = {}

    def at(self, boundary: float) -> "CalibrationFitter":
        """Return a copy that keeps the fits so far, for operators that see the cut-off at the raw score `boundary`."""
        moved = copy(self)
        moved.data = replace(self.data, boundary=boundary)
        return moved

    def reuse(self, folds: list[np.ndarray], scored: dict[Operator, np.ndarray]) -> None:
        """Reuse out-of-fold scores that were computed elsewhere, to save fits.

        They are ignored if a cut-off would depend on them, if the rows have groups (which the folds may split), or if
        too few of them are outside the commonest class.
        """
        counts = np.bincount(self.data.y[np.concatenate(folds)])
        if not self.policy.has_cutoff and self.data.groups is None and counts.sum() - counts.max() >= ENOUGH_ROWS:
            self._reused_folds, self._scored = folds, scored

    @cached_property
    def _folds(self) -> list[np.ndarray]:
        """The held-out rows of each fold, stratified by class or made of whole groups.

        One row of every class is never held out, so that each fit sees all classes.
        """
        data, rows = self.data, len(self.data.y)
        if self._reused_folds or (rows < FEWEST_ROWS and not self.policy.has_cutoff):
            return self._reused_folds
        unit = np.empty(rows, np.intp)
        unit[data.canonical_order[np.argsort(data.y[data.canonical_order], kind="stable")]] = np.arange(rows)
        if data.groups is not None and data.groups.max() >= FOLDS * len(data.classes):
            unit = data.groups
        count = max(FOLDS, rows // FOLD_ROWS)
        fold = np.where(np.isin(unit, unit[data.class_members]), -1, unit % count)
        minority_per_fold = (rows - np.bincount(data.y).max()) / count
        wanted = FOLDS if self.policy.has_cutoff else min(FOLDS, int(np.ceil(WANTED_ROWS / minority_per_fold)))
        # Where that leaves a fit nearly all the rows, it holds out several folds at once.
        fold = np.where(fold < wanted, fold, -1) // max(1, int(MOST_HELD * count))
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
        of_probabilities = is_classifier(self.data.learner) and np.abs(scores - 0.5).max(initial=0) <= 0.5 + 1e-6
        weights = weights * len(rows) / (weights.sum() or 1)
        return fit_calibrator(
            scores, probabilities, weights, of_probabilities=of_probabilities, keep_classes=not self.policy.has_cutoff
        )

    @cached_property
    def plain(self) -> DecisionRule:
        """The decision rule of the plain fit, which is trained on the labels alone."""
        calibrator = None if self.own_scale else self.calibrator(self._plain_scores, self._labels, self._held)
        return DecisionRule(calibrator, self._cutoff(calibrator, lambda: self._plain_scores))

    def of_plain(self, scores: np.ndarray) -> ModelScores:
        """Return a plain fit's raw `scores` together with their calibrated probabilities."""
        return ModelScores(scores, self.plain.probabilities(scores))

    def comparable(self, champion: Classifier, scores: ModelScores) -> ModelScores:
        """Give a regressor that was never calibrated the plain fit's calibration, so that their log-odds compare."""
        regresses = isinstance(getattr(champion, "predictor", None), RegressorPredictor)
        uncalibrated = (regresses and not champion.rule.calibrator) or getattr(champion, "output", None) == "scores"
        calibrator = self.plain.calibrator if uncalibrated and not np.isnan(scores.raw).any() else None
        if calibrator is None or calibrator.of_probabilities:
            return scores
        return replace(scores, probabilities=calibrator.probabilities(scores.raw))

    def retargeted(self, operator: Operator, anchor: AnchorScores) -> DecisionRule:
        """Return the decision rule of a model fitted to an operator's targets, which shrink its scores.

        The calibrator's target probabilities are pulled toward the anchor's by the same α as in the fit.
        """
        scores, held_anchor = self._cross_fitted(operator, anchor.raw), anchor.on(self._held)
        probabilities = normalized(self._plain_scores) if self.own_scale else self._labels
        if (own := held_anchor.probabilities) is not None:
            known = np.isclose(own.sum(axis=1, keepdims=True), 1) & ~np.isnan(held_anchor.raw).any(axis=1)[:, None]
            probabilities = np.where(known, operator.alpha * own + (1 - operator.alpha) * probabilities, probabilities)
        calibrator = self.calibrator(scores, probabilities, self._held)
        return DecisionRule(calibrator, self._cutoff(calibrator, lambda: scores, anchor.cutoff))

    def _blend_calibrator(
        self, operator: Operator, champion: AnchorScores, plain: Classifier, blend: Classifier, frame: pd.DataFrame
    ) -> Calibrator | None:
        """Fit a calibrator that maps a blend's scores to the blend of its members' probabilities.

        It needs no labels, so the rows need not be held out. Return None if the blend needs no calibrator.
        """
        rows = self.data.canonical_order[:: 1 + len(frame) // BLEND_ROWS]
        if isinstance(blend, Banded) or (self.plain.calibrator is None and champion.on(rows).is_uncalibrated):
            return None
        probabilities = operator.follow(
            champion.on(rows), self.of_plain(plain.raw_scores(frame.iloc[rows]))
        ).probabilities
        assert probabilities is not None
        return self.matching(blend.raw_scores(frame.iloc[rows]), probabilities, rows)

    def matching(self, scores: np.ndarray, probabilities: np.ndarray, rows: np.ndarray) -> Calibrator:
        """Fit the calibrator that turns raw scores into these probabilities, and flags as many rows as they do."""
        calibrator = self.calibrator(scores, probabilities, rows)
        if self.policy.threshold is None:
            return calibrator
        # The piecewise-linear calibrator only approximates them. At the cut-off, its error can flip rows.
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
        champion: AnchorScores,
        plain: Classifier,
        blend: Classifier,
        frame: pd.DataFrame,
        unseen: np.ndarray | None,
    ) -> DecisionRule:
        """Return the decision rule of a model that contains the champion.

        `unseen` masks the rows that the champion did not train on.
        """
        calibrator = (
            self.plain.calibrator if blend is plain else self._blend_calibrator(operator, champion, plain, blend, frame)
        )
        return DecisionRule(calibrator, self.cutoff_with(operator, champion, unseen, calibrator, blend is plain))

    def cutoff_with(
        self,
        operator: Operator,
        champion: AnchorScores,
        unseen: np.ndarray | None,
        calibrator: Calibrator | None = None,
        is_plain: bool = False,
    ) -> Cutoff | None:
        """Return the cut-off of a model that follows the champion by this operator, and has this calibrator."""
        # The champion is too sure of rows that it trained on. Without others, the plain fit stands in for the blend.
        if not self.policy.flag_rate or unseen is None or (fresh := unseen[self._held]).sum() < UNSEEN_ROWS:
            return self._cutoff(self.plain.calibrator, lambda: self._plain_scores, champion.cutoff)
        scores = operator.follow(champion.on(self._held), self.of_plain(self._plain_scores)).raw[fresh]
        scores, near = self._plain_scores[fresh] if is_plain else scores, champion.cutoff or self.plain.cutoff
        return self.policy.cutoff(DecisionRule(calibrator).probabilities(scores), self.data.classes, near)

    def _cutoff(
        self, calibrator: Calibrator | None, scores: Callable[[], np.ndarray], near: Cutoff | None = None
    ) -> Cutoff | None:
        """Return the policy's cut-off. A flag rate is met on out-of-fold scores, of the newest rows if times exist."""
        probabilities = DecisionRule(calibrator).probabilities(scores()) if self.policy.flag_rate else np.empty((0, 2))
        if self.policy.flag_rate and self.data.times is not None:
            newest = max(RECENT_ROWS, int(RECENT_SHARE * len(probabilities)))
            probabilities = probabilities[self.data.oldest_first(self._held)[-newest:]]
        return self.policy.cutoff(probabilities, self.data.classes, near)
