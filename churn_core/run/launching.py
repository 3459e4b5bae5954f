"""Decide on a candidate that has no champion to be compared with."""

from churn_core.evidence.alarms import with_alarms
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import Ground, Objection
from churn_core.method.build import Candidate
from churn_core.outcome import Decision, Outcome
from churn_core.run.evaluation import launch_alarms
from churn_core.run.inspection import Inspection
from churn_core.run.judging import Judgement
from churn_core.run.plan import Plan
from churn_core.run.shipping import as_shipped, refit_figures, refit_of
from churn_core.run.stages import Stages


def judge_alone(
    plan: Plan, candidate: Candidate, against_plain: Comparison, found: Inspection, stages: Stages
) -> Judgement:
    decision, ground, reason = _decide(plan, found.blockers)
    metrics = against_plain.figures("", new=True) | against_plain.figures("plain_", new=False)
    metrics |= against_plain.policy_figures()
    metrics |= {"eval_rows": against_plain.rows, "labelled_rows": against_plain.labelled}
    refit, dropped = (None, []) if decision == "held" else refit_of(plan, candidate, against_plain, stages)
    model, shipped = (refit.built.model, refit.comparison) if refit else (candidate.model, against_plain)
    if refit:
        metrics = as_shipped(metrics, shipped.figures("", new=True) | shipped.policy_figures())
        metrics |= refit_figures(refit, plan)
    overruled = [each.reason for each in found.blockers if each.ground != ground]
    warnings = [*overruled, *found.warnings, *launch_alarms(plan.inputs, model, shipped), *dropped]
    outcome = Outcome(
        model=plan.settings.model,
        decision=decision,
        reason=with_alarms(reason, warnings),
        ground=ground,
        anchor_version=plan.version,
        metrics=metrics,
        notes=list(against_plain.notes),
    )
    return Judgement(outcome, refit=refit)


def _decide(plan: Plan, blockers: tuple[Objection, ...]) -> tuple[Decision, Ground | None, str]:
    if plan.champion:
        return "promoted", "always", "--promote always is set. The champion cannot run, so nothing was compared."
    if plan.settings.promote == "never":
        return "held", "never", "--promote never is set, so the first version was not registered."
    if blockers and plan.settings.promote != "always":
        return "held", *blockers[0]
    return "launched", None, "There was no champion, so this is the first version."
