"""The report's section on the guardrails."""

from collections.abc import Sequence

from churn_core.outcome import Check
from churn_core.report.section import Section, cut_short

LISTED_CHECKS = 40


def guardrails(checks: Sequence[Check]) -> Section | None:
    ranked = sorted(checks, key=lambda check: ("failed", "undecided", "passed").index(check.status))
    rows = [[check.status, check.rule, str(check.detail), _at_fault(check)] for check in ranked[:LISTED_CHECKS]]
    remarks = cut_short(LISTED_CHECKS, len(checks), "first {} checks")
    header = ["result", "rule", "finding", "the first rows at fault" * any(check.rows for check in checks)]
    return Section("Guardrails", table=[header, *rows], left=4, remarks=remarks) if rows else None


def _at_fault(check: Check) -> str:
    others = check.finding.figures.get("rows_at_fault", 0) - len(check.rows)
    return ", ".join(check.rows) + f" and {others:,} more" * (others > 0)
