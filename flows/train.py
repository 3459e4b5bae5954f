"""The main flow: launch if there is no champion, else iterate."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from prefect import flow
from prefect.runtime import flow_run

from churn_core import __version__
from churn_core.config import TrainSettings
from churn_core.evidence.alarms import with_alarms
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import decide
from churn_core.evidence.reuse import reuse_note, uses
from churn_core.flows.ending import finish
from churn_core.flows.steps import TaskSteps
from churn_core.method.build import Candidate, build
from churn_core.method.recipe import LAUNCH_CHAINS, Recipe
from churn_core.outcome import Outcome
from churn_core.processes import exit_with
from churn_core.progress import progress
from churn_core.run.evaluation import lacks_labels, launch_alarms, margin_for
from churn_core.run.identity import candidate_keys, digest, run_keys
from churn_core.run.inputs import RunInputs
from churn_core.run.settings import about_chains, recipe_for, with_inherited_roles
from churn_core.settings_file import load_settings
from churn_core.tasks.cache import ChainCache
from churn_core.tasks.evaluation import check_guardrails, evaluate_churn, sample_diffs
from churn_core.tasks.load import load_data, reason_to_skip, resolve_champion, resolve_learner
from churn_core.tasks.publish import log_candidate, publish
from churn_core.tasks.reporting import training_sections, write_report
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.registry import Registry, StaleAnchor
from churn_core.tasks.store.runs import Run, start_run
from churn_core.tasks.store.trials import save_trial
from churn_core.tasks.wlr import run_wlr_test

ATTEMPTS = 5
SCHEDULER_PID = "DECHURN_SCHEDULER_PID"


@flow(name="train", flow_run_name="{settings.model}", persist_result=False)
def train(settings: TrainSettings) -> Outcome:
    """Train the next version of a model, and promote it if it earns that."""
    return finish(_train(settings))


@flow(name="retrain", persist_result=False)
def retrain(config: str, chains: int = LAUNCH_CHAINS) -> Outcome:
    """Train from a config file, which is read afresh at each run. `chains` applies unless the file sets it."""
    if scheduler := os.environ.get(SCHEDULER_PID):
        exit_with(int(scheduler))
    settings = load_settings(TrainSettings, config)
    return finish(_train(settings.updated(chains=chains) if settings.chains is None else settings))


def _train(settings: TrainSettings) -> Outcome:
    with open_store() as store:
        registry = Registry(store, settings.model)
        for _ in range(ATTEMPTS - 1):
            try:
                return _attempt(registry, settings)
            except StaleAnchor:
                progress().say("Another run changed the champion meanwhile; starting again from the new one.")
        return _attempt(registry, settings)


def _attempt(registry: Registry, settings: TrainSettings) -> Outcome:
    champion = resolve_champion(registry, settings.needs_champion_to_run)
    settings = with_inherited_roles(settings, champion)
    launching = settings.relaunch or not (champion or settings.anchor_scores)
    inputs = load_data(settings, champion)
    learner = resolve_learner(settings, champion, inputs)
    sets_cutoff = settings.threshold or settings.flag_rate
    settings = inputs.ruling.in_settings(settings).updated(learner=learner.name, param=learner.param)
    recipe = recipe_for(settings, learner.estimator, inputs.ruling.policy, learner.habits, launch=launching)
    recipe = replace(recipe, own_cutoff_wins=not (sets_cutoff or recipe.operator.anchors))
    anchor = None if launching else inputs.ruling.served
    if anchor:
        recipe.operator.require(anchor, inputs.train.features)
    if recipe.chains:
        recipe.perturbation.drop_range(len(inputs.train.features))
    version = champion.version if champion else None
    skip = reason_to_skip(registry, settings, inputs, version)
    tags = {"anchor_version": version, "data_fingerprint": inputs.fingerprint}

    with start_run(registry.store, settings.model, "train", flow_run=flow_run.id, **tags) as run:
        outcome = Outcome(
            model=settings.model, decision="skipped", reason=skip or "", anchor_version=version, run_id=run.id
        )
        if skip:
            return write_report(registry, run, publish(registry, run, outcome), list)
        key, learned = run_keys(settings, inputs)[0], candidate_keys(settings, inputs)[0]
        run.log(params=_parameters(settings, recipe) | tags, run_key=key, candidate_key=learned)
        steps = TaskSteps(
            ChainCache(digest(key, version, inputs.eval_fingerprint, registry.store.uri)), settings.dask_address
        )
        unseen = inputs.unseen() if recipe.operator.tunes or settings.flag_rate else None
        candidate = build(
            inputs.train, recipe, anchor, unseen=unseen, control=True, watch=inputs.watched(), steps=steps
        )
        assert candidate.plain
        comparison = evaluate_churn(inputs, candidate.model, candidate.plain, settings)
        if inputs.anchor:
            outcome = _tested(registry, run, outcome, inputs, comparison, candidate, settings)
        else:
            outcome = _unopposed(outcome, comparison, launch_alarms(inputs, candidate.model, comparison), settings)
        log_candidate(run, candidate, inputs, learner, settings.seed)
        outcome = outcome.updated(
            metric=comparison.standard.metric,
            positive=comparison.standard.positive,
            chains=len(recipe.chains),
            operator=str(candidate.operator) if anchor else None,
            metrics={**outcome.metrics, **candidate.metrics, "train_rows": len(inputs.train)},
            notes=[
                *learner.notes,
                *about_chains(settings, recipe, launch=launching),
                *candidate.notes,
                *inputs.notes,
                *outcome.notes,
            ],
        )
        outcome = publish(registry, run, outcome)
    steps.cache.clear()
    return write_report(registry, run, outcome, partial(training_sections, inputs, comparison, candidate))


def _parameters(settings: TrainSettings, recipe: Recipe) -> dict[str, Any]:
    """The settings in force, with defaults filled in."""
    operator = recipe.operator
    filled = {
        "operator": operator.name,
        "alpha": operator.alpha,
        "epsilon": operator.epsilon,
        "chains": len(recipe.chains),
        "steps": "auto" if recipe.length.auto else recipe.length.most,
    }
    return settings.model_dump(exclude_none=True) | filled | {"dechurn": __version__}


def _tested(
    registry: Registry,
    run: Run,
    outcome: Outcome,
    inputs: RunInputs,
    comparison: Comparison,
    candidate: Candidate,
    settings: TrainSettings,
) -> Outcome:
    checks = check_guardrails(inputs, comparison, candidate.model, settings)
    trial = sample_diffs(inputs, comparison, settings) if lacks_labels(comparison) else None
    verdict = decide(
        run_wlr_test(comparison, trial, margin_for(comparison, settings)), settings.promote, checks, comparison
    )
    if trial and verdict.decision == "needs-labels":
        save_trial(run, trial)
    metrics, notes = verdict.metrics, verdict.notes
    if comparison.labelled:  # labels that judge many candidates end up passing one by chance
        rows = inputs.evaluation_sketch()
        metrics["eval_uses"] = uses(rows, registry.history.evaluation_sketches())
        notes += reuse_note(metrics["eval_uses"])
        run.log(eval_sketch=rows)
    return outcome.updated(
        decision=verdict.decision,
        reason=verdict.reason,
        metrics=metrics,
        checks=checks,
        notes=notes,
        scores=verdict.scores,
    )


def _unopposed(outcome: Outcome, against_plain: Comparison, alarms: list[str], settings: TrainSettings) -> Outcome:
    if outcome.anchor_version:
        decision, reason = "promoted", "--promote always is set. The champion cannot run, so nothing was compared."
    elif settings.promote == "never":
        decision, reason = "held", "--promote never is set, so the first version was not registered."
    else:
        decision, reason = "launched", "There was no champion, so this is the first version."
    figures = against_plain.figures("", new=True) | against_plain.figures("plain_", new=False)
    metrics = figures | against_plain.policy_figures() | {"eval_rows": against_plain.rows}
    return outcome.updated(
        decision=decision, reason=with_alarms(reason, alarms), metrics=metrics, notes=against_plain.notes
    )
