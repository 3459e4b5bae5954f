"""The first step of a build: fit the learner to the labels alone, as its owner would."""

import time
from dataclasses import dataclass, replace
from functools import partial

from churn_core.findings import Finding, note
from churn_core.method.calibration import CalibrationFitter
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.method.training_set import TrainingSet
from churn_core.method.workers import announce_retrain
from churn_core.runtime.model import Model
from churn_core.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class FreshFit:
    """The encoded training set with its calibration fitter, and the plain fit if one has been made."""

    fitter: CalibrationFitter
    plain: Model | None
    notes: tuple[Finding, ...]  # on how the learner was treated

    @property
    def data(self) -> TrainingSet:
        return self.fitter.data

    @property
    def policy(self) -> Policy:
        return self.fitter.policy

    def at_boundary(self, boundary: float) -> "FreshFit":
        """Return a copy for operators that see the cut-off at this raw score."""
        return replace(self, fitter=self.fitter.at(boundary))

    def with_plain(self, seed: int, steps: Steps) -> "FreshFit":
        return self if self.plain else replace(self, plain=steps.fit_plain(self.data, seed))

    def with_calibrated_plain(self) -> "FreshFit":
        return replace(self, plain=replace(self.plain, rule=self.fitter.plain)) if self.plain else self


def fit(
    dataset: Dataset, recipe: Recipe, control: Model | bool, steps: Steps, earlier: TrainingSet | None = None
) -> FreshFit:
    """Encode the table, and make the plain fit now if `control` is True. Otherwise it waits until it is needed."""
    started, data = time.perf_counter(), steps.encode(dataset, recipe, earlier)
    plain = steps.fit_plain(data, recipe.seed) if control is True else control or None
    if data.sample is None:  # a cluster's fits are few, and each is announced
        announce_retrain(time.perf_counter() - started, recipe)
    policy, notes = _with_learners_cutoff(recipe, data)
    return FreshFit(calibration_fitter_for(data, policy, recipe, steps), plain, (*data.notes, *notes))


def calibration_fitter_for(data: TrainingSet, policy: Policy, recipe: Recipe, steps: Steps) -> CalibrationFitter:
    return CalibrationFitter(data, policy, recipe.seed, partial(steps.cross_fit, workers=recipe.workers))


def _with_learners_cutoff(recipe: Recipe, data: TrainingSet) -> tuple[Policy, list[Finding]]:
    """Return the policy with the learner's built-in cut-off, unless the run's cut-off takes precedence, and notes."""
    policy = recipe.policy or Policy()
    if not (recipe.policy and (recipe.own_cutoff_wins or not policy.has_cutoff) and (own := data.own_cutoff)):
        return policy, []
    own = own if policy.positive is None else own.on(policy.positive)
    notes = (
        []
        if own.threshold == policy.threshold
        else [note("learners-cutoff", threshold=own.threshold, label=own.positive)]
    )
    return replace(policy, positive=own.positive, threshold=own.threshold, flag_rate=None), notes
