"""Flows in which a person chooses the champion: adopt, roll back and promote."""

from prefect import flow

from churn_core.config import AdoptSettings
from churn_core.errors import InputError
from churn_core.findings import Finding
from churn_core.flows.ending import finish
from churn_core.flows.naming import named
from churn_core.models.anchors import conversion_of
from churn_core.models.champion import Champion
from churn_core.outcome import Decision, DecisionRecord, Outcome
from churn_core.registry.adoption import notes_on
from churn_core.registry.candidate_facts import candidate_facts
from churn_core.registry.connection import open_store
from churn_core.registry.loading import require_runnable
from churn_core.registry.manual_choice import (
    by_hand,
    cutoff_change,
    overridden,
    previous_version,
    promotable_candidate,
    restorable_version,
    resumed_outcome,
)
from churn_core.registry.packaging import log_model, log_records
from churn_core.registry.parameters import adopted_parameters
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import start_run
from churn_core.registry.state import RegistryState
from churn_core.registry.transaction import begin_transaction, settled
from churn_core.report.run_sections import training_run_section
from churn_core.report.summary import BY_HAND
from churn_core.report.wording import in_words, outcome_of
from churn_core.runtime.masking import without_secrets
from churn_core.tasks.adopt import load_source
from churn_core.tasks.publish import publish
from churn_core.tasks.reporting import write_report


@flow(
    name="adopt",
    description="Make an existing model the champion, with the predictions that it gives today.",
    flow_run_name=named("adopt"),
    persist_result=False,
)
def adopt(settings: AdoptSettings) -> Outcome:
    """Make an existing model the champion, with the predictions that it gives today.

    Parameters
    ----------
    settings : AdoptSettings
        The flags of `dechurn adopt`. It needs `source` and `model`. Loading the source runs the code in it.

    Returns
    -------
    Outcome
        With the decision "adopted", and the new version's number.

    Raises
    ------
    InputError
        If the model cannot be loaded, or its stored copy would predict differently.
    DechurnError
        If a server cannot be reached.

    Examples
    --------
    >>> import joblib
    >>> from churn_core.config import AdoptSettings
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> files = joblib.dump(GaussianNB().fit(X, y), "bayes.joblib")
    >>> with local_services("manage") as flows:
    ...     outcome = flows.adopt(AdoptSettings(source="bayes.joblib", model="bayes"))
    >>> outcome.decision, outcome.version
    ('adopted', 1)
    """
    with open_store() as store:
        registry = Registry(store, settings.model)
        source = load_source(store, settings)
        model, card, sample = source.model, source.card, source.sample
        conversion = (found := conversion_of(source.model)) and in_words(found).text
        with start_run(store, settings.model, "adopt", anchor_conversion=conversion) as run:
            stored = Champion(settings.model, 0, model, card, source.memory, source.learner, source.profile)
            run.log(params=adopted_parameters(settings, stored))
            log_records(registry.records(run.id), stored, sample)
            log_model(run, stored, sample)
            with begin_transaction(registry) as transaction:
                record = DecisionRecord(
                    model=settings.model,
                    decision="adopted",
                    findings=[
                        by_hand("adopted", None, source=without_secrets(settings.source)),
                        *notes_on(source, settings),
                    ],
                    anchor_version=transaction.state.clear_champion,
                    run_id=run.id,
                )
                outcome = publish(transaction, run, outcome_of(record))
    return finish(outcome)


@flow(
    name="rollback",
    description="Restore a version: by default, the last one before the champion that was not itself rolled back.",
    flow_run_name=named("rollback"),
    persist_result=False,
)
def rollback(model: str, to: int | None = None, reason: str | None = None) -> Outcome:
    """Restore a version: by default, the last one before the champion that was not itself rolled back.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    to : int, optional
        The version to restore.
    reason : str, optional
        Why, for the record, in at most 2,000 characters.

    Returns
    -------
    Outcome
        With the decision "rolled-back", and the restored version's number.

    Raises
    ------
    InputError
        If there is no such version, or it is archived or already the champion.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> with local_services("manage") as flows:
    ...     first = churn_core.train(frame[:300], target="target", model="reverted", chains=0)
    ...     second = churn_core.train(frame, model="reverted", promote="always")
    ...     outcome = flows.rollback("reverted", reason="Too many referrals")
    >>> outcome.decision, outcome.version
    ('rolled-back', 1)
    """
    with open_store() as store:
        registry = Registry(store, model)
        seen, finished = settled(registry, "rollback")
        if resumed := resumed_outcome(seen, finished, "rollback", to):
            return finish(resumed)
        to, champion = to or previous_version(registry, seen), seen.clear_champion
        why = by_hand("rolled-back", reason, version=champion)
        return finish(_restore(registry, seen, to, "rolled-back", why))


@flow(
    name="promote",
    description="Override the gate: promote a version, a run's candidate, or by default the latest candidate.",
    flow_run_name=named("promote"),
    persist_result=False,
)
def promote(model: str, run_id: str | None = None, version: int | None = None, reason: str | None = None) -> Outcome:
    """Override the gate: promote a version, a run's candidate, or by default the latest candidate.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    run_id : str, optional
        The id of the run whose candidate to promote, or its first characters.
    version : int, optional
        A registered version to promote instead.
    reason : str, optional
        Why, for the record, in at most 2,000 characters.

    Returns
    -------
    Outcome
        With the decision "promoted", and the champion's version. A candidate whose run required approval is submitted
        for it, with the decision "awaiting-approval".

    Raises
    ------
    InputError
        If there is no such candidate or version, both are given, or the candidate was compared with another champion.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> with local_services("manage") as flows:
    ...     first = churn_core.train(frame[:300], target="target", model="approved", chains=0)
    ...     held = churn_core.train(frame, model="approved", promote="never")
    ...     outcome = flows.promote("approved", run_id=held.run_id, reason="Agreed with the validator")
    >>> outcome.decision, outcome.version
    ('promoted', 2)
    """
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
            return finish(_restore(registry, seen, version, "promoted", why.with_figures(restored=True)))
        entry = promotable_candidate(seen, run_id)
        require_runnable(registry, entry)
        with start_run(store, model, "promote", data_fingerprint=entry.data_fingerprint) as run:
            later = (e for e in seen.entries if entry.id == (e.candidate if e.kind == "reject" else e.trial))
            last = [entry, *later][-1].whole
            why = by_hand("submitted-by-hand", reason) if entry.require_approval else why
            record = DecisionRecord(
                decision="awaiting-approval" if entry.require_approval else "promoted",
                findings=[why, *overridden(last)],
                ground=BY_HAND,
                run_id=run.id,
                candidate_run=entry.id,
                **last.model_dump(include={"model", "anchor_version", "chains", "metric", "positive", "metrics"}),
            )
            with begin_transaction(registry) as transaction:
                outcome = publish(transaction, run, outcome_of(record), seen, entry)
        outcome = write_report(
            registry, run, outcome, lambda: [training_run_section(entry)], candidate_facts(registry, entry)
        )
    return finish(outcome)


def _restore(registry: Registry, seen: RegistryState, version: int, decision: Decision, reason: Finding) -> Outcome:
    notes = cutoff_change(registry, seen.clear_champion, restorable_version(registry, seen, version, decision))
    with start_run(registry.store, registry.name, "rollback" if decision == "rolled-back" else "promote") as run:
        record = DecisionRecord(
            model=registry.name,
            decision=decision,
            findings=[reason, *notes],
            ground=BY_HAND if decision == "promoted" else None,
            version=version,
            anchor_version=seen.clear_champion,
            run_id=run.id,
        )
        with begin_transaction(registry) as transaction:
            return publish(transaction, run, outcome_of(record), seen)
