"""The promotion gate: one pure function from evidence to a decision."""

from dataclasses import dataclass

from churn_core.evidence.significance import LEVEL, WinLoss
from churn_core.outcome import Decision


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: str


def decide(outcome: WinLoss, promote: str = "better") -> Verdict:
    """Promote when significantly better, reject when significantly worse, and otherwise hold."""
    score = f"{outcome.wins:,} wins to {outcome.losses:,} losses"
    if promote == "always":
        return Verdict("promoted", f"--promote always is set ({score}).")
    if promote == "never":
        return Verdict("held", f"--promote never is set ({score}).")
    if outcome.p_value <= LEVEL:
        return Verdict("promoted", f"The changes are wins: {score} (p = {outcome.p_value:.2g}).")
    if outcome.p_worse <= LEVEL:
        return Verdict("rejected", f"The candidate is worse: {score} (p = {outcome.p_worse:.2g}).")
    if not outcome.diffs:
        return Verdict("held", "No labelled row is a win or a loss, so nothing speaks for a change.")
    more = outcome.more_diffs_needed
    outlook = f"about {more:,} more diffs would settle it" if more else "no number of diffs would settle it"
    return Verdict("held", f"Too close to call: {score} (p = {outcome.p_value:.2g}). At this ratio, {outlook}.")
