"""What a run finds, as records. `report.wording` turns them into English, and no code reads that English back."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Severity = Literal["reason", "warning", "note"]
MOST_LISTED = 20
# Findings whose first detail is the reason of an earlier decision on the same candidate.
EARLIER_VERDICTS = ("gate-had-rejected", "gate-had-said", "submitted-because")


class Finding(BaseModel):
    """One thing that a run found.

    Attributes
    ----------
    code : str
        The kind of finding, such as "recall-collapse".
    severity : {"reason", "warning", "note"}
        Whether it made the decision, needs attention whatever the decision, or is only for information.
    figures : dict
        Its numbers and names, as JSON has them.
    details : list of Finding
        The findings that it sums up, such as each broken column of "broken-data".
    text : str or None
        It in English, once it is part of an outcome.
    """

    model_config = ConfigDict(frozen=True)

    code: str
    severity: Severity = "warning"
    figures: dict[str, Any] = {}
    details: list["Finding"] = []
    text: str | None = None

    def __hash__(self) -> int:
        return hash(self.code)

    def as_reason(self) -> "Finding":
        return self.model_copy(update={"severity": "reason"})

    def as_note(self) -> "Finding":
        return self.model_copy(update={"severity": "note"})

    def with_figures(self, **figures: Any) -> "Finding":
        return self.model_copy(update={"figures": self.figures | _plain(figures)})


def finding(code: str, /, *details: Finding, **figures: Any) -> Finding:
    """Make a warning. The gate makes a reason of the one that decides."""
    return Finding(code=code, details=list(details), figures=_plain(figures))


def note(code: str, /, *details: Finding, **figures: Any) -> Finding:
    """Make a finding that is only for information, such as a guess that was made in reading a table.

    A list keeps its first MOST_LISTED items. If it had more, the figure NAME_count says how many.
    """
    long = {name: value for name, value in _plain(figures).items() if isinstance(value, list) and value[MOST_LISTED:]}
    figures |= {name: value[:MOST_LISTED] for name, value in long.items()}
    figures |= {f"{name}_count": len(value) for name, value in long.items()}
    return Finding(code=code, severity="note", details=list(details), figures=_plain(figures))


def _plain(value: Any) -> Any:
    """Replace NumPy's and pandas' values with Python's own, and anything else that JSON lacks with its text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)
