"""The parameters that MLflow shows for a run and its model: the settings that took effect, and no others."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from churn_core import __version__
from churn_core.config import AdoptSettings
from churn_core.evidence.metrics import metric_for
from churn_core.models.champion import Champion
from churn_core.run.attempt import Attempt
from churn_core.run.learners import describe_adopted
from churn_core.run.plan import Plan
from churn_core.run.trial_start import margin_for
from churn_core.settings_file import loggable_settings

_KNOWN_LATER = ("alpha", "epsilon", "band", "refit", "margin")


def planned_parameters(plan: Plan) -> dict[str, Any]:
    """Return the parameters that are known before training, so that a run which fails has them too."""
    recipe, unused = plan.recipe, plan.unused_settings
    filled = {
        "operator": recipe.operator.name,
        "chains": len(recipe.chains),
        "holdout": plan.inputs.card.holdout,
        "steps": "auto" if recipe.length.auto else recipe.length.most,
        "metric": plan.inputs.resolved_policy.policy.metric_name,
    }
    found = _given(plan.settings, *_KNOWN_LATER) | filled | _of_learner(plan.learner.settings)
    return {name: value for name, value in found.items() if name not in unused}


def resulting_parameters(plan: Plan, result: Attempt) -> dict[str, Any]:
    """Return the parameters that training settles: the operator that was chosen, the refit and the margin."""
    operator = result.candidate.operator
    found = {"operator_used": operator.name, **operator.in_force, "refit": result.successor.card.refitted}
    if plan.inputs.anchor is not None and plan.settings.promote == "not-worse":
        found["margin"] = f"{margin_for(result.comparison, plan.settings):.6g}"
    if result.outcome.metrics["accuracy"] is not None:
        found["accuracy_measured_on"] = result.outcome.measured_on
    if result.outcome.metrics["churn"] is not None:
        found["churn_measured_on"] = result.outcome.measured_on
    return found


def adopted_parameters(settings: AdoptSettings, version: Champion) -> dict[str, Any]:
    """Return an adopted model's parameters, under the names that its retrains use."""
    learner, hyper_parameters = describe_adopted(version)
    inherited = version.card.model_dump(include={"param", "target", "threshold", "positive", "grades"})
    own = {name: value for name, value in inherited.items() if value not in (None, [])}
    own["metric"] = metric_for(version.card.metric, version.card.adopted_with_threshold)
    return own | _given(settings) | {"learner": learner} | _of_learner(hyper_parameters)


def _given(settings: BaseModel, *without: str) -> dict[str, Any]:
    """Leave out the empty lists and the switches that are off by default."""
    fields, given = type(settings).model_fields, loggable_settings(settings, *without)
    if not any(name.endswith("query") for name in given):
        del given["query_timeout"]
    used = {name: v for name, v in given.items() if v != [] and not (v is False and fields[name].default is False)}
    return used | {"dechurn": __version__}


def _of_learner(settings: Mapping[str, str]) -> dict[str, str]:
    # MLflow limits a key's characters and length.
    return {"learner." + re.sub(r"\W", "_", name)[:200]: value for name, value in settings.items()}
