"""Retrain a candidate that passed the gate on all rows, and check that it is still much the same model."""

from dataclasses import dataclass, replace

import numpy as np

from churn_core.config import TrainSettings
from churn_core.evidence.alarms import recall_collapse
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.guardrails import recall_floors
from churn_core.evidence.significance import LEVEL
from churn_core.findings import Finding, finding
from churn_core.method.build import Candidate, build
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.outcome import Check
from churn_core.run.guardrails import check_guardrails
from churn_core.run.inputs import RunInputs, unseen_by
from churn_core.run.model_comparison import against, measure_churn
from churn_core.runtime.names import class_codes

# A refit may differ from the candidate on NEAR of the rows or, if more, PLAIN_FACTOR times a plain retrain's churn.
NEAR, PLAIN_FACTOR = 0.05, 2.0
SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Refit:
    """A candidate retrained on all rows, and the results of its checks.

    `comparison` is against the served champion or, at a launch, against the candidate.
    """

    built: Candidate
    comparison: Comparison
    checks: list[Check]
    distance: float  # the share of the table's rows on which it differs from the candidate
    objection: Finding | None  # why it must not ship


def fit_all(inputs: RunInputs, passed: Candidate, recipe: Recipe, steps: Steps) -> Candidate:
    """Train on every row, anchored on the champion as the candidate was.

    At a launch that ran chains, the anchor is the model that they produced. A refit with no anchor does not reuse the
    candidate's bins, so that it is exactly the fit that its owner would make.
    """
    chains, table, served = recipe.chains if passed.aims_at_chains else range(0), inputs.table, inputs.as_served()
    chosen_by = recipe.operator if passed.champion else None
    recipe = replace(recipe, operator=passed.operator, chains=chains, chosen_by=chosen_by)
    earlier = passed.data if passed.operator.anchors and (passed.champion or passed.chains.traces) else None
    if passed.champion is None:
        anchor = passed.model if passed.chains.traces else None
        return build(table, recipe, anchor, control=inputs.anchor is not None, steps=steps, earlier=earlier)
    unseen = unseen_by(inputs.champion, table) if recipe.policy and recipe.policy.flag_rate else None
    anchor = served.resolved_policy.served
    return build(table, recipe, anchor, unseen=unseen, control=True, steps=steps, earlier=earlier)


def check_refit(
    inputs: RunInputs, passed: Candidate, built: Candidate, tested: Comparison, settings: TrainSettings
) -> Refit:
    """Check a refit against the candidate that passed, and against the guardrails.

    The refit has trained on the evaluation rows, so their labels can show that it is worse, but not that it is better.
    """
    sample = inputs.table.rows(np.random.default_rng(0).permutation(len(inputs.table))[:SAMPLE_ROWS])
    before, now = (class_codes(each.model.predict(sample.view()), sample.classes) for each in (passed, built))
    distance, limit = float(np.mean(before != now)), max(NEAR, PLAIN_FACTOR * tested.control.get("plain_churn", 0))
    comparison = with_candidate = against(inputs, passed.model, built.model, settings)
    checks, objections = list[Check](), list[Finding]()
    if inputs.anchor:
        assert built.plain
        comparison = measure_churn(served := inputs.as_served(), built.model, built.plain, settings)
        checks = check_guardrails(served, comparison, built.model, settings)
        objections += [check.failure for check in checks if check.status == "failed"]
    if passed.model.cutoff and len(built.model.classes) != len(passed.model.classes):
        objections.append(finding("refit-has-another-class"))
    if distance > limit and passed.champion:
        objections.append(finding("refit-too-far", distance=distance, limit=limit))
    if (test := with_candidate.test()).p_worse <= LEVEL:
        objections.append(finding("refit-worse", **test.figures))
    objections += filter(None, [recall_collapse(with_candidate, recall_floors(settings, inputs.classes))])
    return Refit(built, replace(comparison, in_sample=True), checks, distance, objections[0] if objections else None)
