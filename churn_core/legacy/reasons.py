"""Earlier releases stored why they decided, and their warnings, only as sentences."""

from typing import Any

from churn_core.findings import Finding

RECORDED = "recorded"  # the code of a finding of which only the text is known


def findings_of(reason: str) -> list[Finding]:
    cause, _, warnings = reason.partition(" Warning: ")
    return [recorded(cause).as_reason(), *([recorded(warnings)] if warnings else [])]


def recorded(text: str) -> Finding:
    return Finding(code=RECORDED, text=text)


def with_findings(terms: dict[str, Any]) -> dict[str, Any]:
    """Turn the warnings in a stored trial's terms into findings."""
    return terms | {"alarms": [recorded(each) if isinstance(each, str) else each for each in terms.get("alarms", ())]}
