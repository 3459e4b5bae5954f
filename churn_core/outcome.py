"""What a run decided. One record feeds the terminal, JSON, MLflow and Prefect."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from churn_core.findings import Finding, Severity, finding

Decision = Literal[
    "launched", "promoted", "held", "rejected", "needs-labels", "awaiting-approval", "skipped", "adopted", "rolled-back"
]
PASSING_GROUNDS = ("better", "not-worse", "routine", "always")  # on which the gate promotes

_BY_LABELS = ("recall", "no-row-of-class", "segment-test", "segment-few-labels", "segment-no-metric")

# Figures that are reported for both models, as null where they are undefined.
_OF_EACH_MODEL = ("accuracy", "auc", "log_loss", "cost", "flag_rate", "recall", "precision")
ALWAYS_PRESENT = dict.fromkeys(
    (
        *("churn", "churn_ratio", "wins", "losses", "wlr", "p_value", "p_win", "eval_rows", "score_shift"),
        *(prefix + name for name in _OF_EACH_MODEL for prefix in ("", "anchor_")),
    )
)


def finite(value: Any) -> Any:
    """Return `value` with None in place of every NaN or infinity in it, as JSON requires."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    if hasattr(value, "item"):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Check(BaseModel):
    """One guardrail's result.

    `rows` holds the ids of the first offending rows, and `detail` is `finding` in English.
    """

    rule: str
    status: Literal["passed", "failed", "undecided"]
    finding: Finding
    rows: list[str] = []
    detail: str | None = None

    @property
    def needs_labels(self) -> bool:
        return self.finding.code in _BY_LABELS

    @property
    def failure(self) -> Finding:
        return finding("guardrail-failed", self.finding, rule=self.rule, rows=self.rows)


class DecisionRecord(BaseModel):
    """A decision and all that it rests on, before `report.wording` puts it into English."""

    model_config = ConfigDict(frozen=True, validate_default=True)

    model: str
    decision: Decision
    findings: list[Finding] = Field(default_factory=list)  # the reason first
    ground: str | None = None  # the gate's rule that decided, as one of its `ReasonCode`s
    version: int | None = None
    anchor_version: int | None = None
    chains: int = 0
    operator: str | None = None  # with its strength; under auto, the one that was chosen
    operator_settings: Mapping[str, str | float] | None = None  # its name, and the numbers that it uses
    run_id: str | None = None
    candidate_run: str | None = None  # of a later decision on a candidate: the run that trained it
    candidate_version: int | None = None  # the version under which a candidate is registered while it awaits approval
    report: str | None = None
    metric: str | None = None  # the metric that decides
    positive: str | None = None  # the flagged class, if there are two
    measured_on: str | None = None  # a description of the evaluation rows
    scores: Mapping[str, Any] | None = None  # churn by cut-off, and calibration
    impact: Mapping[str, Any] | None = None  # who is affected and why; docs/formats.md has its tables
    metrics: Mapping[str, int | float | None] = Field(default_factory=dict)
    checks: list[Check] = Field(default_factory=list)

    @field_validator("metrics", mode="before")
    @classmethod
    def _complete(cls, metrics: dict[str, Any]) -> dict[str, Any]:
        return ALWAYS_PRESENT | finite(metrics)

    @property
    def promotes(self) -> bool:
        return self.decision in ("launched", "promoted", "adopted")

    def submitted(self) -> Self:
        """Return the decision for a candidate that needs approval: where it would be promoted, it waits."""
        return self.updated(decision="awaiting-approval") if self.promotes else self

    @property
    def warnings(self) -> list[Finding]:
        return [each for each in self.findings if each.severity == "warning"]

    def with_notes(self, *notes: Finding) -> Self:
        """Add notes, ahead of those that it has."""
        findings = [*notes, *self.findings]
        return self.updated(findings=sorted(findings, key=lambda each: get_args(Severity).index(each.severity)))

    def updated(self, **changes: Any) -> Self:
        return type(self)(**(dict(self) | changes))


class Outcome(DecisionRecord):
    """What a command decided, and why. A notebook shows it as a short report.

    Attributes
    ----------
    model : str
        The model's name in the registry.
    decision : str
        "launched", "promoted", "adopted", "rolled-back", "held", "rejected", "needs-labels", "awaiting-approval" or
        "skipped".
    reason : str
        Why, in English, followed by any warnings.
    ground : str or None
        The code of the gate's rule that decided, such as "better" or "guardrail".
    findings : list of Finding
        The reason, warnings and notes as records, each with a `code`, a `severity`, its `figures` and its `text`.
    version, anchor_version : int or None
        The version that became the champion, if one did, and the champion before this decision.
    candidate_version : int or None
        The version of a candidate that awaits approval, or that this decision approved or rejected.
    impact : dict or None
        Who is affected and why: "swap_set", "segments", "grades", "explanation" and "stability".
    metrics : dict
        The figures, such as "churn", "churn_ratio" and "log_loss". One that is undefined is None.
    checks : list of Check
        Each guardrail's result.
    notes : list of str
        The text of each note: what was guessed, inherited or left out on the way.
    next_steps : list of dict
        What to do next, likeliest first. Each has a "text", and a "command" for a shell.
    markdown : str or None
        The verdict as Markdown, for a ticket or a pull request.
    report : str or None
        The path of the HTML report.
    run_id : str or None
        The MLflow run that records the decision.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> outcome = churn_core.train(frame, target="target", model="decided", chains=0)
    >>> outcome.decision, outcome.version, outcome.anchor_version
    ('launched', 1, None)
    >>> outcome.metrics["accuracy"] > 0.9
    True
    """

    reason: str
    notes: list[str] = Field(default_factory=list)
    next_steps: list[dict[str, str]] = Field(default_factory=list, exclude=True, repr=False)
    markdown: str | None = Field(default=None, exclude=True, repr=False)
    notebook_html: str | None = Field(default=None, exclude=True, repr=False)

    def _repr_html_(self) -> str | None:
        return self.notebook_html


class HistoryEntry(Outcome):
    kind: str  # the command that decided: train, review, adopt, rollback, promote, approve or reject
    time: datetime
    user: str | None = None  # the account that ran it
    data_fingerprint: str | None = None


class TrainRun(BaseModel):
    time: datetime
    result: str  # a decision, or failed, running or unfinished
    reason: str


class Activity(BaseModel):
    """A summary of a model's recent train runs."""

    last_run: TrainRun | None
    in_a_row: int  # how many of the latest finished runs had the same result
    since_last_change: dict[str, int]  # runs by result, since the champion last changed

    @classmethod
    def of(cls, runs: Sequence[TrainRun], changed: datetime | None) -> "Activity":
        """Summarise `runs`, which are oldest first. `changed` is when the champion last changed."""
        ended = [run for run in runs if run.result != "running"]
        alike = takewhile(lambda run: run.result == ended[-1].result, reversed(ended))
        since = Counter(run.result for run in ended if changed is None or run.time > changed)
        return cls(last_run=runs[-1] if runs else None, in_a_row=len(list(alike)), since_last_change=since)
