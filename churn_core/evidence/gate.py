"""The promotion gate: one pure function from evidence to a decision."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, cast, get_args

from churn_core.evidence.alarms import all_alarms
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.paired import TestResult
from churn_core.evidence.reuse import level_for
from churn_core.evidence.significance import LEVEL
from churn_core.findings import Finding, finding
from churn_core.outcome import ALWAYS_PRESENT, PASSING_GROUNDS, Check, Decision, finite

FEWEST_LABELS = 30  # with fewer, "not significantly worse" means nothing
MOST_DETAILS = 20  # details that a finding lists; its count still includes the rest

# The rule that decided, which is the code of the verdict's first finding.
ReasonCode = Literal[
    "better", "not-worse", "routine", "always", "worse", "guardrail", "broken-data", "awaiting-labels", "never",
    "one-sided", "one-sided-trial", "doubt", "few-labels", "untestable", "repeated-try", "margin", "too-close",
    "no-change", "lost-feature", "lost-class", "immature-labels", "no-fair-test", "one-class", "recall-collapse",
    "costlier", "held-back-gain", "untested-refit", "no-new-rows",
]  # fmt: skip
DECISIONS: dict[str, Decision] = {
    **dict.fromkeys(get_args(ReasonCode), "held"),
    **dict.fromkeys(PASSING_GROUNDS, "promoted"),
    **dict.fromkeys(("worse", "guardrail", "broken-data", "recall-collapse", "costlier"), "rejected"),
    "awaiting-labels": "needs-labels",
}
_STOP_EVEN_ALWAYS = ("lost-feature",)
_EXPLAINED_BY_ONE_SIDED_LABELS = ("immature-labels",)  # labels for approved rows alone look like that too
_ONE_SIDED = ("one-sided", "one-sided-trial")


@dataclass(frozen=True)
class Context:
    """What the gate needs to know about a run, besides the result of its test."""

    attempt: int = 1  # counting the other candidates that have faced this champion on these rows
    faults: Sequence[Finding] = ()  # signs of broken data
    doubt: Finding | None = None  # why a routine retrain should wait
    accepts_one_sided: bool = False
    unanswered: int | None = None  # in a trial, the diffs that labellers have yet to see
    blockers: Sequence[Finding] = ()  # findings that decide regardless of the test; each code is a ReasonCode
    vetoes: Sequence[Finding] = ()  # like blockers, but applied only to a candidate that would be promoted
    shipped: Comparison | None = None  # what would ship against what is served, if that is not the pair that was tested


@dataclass(frozen=True)
class Verdict:
    """The gate's decision, and all that it rests on. `findings` has the reason, then warnings, then notes."""

    findings: Sequence[Finding]
    evidence: TestResult = field(compare=False, repr=False)
    checks: Sequence[Check] = field(default=(), compare=False, repr=False)
    comparison: Comparison | None = field(default=None, compare=False, repr=False)

    @property
    def ground(self) -> ReasonCode:
        return cast(ReasonCode, self.findings[0].code)

    @property
    def decision(self) -> Decision:
        return DECISIONS[self.ground]

    @property
    def p_value(self) -> float | None:
        """The p-value of the test that decided, or None if no test did."""
        return self.findings[0].figures.get("deciding_p")

    @property
    def one_sided(self) -> bool:
        """Whether the candidate is held because the labels are one-sided."""
        return self.ground in _ONE_SIDED

    @property
    def more_rows_needed(self) -> int | None:
        """How many more labelled rows it would take to make the observed gain significant."""
        return self.findings[0].figures.get("more_rows_needed")

    @property
    def metrics(self) -> dict[str, Any]:
        figures: dict[str, Any] = self.comparison.metrics() if self.comparison else {}
        if not self.comparison or self.comparison.labelled:
            figures["p_value"] = self.evidence.p_better
        figures |= self.evidence.metrics | {"deciding_p_value": self.p_value}
        figures |= {"one_sided_labels": 1} if self.evidence.one_sided else {}
        if self.evidence.unit == "groups":
            figures |= {"group_wins": self.evidence.votes.wins, "group_losses": self.evidence.votes.losses}
        figures |= {"more_rows_needed": self.more_rows_needed} if self.more_rows_needed else {}
        return finite(ALWAYS_PRESENT | figures | ({"one_sided": 1} if self.one_sided else {}))

    @property
    def metric(self) -> str:
        return self.comparison.standard.metric if self.comparison else "accuracy"

    @property
    def scores(self) -> dict[str, Any] | None:
        """Churn by cut-off, and both models' calibration."""
        return shifts.tables() if self.comparison and (shifts := self.comparison.shifts) else None


def decide(
    test: TestResult,
    promote: str = "better",
    checks: Sequence[Check] = (),
    comparison: Comparison | None = None,
    alarms: Sequence[Finding] = (),
    context: Context | None = None,
) -> Verdict:
    """Promote when significantly better, reject when significantly worse, and otherwise wait or hold.

    Broken data and the context's blockers stop a promotion under every gate except `always`, where they are only
    warnings. A failed guardrail or a lost feature stops it even under `always`. `unless-worse` needs no proof of a
    gain, so it also holds the candidate if `context.doubt` is set. One-sided labels neither promote nor reject, unless
    they are accepted. Whatever the decision, the comparison's alarms are added as warnings. A trial has no comparison,
    so it passes the `alarms` found at its start.
    """
    context = context or Context()
    blockers = [*([_summary("broken-data", context.faults)] if context.faults else []), *context.blockers]
    reason = _before_the_test(test, promote, checks, blockers, context) or _by_test(test, promote, comparison, context)
    if DECISIONS[reason.code] == "promoted" and context.vetoes and promote != "always":
        reason = context.vetoes[0]
    warnings = []
    if reason.code not in _ONE_SIDED:
        warnings = [each for each in blockers if each.code != reason.code]
        if test.one_sided:
            warnings.append(finding("one-sided-labels", test.one_sided, accepted=context.accepts_one_sided))
    warnings += all_alarms(comparison, context.shipped) if comparison else alarms
    notes = [*(comparison.notes if comparison else ()), *test.notes]
    notes += [*comparison.findings, *(() if test.one_sided else comparison.advice)] if comparison else []
    undecided = [check.finding for check in checks if check.status == "undecided"]
    undecided = list(dict.fromkeys(undecided))
    notes += [_summary("undecided-guardrails", undecided)] if undecided else []
    return Verdict([reason.as_reason(), *warnings, *(each.as_note() for each in notes)], test, checks, comparison)


def _summary(code: str, details: Sequence[Finding]) -> Finding:
    return finding(code, *details[:MOST_DETAILS], count=len(details))


def _before_the_test(
    test: TestResult, promote: str, checks: Sequence[Check], blockers: Sequence[Finding], context: Context
) -> Finding | None:
    """Return the reason of the first rule that decides regardless of the p-values, or None if none does."""
    biased = None if context.accepts_one_sided else test.one_sided
    if promote == "never":
        return finding("never", **test.figures)
    for blocker in blockers:
        explained = biased and blocker.code in _EXPLAINED_BY_ONE_SIDED_LABELS
        if not explained and (promote != "always" or blocker.code in _STOP_EVEN_ALWAYS):
            return blocker
    failed = [check for check in checks if check.status == "failed"]
    if trusted := [check.failure for check in failed if not (biased and check.needs_labels)]:
        return _summary("guardrail", trusted)
    if biased and (promote != "always" or failed):
        return finding("one-sided" if context.unanswered is None else "one-sided-trial", biased, **test.figures)
    if promote == "unless-worse" and context.doubt:
        return finding("doubt", context.doubt)
    return finding("always", **test.figures) if promote == "always" else None


def _by_test(test: TestResult, promote: str, comparison: Comparison | None, context: Context) -> Finding:
    level, routine = level_for(context.attempt), promote == "unless-worse"

    def tested(code: str, p: float, **more: Any) -> Finding:
        return finding(code, deciding_p=p, **test.figures, **more)

    if test.p_better <= level:
        return tested("better", test.p_better)
    if (promote == "not-worse" or (routine and test.awaiting)) and test.p_not_worse <= level:
        return tested("not-worse", test.p_not_worse)
    if test.p_worse <= LEVEL:
        return tested("worse", test.p_worse)
    if test.awaiting:
        changed = {"diffs": comparison.diffs, "one_a_group": comparison.groups is not None} if comparison else {}
        return finding("awaiting-labels", awaiting=test.awaiting, **test.figures, **changed)
    if routine and comparison and not comparison.rows:
        return finding("no-new-rows")
    if test.objection:
        return finding("untestable", test.objection, **test.figures)
    if routine:
        labels = comparison.labelled_ids if comparison else test.votes.diffs
        enough = labels >= FEWEST_LABELS
        return tested("routine", test.p_worse) if enough else finding("few-labels", labels=labels, needed=FEWEST_LABELS)
    if (p := min(test.p_better, test.p_not_worse if promote == "not-worse" else 1)) <= LEVEL:
        return tested("repeated-try", p, attempt=context.attempt, level=level)
    if promote == "not-worse":
        return tested("margin", test.p_not_worse)
    if test.change:
        return tested("too-close", test.p_better)
    if not test.votes.diffs:
        return finding("no-change")
    return tested("too-close", test.p_better, **_needed_for_proof(test, comparison, context.unanswered))


def _needed_for_proof(test: TestResult, comparison: Comparison | None, unanswered: int | None) -> dict[str, Any]:
    """Estimate how many more labelled rows, or in a trial diffs, would prove a gain at the present rate."""
    votes = test.votes
    if votes.wins <= votes.losses or not (more := votes.more_diffs_needed):
        return {}
    if comparison and unanswered is None:
        rows = int(float(f"{more * comparison.labelled / votes.diffs:.2g}")) or 1
        return {"more_rows_needed": rows, "labelled_rows": comparison.labelled}
    return {"more_diffs_needed": more, "unanswered": unanswered}
