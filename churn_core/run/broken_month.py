"""Keep out of a rejection for broken data the findings that the fault itself has caused."""

from churn_core.outcome import DecisionRecord

# These compare the models on the broken rows. There the champion may be the one that is misled, so a finding would
# blame the candidate for a fall in recall or in the flag rate that neither model has on sound rows.
_MEASURED_ON_THE_ROWS = frozenset({
    "recall-falls", "flag-rate-changes", "more-classes", "flag-rate-missed", "flag-rate-in-sample",
    "predicts-one-class", "anchoring-churns-more", "anchoring-costs-quality",
})  # fmt: skip
# These give another cause, and another remedy, for what broken labels look like.
_EXPLAINED_BY_BROKEN_LABELS = frozenset({
    "immature-labels", "labels-take-longer", "one-class", "one-sided-labels", "few-rows-of-rare-class",
})  # fmt: skip
_LABEL_FAULTS = ("labels-inverted", "labels-shuffled", "labels-constant", "class-frequencies-inverted")


def without_misleading_findings(outcome: DecisionRecord) -> DecisionRecord:
    if outcome.ground != "broken-data":
        return outcome
    dropped = _MEASURED_ON_THE_ROWS
    if any(fault.code in _LABEL_FAULTS for fault in outcome.findings[0].details):
        dropped |= _EXPLAINED_BY_BROKEN_LABELS
    return outcome.updated(findings=[each for each in outcome.findings if each.code not in dropped])
