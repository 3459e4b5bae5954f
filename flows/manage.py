"""Flows in which a person chooses the champion: adopt, roll back and promote."""

import getpass

from prefect import flow

from churn_core.config import AdoptSettings
from churn_core.errors import InputError, listed, without_secrets
from churn_core.flows.ending import finish
from churn_core.outcome import Decision, Outcome
from churn_core.tasks.adopt import load_source
from churn_core.tasks.publish import publish
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.history import tags_of
from churn_core.tasks.store.loading import load_version
from churn_core.tasks.store.packaging import log_model
from churn_core.tasks.store.registry import Registry, tag
from churn_core.tasks.store.runs import start_run


@flow(name="adopt", flow_run_name="{settings.model}", persist_result=False)
def adopt(settings: AdoptSettings) -> Outcome:
    """Make an existing model the champion, with the predictions that it gives today."""
    with open_store() as store:
        registry = Registry(store, settings.model)
        source = load_source(store, settings)
        model, card, sample = source.model, source.card, source.sample
        notes = [*source.notes, "Its training rows are unknown, so evaluate its successor on fresh rows with --eval."]
        if card.conversion:
            notes.insert(0, f"As an anchor: {card.conversion}.")
        if cutoff := model.cutoff:
            notes.append(
                f"It flags {listed([cutoff.positive])} from a probability of {cutoff.threshold:g}, and so will its "
                "successors."
                + ("" if settings.positive else " If the cut-off is on the other class, adopt with --positive.")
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
            run.log(params=settings.model_dump(exclude_none=True))
            log_model(run, model, card, sample, source.learner)
            outcome = Outcome(
                model=settings.model,
                decision="adopted",
                reason=_by_hand(f"Adopted from {without_secrets(settings.source)}", None),
                anchor_version=registry.recover(),
                run_id=run.id,
                notes=notes,
            )
            return finish(publish(registry, run, outcome))


@flow(name="rollback", flow_run_name="{model}", persist_result=False)
def rollback(model: str, to: int | None = None, reason: str | None = None) -> Outcome:
    """Restore a version: by default, the last one before the champion that was not itself rolled back."""
    with open_store() as store:
        registry = Registry(store, model)
        registry.recover()
        champion = int(registry.version().version)
        if to is None:
            sound = (v for v in registry.versions() if not tag(v, "rolled_back") and tag(v, "state") != "abandoned")
            to = max((int(v.version) for v in sound if int(v.version) < champion), default=None)
        if to is None:
            raise InputError(f"{model} has no version to go back to from version {champion}.", "Name one with --to.")
        return finish(_restore(registry, to, "rolled-back", _by_hand(f"Rolled back from version {champion}", reason)))


@flow(name="promote", flow_run_name="{model}", persist_result=False)
def promote(model: str, run_id: str | None = None, version: int | None = None, reason: str | None = None) -> Outcome:
    """Override the gate: promote a version, a run's candidate, or by default the latest candidate."""
    why = _by_hand("Promoted over the gate", reason)
    with open_store() as store:
        registry = Registry(store, model)
        champion = registry.recover()
        if version is not None:
            if run_id:
                raise InputError("Both --run and --version are given.", "Name only one thing to promote.")
            return finish(_restore(registry, version, "promoted", why))
        candidates = (run for run in registry.history.decided(kind="train") if "model_uri" in tags_of(run))
        found = next((run for run in candidates if run.info.run_id.startswith(run_id or "")), None)
        if found is None:
            raise InputError(f"{model} has no such candidate.", f"dechurn history --model {model} lists the runs.")
        entry = registry.history.entry(found)
        if registered := [v.version for v in registry.versions() if v.run_id == entry.run_id]:
            raise InputError(
                f"The candidate of run {entry.run_id} is already version {registered[0]}.",
                f"Name another with --run, or restore this one with --version {registered[0]}.",
            )
        if entry.anchor_version != champion:
            raise InputError(
                f"That candidate was compared with version {entry.anchor_version}; the champion is now {champion}.",
                "Train again with --promote always.",
            )
        with start_run(store, model, "promote", data_fingerprint=entry.data_fingerprint) as run:
            outcome = Outcome(
                model=model,
                decision="promoted",
                reason=why,
                anchor_version=champion,
                run_id=run.id,
                metric=entry.metric,
                positive=entry.positive,
                metrics=entry.metrics,
            )
            return finish(publish(registry, run, outcome, entry.run_id))


def _restore(registry: Registry, version: int, decision: Decision, reason: str) -> Outcome:
    champion = int(registry.version().version)
    if version == champion:
        raise InputError(f"Version {version} is already the champion.", "Name another; dechurn history lists them.")
    load_version(registry, version)  # never point production at a version that cannot run
    kind = "rollback" if decision == "rolled-back" else "promote"
    with start_run(registry.store, registry.name, kind) as run:
        outcome = Outcome(
            model=registry.name,
            decision=decision,
            reason=reason,
            version=version,
            anchor_version=champion,
            run_id=run.id,
        )
        registry.restore(run, outcome)
        return outcome


def _by_hand(action: str, reason: str | None) -> str:
    try:
        who = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        who = "an unnamed user"
    return f"{action} by {who}" + (f": {reason[:2000]}" if reason else ".")
