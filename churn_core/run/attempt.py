"""Carry out one run, from its plan to its decision. The train flow and the backtest share `attempt`."""

from dataclasses import dataclass, replace

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.stability import Stability
from churn_core.evidence.trial import Trial
from churn_core.method.build import Candidate, build
from churn_core.method.chain import Trace
from churn_core.models.champion import Champion
from churn_core.outcome import DecisionRecord
from churn_core.run.broken_month import without_misleading_findings
from churn_core.run.inputs import unseen_by
from churn_core.run.launch_verdict import judge_launch
from churn_core.run.past import PastRun
from churn_core.run.plan import Plan
from churn_core.run.policy import card_with_policy
from churn_core.run.retrain_verdict import judge
from churn_core.run.settings import about_chains
from churn_core.run.splitting import memory_of
from churn_core.run.stages import Stages
from churn_core.tables.profiles import Profile
from churn_core.tables.splits import RowMemory


@dataclass(frozen=True, eq=False)
class Attempt:
    outcome: DecisionRecord
    candidate: Candidate
    comparison: Comparison
    successor: Champion  # what is stored, and served if the outcome promotes: the candidate or its refit
    traces: list[Trace]
    trial: Trial | None = None
    judged: PastRun | None = None
    stability: Stability | None = None
    shipped: Comparison | None = None  # the successor against the served champion, unless that pair was tested


def build_candidate(plan: Plan, stages: Stages) -> Candidate:
    """Build the model that is tested, and a plain fit beside it."""
    inputs, recipe = plan.inputs, plan.recipe
    unseen = unseen_by(inputs.baseline, inputs.train) if recipe.operator.tunes or plan.settings.flag_rate else None
    return build(inputs.train, recipe, plan.anchor, unseen=unseen, control=True, watch=inputs.watched(), steps=stages)


def attempt(plan: Plan, stages: Stages) -> Attempt:
    settings, inputs, recipe = plan.settings, plan.inputs, plan.recipe
    inspection = stages.inspect(inputs, settings)
    candidate = build_candidate(plan, stages)
    assert candidate.plain
    comparison = stages.measure(inputs, candidate.model, candidate.plain, settings)
    judgement = (judge if inputs.anchor else judge_launch)(plan, candidate, comparison, inspection, stages)
    outcome, chains = judgement.outcome, judgement.chains
    traces = chains.traces if chains else candidate.chains.traces
    profile = inspection.profile.continuing(inspection.profile, [outcome.metrics["auc"]], 0)
    successor = _successor(plan, candidate, inputs.memory, inputs.baseline, profile)
    successor = _refitted(plan, judgement.refit.built, successor, profile) if judgement.refit else successor
    choice = candidate.choice and candidate.choice.finding
    outcome = outcome.updated(
        metric=comparison.standard.metric,
        positive=comparison.standard.positive,
        measured_on=plan.evaluation_rows,
        chains=len(traces),
        operator=str(candidate.operator) if plan.anchor else None,
        operator_settings={"name": candidate.operator.name, **candidate.operator.in_force} if plan.anchor else None,
        metrics={**outcome.metrics, **candidate.metrics, "train_rows": candidate.data.rows_fitted or len(inputs.train)},
    ).with_notes(
        *plan.learner.notes,
        *([] if inputs.table.whole else about_chains(settings, recipe, launch=plan.anchor is None)),
        *(each.with_figures(chooser=recipe.operator.name) if each is choice else each for each in candidate.notes),
        *inputs.notes,
    )
    outcome = without_misleading_findings(outcome)
    stability = chains.stability if chains else None
    return Attempt(
        outcome, candidate, comparison, successor, traces, judgement.trial, judgement.run, stability, judgement.shipped
    )


def _successor(plan: Plan, built: Candidate, memory: RowMemory, anchor: Champion | None, profile: Profile) -> Champion:
    """Package a candidate as the next version. If it contains the champion, it inherits its training rows too."""
    resolved_policy, learner = plan.inputs.resolved_policy, plan.learner
    memory = memory.including(anchor.memory if anchor else None) if built.keeps_champion else memory
    policy, card = resolved_policy.policy, learner.on(plan.inputs.card)
    card = card_with_policy(card, built.model, resolved_policy.positive, policy.metric, policy.grades)
    return Champion(plan.settings.model, (plan.version or 0) + 1, built.model, card, memory, learner.pickled, profile)


def _refitted(plan: Plan, refit: Candidate, passed: Champion, profile: Profile) -> Champion:
    table, keys = plan.inputs.table, (each.key for each in plan.inputs.memory.own)
    shipped = _successor(plan, refit, memory_of(table, keys), plan.champion, profile)
    return replace(shipped, card=shipped.card.model_copy(update={"refitted": True}), before_refit=lambda: passed)
