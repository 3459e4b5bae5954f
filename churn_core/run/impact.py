"""The impact of the model that a run would ship: who is affected, why, and how stable the population is."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.affected import grade_tables, who_is_affected
from churn_core.evidence.comparison import SEGMENT
from churn_core.exports.contributions import input_means
from churn_core.outcome import finite
from churn_core.run.attempt import Attempt
from churn_core.run.explanation import BRIEF, THOROUGH, Explained, explain
from churn_core.run.plan import Plan
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes
from churn_core.tables.population import Population


def with_impact(plan: Plan, result: Attempt) -> Attempt:
    """Add the impact to a run's outcome, and the distribution of the training rows to the model that it stores."""
    inputs, model, flagged = plan.inputs, result.candidate.model, result.comparison.standard.positive
    scores = flagged_probabilities(model, inputs.outputs_of(model)[1], flagged) if len(inputs.evaluation) else None
    population = Population.of(inputs.train.frame, inputs.train.features, flagged, scores)
    impact = _on_evaluation_rows(plan, result, population) if len(inputs.evaluation) else {}
    outcome = result.outcome.updated(impact=finite(impact))
    return replace(result, outcome=outcome, successor=replace(result.successor, population=population))


def flagged_probabilities(model: Classifier, probabilities: np.ndarray | None, flagged: Any) -> np.ndarray | None:
    """Return the flagged class's column, or None if the model has no such class or no probabilities."""
    column = -1 if flagged is None else class_codes([flagged], model.classes)[0]
    return None if column < 0 or probabilities is None else probabilities[:, column]


def _on_evaluation_rows(plan: Plan, result: Attempt, population: Population) -> dict[str, Any]:
    inputs, tested = plan.inputs, result.comparison
    rows, shipped = inputs.evaluation.view(), result.shipped or tested
    impact = {"stability": population.stability(inputs.evaluation.frame)}
    if inputs.anchor is None:
        return impact | _of_first_version(plan, result)
    segments = shipped.table[[name for name in shipped.table if name.startswith(SEGMENT)]]
    impact |= who_is_affected(shipped, tested, segments)
    champion, served = inputs.champion, inputs.as_served().resolved_policy.served
    old = Explained(served, champion.card, rows) if champion and served and served.scores_new_rows else None
    if old and champion and (earlier := champion.population):
        scores = flagged_probabilities(old.model, inputs.outputs_of(old.model)[1], earlier.flagged)
        impact["stability"] |= earlier.score_stability(scores, "old")
    depth = THOROUGH if plan.settings.require_approval else BRIEF
    return impact | {"explanation": explain(shipped, old, _to_explain(plan, result), depth, blind=True)}


def _to_explain(plan: Plan, result: Attempt) -> Explained:
    model, inputs = result.successor.model, plan.inputs
    card = result.successor.card.model_copy(update={"input_means": input_means(model, inputs.train.view())})
    return Explained(model, card, inputs.evaluation.view())


def _of_first_version(plan: Plan, result: Attempt) -> dict[str, Any]:
    """With no champion nothing changes, so there are only the grades' rates and, for a validator, the importance."""
    ids = pd.Series(plan.inputs.evaluation.ids(plan.settings.id))
    alone = replace(result.comparison, old_probabilities=None, ids=ids)
    impact = {"grades": grades} if (grades := grade_tables(alone, alone)) else {}
    if plan.settings.require_approval:
        return impact | {"explanation": explain(alone, None, _to_explain(plan, result), THOROUGH)}
    return impact
