"""Find the version or candidate that a manual rollback or promotion refers to, or say why there is none."""

import getpass
from shlex import quote

from churn_core.errors import InputError
from churn_core.findings import Finding, finding, note
from churn_core.outcome import Decision, Outcome
from churn_core.registry.ledger import Entry
from churn_core.registry.loading import load_version
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import ALIAS, RegistryState
from churn_core.report.wording import with_notes
from churn_core.runtime.masking import without_secrets

MOST_REASON_CHARACTERS = 2_000  # it is also written to MLflow's tags, which are limited


def resumed_outcome(now: RegistryState, finished: list[Entry], kind: str, version: int | None) -> Outcome | None:
    """Return the outcome of the interrupted command that this one has just finished, or None.

    A command that is run again after a failure only finishes the first one, and goes no further.
    """
    for entry in finished:
        if entry.kind == kind and entry.version and entry.version == now.clear_champion == (version or entry.version):
            return with_notes(entry, note("finished-interrupted", kind=kind, time=f"{entry.time:%Y-%m-%d %H:%M}"))
    return None


def previous_version(registry: Registry, seen: RegistryState) -> int:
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


def promotable_candidate(seen: RegistryState, run_id: str | None) -> Entry:
    champion = seen.champion
    entry = next((entry.whole for entry in seen.candidates() if entry.id.startswith(run_id or "")), None)
    if entry is None:
        raise InputError(
            f"{seen.name} has no such candidate.", f"dechurn history --model {quote(seen.name)} lists the runs."
        )
    if (number := seen.version_of(entry.id)) and number in seen.versions:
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


def require_restorable(registry: Registry, seen: RegistryState, version: int, decision: Decision) -> None:
    if version == seen.clear_champion and (ALIAS in seen.aliases or decision == "rolled-back"):
        raise InputError(f"Version {version} is already the champion.", "Name another; dechurn history lists them.")
    if seen.is_archived(version):
        raise InputError(f"Version {version} is Archived.", "Take it out of that stage in MLflow, or name another.")
    load_version(registry, version)  # never point production at a version that cannot run


def by_hand(code: str, reason: str | None, **figures: object) -> Finding:
    """Return a finding that records who made a manual decision, and the reason that they gave."""
    if reason and len(reason) > MOST_REASON_CHARACTERS:
        raise InputError(
            f"The reason has {len(reason):,} characters, and at most {MOST_REASON_CHARACTERS:,} are kept.",
            "Shorten it, and name the ticket or document that has the rest.",
        )
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = None
    return finding(code, user=user, reason=reason and without_secrets(reason), **figures).as_reason()


def overridden(last: Entry) -> list[Finding]:
    """Return the gate's findings to keep when a candidate is promoted by hand.

    Its warnings are kept. Its verdict is added as a warning if it was a rejection, and otherwise as a note.
    """
    reasons = [each for each in last.findings if each.severity == "reason"]
    if last.decision == "rejected":
        return [finding("gate-had-rejected", *reasons), *last.warnings]
    return [*last.warnings, finding("gate-had-said", *reasons, decision=last.decision).as_note()]
