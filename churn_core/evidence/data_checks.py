"""The checks that a retrain's table must pass. Each takes the table and the champion's profile, and yields findings."""

from churn_core.evidence.breakage import RetrainTable, broken_new_rows, changed_columns, truncation
from churn_core.findings import Finding
from churn_core.tables.profiles import Profile

DATA_CHECKS = (truncation, broken_new_rows, changed_columns)


def faults(month: RetrainTable, usual: Profile) -> list[Finding]:
    """Run every one of DATA_CHECKS, and keep the first finding on each column."""
    found: dict[str, Finding] = {}
    for fault in (fault for check in DATA_CHECKS for fault in check(month, usual)):
        found.setdefault(fault.figures.get("column", fault.code), fault)
    return list(found.values())
