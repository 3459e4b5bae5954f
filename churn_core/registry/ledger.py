"""The ledger: the authoritative record of a model's decisions. Runs, tags and the alias only mirror it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import field_serializer, model_validator

from churn_core.findings import EARLIER_VERDICTS, Finding, finding
from churn_core.legacy.reasons import findings_of
from churn_core.models.formats import APPROVAL_FORMAT, STORE_FORMAT
from churn_core.outcome import HistoryEntry
from churn_core.registry.tag_records import TagRecords
from churn_core.report.wording import in_words, reason_of
from churn_core.stored_names import stored_as

_NOT_KEPT = (
    "report",
    "scores",
    "impact",
    "checks",
    "markdown",
    "notes",
    "operator_settings",
    "next_steps",
    "notebook_html",
)
LONGEST_REASON = 5000


class Entry(HistoryEntry):
    """One decision, stored under the id of its run. It is written before any of its effects."""

    model_config = stored_as(predictions_digest="said")

    number: int = 0  # its position in the ledger, from 1
    moved: bool = False  # whether it has moved the champion alias, which it does only once
    done: bool = False  # whether all its effects have been applied
    resumed: bool = False  # whether another command had to finish it
    lineage: int | None = None  # the registered model's creation time; a deleted model starts again at version 1
    registry: str | None = None  # where that model is, if not in the tracking store
    restores: bool = False  # whether it chose an existing version
    candidate: str | None = None  # the run that made the model
    model_uri: str | None = None
    candidate_key: str | None = None
    run_key: str | None = None
    eval_sketch: str | None = None
    predictions_digest: str | None = None  # of the candidate's predictions on the evaluation rows
    trial: str | None = None  # the id of the first run of the trial that this decision begins or continues
    fixed_size: int | None = None
    attempt: str | None = None
    mature_after: str | None = None  # of a train run; "none" if it had no such setting
    time_column: str | None = None
    approval: Literal["required", "off"] | None = None  # of a train run; None if it had no such setting
    in_force: datetime | None = None  # when it moved the champion alias

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> "Entry":
        """Build an entry from a run's tags and its outcome. Of the notes, it keeps only an earlier verdict."""
        kept = {name: value for name, value in facts.items() if name in cls.model_fields and name not in _NOT_KEPT}
        findings = [
            each for each in kept.get("findings", ()) if each.severity != "note" or each.code in EARLIER_VERDICTS
        ]
        entry = cls.model_validate(kept | {"reason": kept["reason"][:LONGEST_REASON], "findings": findings})
        return entry.changed(candidate=entry.candidate or entry.run_id) if entry.model_uri else entry

    @model_validator(mode="before")
    @classmethod
    def _with_findings(cls, stored: dict[str, Any]) -> dict[str, Any]:
        return stored if stored.get("findings") else stored | {"findings": findings_of(stored["reason"])}

    @field_serializer("metrics")
    def _defined(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in metrics.items() if value is not None}

    @property
    def id(self) -> str:
        return str(self.run_id)

    @property
    def whole(self) -> "Entry":
        """Itself. An archived entry reads its other fields only when it is asked for this."""
        return self

    @property
    def judged(self) -> bool:
        """Whether its run judged a candidate on labelled rows."""
        return bool(self.eval_sketch)

    @property
    def require_approval(self) -> bool:
        """Whether its candidate may go live only by approval."""
        return self.approval == "required"

    @property
    def changes_champion(self) -> bool:
        return self.promotes or self.restores

    @property
    def format(self) -> int:
        """The oldest format that has its decision."""
        return APPROVAL_FORMAT if self.decision == "awaiting-approval" else STORE_FORMAT

    @property
    def model_id(self) -> str:
        return str(self.model_uri).removeprefix("models:/")

    def changed(self, **changes: Any) -> "Entry":
        return self.model_copy(update=changes)

    def dropped(self, obstacle: Finding) -> "Entry":
        """Return a copy whose decision is "held", for a change of champion that can no longer be made."""
        findings = [in_words(finding("not-carried-out", obstacle, decision=self.decision).as_reason()), *self.findings]
        return self.changed(
            decision="held", version=None, restores=False, findings=findings, reason=reason_of(findings)
        )

    def shown(self, report: str | None = None) -> HistoryEntry:
        return HistoryEntry(**self.changed(report=report).model_dump(include=set(HistoryEntry.model_fields)))


LEDGER = TagRecords("decision", Entry)
