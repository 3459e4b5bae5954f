"""The promotion gate: one pure function from evidence to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from churn_core.evidence.alarms import all_alarms, with_alarms
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.paired import TestResult
from churn_core.evidence.reuse import level_for
from churn_core.evidence.significance import LEVEL
from churn_core.outcome import ALWAYS_PRESENT, Check, Decision, finite

FEWEST_LABELS = 30  # on which "not significantly worse" means anything
MOST_FAULTS = 3
_BY_LABELS = ("--min-recall", "--segment")  # the guardrails that go by labels


@dataclass(frozen=True)
class Context:
    """What a run knows besides its test."""

    attempt: int = 1  # counting the other candidates that have faced this champion on these rows
    faults: Sequence[str] = ()  # signs of broken data
    doubt: str | None = None  # why a routine retrain should wait
    accepts_one_sided: bool = False
    other_side: str = "Get labels for a random sample of all rows, whatever the old model said of them"  # the remedy


@dataclass(frozen=True)
class Verdict:
    """A decision, and all that it rests on. `metrics` holds the figures, and `to_dict()` everything."""

    decision: Decision
    reason: str
    p_value: float | None = None  # of the test that decided, which the reason quotes
    evidence: TestResult | None = field(default=None, compare=False, repr=False)
    checks: Sequence[Check] = field(default=(), compare=False, repr=False)
    comparison: Comparison | None = field(default=None, compare=False, repr=False)
    one_sided: bool = False  # whether it is held for that

    @property
    def metrics(self) -> dict[str, Any]:
        figures: dict[str, Any] = self.comparison.metrics() if self.comparison else {}
        if self.evidence:
            if not self.comparison or self.comparison.labelled:
                figures["p_value"] = self.evidence.p_better
            figures |= self.evidence.metrics | {"deciding_p_value": self.p_value}
        return finite(ALWAYS_PRESENT | figures | ({"one_sided": 1} if self.one_sided else {}))

    @property
    def notes(self) -> list[str]:
        thin = list(dict.fromkeys(check.detail for check in self.checks if check.status == "undecided"))
        more = f"; and {len(thin) - 4} more" if len(thin) > 4 else ""
        return [
            *(self.comparison.notes if self.comparison else ()),
            *([f"Guardrails that are undecided and do not block: {'; '.join(thin[:4])}{more}."] if thin else []),
            *(self.evidence.notes if self.evidence else ()),
        ]

    @property
    def metric(self) -> str:
        return self.comparison.standard.metric if self.comparison else "accuracy"

    @property
    def scores(self) -> dict[str, Any] | None:
        """Churn by cut-off, and both models' calibration."""
        return shifts.tables() if self.comparison and (shifts := self.comparison.shifts) else None

    # What callers of `compare` read.
    verdict = property(lambda self: self)
    examples = property(lambda self: self.comparison.table)
    unmatched_ids = property(lambda self: self.comparison.unmatched_ids)
    duplicate_ids = property(lambda self: self.comparison.duplicate_ids)

    def to_dict(self) -> dict[str, Any]:
        assert self.comparison
        counts = {"unmatched_ids": self.unmatched_ids, "duplicate_ids": self.duplicate_ids, "notes": self.notes}
        tables = {"flips": self.comparison.flips(), "classes": self.comparison.by_class(), "scores": self.scores}
        judged = {"metric": self.metric, "positive": self.comparison.standard.positive}
        return finite({**judged, "metrics": self.metrics, **tables, **counts})


def decide(
    test: TestResult,
    promote: str = "better",
    checks: Sequence[Check] = (),
    comparison: Comparison | None = None,
    alarms: Sequence[str] = (),
    context: Context | None = None,
) -> Verdict:
    """Promote when significantly better, reject when significantly worse, and otherwise wait or hold.

    A guardrail that failed rejects the candidate, even under `always`. Whatever the decision, the reason ends with
    the comparison's alarms, or for a trial with the `alarms` from its start. `unless-worse` asks for no proof, so
    it also refuses broken data, and waits on a doubt. Under the other gates, broken data is one more alarm.
    One-sided labels neither promote nor reject, unless they are accepted.
    """
    alarms = all_alarms(comparison) if comparison else alarms
    context, votes = context or Context(), test.votes
    level, routine = level_for(context.attempt), promote == "unless-worse"
    more_faults = len(context.faults) - MOST_FAULTS
    faults = [*context.faults[:MOST_FAULTS], *[f"{more_faults} more columns look broken."] * (more_faults > 0)]
    alarms = alarms if routine else [*faults, *alarms]
    biased = bool(test.one_sided) and not context.accepts_one_sided
    caveat = f"The labels are one-sided{'' if biased else ', which --accept-one-sided accepts'}: {test.one_sided}."
    score = votes.tally + (", by group" if test.unit == "groups" else "")
    score = f"{test.finding}, with {score}" if test.finding else score

    def verdict(decision: Decision, reason: str, p: float | None = None, outlook: str = "") -> Verdict:
        reason = reason if p is None else f"{reason}: {score} (p = {p:.2g}).{outlook}"
        warnings = [caveat, *alarms] if test.one_sided else alarms
        return Verdict(decision, with_alarms(reason, warnings), p, test, checks, comparison)

    if promote == "never":
        return verdict("held", f"--promote never is set ({score}).")
    if routine and faults:
        remedy = "Mend the data or, if the change is meant, train once with --promote better or always."
        return verdict("rejected", " ".join(["The data looks broken.", *faults, remedy]))
    failures = [check for check in checks if check.status == "failed"]
    if failed := [str(check) for check in failures if not (biased and check.rule.startswith(_BY_LABELS))]:
        more_failed = f" {len(failed) - 3} more rules failed." if len(failed) > 3 else ""
        return verdict("rejected", " ".join(failed[:3]) + more_failed)
    if biased and (promote != "always" or failures):
        reason = (
            f"{caveat} So they cannot show which model is better ({score}). "
            f"{context.other_side}, or let these decide with --accept-one-sided."
        )
        return Verdict("held", with_alarms(reason, alarms), None, test, checks, comparison, one_sided=True)
    if routine and context.doubt:
        return verdict("held", f"{context.doubt}.")
    if promote == "always":
        return verdict("promoted", f"--promote always is set ({score}).")
    if test.p_better <= level:
        return verdict("promoted", "The candidate is better" if test.finding else "The changes are wins", test.p_better)
    if (promote == "not-worse" or (routine and test.awaiting)) and test.p_not_worse <= level:
        return verdict("promoted", f"{test.title[0].upper()}{test.title[1:]} is within the margin", test.p_not_worse)
    if test.p_worse <= LEVEL:
        return verdict("rejected", "The candidate is worse", test.p_worse)
    if test.awaiting:
        so_far = f"Not settled yet: {score}. " if votes.diffs else ""
        return verdict(
            "needs-labels",
            f"{so_far}{test.awaiting:,} diffs have no label. Export a sample with dechurn diffs, "
            "label it, and bring it back with dechurn review.",
        )
    if routine and comparison and not comparison.rows:
        return verdict("held", "No row is left to evaluate on: the champion trained on them all. Add new ones.")
    if test.objection:
        return verdict("held", f"{test.objection} ({score})." if votes.diffs else f"{test.objection}.")
    if routine:
        labels = comparison.labelled_ids if comparison else votes.diffs
        if labels < FEWEST_LABELS:
            return verdict("held", f"{labels} labelled rows are too few to show a loss; it takes {FEWEST_LABELS}.")
        change = test.finding or f"of the {test.unit}, {votes.wins:,} for it and {votes.losses:,} against"
        loss = f"no significant loss (p = {test.p_worse:.2g})"
        reason = f"A routine retrain, with no proven gain and {loss}: {change}."
        return replace(verdict("promoted", reason), p_value=test.p_worse)
    if (p := min(test.p_better, test.p_not_worse if promote == "not-worse" else 1)) <= LEVEL:
        bar = f" It is candidate {context.attempt} against this champion on these rows, and so needs p ≤ {level:.2g}."
        return verdict("held", "Not clear enough for a repeated try", p, bar)
    if promote == "not-worse":
        return verdict("held", "A loss as large as the margin is not ruled out", test.p_not_worse)
    if test.finding:
        return verdict("held", "Too close to call", test.p_better)
    if not votes.diffs:
        return verdict("held", "No labelled row is a win or a loss, so nothing speaks for a change.")
    more = votes.more_diffs_needed
    outlook = f"about {more:,} more {test.unit}" if more else f"no number of {test.unit}"
    return verdict("held", "Too close to call", test.p_better, f" At this ratio, {outlook} would settle it.")
