"""What a run decided. One record feeds the terminal, JSON, MLflow and Prefect."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib import import_module
from itertools import takewhile
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from churn_core.errors import listed

Decision = Literal["launched", "promoted", "held", "rejected", "needs-labels", "skipped", "adopted", "rolled-back"]

# As null where undefined.
_OF_EACH_MODEL = ("accuracy", "auc", "log_loss", "cost", "flag_rate", "recall", "precision")
ALWAYS_PRESENT = dict.fromkeys(
    (
        *("churn", "churn_ratio", "wins", "losses", "wlr", "p_value", "p_win", "eval_rows", "score_shift"),
        *(prefix + name for name in _OF_EACH_MODEL for prefix in ("", "anchor_")),
    )
)


def finite(value: Any) -> Any:
    """`value` with None for every undefined or infinite figure in it, as JSON needs."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    if hasattr(value, "item"):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Check(BaseModel):
    """One guardrail's finding. `rows` are the ids of the first rows at fault."""

    rule: str
    status: Literal["passed", "failed", "undecided"]
    detail: str
    rows: list[str] = []

    def __str__(self) -> str:
        return f"{self.rule} {self.status}: {self.detail}" + (
            f"; see rows {listed(self.rows, 5)}." if self.rows else "."
        )


class Outcome(BaseModel):
    model_config = ConfigDict(frozen=True, validate_default=True)

    model: str
    decision: Decision
    reason: str
    ground: str | None = None  # the gate's rule that decided, as one of its `Ground`s
    version: int | None = None
    anchor_version: int | None = None
    chains: int = 0
    operator: str | None = None  # with its strength; under auto, the one that was chosen
    run_id: str | None = None
    candidate_run: str | None = None  # of a review: the run that trained the candidate
    report: str | None = None
    metric: str | None = None  # the one that decides
    positive: str | None = None  # the flagged one of two classes
    measured_on: str | None = None  # the evaluation rows, in words
    scores: Mapping[str, Any] | None = None  # churn by cut-off, and calibration
    metrics: Mapping[str, int | float | None] = Field(default_factory=dict)
    checks: list[Check] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)

    @field_validator("metrics", mode="before")
    @classmethod
    def _complete(cls, metrics: dict[str, Any]) -> dict[str, Any]:
        return ALWAYS_PRESENT | finite(metrics)

    @property
    def promotes(self) -> bool:
        return self.decision in ("launched", "promoted", "adopted")

    @property
    def next_steps(self) -> list[dict[str, str]]:
        """What to do next, likeliest first: each with its `text`, and any `command` for a shell."""
        steps = import_module("churn_core.report.steps").next_steps(self)  # by name, as below
        return [{"text": step.text, "command": step.command} for step in steps]

    def updated(self, **changes: Any) -> "Outcome":
        return Outcome(**(dict(self) | changes))

    def _repr_html_(self) -> str:
        # By name and on demand: every layer imports this module, and the report is above most of them.
        return str(import_module("churn_core.report.notebook").outcome_html(self))


class HistoryEntry(Outcome):
    kind: str  # the command that decided: train, review, adopt, rollback or promote
    time: datetime
    data_fingerprint: str | None = None


class TrainRun(BaseModel):
    time: datetime
    result: str  # a decision, or failed, running or unfinished
    reason: str


class Activity(BaseModel):
    """How a model's train runs have been going."""

    last_run: TrainRun | None
    in_a_row: int  # runs, the last that ended among them, with its result
    since_last_change: dict[str, int]  # runs by result, since the champion last changed

    @classmethod
    def of(cls, runs: Sequence[TrainRun], changed: datetime | None) -> "Activity":
        """`runs` are oldest first."""
        ended = [run for run in runs if run.result != "running"]
        alike = takewhile(lambda run: run.result == ended[-1].result, reversed(ended))
        since = Counter(run.result for run in ended if changed is None or run.time > changed)
        return cls(last_run=runs[-1] if runs else None, in_a_row=len(list(alike)), since_last_change=since)
