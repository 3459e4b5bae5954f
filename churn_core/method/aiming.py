"""The second step of a build: choose the anchor and the operator, which together define the target scores."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NoReturn

import numpy as np
import pandas as pd

from churn_core.errors import InputError
from churn_core.findings import note
from churn_core.learners import adapter_for
from churn_core.learners.nesting import final_step, parts_of
from churn_core.method.calibration import CalibrationFitter
from churn_core.method.chain import Consensus
from churn_core.method.chain_mean import ChainMean
from churn_core.method.drift import drifts
from churn_core.method.forecast import forecast
from churn_core.method.fresh_fit import FreshFit, calibration_fitter_for
from churn_core.method.model_scores import AnchorScores, LazyScores, ModelScores
from churn_core.method.operators import Operator, Projected
from churn_core.method.projectors import projector_for
from churn_core.method.projectors.base import Projector
from churn_core.method.recipe import Recipe
from churn_core.method.sample import Sample, usable_sample
from churn_core.method.steps import Steps
from churn_core.method.tuning import Choice, Tuner
from churn_core.models.anchors import as_anchor, boundary_for
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import Cutoff, DecisionRule
from churn_core.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Aim:
    """The anchor that the new model should stay close to, and the operator that keeps it close."""

    fresh: FreshFit
    operator: Operator
    chains: Consensus  # a launch's chains; empty for a retrain
    anchor: AnchorScores | None = None  # on the training rows; None for a plain fit
    champion: Classifier | None = None  # on the operators' scale, and at this run's cut-off
    choice: Choice | None = None  # set if auto chose the operator
    metrics: dict[str, float] = field(default_factory=dict)  # of a launch's chains, such as their forecast
    projector: Projector | None = None  # set if the result, or the chains' mean, can be made one model
    sample: Sample | None = None  # the rows of that projection
    chain_mean: ChainMean | None = None  # a retrain's chains on that sample
    aims_at_chains: bool = False  # whether their mean is the fresh fit


def aim_at_champion(
    fresh: FreshFit,
    dataset: Dataset,
    champion: Classifier,
    unseen: np.ndarray | None,
    watch: Dataset | None,
    recipe: Recipe,
    steps: Steps,
) -> Aim:
    """Score the training rows with the champion, let auto choose its operator, and run any chains to aim at."""
    operator, choice, frame = recipe.operator, None, dataset.view(champion.takes_raw)
    operator.require(champion, dataset.features)
    champion = as_anchor(champion, frame, dataset.classes[dataset.codes])
    kept_cutoff = None if fresh.policy.departs_from(champion.cutoff) else champion.cutoff
    champion = fresh.policy.applied_to(champion, frame)
    fresh = fresh.at_boundary(boundary_for(champion, fresh.data.classes))
    if recipe.projects or recipe.averages_chains:
        fresh = fresh.with_plain(recipe.seed, steps)
    projector = _projector(fresh, recipe)
    projected, tuner = (_at_cutoff(Projected(), champion, fresh) if projector and recipe.projects else None), None
    score = partial(_scores, champion, fresh.fitter, kept_cutoff, projected is not None)
    anchor = LazyScores(score, frame, kept_cutoff)
    averages = bool(projector and projector.gains_from_chains and recipe.averages_chains)
    if operator.tunes:
        steady = projector.plain if projector and projector.fits_steadily else None
        drift = bool(steady and drifts(steady, fresh.fitter, dataset, recipe, steps))
        tuner = Tuner(fresh.data, champion, anchor, fresh.fitter, recipe, projected, unseen, averages, drift)
        choice = tuner.choose(steps.validate(tuner.fits, recipe.workers))
        operator = choice.operator
    elif isinstance(operator, Projected):
        operator = _at_cutoff(operator, champion, fresh) if projector else _refuse_projection(fresh)
    if operator.keeps_champion:
        fresh = fresh.with_plain(recipe.seed, steps)
    if recipe.policy or operator.band or projector:
        fresh = fresh.with_calibrated_plain()
    aim = Aim(fresh, operator, Consensus(recipe.first_only), anchor, champion, choice, projector=projector)
    if not (projector and (isinstance(operator, Projected) or (averages and operator.band))):
        return aim
    sample = usable_sample(dataset, fresh.data, recipe.seed, projector, champion)
    if not averages:
        return replace(aim, sample=sample)
    mean = ChainMean.run(fresh.data, sample, watch or dataset.rows(np.arange(0)), recipe, steps)
    worse = tuner and tuner.folds and mean.is_worse(fresh.data, sample, fresh.fitter.plain, *tuner.plain_out_of_fold)
    return replace(aim, sample=sample, chain_mean=mean, aims_at_chains=not worse)


def _scores(
    champion: Classifier, fitter: CalibrationFitter, cutoff: Cutoff | None, projects: bool, frame: pd.DataFrame
) -> ModelScores:
    scores = ModelScores.of(champion, frame, fitter.data.classes, cutoff)
    return fitter.comparable(champion, scores) if projects else scores


def _projector(fresh: FreshFit, recipe: Recipe) -> Projector | None:
    """Return the learner's projector, if this run has a use for one: for what ships, or for the chains' mean."""
    projector = projector_for(fresh.plain) if fresh.plain and (recipe.projects or recipe.averages_chains) else None
    return projector if projector and (recipe.projects or projector.gains_from_chains) else None


def _at_cutoff(operator: Projected, champion: Classifier, fresh: FreshFit) -> Projected:
    cutoff = champion.cutoff if len(fresh.data.classes) == 2 else None
    boundary = DecisionRule(cutoff=cutoff).boundary(fresh.data.classes) if cutoff else None
    return replace(operator, cutoff=boundary, edges=fresh.policy.grade_edges(fresh.data.classes))


def _refuse_projection(fresh: FreshFit) -> NoReturn:
    raise InputError(
        f"The projected operator makes one model of the learner's own kind, and cannot for "
        f"{type(final_step(fresh.data.learner)[1]).__name__}.",
        "Use the operator auto, which keeps an ensemble for such a learner.",
    )


def aim_at_chains(fresh: FreshFit, dataset: Dataset, watch: Dataset | None, recipe: Recipe, steps: Steps) -> Aim:
    """Run a launch's chains, whose last models become the anchor. With no chains there is no anchor."""
    if fresh.policy.has_cutoff:
        fresh = fresh.at_boundary(fresh.fitter.plain.boundary(fresh.data.classes))
    if recipe.policy or recipe.operator.band:
        fresh = fresh.with_calibrated_plain()
    chains = Consensus(recipe.first_only)
    if not recipe.chains:
        return Aim(fresh, recipe.operator, chains)
    if len(fresh.data.classes) > 2 and _launches_plain(recipe):
        return Aim(replace(fresh, notes=(*fresh.notes, note("launched-without-chains"))), recipe.operator, chains)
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


def _launches_plain(recipe: Recipe) -> bool:
    """Say whether a launch of many classes skips its chains: a booster's does, unless the paper's was asked for."""
    if recipe.first_only or not (recipe.operator_is_default or recipe.projects or recipe.operator.tunes):
        return False
    return any(adapter_for(part).boosts for part in parts_of(final_step(recipe.learner)[1]))
