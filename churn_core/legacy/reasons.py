"""Earlier releases stored why they decided, and their warnings, only as sentences."""

from churn_core.findings import Finding

RECORDED = "recorded"  # the code of a finding of which only the text is known


def findings_of(reason: str) -> list[Finding]:
    cause, _, warnings = reason.partition(" Warning: ")
    return [recorded(cause).as_reason(), *([recorded(warnings)] if warnings else [])]


def recorded(text: str) -> Finding:
    return Finding(code=RECORDED, text=text)
