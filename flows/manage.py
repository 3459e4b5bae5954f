"""Flows in which a person chooses the champion: adopt, roll back and promote."""

import getpass
from shlex import quote

from prefect import flow

from churn_core.config import AdoptSettings
from churn_core.errors import InputError, listed
from churn_core.flows.ending import finish
from churn_core.flows.naming import named
from churn_core.masking import without_secrets
from churn_core.models.champion import Champion
from churn_core.outcome import Decision, Outcome
from churn_core.report.summary import BY_HAND, parted
from churn_core.settings_file import for_the_record
from churn_core.tasks.adopt import load_source
from churn_core.tasks.publish import publish
from churn_core.tasks.reporting import candidate_facts, its_training, write_report
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.deciding import desk_for, settled
from churn_core.tasks.store.ledger import Entry
from churn_core.tasks.store.loading import load_version, require_runnable
from churn_core.tasks.store.packaging import log_model, log_records
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import start_run
from churn_core.tasks.store.standing import ALIAS, Standing


@flow(name="adopt", flow_run_name=named("adopt"), persist_result=False)
def adopt(settings: AdoptSettings) -> Outcome:
    """Make an existing model the champion, with the predictions that it gives today."""
    with open_store() as store:
        registry = Registry(store, settings.model)
        source = load_source(store, settings)
        model, card, sample = source.model, source.card, source.sample
        notes = list(source.notes)
        if not (source.memory or card.trained_until):
            notes.append(
                "Its training rows are unknown, so a retrain can only be tested on fresh rows, with --eval. "
                "To lift that, adopt it with --trained-on TABLE or --trained-until TIME."
            )
        if card.conversion:
            notes.insert(0, f"As an anchor: {card.conversion}.")
        if cutoff := model.cutoff:
            notes.append(
                f"It flags {listed([cutoff.positive])} from a probability of {cutoff.threshold:g}, and so will its "
                "successors."
            )
            if settings.flag_rate:
                notes.append(
                    "That threshold was found on --data. If the model trained on those rows, it may be too high."
                )
        elif not model.has_probabilities:
            notes.append("It gives no probabilities. Its successors will.")
        if sample is None:
            notes.append("With --data, adopt would check dechurn's predictions against the model's own.")
        with start_run(store, settings.model, "adopt", anchor_conversion=card.conversion) as run:
            run.log(params=for_the_record(settings))
            stored = Champion(settings.model, 0, model, card, source.memory, profile=source.profile)
            log_records(registry.records(run.id), stored, sample)
            log_model(run, model, card, sample, source.learner)
            with desk_for(registry) as desk:
                outcome = Outcome(
                    model=settings.model,
                    decision="adopted",
                    reason=_by_hand(f"Adopted from {without_secrets(settings.source)}", None),
                    anchor_version=desk.standing.clear_champion,
                    run_id=run.id,
                    notes=notes,
                )
                outcome = publish(desk, run, outcome)
    return finish(outcome)


@flow(name="rollback", flow_run_name=named("rollback"), persist_result=False)
def rollback(model: str, to: int | None = None, reason: str | None = None) -> Outcome:
    """Restore a version: by default, the last one before the champion that was not itself rolled back."""
    with open_store() as store:
        registry = Registry(store, model)
        seen, finished = settled(registry, "rollback")
        if resumed := _resumed(seen, finished, "rollback", to):
            return finish(resumed)
        to, champion = to or _previous(registry, seen), seen.clear_champion
        why = _by_hand(f"Rolled back from version {champion}" if champion else "Rolled back", reason)
        return finish(_restore(registry, seen, to, "rolled-back", why))


@flow(name="promote", flow_run_name=named("promote"), persist_result=False)
def promote(model: str, run_id: str | None = None, version: int | None = None, reason: str | None = None) -> Outcome:
    """Override the gate: promote a version, a run's candidate, or by default the latest candidate."""
    if run_id and version is not None:
        raise InputError("Both --run and --version are given.", "Name only one thing to promote.")
    why = _by_hand("Promoted over the gate", reason)
    with open_store() as store:
        registry = Registry(store, model)
        seen, finished = settled(registry, "promote")
        if version is None:
            finished = [entry for entry in finished if entry.candidate and entry.candidate.startswith(run_id or "")]
        if resumed := _resumed(seen, finished, "promote", version):
            return finish(resumed)
        if version is not None:
            return finish(_restore(registry, seen, version, "promoted", why))
        entry = _candidate(seen, run_id)
        require_runnable(registry, entry)
        with start_run(store, model, "promote", data_fingerprint=entry.data_fingerprint) as run:
            last = next((each for each in reversed(seen.entries) if each.trial == entry.id), entry)
            outcome = Outcome(
                decision="promoted",
                reason=_with_objections(why, last),
                ground=BY_HAND,
                run_id=run.id,
                candidate_run=entry.id,
                notes=[] if last.decision == "rejected" else [_gate_said(last)],  # a rejection is in the warning
                **last.model_dump(include={"model", "anchor_version", "metric", "positive", "metrics"}),
            )
            with desk_for(registry) as desk:
                outcome = publish(desk, run, outcome, seen, entry)
        outcome = write_report(registry, run, outcome, lambda: [its_training(entry)], candidate_facts(registry, entry))
    return finish(outcome)


def _resumed(now: Standing, finished: list[Entry], kind: str, version: int | None) -> Outcome | None:
    """A command that is run again after a fault finishes the first one, and goes no further."""
    for entry in finished:
        if entry.kind == kind and entry.version and entry.version == now.clear_champion == (version or entry.version):
            note = f"This finished the {kind} of {entry.time:%Y-%m-%d %H:%M} UTC, which had been interrupted."
            return entry.updated(notes=[note])
    return None


def _previous(registry: Registry, seen: Standing) -> int:
    champion, last = int(registry.version().version), seen.changes[-1] if seen.changes else None
    if last and last.kind == "rollback" and last.resumed and last.version == champion:
        raise InputError(
            f"The interrupted rollback to version {champion} has been finished since, so that is the champion.",
            "To go further back, name the version with --to.",
        )
    if (before := seen.predecessor()) is None:
        archived = [number for number in seen.in_stage("Archived") if number < champion]
        raise InputError(
            f"{seen.name} has no version to go back to from version {champion}.",
            f"Version {max(archived)} is Archived: take it out of that stage in MLflow, and name it with --to."
            if archived
            else "Name one with --to.",
        )
    return before


def _gate_said(last: Entry) -> str:
    return f"The gate had said {last.decision.replace('-', ' ')}: {parted(last.reason)[0]}"


def _with_objections(why: str, last: Entry) -> str:
    """What the gate held against the candidate stays a warning."""
    finding, warnings = parted(last.reason)
    objections = f"the gate had rejected it. {finding} {warnings}" if last.decision == "rejected" else warnings
    return f"{why.rstrip('.')}. Warning: {objections.strip()}" if objections else why


def _candidate(seen: Standing, run_id: str | None) -> Entry:
    champion = seen.champion
    entry = next((entry for entry in seen.candidates() if entry.id.startswith(run_id or "")), None)
    if entry is None:
        raise InputError(
            f"{seen.name} has no such candidate.", f"dechurn history --model {quote(seen.name)} lists the runs."
        )
    if (number := seen.version_of(entry.id)) in seen.versions:
        raise InputError(
            f"The candidate of run {entry.id} is already version {number}.",
            f"Name another with --run, or restore this one with --version {number}.",
        )
    if number and (number in seen.withdrawn or not run_id):
        raise InputError(
            f"The candidate of run {entry.id} was version {number}, which has been "
            f"{'rolled back and ' * (number in seen.withdrawn)}deleted.",
            "Name another with --run, or train it again with --force.",
        )
    if entry.anchor_version != champion:
        raise InputError(
            f"That candidate was compared with version {entry.anchor_version}; the champion is now {champion}.",
            "Train again with --promote always.",
        )
    return entry


def _restore(registry: Registry, seen: Standing, version: int, decision: Decision, reason: str) -> Outcome:
    if version == seen.clear_champion and (ALIAS in seen.aliases or decision == "rolled-back"):
        raise InputError(f"Version {version} is already the champion.", "Name another; dechurn history lists them.")
    if version in seen.in_stage("Archived"):
        raise InputError(f"Version {version} is Archived.", "Take it out of that stage in MLflow, or name another.")
    load_version(registry, version)  # never point production at a version that cannot run
    with start_run(registry.store, registry.name, "rollback" if decision == "rolled-back" else "promote") as run:
        outcome = Outcome(
            model=registry.name,
            decision=decision,
            reason=reason,
            ground=BY_HAND if decision == "promoted" else None,
            version=version,
            anchor_version=seen.clear_champion,
            run_id=run.id,
        )
        with desk_for(registry) as desk:
            return publish(desk, run, outcome, seen)


def _by_hand(action: str, reason: str | None) -> str:
    try:
        who = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        who = "an unnamed user"
    return f"{action} by {who}" + (f": {without_secrets(reason)[:2000]}" if reason else ".")
