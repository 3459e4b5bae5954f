"""The third step of a build: make a model that gives the target scores, and calibrate it."""

import numpy as np

from churn_core.method.aiming import Aim
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.classifier import Classifier
from churn_core.tables.dataset import Dataset

SAMPLE_ROWS = 5_000


def project(aim: Aim, dataset: Dataset, unseen: np.ndarray | None, recipe: Recipe, steps: Steps) -> Classifier:
    """Fit the learner to the operator's targets, or combine the champion with the plain fit."""
    operator, anchor, champion = aim.operator, aim.anchor, aim.champion
    data, plain, fitter = aim.fresh.data, aim.fresh.plain, aim.fresh.fitter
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
        return data.canonical_order[np.argsort(data.times[data.canonical_order], kind="stable")[-SAMPLE_ROWS:]]
    return data.canonical_order[:: 1 + len(data.y) // SAMPLE_ROWS]
