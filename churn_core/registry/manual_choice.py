"""Find the version or candidate that a manual rollback or promotion refers to, or say why there is none."""

from shlex import quote

from churn_core.errors import InputError
from churn_core.findings import EARLIER_VERDICTS, Finding, finding, note
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.models.formats import MODEL_FORMAT
from churn_core.outcome import Decision, Outcome
from churn_core.registry.approvals import waiting_for_approval
from churn_core.registry.connection import current_user
from churn_core.registry.ledger import Entry
from churn_core.registry.loading import load_version, readable_card
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import ALIAS, RegistryState
from churn_core.registry.versions import lacks_approval
from churn_core.report.wording import with_notes
from churn_core.runtime.masking import without_secrets

MOST_REASON_CHARACTERS = 2_000  # it is also written to MLflow's tags, which are limited
MOST_NAME_CHARACTERS = 200


def resumed_outcome(now: RegistryState, finished: list[Entry], kind: str, version: int | None) -> Outcome | None:
    """Return the outcome of the interrupted command that this one has just finished, or None.

    A command that is run again after a failure only finishes the first one, and goes no further.
    """

    def took_effect(entry: Entry) -> bool:
        if entry.version:
            return entry.version == now.clear_champion == (version or entry.version)
        return version is None and bool(entry.candidate_version) and entry.decision != "held"  # submitted, or rejected

    if entry := next((each for each in finished if each.kind == kind and took_effect(each)), None):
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
    if (waiting := waiting_for_approval(seen)) and waiting.candidate == entry.id:
        raise InputError(
            f"The candidate of run {entry.id} waits for approval, and goes live in no other way.",
            f"Approve it with dechurn approve --model {quote(seen.name)}.",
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


def restorable_version(registry: Registry, seen: RegistryState, version: int, decision: Decision) -> Champion:
    if version == seen.clear_champion and (ALIAS in seen.aliases or decision == "rolled-back"):
        raise InputError(f"Version {version} is already the champion.", "Name another; dechurn history lists them.")
    if seen.is_archived(version):
        raise InputError(f"Version {version} is Archived.", "Take it out of that stage in MLflow, or name another.")
    if version != seen.clear_champion and version in seen.versions and lacks_approval(seen.versions[version]):
        raise InputError(
            f"Version {version} was submitted for approval, and has not been approved.",
            "Approve it with dechurn approve if it still waits, or name another version.",
        )
    return load_version(registry, version)  # never point production at a version that cannot run


def cutoff_change(registry: Registry, champion: int | None, restored: Champion) -> list[Finding]:
    """Return a note if a restored version is known to have another cut-off than the champion."""
    card = readable_card(registry, champion) if champion else None
    before, after = card and _recorded_cutoff(card), _recorded_cutoff(restored.card)
    changes = before is not None and after is not None and before != after
    return [note("cutoff-restored", before=before, after=after)] if changes else []


def _recorded_cutoff(card: Card) -> dict[str, float] | None:
    """Return the cut-off, which is empty for the likeliest class, or None if the card does not say what it is."""
    if card.flag_rate:
        return {"flag_rate": card.flag_rate}
    if card.threshold:
        return {"threshold": card.threshold}
    return {} if card.libraries and card.format == MODEL_FORMAT and not card.adopted_with_threshold else None


def by_hand(code: str, reason: str | None, by: str | None = None, **figures: object) -> Finding:
    """Return a finding that records who made a manual decision, and the reason that they gave."""
    if reason and len(reason) > MOST_REASON_CHARACTERS:
        raise InputError(
            f"The reason has {len(reason):,} characters, and at most {MOST_REASON_CHARACTERS:,} are kept.",
            "Shorten it, and name the ticket or document that has the rest.",
        )
    if len(by := " ".join((by or "").split())) > MOST_NAME_CHARACTERS:
        raise InputError(
            f"The name has {len(by):,} characters, and at most {MOST_NAME_CHARACTERS} are kept.", "Shorten it."
        )
    named = {"by": without_secrets(by)} if by else {}
    return finding(code, user=current_user(), reason=reason and without_secrets(reason), **named, **figures).as_reason()


def submitted_with(submission: Entry) -> list[Finding]:
    """Return a submission's findings for its approval or rejection: its warnings, and its reason as a note.

    One that was submitted by hand also has the gate's verdict.
    """
    reasons = [each for each in submission.findings if each.severity == "reason"]
    kept = [each for each in submission.findings if each.severity != "reason" and each.code != "approval-lapses"]
    return [*kept, finding("submitted-because", *reasons, time=f"{submission.time:%Y-%m-%d %H:%M}").as_note()]


def overridden(last: Entry) -> list[Finding]:
    """Return the gate's findings to keep when a candidate is promoted by hand.

    Its warnings are kept. Its verdict is added as a warning if it was a rejection, and otherwise as a note.
    """
    reasons = [each for each in last.findings if each.severity == "reason"]
    if last.kind == "reject":
        earlier = [each for each in last.findings if each.severity == "note" and each.code in EARLIER_VERDICTS]
        return [finding("validator-had-rejected", *reasons), *last.warnings, *earlier]
    if last.decision == "rejected":
        return [finding("gate-had-rejected", *reasons), *last.warnings]
    return [*last.warnings, finding("gate-had-said", *reasons, decision=last.decision).as_note()]
