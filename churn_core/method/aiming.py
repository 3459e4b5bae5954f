"""The second step of a build: choose the anchor and the operator, which together define the target scores."""

from dataclasses import dataclass, field, replace

import numpy as np

from churn_core.method.chain import Consensus
from churn_core.method.forecast import forecast
from churn_core.method.fresh_fit import FreshFit, calibration_fitter_for
from churn_core.method.model_scores import ModelScores
from churn_core.method.operators import Operator
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.method.tuning import Choice, Tuner
from churn_core.models.anchors import as_anchor, boundary_for
from churn_core.runtime.classifier import Classifier
from churn_core.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Aim:
    """The anchor that the new model should stay close to, and the operator that keeps it close."""

    fresh: FreshFit
    operator: Operator
    chains: Consensus  # a launch's chains; empty for a retrain
    anchor: ModelScores | None = None  # on the training rows; None for a plain fit
    champion: Classifier | None = None  # on the operators' scale, and at this run's cut-off
    choice: Choice | None = None  # set if auto chose the operator
    metrics: dict[str, float] = field(default_factory=dict)  # what a launch's chains forecast


def aim_at_champion(
    fresh: FreshFit, dataset: Dataset, champion: Classifier, unseen: np.ndarray | None, recipe: Recipe, steps: Steps
) -> Aim:
    """Score the training rows with the champion, and let auto choose its operator."""
    operator, choice, frame = recipe.operator, None, dataset.view(champion.takes_raw)
    operator.require(champion, dataset.features)
    champion = as_anchor(champion, frame, dataset.classes[dataset.codes])
    kept_cutoff = None if fresh.policy.departs_from(champion.cutoff) else champion.cutoff
    champion = fresh.policy.applied_to(champion, frame)
    anchor = ModelScores.of(champion, frame, fresh.data.classes, kept_cutoff)
    fresh = fresh.at_boundary(boundary_for(champion, fresh.data.classes))
    if operator.tunes:
        tuner = Tuner(
            fresh.data,
            champion,
            anchor,
            fresh.fitter,
            unseen=unseen,
            max_churn=recipe.max_churn,
            slack=recipe.slack,
        )
        choice = tuner.choose(steps.validate(tuner.fits, recipe.workers))
        operator = choice.operator
    if operator.keeps_champion and not fresh.plain:
        fresh = replace(fresh, plain=steps.fit_plain(fresh.data, recipe.seed))
    if recipe.policy or operator.band:
        fresh = fresh.with_calibrated_plain()
    return Aim(fresh, operator, Consensus(recipe.first_only), anchor, champion, choice)


def aim_at_chains(fresh: FreshFit, watch: Dataset | None, recipe: Recipe, steps: Steps) -> Aim:
    """Run a launch's chains, whose last models become the anchor. With no chains there is no anchor."""
    if fresh.policy.has_cutoff:
        fresh = fresh.at_boundary(fresh.fitter.plain.boundary(fresh.data.classes))
    if recipe.policy or recipe.operator.band:
        fresh = fresh.with_calibrated_plain()
    chains = Consensus(recipe.first_only)
    if not recipe.chains:
        return Aim(fresh, recipe.operator, chains)
    if not fresh.policy.flag_rate and (repeated := fresh.data.with_counts_as_rows()) is not fresh.data:
        fresh = replace(fresh, fitter=calibration_fitter_for(repeated, fresh.policy, recipe, steps))
    data, plain = fresh.data, fresh.plain
    watched = data.watched_on(watch) if watch else data
    chains.collect(steps.run_chains(watched, recipe, steps.perturb(watched, recipe), None, bool(plain)))
    metrics = (
        forecast(chains.rehearsals, data.decide(plain.predictor.raw_scores((watched.probe or data).X))) if plain else {}
    )
    if chains.scores is None:
        return Aim(fresh, recipe.operator, chains, metrics=metrics)
    return Aim(fresh, recipe.chain_operator, chains, ModelScores(chains.scores), metrics=metrics)
