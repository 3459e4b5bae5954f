"""Judge a candidate against its champion, using the paired test, the guardrails, its chains and earlier runs."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import Context, decide
from churn_core.evidence.lag import runs_behind
from churn_core.evidence.paired import TestResult
from churn_core.evidence.reuse import level_for, reuse_note
from churn_core.evidence.trial import Trial
from churn_core.findings import Finding, finding, note
from churn_core.method.build import Candidate
from churn_core.method.spread import Spread, spread
from churn_core.outcome import DecisionRecord
from churn_core.run.label_coverage import missing_labels, missing_rows
from churn_core.run.past import PastRun, RunHistory
from churn_core.run.plan import Plan
from churn_core.run.refit import Refit
from churn_core.run.shipping import as_shipped, refit_figures, refit_of, shipped_checks, shipped_scores
from churn_core.run.stages import Stages
from churn_core.run.table_inspection import Inspection
from churn_core.run.trial_start import lacks_labels, margin_for
from churn_core.run.vetoes import one_class, untested_refit, vetoes


@dataclass(frozen=True, eq=False)
class Judgement:
    outcome: DecisionRecord
    chains: Spread | None = None
    trial: Trial | None = None  # set if the decision waits for labels
    run: PastRun | None = None  # set if the run had labels and counts as a try
    refit: Refit | None = None  # set if a refit would ship in place of the candidate
    shipped: Comparison | None = None  # what would ship against what is served, if that is not the pair that was tested


def judge(plan: Plan, candidate: Candidate, comparison: Comparison, found: Inspection, stages: Stages) -> Judgement:
    settings, inputs, past = plan.settings, plan.inputs, plan.past
    served = inputs.as_served()  # guardrails protect what users get today
    assert candidate.plain
    flips = comparison if served is inputs else stages.measure(served, candidate.model, candidate.plain, settings)
    checks = stages.check_guardrails(served, flips, candidate.model, settings)
    test, trial = _test(plan, candidate, comparison, stages)
    own = comparison.control | {"slack": plan.recipe.slack}
    run = PastRun(inputs.evaluation_sketch(), _digest(comparison), plan.version, comparison.standard.metric, own)
    number = past.attempt(run) if comparison.labelled else 1
    gate = partial(decide, test, settings.promote, checks, comparison)
    context = Context(number, found.faults, found.doubt, settings.accept_one_sided)
    context = replace(context, blockers=[*inputs.blockers, *found.blockers], shipped=flips)
    if trial:
        context = replace(context, unanswered=len(trial.unanswered))
    elif not test.one_sided:
        blockers = [*context.blockers, *one_class(comparison)]
        context = replace(context, blockers=blockers, vetoes=list(vetoes(plan, candidate, comparison)))
    verdict, chains = gate(context=context), None
    could_be_fluke = settings.promote == "unless-worse" and verdict.decision == "promoted" and _loses(comparison)
    if plan.anchor and plan.recipe.chains and len(inputs.evaluation) and (stages.reports or could_be_fluke):
        chains = spread(candidate, plan.recipe, inputs.watched(), stages)
        verdict = gate(context=(context := replace(context, doubt=found.doubt or chains.stability.fluke)))
    refit, dropped = refit_of(plan, candidate, comparison, stages) if verdict.decision == "promoted" else (None, [])
    if refit:
        flips, checks = refit.comparison, shipped_checks(checks, refit)
        verdict = gate(context=replace(context, shipped=flips, vetoes=list(untested_refit(comparison, flips))))

    promoted, metrics, scores = verdict.decision == "promoted", verdict.metrics, verdict.scores
    # Whether this run counts as a try against the champion, and in the check for falling behind a plain retrain.
    counts = comparison.labelled and not verdict.one_sided and not context.blockers
    warnings = [*found.warnings, *(_about_lag(plan, past.then(run), comparison, promoted) if counts else []), *dropped]
    if flips is not comparison:
        metrics = as_shipped(metrics, flips.metrics() | ({} if served is inputs else {"total_churn": flips.churn}))
        scores = shipped_scores(scores, flips)
    metrics |= refit_figures(refit, plan) if refit else {}
    if chains:
        metrics |= chains.stability.metrics
        won = test.p_better <= level_for(number)
        warnings += chains.stability.warnings(won, settings.max_churn) if promoted else []
    notes = [note("looser-anchor", steps=plan.recipe.slack)] if plan.recipe.slack else []
    if comparison.labelled:
        metrics |= {"eval_uses": past.uses(run.rows), "level": level_for(number), "slack": plan.recipe.slack}
        notes += reuse_note(metrics["eval_uses"])
    outcome = DecisionRecord(
        model=settings.model,
        decision=verdict.decision,
        findings=[*verdict.findings, *warnings, *notes],
        ground=verdict.ground,
        anchor_version=plan.version,
        metrics=metrics,
        checks=checks,
        scores=scores,
    )
    waiting = trial if verdict.decision == "needs-labels" or verdict.one_sided else None
    return Judgement(outcome, chains, waiting, run if counts else None, refit, None if flips is comparison else flips)


def _test(plan: Plan, candidate: Candidate, comparison: Comparison, stages: Stages) -> tuple[TestResult, Trial | None]:
    """Return the paired test, marked if the labels are one-sided, and a trial if more labels are needed."""
    settings, inputs = plan.settings, plan.inputs
    trial = stages.sample_diffs(inputs, comparison, settings) if lacks_labels(comparison) else None
    test = stages.test(comparison, trial, margin_for(comparison, settings))
    unlabelled = missing_labels(inputs, comparison, candidate.model, settings)
    absent = None if unlabelled else missing_rows(inputs, comparison, candidate.model, settings)
    if absent and not settings.accept_one_sided:  # labels cannot make up for missing rows
        trial = None
    return replace(test, one_sided=unlabelled or absent or test.one_sided), trial


def _digest(comparison: Comparison) -> str:
    """Hash what the test sees of the candidate: its probabilities if the metric uses them, else its classes."""
    proba = comparison.new_probabilities if comparison.metric.needs_probabilities else None
    return hashlib.sha256((comparison.new if proba is None else proba.round(9)).tobytes()).hexdigest()[:16]


def _loses(comparison: Comparison) -> bool:
    metric, (old, new, truth) = comparison.metric, comparison.judged
    return metric.sign * (metric.measure(new, truth) - metric.measure(old, truth)) < 0


def _about_lag(plan: Plan, past: RunHistory, comparison: Comparison, promoted: bool) -> list[Finding]:
    """Warn if the candidates, or the champion, have fallen behind a plain retrain over several runs.

    A loss in a single run is reported by a separate note.
    """
    metric = comparison.standard.metric
    if runs := runs_behind(past.lags(metric)):
        return [finding("candidates-fall-behind", runs=runs, metric=metric, auto=plan.recipe.operator.tunes)]
    held = [run for run in past.runs if run.anchor_version == plan.version]
    if not promoted and (runs := runs_behind(RunHistory(held).lags(metric, "anchor_"))):
        return [finding("champion-falls-behind", runs=runs, metric=metric, gate=plan.settings.promote)]
    return []
