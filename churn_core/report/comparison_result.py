"""The verdict on two sets of predictions, as `compare` returns it."""

from typing import Any

import pandas as pd

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import Verdict
from churn_core.outcome import finite
from churn_core.report.wording import in_words, notes_of, reason_of


class ComparisonResult(Verdict):
    """What the default gate would say of a new model's predictions against an old one's.

    Attributes
    ----------
    decision : str
        "promoted", "held" or "rejected".
    reason : str
        Why, in English, followed by any warnings.
    ground : str
        The code of the rule that decided, such as "better" or "too-close".
    findings : list of Finding
        The reason and the warnings as records.
    metrics : dict
        The figures, such as "churn", "wins", "losses" and "p_value". One that is undefined is None.
    notes : list of str
        How the inputs were read and matched.
    examples : DataFrame
        A few rows whose prediction changed.
    unmatched_ids, duplicate_ids : int
        How many ids were in only one input, or in one of them more than once.
    """

    comparison: Comparison

    @classmethod
    def of(cls, verdict: Verdict) -> "ComparisonResult":
        return cls(list(map(in_words, verdict.findings)), verdict.evidence, verdict.checks, verdict.comparison)

    @property
    def verdict(self) -> "ComparisonResult":
        """This result itself, so that `result.verdict.reason` is `result.reason`."""
        return self

    @property
    def reason(self) -> str:
        return reason_of(self.findings)

    @property
    def notes(self) -> list[str]:
        return [*super().notes, *notes_of(self.findings)]

    @property
    def examples(self) -> pd.DataFrame:
        return self.comparison.table

    @property
    def unmatched_ids(self) -> int:
        return self.comparison.unmatched_ids

    @property
    def duplicate_ids(self) -> int:
        return self.comparison.duplicate_ids

    def to_dict(self) -> dict[str, Any]:
        """Return what `dechurn compare --json` prints, but for the path of the report."""
        findings = [each.model_dump() for each in self.findings]
        why = {"reason": self.reason, "ground": self.ground, "findings": findings}
        judged = {"metric": self.metric, "positive": self.comparison.standard.positive, "metrics": self.metrics}
        tables = {"flips": self.comparison.flips(), "classes": self.comparison.by_class(), "scores": self.scores}
        counts = {"unmatched_ids": self.unmatched_ids, "duplicate_ids": self.duplicate_ids, "notes": self.notes}
        return finite(why | judged | tables | counts)
