"""The verdict on two sets of predictions, as `compare` returns it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from churn_core.evidence.affected import who_is_affected
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import Verdict
from churn_core.outcome import Check, finite
from churn_core.report.wording import in_words, notes_of, reason_of


@dataclass(frozen=True)
class ComparisonResult(Verdict):
    """The result of `compare`: how two models' predictions differ, and what the default gate would decide.

    Attributes
    ----------
    decision : str
        "promoted", "held" or "rejected".
    reason : str
        Why that was decided, in English, followed by any warnings.
    ground : str
        The code of the rule that decided, such as "better" or "too-close".
    findings : list of Finding
        The reason, the warnings and any notes, as records with a code and a severity.
    metric : str
        The name of the metric that was tested, such as "accuracy".
    metrics : dict
        The figures, such as "churn", "wins", "losses" and "p_value". An undefined figure is None.
    impact : dict
        With two classes, the "swap_set", and with grades the migration between them.
    notes : list of str
        Remarks on how the inputs were read and matched.
    examples : DataFrame
        A few rows whose prediction changed.
    unmatched_ids, duplicate_ids : int
        The number of ids that were in only one input, and of those that were repeated within an input.

    Examples
    --------
    >>> from churn_core import compare
    >>> labels = ["yes"] * 50 + ["no"] * 50
    >>> old = ["no"] * 10 + labels[10:]  # wrong on ten rows
    >>> result = compare(old, labels, labels)  # the new model is always right
    >>> result.decision, result.ground
    ('promoted', 'better')
    >>> result.metrics["churn"], result.metrics["wins"], result.metrics["losses"]
    (0.1, 10, 0)
    """

    checks: Sequence[Check] = field(compare=False, repr=False)
    comparison: Comparison = field(compare=False, repr=False)
    impact: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, verdict: Verdict, impact: dict[str, Any] | None = None) -> "ComparisonResult":
        """By default, the impact is what follows from the predictions alone."""
        findings, comparison = list(map(in_words, verdict.findings)), verdict.comparison
        assert comparison is not None
        impact = who_is_affected(comparison, comparison, pd.DataFrame()) if impact is None else impact
        return cls(findings, verdict.evidence, verdict.checks, comparison, finite(impact))

    @property
    def verdict(self) -> "ComparisonResult":
        """This result itself, so that `result.verdict.reason` is `result.reason`."""
        return self

    @property
    def reason(self) -> str:
        return reason_of(self.findings)

    @property
    def notes(self) -> list[str]:
        return notes_of(self.findings)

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
        """Return the result as a dict that can be saved as JSON.

        Returns
        -------
        dict
            What `dechurn compare --json` prints, without the path of the report. Its keys are "reason", "ground",
            "findings", "metric", "positive", "cutoffs", "metrics", "flips", "classes", "scores", "impact",
            "unmatched_ids", "duplicate_ids" and "notes". An undefined figure is None.

        Examples
        --------
        >>> from churn_core import compare
        >>> result = compare(["a", "a", "b", "b"], ["a", "b", "b", "b"]).to_dict()
        >>> result["metrics"]["churn"]
        0.25
        >>> [(flip["from"], flip["to"], flip["rows"]) for flip in result["flips"]]
        [('a', 'b', 1)]
        """
        findings = [each.model_dump() for each in self.findings]
        why = {"reason": self.reason, "ground": self.ground, "findings": findings}
        judged = {"metric": self.metric, "positive": self.comparison.standard.positive, "metrics": self.metrics}
        judged |= {"cutoffs": self.comparison.cutoffs}
        tables = {"flips": self.comparison.flips(), "classes": self.comparison.by_class(), "scores": self.scores}
        counts = {"unmatched_ids": self.unmatched_ids, "duplicate_ids": self.duplicate_ids, "notes": self.notes}
        return finite(why | judged | tables | {"impact": self.impact} | counts)
