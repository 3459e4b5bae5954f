"""Turn findings into English. Each module here has the sentences for one kind of finding, by their codes.

`--help` imports this package, so it must not import NumPy.
"""

from collections.abc import Sequence
from typing import Any

from churn_core.findings import Finding
from churn_core.outcome import DecisionRecord, Outcome, finite
from churn_core.report.wording import actions, data, evaluation, guardrails, harms, reading, training, verdicts
from churn_core.report.wording.phrases import Figures

SENTENCES = {
    code: sentence
    for module in (verdicts, harms, data, guardrails, actions, reading, training, evaluation)
    for code, sentence in module.SENTENCES.items()
}


def in_words(finding: Finding) -> Finding:
    """Fill in the `text` of a finding and its details. One that has text, as from the ledger, is left as it is."""
    if finding.text is not None:
        return finding
    details = list(map(in_words, finding.details))
    if sentence := SENTENCES.get(finding.code):
        of_detail = details[0].figures if details else None
        text = sentence(Figures(finding.figures, [str(each.text) for each in details], of_detail))
    else:
        text = data.any_fault(finding.code, finding.figures)
    return finding.model_copy(update={"text": text, "details": details, "figures": finite(finding.figures)})


def _texts(findings: Sequence[Finding], severity: str) -> list[str]:
    return [str(in_words(each).text) for each in findings if each.severity == severity]


def cause_of(findings: Sequence[Finding]) -> str:
    """Say why the decision was made, without its warnings."""
    return " ".join(_texts(findings, "reason"))


def warnings_of(findings: Sequence[Finding]) -> str:
    return " ".join(_texts(findings, "warning"))


def notes_of(findings: Sequence[Finding]) -> list[str]:
    return _texts(findings, "note")


def reason_of(findings: Sequence[Finding]) -> str:
    """Say why the decision was made, followed by any warnings."""
    cause, warnings = cause_of(findings), warnings_of(findings)
    return f"{cause.removesuffix('.')}. Warning: {warnings}" if warnings else cause


def outcome_of(record: DecisionRecord) -> Outcome:
    """Put a decision into English: its reason, its findings, its guardrails' results and its notes."""
    findings, checks = list(map(in_words, record.findings)), []
    for check in record.checks:
        found = in_words(check.finding)
        checks.append(check.model_copy(update={"finding": found, "detail": found.text}))
    notes = notes_of(findings)
    worded: dict[str, Any] = {"findings": findings, "reason": reason_of(findings), "checks": checks, "notes": notes}
    return Outcome(**(dict(record) | worded))


def with_notes(outcome: Outcome, *notes: Finding) -> Outcome:
    """Append notes to a decision that is in English already."""
    findings = [*outcome.findings, *map(in_words, notes)]
    return outcome.updated(findings=findings, notes=notes_of(findings))


def as_json(notes: Sequence[Finding]) -> dict[str, Any]:
    """Return the fields "findings" and "notes" for a command that makes no decision."""
    worded = list(map(in_words, notes))
    return {"findings": [each.model_dump() for each in worded], "notes": notes_of(worded)}
