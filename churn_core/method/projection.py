"""The third step of a build: make a model that gives the target scores, and calibrate it."""

from dataclasses import replace

import numpy as np

from churn_core.method.aiming import Aim
from churn_core.method.calibration import CalibrationFitter
from churn_core.method.model_scores import ModelScores
from churn_core.method.operators import Projected
from churn_core.method.projectors import projector_for
from churn_core.method.projectors.base import Goal, Projector
from churn_core.method.recipe import Recipe
from churn_core.method.sample import Sample, usable_sample
from churn_core.method.steps import Steps
from churn_core.method.tracking import emphasis
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import DecisionRule
from churn_core.runtime.ensembles import blend_scores
from churn_core.runtime.model import Model
from churn_core.tables.dataset import Dataset

SAMPLE_ROWS = 5_000


def project(
    aim: Aim, dataset: Dataset, unseen: np.ndarray | None, recipe: Recipe, steps: Steps
) -> tuple[Classifier, DecisionRule]:
    """Return the model to ship, and the decision rule that it had before its calibration was folded into it."""
    if aim.champion and isinstance(aim.operator, Projected):
        return (one := _projected(aim, aim.operator, unseen, recipe, steps)), one.rule
    plain = _mean_as_one_model(aim, recipe, steps) if aim.aims_at_chains else aim.fresh.plain
    model, projector = _by_operator(aim, plain, dataset, unseen, recipe, steps), None
    if aim.operator.keeps_champion and aim.operator.alpha:
        projector = aim.projector if recipe.projects else None
    elif isinstance(model, Model) and model.rule.calibrator and aim.anchor and aim.operator.retargets:
        projector = found if (found := projector_for(model)) and found.folds_calibration else None
    return _as_one_model(model, projector, aim, dataset, recipe, steps) if projector else model, model.rule


def _mean_as_one_model(aim: Aim, recipe: Recipe, steps: Steps) -> Model:
    assert aim.projector and aim.sample and aim.chain_mean
    sample, mean, fitter = aim.sample, aim.chain_mean.mean, aim.fresh.fitter
    goal = Goal(sample.frame, fitter.plain.probabilities(mean), mean, sample.weights(fitter.data), None, recipe.seed)
    return _fitted(aim.projector, goal, sample, fitter, steps)


def _projected(aim: Aim, operator: Projected, unseen: np.ndarray | None, recipe: Recipe, steps: Steps) -> Model:
    projector, sample, champion, fitter = aim.projector, aim.sample, aim.champion, aim.fresh.fitter
    assert projector and sample and champion and aim.anchor
    before = fitter.comparable(champion, ModelScores.of(champion, sample.frame, fitter.data.classes))
    from_chains = aim.chain_mean.mean if aim.chain_mean and aim.aims_at_chains else None
    fresh = fitter.of_plain(projector.plain.raw_scores(sample.frame) if from_chains is None else from_chains)
    assert fresh.probabilities is not None
    old, wanted = before.completed_by(fresh.probabilities), operator.follow(before, fresh, sample.recent).raw
    # Each row's raw score goes the same share of the way to the fresh fit's as its probabilities do.
    change, old_raw = fresh.probabilities - old, blend_scores([before.raw, fresh.raw], [1, 0])
    share = np.clip(np.sum(change * (wanted - old), axis=1) / (np.sum(change**2, axis=1) + 1e-24), 0, 1)
    raw = old_raw + share[:, None] * (fresh.raw - old_raw)
    weights = sample.weights(fitter.data) * emphasis(old, wanted, operator.cutoff, operator.edges)
    goal = Goal(sample.frame, wanted, raw, weights, None if recipe.rebuild else champion, recipe.seed)
    model = _fitted(projector, goal, sample, fitter, steps)
    return model.with_rule(replace(model.rule, cutoff=fitter.cutoff_with(operator, aim.anchor, unseen)))


def _as_one_model(
    model: Classifier, projector: Projector, aim: Aim, dataset: Dataset, recipe: Recipe, steps: Steps
) -> Model:
    """Project a calibrated model or an ensemble onto one model with the same probabilities."""
    data = aim.fresh.data
    sample = usable_sample(dataset, data, recipe.seed, projector, model)
    raw, probabilities = model.raw_scores_and_probabilities(sample.frame)
    cutoff, edges = DecisionRule(cutoff=model.cutoff).boundary(data.classes), aim.fresh.policy.grade_edges(data.classes)
    weights = sample.weights(data) * emphasis(probabilities, probabilities, cutoff, edges)
    one = _fitted(
        projector, Goal(sample.frame, probabilities, raw, weights, model, recipe.seed), sample, aim.fresh.fitter, steps
    )
    return one.with_rule(replace(one.rule, cutoff=model.cutoff))


def _fitted(projector: Projector, goal: Goal, sample: Sample, fitter: CalibrationFitter, steps: Steps) -> Model:
    """Project, and calibrate a kind of model whose own outputs are not the wanted probabilities."""
    model = steps.project(projector, goal)
    was_calibrated = fitter.plain.calibrator or (goal.start and goal.start.rule.calibrator)
    if projector.folds_calibration or not was_calibrated:
        return model
    rows = np.arange(len(goal.frame))[-SAMPLE_ROWS:]
    scores = model.raw_scores(goal.frame.iloc[rows])
    return model.with_rule(DecisionRule(fitter.matching(scores, goal.probabilities[rows], sample.source[rows])))


def _by_operator(
    aim: Aim, plain: Model | None, dataset: Dataset, unseen: np.ndarray | None, recipe: Recipe, steps: Steps
) -> Classifier:
    """Fit the learner to the operator's targets, or combine the champion with `plain`, which is the fresh fit."""
    operator, anchor, champion = aim.operator, aim.anchor, aim.champion
    data, fitter = aim.fresh.data, aim.fresh.fitter
    takes_raw = any(each.takes_raw for each in (champion, plain) if each)
    sample = dataset.rows(_typical_rows(data) if champion else np.arange(0)).view(takes_raw)
    model = steps.stabilize(data, operator, recipe.seed, anchor.raw if anchor else None, champion, plain, sample)
    if not recipe.policy:
        return model
    if anchor and operator.retargets:
        return model.with_rule(fitter.retargeted(operator, anchor))
    if anchor and plain and operator.keeps_champion:
        return model.with_rule(fitter.blended(operator, anchor, plain, model, dataset.view(model.takes_raw), unseen))
    return model.with_rule(fitter.plain)


def _typical_rows(data: TrainingSet) -> np.ndarray:
    """Sample the rows that are most like those to come: the newest, if they have times."""
    if data.times is not None:
        return data.canonical_order[data.oldest_first(data.canonical_order)[-SAMPLE_ROWS:]]
    return data.canonical_order[:: 1 + len(data.y) // SAMPLE_ROWS]
