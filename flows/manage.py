"""Flows in which a person chooses the champion: adopt, roll back and promote."""

from prefect import flow

from churn_core.config import AdoptSettings
from churn_core.errors import InputError
from churn_core.findings import Finding
from churn_core.flows.ending import finish
from churn_core.flows.naming import named
from churn_core.models.champion import Champion
from churn_core.outcome import Decision, DecisionRecord, Outcome
from churn_core.registry.adoption import notes_on
from churn_core.registry.candidate_facts import candidate_facts
from churn_core.registry.connection import open_store
from churn_core.registry.loading import require_runnable
from churn_core.registry.manual_choice import (
    by_hand,
    overridden,
    previous_version,
    promotable_candidate,
    require_restorable,
    resumed_outcome,
)
from churn_core.registry.packaging import log_model, log_records
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import start_run
from churn_core.registry.state import RegistryState
from churn_core.registry.transaction import begin_transaction, settled
from churn_core.report.run_sections import its_training
from churn_core.report.summary import BY_HAND
from churn_core.report.wording import outcome_of
from churn_core.runtime.masking import without_secrets
from churn_core.settings_file import for_the_record
from churn_core.tasks.adopt import load_source
from churn_core.tasks.publish import publish
from churn_core.tasks.reporting import write_report


@flow(name="adopt", flow_run_name=named("adopt"), persist_result=False)
def adopt(settings: AdoptSettings) -> Outcome:
    """Make an existing model the champion, with the predictions that it gives today."""
    with open_store() as store:
        registry = Registry(store, settings.model)
        source = load_source(store, settings)
        model, card, sample = source.model, source.card, source.sample
        with start_run(store, settings.model, "adopt", anchor_conversion=card.conversion) as run:
            run.log(params=for_the_record(settings))
            stored = Champion(settings.model, 0, model, card, source.memory, profile=source.profile)
            log_records(registry.records(run.id), stored, sample)
            log_model(run, model, card, sample, source.learner)
            with begin_transaction(registry) as transaction:
                record = DecisionRecord(
                    model=settings.model,
                    decision="adopted",
                    findings=[by_hand("adopted", None, source=without_secrets(settings.source))],
                    anchor_version=transaction.state.clear_champion,
                    run_id=run.id,
                    notes=notes_on(source, settings),
                )
                outcome = publish(transaction, run, outcome_of(record))
    return finish(outcome)


@flow(name="rollback", flow_run_name=named("rollback"), persist_result=False)
def rollback(model: str, to: int | None = None, reason: str | None = None) -> Outcome:
    """Restore a version: by default, the last one before the champion that was not itself rolled back."""
    with open_store() as store:
        registry = Registry(store, model)
        seen, finished = settled(registry, "rollback")
        if resumed := resumed_outcome(seen, finished, "rollback", to):
            return finish(resumed)
        to, champion = to or previous_version(registry, seen), seen.clear_champion
        why = by_hand("rolled-back", reason, version=champion)
        return finish(_restore(registry, seen, to, "rolled-back", why))


@flow(name="promote", flow_run_name=named("promote"), persist_result=False)
def promote(model: str, run_id: str | None = None, version: int | None = None, reason: str | None = None) -> Outcome:
    """Override the gate: promote a version, a run's candidate, or by default the latest candidate."""
    if run_id and version is not None:
        raise InputError("Both --run and --version are given.", "Name only one thing to promote.")
    why = by_hand(BY_HAND, reason)
    with open_store() as store:
        registry = Registry(store, model)
        seen, finished = settled(registry, "promote")
        if version is None:
            finished = [entry for entry in finished if entry.candidate and entry.candidate.startswith(run_id or "")]
        if resumed := resumed_outcome(seen, finished, "promote", version):
            return finish(resumed)
        if version is not None:
            return finish(_restore(registry, seen, version, "promoted", why))
        entry = promotable_candidate(seen, run_id)
        require_runnable(registry, entry)
        with start_run(store, model, "promote", data_fingerprint=entry.data_fingerprint) as run:
            last = next((each for each in reversed(seen.entries) if each.trial == entry.id), entry)
            record = DecisionRecord(
                decision="promoted",
                findings=[why, *overridden(last)],
                ground=BY_HAND,
                run_id=run.id,
                candidate_run=entry.id,
                **last.model_dump(include={"model", "anchor_version", "metric", "positive", "metrics"}),
            )
            with begin_transaction(registry) as transaction:
                outcome = publish(transaction, run, outcome_of(record), seen, entry)
        outcome = write_report(registry, run, outcome, lambda: [its_training(entry)], candidate_facts(registry, entry))
    return finish(outcome)


def _restore(registry: Registry, seen: RegistryState, version: int, decision: Decision, reason: Finding) -> Outcome:
    require_restorable(registry, seen, version, decision)
    with start_run(registry.store, registry.name, "rollback" if decision == "rolled-back" else "promote") as run:
        record = DecisionRecord(
            model=registry.name,
            decision=decision,
            findings=[reason],
            ground=BY_HAND if decision == "promoted" else None,
            version=version,
            anchor_version=seen.clear_champion,
            run_id=run.id,
        )
        with begin_transaction(registry) as transaction:
            return publish(transaction, run, outcome_of(record), seen)
