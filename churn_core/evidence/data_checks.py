"""The checks that a retrain's table must pass. Each takes the table and the champion's profile, and yields findings."""

from pkgutil import resolve_name

from churn_core.evidence.breakage import RetrainTable
from churn_core.findings import Finding
from churn_core.tables.profiles import Profile

DATA_CHECKS = (
    "churn_core.evidence.breakage:truncation",
    "churn_core.evidence.breakage:broken_new_rows",
    "churn_core.evidence.breakage:changed_columns",
)


def faults(retrain: RetrainTable, usual: Profile) -> list[Finding]:
    """Run every one of DATA_CHECKS, and keep the first finding on each column."""
    found: dict[str, Finding] = {}
    for fault in (fault for check in DATA_CHECKS for fault in resolve_name(check)(retrain, usual)):
        found.setdefault(fault.figures.get("column", fault.code), fault)
    return list(found.values())
