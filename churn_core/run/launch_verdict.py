"""Decide on a candidate that has no champion to be compared with."""

import pandas as pd

from churn_core.evidence.alarms import IN_SAMPLE, missed_rate, one_class_alarm
from churn_core.evidence.comparison import Comparison
from churn_core.findings import Finding, finding
from churn_core.method.build import Candidate
from churn_core.outcome import Decision, DecisionRecord
from churn_core.run.inputs import RunInputs
from churn_core.run.plan import Plan
from churn_core.run.retrain_verdict import Judgement
from churn_core.run.shipping import as_shipped, refit_figures, refit_of
from churn_core.run.stages import Stages
from churn_core.run.table_inspection import Inspection
from churn_core.runtime.classifier import Classifier


def judge_launch(
    plan: Plan, candidate: Candidate, against_plain: Comparison, found: Inspection, stages: Stages
) -> Judgement:
    decision, reason = _decide(plan, found.blockers)
    metrics = against_plain.figures("", new=True) | against_plain.figures("plain_", new=False)
    metrics |= against_plain.policy_figures()
    metrics |= {"eval_rows": against_plain.rows, "labelled_rows": against_plain.labelled}
    refit, dropped = (None, []) if decision == "held" else refit_of(plan, candidate, against_plain, stages)
    model, shipped = (refit.built.model, refit.comparison) if refit else (candidate.model, against_plain)
    if refit:
        metrics = as_shipped(metrics, shipped.figures("", new=True) | shipped.policy_figures())
        metrics |= refit_figures(refit, plan)
    overruled = [each for each in found.blockers if each is not reason]
    warnings = [*overruled, *found.warnings, *_launch_alarms(plan.inputs, model, shipped), *dropped]
    outcome = DecisionRecord(
        model=plan.settings.model,
        decision=decision,
        findings=[reason.as_reason(), *warnings, *against_plain.advice],
        ground=None if decision == "launched" else reason.code,
        anchor_version=plan.version,
        metrics=metrics,
    )
    return Judgement(outcome, refit=refit)


def _decide(plan: Plan, blockers: tuple[Finding, ...]) -> tuple[Decision, Finding]:
    if plan.champion:
        return "promoted", finding("always")
    if plan.settings.promote == "never":
        return "held", finding("never")
    if blockers and plan.settings.promote != "always":
        return "held", blockers[0]
    return "launched", finding("first-version")


def _launch_alarms(inputs: RunInputs, model: Classifier, against_plain: Comparison) -> list[Finding]:
    """Return the warnings that need no champion, such as a model that predicts one class or misses its flag rate."""
    frame = (inputs.evaluation if len(inputs.evaluation) else inputs.train).view()
    changed = [inputs.resolved_policy.change] if inputs.resolved_policy.change else []
    missed = missed_rate(against_plain)
    missed += [IN_SAMPLE] * bool(missed and against_plain.in_sample)
    return [*changed, *one_class_alarm(pd.unique(model.predict(frame)), len(frame)), *missed]
