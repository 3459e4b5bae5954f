"""Which candidate waits for approval. Like a trial's state, that follows from the decisions that came after it."""

from dataclasses import dataclass
from shlex import quote
from typing import Literal

from churn_core.errors import InputError
from churn_core.findings import Finding, finding
from churn_core.registry.ledger import Entry
from churn_core.registry.state import RegistryState


@dataclass(frozen=True)
class Submission:
    """A decision that left a candidate waiting for approval, and what has come of it."""

    state: Literal["waiting", "decided", "void"]
    entry: Entry
    answer: Entry | None = None  # the approval or rejection
    overtaken: bool = False  # whether a later decision saw another champion, which voids it for good


def latest_submission(state: RegistryState) -> Submission | None:
    entry = next((each.whole for each in reversed(state.entries) if each.decision == "awaiting-approval"), None)
    if entry is None:
        return None
    later = [each for each in state.entries if each.number > entry.number]
    # An approval that could not be carried out is recorded as held, and answers nothing.
    answers = (each.whole for each in later if each.kind in ("approve", "reject") and each.decision != "held")
    if answer := next(answers, None):
        return Submission("decided", entry, answer)
    champions = {number for each in later for number in (each.version, each.anchor_version)}
    overtaken = entry.lineage != state.lineage or bool(champions - {None, entry.anchor_version})
    void = overtaken or state.is_unclear or state.clear_champion != entry.anchor_version
    return Submission("void" if void else "waiting", entry, overtaken=overtaken)


def waiting_for_approval(state: RegistryState) -> Entry | None:
    """Return the decision that submitted the candidate which waits now, if one does."""
    submission = latest_submission(state)
    return submission.entry if submission and submission.state == "waiting" else None


def requires_approval(state: RegistryState) -> bool:
    """Say whether the latest run that set --require-approval turned it on. A change of champion does not undo that."""
    return next((each.approval == "required" for each in reversed(state.entries) if each.approval), False)


def about_waiting(submission: Entry) -> Finding:
    when, run = f"{submission.time:%Y-%m-%d %H:%M}", str(submission.candidate)[:8]
    return finding("approval-pending", run=run, time=when, version=submission.candidate_version)


def require_waiting(state: RegistryState, run: str | None) -> Entry:
    """Return the submission to approve or reject. With `run`, it must be that run's candidate."""
    state.require_clear()
    submission = latest_submission(state)
    if submission is None:
        raise InputError(
            f"{state.name} has no candidate that waits for approval.",
            f"Train one with dechurn train FILE --model {quote(state.name)} --require-approval.",
        )
    entry, answer, own = submission.entry, submission.answer, str(submission.entry.candidate)
    if answer:
        verb = "rejected" if answer.kind == "reject" else "approved"
        raise InputError(
            f"The last candidate of {state.name} was {verb} on {answer.time:%Y-%m-%d %H:%M} UTC, and no other waits.",
            f"dechurn history --model {quote(state.name)} lists the decisions.",
        )
    if submission.state == "void":
        then = f"version {entry.anchor_version}" if entry.anchor_version else "no champion"
        raise InputError(
            f"The champion of {state.name} has changed since the candidate of run {own[:8]} was compared with {then}.",
            "Its evidence no longer holds. Train a new candidate with dechurn train --force.",
        )
    if run is not None and not (run and (own.startswith(run) or entry.id.startswith(run))):
        raise InputError(
            f'The candidate that waits is that of run {own[:8]}, of {entry.time:%Y-%m-%d %H:%M} UTC, and not "{run}".',
            f"Read its page with dechurn report --model {quote(state.name)}, and then name it with --run {own[:8]}.",
        )
    return entry
