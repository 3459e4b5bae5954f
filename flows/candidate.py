"""Build a candidate: launch it from the chains, or iterate from the champion."""

from dataclasses import dataclass

import numpy as np

from churn_core.config import TrainSettings
from churn_core.flows.chains import fan_out
from churn_core.method.chain import Trace
from churn_core.method.forecast import forecast, spread
from churn_core.method.preparation import Prepared
from churn_core.method.recipe import Recipe
from churn_core.method.training import PROBE_ROWS, TrainingSet
from churn_core.models.model import Classifier
from churn_core.models.scores import top_class
from churn_core.tables.examples import Examples
from churn_core.tables.labels import class_codes
from churn_core.tasks.training import encode_data, train_plain, train_stabilized


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Classifier
    plain: Classifier
    traces: list[Trace]
    metrics: dict[str, float]


def launch(prepared: Prepared, recipe: Recipe, settings: TrainSettings) -> Candidate:
    """A* = S(the chains' last models, all the data)."""
    data = encode_data(prepared, recipe, settings.seed)
    plain = train_plain(data, settings.seed)
    if not recipe.chains:
        return Candidate(plain, plain, [], {})
    data, rows = _watched(data, prepared)
    chains = fan_out(data, recipe, settings, None)
    assert chains.scores is not None
    model = train_stabilized(data, recipe.operator, chains.scores, settings.seed)
    return Candidate(model, plain, chains.traces, forecast(chains.rehearsals, top_class(plain.scores(rows.frame))))


def iterate(prepared: Prepared, recipe: Recipe, settings: TrainSettings, champion: Classifier) -> Candidate:
    """B* = S(champion, the new data). Chains only show how the result spreads under perturbation."""
    data = encode_data(prepared, recipe, settings.seed)
    anchor = data.anchor_scores(champion, prepared.train.frame)
    model = plain = train_plain(data, settings.seed)
    if recipe.operator.name != "none":
        model = train_stabilized(data, recipe.operator, anchor, settings.seed)
    if not recipe.chains:
        return Candidate(model, plain, [], {})
    data, rows = _watched(data, prepared)
    chains = fan_out(data, recipe, settings, anchor)
    if data.probe is None:
        return Candidate(model, plain, chains.traces, {})
    before = class_codes(champion.predict(rows.frame), data.classes)
    return Candidate(model, plain, chains.traces, spread(chains.final_classes, before, data.probe.y))


def _watched(data: TrainingSet, prepared: Prepared) -> tuple[TrainingSet, Examples]:
    """Have the chains watched on a sample of the evaluation rows or, with none, on the training rows."""
    evaluation = prepared.evaluation
    if not len(evaluation):
        return data, prepared.train
    rows = evaluation.rows(np.random.default_rng(0).permutation(len(evaluation))[:PROBE_ROWS])
    return data.watched_on(rows.frame, class_codes(rows.labels, data.classes)), rows
