"""The main flow: launch if there is no champion, else iterate."""

import os
from dataclasses import replace
from functools import partial

from prefect import flow
from prefect.runtime import flow_run

from churn_core import __version__
from churn_core.config import TrainSettings
from churn_core.evidence.gate import Verdict
from churn_core.evidence.judging import Judgement
from churn_core.evidence.wear import uses, wear_note
from churn_core.flows.candidate import Candidate, iterate, launch
from churn_core.flows.ending import finish
from churn_core.method.identity import candidate_key, digest, run_key
from churn_core.method.preparation import with_inherited_roles
from churn_core.method.prepared import Prepared
from churn_core.method.recipe import LAUNCH_CHAINS, Recipe
from churn_core.outcome import Outcome
from churn_core.processes import exit_with
from churn_core.progress import progress
from churn_core.settings_file import load_settings
from churn_core.tasks.cache import ChainCache
from churn_core.tasks.evaluation import evaluate_churn, run_wlr_test
from churn_core.tasks.load import load_data, reason_to_skip, resolve_champion
from churn_core.tasks.publish import log_candidate, publish
from churn_core.tasks.reporting import training_sections, write_report
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.registry import Registry, StaleAnchor
from churn_core.tasks.store.runs import Run, start_run
from churn_core.tasks.store.trials import save_trial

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
    recipe = Recipe.of(settings, launch=launching)
    prepared = load_data(settings, champion)
    if recipe.chains:
        recipe.perturbation.drop_range(len(prepared.features))
    anchor = champion.version if champion else None
    skip = reason_to_skip(registry, settings, prepared, anchor)
    facts = {"anchor_version": anchor, "data_fingerprint": prepared.fingerprint}

    with start_run(registry.store, settings.model, "train", flow_run=flow_run.id, **facts) as run:
        outcome = Outcome(
            model=settings.model, decision="skipped", reason=skip or "", anchor_version=anchor, run_id=run.id
        )
        if skip:
            return write_report(registry, run, publish(registry, run, outcome), list)
        key = run_key(settings, prepared)
        run.log(
            params=settings.model_dump(exclude_none=True) | recipe.summary() | facts | {"dechurn": __version__},
            run_key=key,
            candidate_key=candidate_key(settings, prepared),
        )
        cache = ChainCache(digest(key, anchor, prepared.eval_fingerprint, registry.store.uri))
        candidate = (launch if launching else iterate)(prepared, recipe, settings, cache)
        evaluation = evaluate_churn(prepared, candidate.model, candidate.plain)
        if prepared.anchor:
            judgement = run_wlr_test(prepared, evaluation, candidate.model, settings)
            judgement = _counting_uses(registry, run, prepared, judgement)
        else:
            judgement = Judgement(_unopposed(settings, anchor), [], {}, [])
        _log(run, candidate, judgement, prepared, settings.seed)
        outcome = outcome.updated(
            decision=judgement.verdict.decision,
            reason=judgement.verdict.reason,
            chains=recipe.chains,
            operator=candidate.operator and str(candidate.operator),
            metrics=evaluation.metrics() | candidate.metrics | judgement.metrics | {"train_rows": len(prepared.train)},
            checks=judgement.checks,
            notes=[*candidate.notes, *prepared.notes, *evaluation.cautions(), *judgement.notes],
        )
        outcome = publish(registry, run, outcome)
    cache.clear()
    sections = partial(training_sections, prepared, evaluation, candidate.traces, candidate.choice)
    return write_report(registry, run, outcome, sections)


def _log(run: Run, candidate: Candidate, judgement: Judgement, prepared: Prepared, seed: int) -> None:
    progress().stage("Logging to MLflow")
    run.log_chains(candidate.traces, seed)
    run.log(anchor_conversion=candidate.conversion, operator=candidate.operator)
    log_candidate(
        run, candidate.model, prepared, carries=bool(candidate.operator and candidate.operator.name == "carry")
    )
    if judgement.trial:
        save_trial(run, judgement.trial)


def _unopposed(settings: TrainSettings, anchor: int | None) -> Verdict:
    if anchor:
        return Verdict("promoted", "--promote always is set. The champion cannot run, so nothing was compared.")
    if settings.promote == "never":
        return Verdict("held", "--promote never is set, so the first version was not registered.")
    return Verdict("launched", "There was no champion, so this is the first version.")


def _counting_uses(registry: Registry, run: Run, prepared: Prepared, judgement: Judgement) -> Judgement:
    """Labels that judge many candidates end up passing one by chance. An unlabelled pool does not wear out."""
    if prepared.evaluation.labels.isna().all():
        return judgement
    rows = prepared.evaluation_sketch()
    count = uses(rows, registry.history.evaluation_sketches())
    run.log(eval_sketch=rows)
    return replace(
        judgement, metrics=judgement.metrics | {"eval_uses": count}, notes=judgement.notes + wear_note(count)
    )
