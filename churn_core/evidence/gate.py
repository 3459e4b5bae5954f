"""The promotion gate: one pure function from evidence to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass

from churn_core.evidence.significance import LEVEL
from churn_core.evidence.weighing import Evidence
from churn_core.outcome import Check, Decision


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: str


def decide(evidence: Evidence, promote: str = "better", checks: Sequence[Check] = ()) -> Verdict:
    """Promote when significantly better, reject when significantly worse, and otherwise wait or hold.

    A guardrail that failed rejects the candidate, even under `always`.
    """
    votes = evidence.votes
    score = f"{votes.wins:,} wins to {votes.losses:,} losses" + (", by group" if evidence.unit == "groups" else "")
    if promote == "never":
        return Verdict("held", f"--promote never is set ({score}).")
    if failed := [str(check) for check in checks if check.status == "failed"]:
        others = f" {len(failed) - 3} more rules failed." if len(failed) > 3 else ""
        return Verdict("rejected", " ".join(failed[:3]) + others)
    if promote == "always":
        return Verdict("promoted", f"--promote always is set ({score}).")
    if evidence.p_better <= LEVEL:
        return Verdict("promoted", f"The changes are wins: {score} (p = {evidence.p_better:.2g}).")
    if promote == "not-worse" and evidence.p_not_worse <= LEVEL:
        return Verdict("promoted", f"Accuracy is within the margin: {score} (p = {evidence.p_not_worse:.2g}).")
    if evidence.p_worse <= LEVEL:
        return Verdict("rejected", f"The candidate is worse: {score} (p = {evidence.p_worse:.2g}).")
    if evidence.awaiting:
        so_far = f"Not settled yet: {score}. " if votes.diffs else ""
        return Verdict(
            "needs-labels",
            f"{so_far}{evidence.awaiting:,} diffs have no label. Export a sample with dechurn diffs, "
            "label it, and bring it back with dechurn review.",
        )
    if evidence.objection:
        return Verdict("held", f"{evidence.objection} ({score}).")
    if promote == "not-worse":
        return Verdict(
            "held", f"A loss as large as the margin is not ruled out: {score} (p = {evidence.p_not_worse:.2g})."
        )
    if not votes.diffs:
        return Verdict("held", "No labelled row is a win or a loss, so nothing speaks for a change.")
    more = votes.more_diffs_needed
    outlook = f"about {more:,} more {evidence.unit}" if more else f"no number of {evidence.unit}"
    return Verdict(
        "held", f"Too close to call: {score} (p = {evidence.p_better:.2g}). At this ratio, {outlook} would settle it."
    )
