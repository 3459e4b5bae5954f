"""Build a candidate: launch it from the chains, or iterate from the champion."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from churn_core.config import TrainSettings
from churn_core.flows.chains import fan_out
from churn_core.flows.parallel import run_all
from churn_core.method.chain import Trace
from churn_core.method.forecast import forecast, spread
from churn_core.method.operators import Operator
from churn_core.method.prepared import Prepared
from churn_core.method.recipe import Recipe
from churn_core.method.retraining import Retraining
from churn_core.method.training import PROBE_ROWS, TrainingSet
from churn_core.method.tuning import Choice
from churn_core.models.model import Classifier
from churn_core.models.scores import top_class
from churn_core.progress import progress
from churn_core.tables.examples import Examples
from churn_core.tables.labels import class_codes
from churn_core.tasks.cache import ChainCache
from churn_core.tasks.training import encode_data, train_from_chains, train_plain, train_stabilized, validate_operator


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Classifier
    plain: Classifier
    traces: list[Trace] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    conversion: str | None = None  # how a foreign anchor's output became scores
    choice: Choice | None = None  # under auto
    operator: Operator | None = None  # the one that anchored it on the champion


def launch(prepared: Prepared, recipe: Recipe, settings: TrainSettings, cache: ChainCache) -> Candidate:
    """A* = S(the chains' last models, all the data)."""
    data = encode_data(prepared, recipe, settings.seed)
    plain = train_plain(data, settings.seed)
    if not recipe.chains:
        return Candidate(plain, plain)
    data, rows = _watched(data, prepared)
    chains = fan_out(data, recipe, settings, cache, None)
    assert chains.scores is not None
    model = train_from_chains(data, recipe.chain_operator, chains.scores, settings.seed)
    return Candidate(model, plain, chains.traces, forecast(chains.rehearsals, top_class(plain.scores(rows.frame))))


def iterate(prepared: Prepared, recipe: Recipe, settings: TrainSettings, cache: ChainCache) -> Candidate:
    """B* = S(champion, the new data). Chains only show how the result spreads under perturbation."""
    assert prepared.anchor is not None
    data = encode_data(prepared, recipe, settings.seed)
    retraining = Retraining.of(data, prepared.train.frame, prepared.anchor, settings.seed)
    champion, scores, choice = retraining.champion, retraining.scores, None
    plain = train_plain(data, settings.seed)
    if recipe.operator.name == "auto":
        progress().stage("Choosing an operator")
        times = prepared.train.frame[settings.time].rank(na_option="top").to_numpy() if settings.time else None
        fit_all = partial(run_all, validate_operator, workers=recipe.workers)
        choice = retraining.tune(prepared.unseen(), times, settings.max_churn, fit_all)
    operator = choice.operator if choice else recipe.operator
    model = train_stabilized(retraining, operator, plain)
    conversion = getattr(champion, "conversion", None)
    notes = [choice.explanation] if choice else []
    if conversion:
        notes.append(f"The champion as an anchor: {conversion}.")
    candidate = Candidate(model, plain, notes=notes, conversion=conversion, choice=choice, operator=operator)
    if not recipe.chains:
        return candidate
    data, rows = _watched(data, prepared)
    chains = fan_out(data, recipe, settings, cache, scores)
    if data.probe is None:
        return replace(candidate, traces=chains.traces)
    before = class_codes(champion.predict(rows.frame), data.classes)
    return replace(candidate, traces=chains.traces, metrics=spread(chains.final_classes, before, data.probe.y))


def _watched(data: TrainingSet, prepared: Prepared) -> tuple[TrainingSet, Examples]:
    """Have the chains watched on a sample of the evaluation rows or, with none, on the training rows."""
    evaluation = prepared.evaluation
    if not len(evaluation):
        return data, prepared.train
    rows = evaluation.rows(np.random.default_rng(0).permutation(len(evaluation))[:PROBE_ROWS])
    return data.watched_on(rows.frame, class_codes(rows.labels, data.classes)), rows
