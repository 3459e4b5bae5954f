"""One run from its plan to its decision: the only copy. The train flow and the backtest both call `attempt`."""

from dataclasses import dataclass, replace

import numpy as np

from churn_core.evidence.alarms import with_alarms
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.stability import Stability
from churn_core.evidence.trial import Trial
from churn_core.method.build import Candidate, build
from churn_core.method.chain import Trace
from churn_core.models.champion import Champion
from churn_core.outcome import Outcome
from churn_core.run import evaluation
from churn_core.run.inputs import unseen_by
from churn_core.run.judging import Judgement, judge
from churn_core.run.past import Judged
from churn_core.run.plan import Plan
from churn_core.run.policy import on_card
from churn_core.run.refit import fit_all
from churn_core.run.settings import about_chains
from churn_core.run.stages import Stages
from churn_core.tables.profiles import Profile
from churn_core.tables.splits import RowMemory


@dataclass(frozen=True, eq=False)
class Attempt:
    outcome: Outcome
    candidate: Candidate
    comparison: Comparison
    successor: Champion  # what is stored, and served if the outcome promotes: the candidate or its refit
    traces: list[Trace]
    trial: Trial | None = None
    judged: Judged | None = None
    stability: Stability | None = None


def attempt(plan: Plan, stages: Stages) -> Attempt:
    settings, inputs, recipe = plan.settings, plan.inputs, plan.recipe
    found = stages.inspect(inputs, plan.champion, settings)
    unseen = unseen_by(inputs.rival, inputs.train) if recipe.operator.tunes or settings.flag_rate else None
    candidate = build(
        inputs.train, recipe, plan.anchor, unseen=unseen, control=True, watch=inputs.watched(), steps=stages
    )
    assert candidate.plain
    comparison = stages.measure(inputs, candidate.model, candidate.plain, settings)
    if inputs.anchor:
        ruled = judge(plan, candidate, comparison, found, stages)
    else:
        ruled = Judgement(_unopposed(plan, candidate, comparison))
    outcome, chains = ruled.outcome, ruled.chains
    traces = chains.traces if chains else candidate.chains.traces
    profile = found.profile.continuing(found.profile, [outcome.metrics["auc"]], 0)
    successor = _successor(plan, candidate, inputs.memory, inputs.rival, profile)
    outcome = outcome.updated(
        metric=comparison.standard.metric,
        positive=comparison.standard.positive,
        chains=len(traces),
        operator=str(candidate.operator) if plan.anchor else None,
        metrics={**outcome.metrics, **candidate.metrics, "train_rows": len(inputs.train)},
        notes=[
            *plan.learner.notes,
            *about_chains(settings, recipe, launch=plan.anchor is None),
            *candidate.notes,
            *inputs.notes,
            *outcome.notes,
        ],
    )
    stability = chains.stability if chains else None
    result = Attempt(outcome, candidate, comparison, successor, traces, ruled.trial, ruled.run, stability)
    refits = outcome.promotes and settings.refits and len(inputs.evaluation)
    return _refitted(plan, result, stages) if refits else result


def _successor(plan: Plan, built: Candidate, memory: RowMemory, anchor: Champion | None, profile: Profile) -> Champion:
    """A champion that lives on inside it passes on its training rows."""
    ruling, learner = plan.inputs.ruling, plan.learner
    memory = memory.including(anchor.memory if anchor else None) if built.keeps_champion else memory
    card = on_card(learner.on(plan.inputs.card), built.model, ruling.positive, ruling.policy.metric)
    return Champion(plan.settings.model, (plan.version or 0) + 1, built.model, card, memory, learner.pickled, profile)


def _refitted(plan: Plan, result: Attempt, stages: Stages) -> Attempt:
    """A refit that fails a check is dropped, and the candidate ships as it passed."""
    inputs, outcome, passed = plan.inputs, result.outcome, result.successor
    built = fit_all(inputs, plan.champion, result.candidate, plan.recipe, stages)
    plain_churn = outcome.metrics.get("plain_churn")
    checked = stages.check_refit(inputs, plan.champion, result.candidate, built, plain_churn, plan.settings)
    if checked.objection:
        reason = with_alarms(outcome.reason, [f"The refit was dropped, so the candidate ships. {checked.objection}"])
        return replace(result, outcome=outcome.updated(reason=reason))
    assert passed.profile
    memory = RowMemory.record(inputs.table.frame, np.zeros(len(inputs.table), bool), (m.key for m in inputs.memory.own))
    shipped = _successor(plan, built, memory, plan.champion, passed.profile)
    shipped = replace(shipped, card=shipped.card.model_copy(update={"refitted": True}), before_refit=lambda: passed)
    cutoff = {"refit_threshold": built.model.cutoff.threshold} if built.model.cutoff else {}
    metrics = {**outcome.metrics, **checked.metrics, **cutoff, "refit_rows": len(inputs.table)}
    return replace(result, outcome=outcome.updated(metrics=metrics), successor=shipped)


def _unopposed(plan: Plan, candidate: Candidate, against_plain: Comparison) -> Outcome:
    if plan.champion:
        decision, reason = "promoted", "--promote always is set. The champion cannot run, so nothing was compared."
    elif plan.settings.promote == "never":
        decision, reason = "held", "--promote never is set, so the first version was not registered."
    else:
        decision, reason = "launched", "There was no champion, so this is the first version."
    figures = against_plain.figures("", new=True) | against_plain.figures("plain_", new=False)
    rows = {"eval_rows": against_plain.rows, "labelled_rows": against_plain.labelled}
    return Outcome(
        model=plan.settings.model,
        decision=decision,  # type: ignore[arg-type]
        reason=with_alarms(reason, evaluation.launch_alarms(plan.inputs, candidate.model, against_plain)),
        ground=None if decision == "launched" else plan.settings.promote,
        anchor_version=plan.version,
        metrics=figures | against_plain.policy_figures() | rows,
        notes=list(against_plain.notes),
    )
