"""The promotion gate: one pure function from evidence to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

from churn_core.evidence.alarms import all_alarms, with_alarms
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.paired import TestResult
from churn_core.evidence.reuse import level_for
from churn_core.evidence.significance import LEVEL
from churn_core.outcome import ALWAYS_PRESENT, Check, Decision, finite

FEWEST_LABELS = 30  # on which "not significantly worse" means anything
MOST_FAULTS = 3
BY_LABELS = ("--min-recall", "--segment")  # the guardrails that go by labels
_UNITS = {"diffs": "changed predictions", "groups": "groups"}

# The rule that decided. Reports say what each means, and what to do about it.
Ground = Literal[
    "better", "not-worse", "routine", "always", "worse", "guardrail", "broken-data", "awaiting-labels", "never",
    "one-sided", "one-sided-trial", "doubt", "few-labels", "untestable", "repeated-try", "margin", "too-close",
    "no-change", "lost-feature", "lost-class", "immature-labels", "no-fair-test", "one-class", "recall-collapse",
    "costlier", "held-back-gain", "untested-refit", "no-new-rows",
]  # fmt: skip
DECISIONS: dict[Ground, Decision] = {
    **dict.fromkeys(get_args(Ground), "held"),
    **dict.fromkeys(("better", "not-worse", "routine", "always"), "promoted"),
    **dict.fromkeys(("worse", "guardrail", "broken-data", "recall-collapse", "costlier"), "rejected"),
    "awaiting-labels": "needs-labels",
}


class Objection(NamedTuple):
    """A reason not to promote that the paired test cannot see."""

    ground: Ground
    reason: str


@dataclass(frozen=True)
class Context:
    """What a run knows besides its test."""

    attempt: int = 1  # counting the other candidates that have faced this champion on these rows
    faults: Sequence[str] = ()  # signs of broken data
    doubt: str | None = None  # why a routine retrain should wait
    accepts_one_sided: bool = False
    unanswered: int | None = None  # in a trial, the diffs that labellers have yet to see
    blockers: Sequence[Objection] = ()  # which decide whatever the test says
    vetoes: Sequence[Objection] = ()  # which decide only against a candidate that would pass
    shipped: Comparison | None = None  # what would ship against what is served, if that is not the pair that was tested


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
    ground: Ground | None = None
    more_rows_needed: int | None = None  # with labels, to prove the gain that it shows

    @property
    def metrics(self) -> dict[str, Any]:
        figures: dict[str, Any] = self.comparison.metrics() if self.comparison else {}
        if self.evidence:
            if not self.comparison or self.comparison.labelled:
                figures["p_value"] = self.evidence.p_better
            figures |= self.evidence.metrics | {"deciding_p_value": self.p_value}
            figures |= {"one_sided_labels": 1} if self.evidence.one_sided else {}
            if self.evidence.unit == "groups":
                figures |= {"group_wins": self.evidence.votes.wins, "group_losses": self.evidence.votes.losses}
        figures |= {"more_rows_needed": self.more_rows_needed} if self.more_rows_needed else {}
        return finite(ALWAYS_PRESENT | figures | ({"one_sided": 1} if self.one_sided else {}))

    @property
    def notes(self) -> list[str]:
        thin = list(dict.fromkeys(check.detail for check in self.checks if check.status == "undecided"))
        more = f"; and {len(thin) - 4} more" if len(thin) > 4 else ""
        biased = self.evidence and self.evidence.one_sided
        return [
            *(self.comparison.notes if self.comparison else ()),
            *(self.comparison.advice if self.comparison and not biased else ()),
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
        judged = {"ground": self.ground, "metric": self.metric, "positive": self.comparison.standard.positive}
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

    Broken data and the context's objections stop a promotion under every gate but `always`, where they are warnings.
    A failed guardrail and a lost feature stop it there too. `unless-worse` asks for no proof, so it also waits on a
    doubt. One-sided labels neither promote nor reject, unless they are accepted. Whatever the decision, the reason
    ends with the comparison's alarms, or for a trial with the `alarms` from its start.
    """
    context, votes = context or Context(), test.votes
    alarms = all_alarms(comparison, context.shipped) if comparison else alarms
    level, routine = level_for(context.attempt), promote == "unless-worse"
    more_faults = len(context.faults) - MOST_FAULTS
    faults = [*context.faults[:MOST_FAULTS], *[f"{more_faults} more columns look broken."] * (more_faults > 0)]
    blockers = [*[Objection("broken-data", " ".join(["The data looks broken.", *faults]))] * bool(faults)]
    blockers += context.blockers
    biased = bool(test.one_sided) and not context.accepts_one_sided
    caveat = f"The labels are one-sided{'' if biased else ', which --accept-one-sided accepts'}: {test.one_sided}."
    score = votes.tally + (", by group" if test.unit == "groups" else "")
    score = f"{test.finding}, with {score}" if test.finding else score

    def verdict(ground: Ground, reason: str, p: float | None = None, outlook: str = "") -> Verdict:
        if DECISIONS[ground] == "promoted" and context.vetoes and promote != "always":
            (ground, reason), p = context.vetoes[0], None
        reason = reason if p is None else f"{reason}: {score} (p = {p:.2g}).{outlook}"
        others = [each.reason for each in blockers if each.ground != ground]
        warnings = [*others, *[caveat] * bool(test.one_sided), *alarms]
        return Verdict(DECISIONS[ground], with_alarms(reason, warnings), p, test, checks, comparison, ground=ground)

    if promote == "never":
        return verdict("never", f"--promote never is set ({score}).")
    for blocker in blockers:
        if biased and blocker.ground == "immature-labels":  # labels for approved rows alone look like that too
            continue
        if promote != "always" or blocker.ground == "lost-feature":
            return verdict(*blocker)
    failures = [check for check in checks if check.status == "failed"]
    if failed := [str(check) for check in failures if not (biased and check.rule.startswith(BY_LABELS))]:
        more_failed = f" {len(failed) - 3} more rules failed." if len(failed) > 3 else ""
        return verdict("guardrail", " ".join(failed[:3]) + more_failed)
    if biased and (promote != "always" or failures):
        reason = with_alarms(f"{caveat} So they cannot show which model is better ({score}).", alarms)
        ground: Ground = "one-sided" if context.unanswered is None else "one-sided-trial"
        return Verdict("held", reason, None, test, checks, comparison, one_sided=True, ground=ground)
    if routine and context.doubt:
        return verdict("doubt", f"{context.doubt}.")
    if promote == "always":
        return verdict("always", f"--promote always is set ({score}).")
    if test.p_better <= level:
        return verdict("better", "The candidate is better" if test.finding else "The changes are wins", test.p_better)
    if (promote == "not-worse" or (routine and test.awaiting)) and test.p_not_worse <= level:
        return verdict("not-worse", f"{test.title[0].upper()}{test.title[1:]} is within the margin", test.p_not_worse)
    if test.p_worse <= LEVEL:
        return verdict("worse", "The candidate is worse", test.p_worse)
    if test.awaiting:
        so_far = f"Not settled yet: {score}. " if votes.diffs else ""
        return verdict("awaiting-labels", so_far + _unlabelled(test, comparison))
    if routine and comparison and not comparison.rows:
        return verdict("no-new-rows", "The champion trained on every row that has a usable label, so none can judge.")
    if test.objection:
        return verdict("untestable", f"{test.objection} ({score})." if votes.diffs else f"{test.objection}.")
    if routine:
        labels = comparison.labelled_ids if comparison else votes.diffs
        if labels < FEWEST_LABELS:
            return verdict(
                "few-labels", f"{labels} labelled rows are too few to show a loss; it takes {FEWEST_LABELS}."
            )
        change = test.finding or f"of the {_UNITS[test.unit]}, {votes.wins:,} for it and {votes.losses:,} against"
        loss = f"no significant loss (p = {test.p_worse:.2g})"
        reason = f"A routine retrain, with no proven gain and {loss}: {change}."
        return replace(verdict("routine", reason), p_value=None if context.vetoes else test.p_worse)
    if (p := min(test.p_better, test.p_not_worse if promote == "not-worse" else 1)) <= LEVEL:
        bar = f" It is candidate {context.attempt} against this champion on these rows, and so needs p ≤ {level:.2g}."
        return verdict("repeated-try", "Not clear enough for a repeated try", p, bar)
    if promote == "not-worse":
        return verdict("margin", "A loss as large as the margin is not ruled out", test.p_not_worse)
    if test.finding:
        return verdict("too-close", "Too close to call", test.p_better)
    if not votes.diffs:
        return verdict("no-change", "No labelled row is a win or a loss, so nothing speaks for a change.")
    outlook, rows = _outlook(test, comparison, context.unanswered)
    return replace(verdict("too-close", "Too close to call", test.p_better, f" {outlook}"), more_rows_needed=rows)


def _unlabelled(test: TestResult, comparison: Comparison | None) -> str:
    """A trial takes one diff of each group, and only so many, so it may await fewer labels than there are diffs."""
    if comparison and comparison.diffs > test.awaiting:
        each = ", counting one for each group" * (comparison.groups is not None)
        return f"Of the {comparison.diffs:,} changed predictions, {test.awaiting:,} are waiting for a label{each}."
    return f"{test.awaiting:,} changed predictions have no label."


def _outlook(test: TestResult, comparison: Comparison | None, unanswered: int | None) -> tuple[str, int | None]:
    """Whether more labels could prove a gain and, where rows were compared, how many more labelled ones it takes."""
    votes = test.votes
    if votes.wins <= votes.losses or not (more := votes.more_diffs_needed):
        standing = "Neither model is ahead" if votes.wins == votes.losses else "The candidate is behind"
        return f"{standing}, so more labels are unlikely to show a gain.", None
    proof = "At this rate, proof of a gain would take about"
    if comparison and unanswered is None:
        rows = int(float(f"{more * comparison.labelled / votes.diffs:.2g}")) or 1
        return f"{proof} {rows:,} more labelled rows, on top of these {comparison.labelled:,}.", rows
    short = "" if unanswered is None or unanswered >= more else f", and the pool has only {unanswered:,} more"
    short = ", and the pool has no more" if unanswered == 0 else short
    return f"{proof} {more:,} more labelled {_UNITS[test.unit]}{short}.", None
