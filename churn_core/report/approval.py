"""The page and the Markdown of a candidate that needs approval: its evidence as it was, and the decisions since."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from shlex import quote
from typing import Any

from pydantic import BaseModel

from churn_core.findings import Finding
from churn_core.models.formats import FORMAT
from churn_core.outcome import HistoryEntry, Outcome
from churn_core.report import markdown
from churn_core.report.page import Facts, Page
from churn_core.report.pages import notes, outcome_page
from churn_core.report.section import Section
from churn_core.report.steps import Step, next_steps
from churn_core.report.summary import headline, summary, tone
from churn_core.report.wording import cause_of, outcome_of, warnings_of

_ANSWERS = ("approve", "reject")
_IN_MARKDOWN = ("Population stability", "Limits")
_WAITS = (
    "It has not been approved yet. An approval puts exactly this model in use. If a schedule retrains it, you can also "
    "decide in Prefect's UI, with a Custom run of the deployment in the flow named approval."
)
_LAPSED = "This candidate no longer waits: another has replaced it, or the champion has changed."


class Evidence(BaseModel):
    """All that a train run's page shows, stored so that a later decision's page can show the same."""

    format: int = FORMAT
    outcome: Outcome
    facts: list[tuple[str, str]]
    about: list[Section]  # what was trained, and on what
    sections: list[Section]

    @classmethod
    def of(
        cls, outcome: Outcome, facts: Facts, about: Sequence[Section | None], sections: Sequence[Section | None]
    ) -> "Evidence":
        first, rest = ([each for each in part if each] for part in (about, sections))
        return cls(outcome=outcome, facts=list(facts), about=first, sections=rest)

    @property
    def notes(self) -> list[Finding]:
        return [each for each in self.outcome.findings if each.severity == "note"]

    def judged_by(self, decisions: Sequence[HistoryEntry]) -> Outcome:
        """Return the outcome that the validator judges: the run's, with the verdict of a later review or override."""
        last, own = [each for each in decisions if each.kind not in _ANSWERS][-1], self.outcome
        verdict = last.model_dump(include={"decision", "ground", "candidate_version", "candidate_run"})
        measured: dict[str, Any] = {name: value for name, value in last.metrics.items() if value is not None}
        if last.kind == "review":  # nobody labels a plain retrain's changes
            measured |= {"plain_wins": None, "plain_losses": None}
        return outcome_of(
            own.updated(findings=[*last.findings, *self.notes], metrics={**own.metrics, **measured}, **verdict)
        )


@dataclass(frozen=True)
class Status:
    """What has become of a candidate."""

    decisions: Sequence[HistoryEntry]  # all those on it, oldest first
    since: Sequence[HistoryEntry]  # after its approval, those that replaced or restored its version
    lapsed: bool  # it was submitted, got no answer, and no longer waits
    replaced: bool  # it was approved, and another version is the champion now

    def outdated(self) -> tuple[str, str, Step] | None:
        """Return a headline, a summary and a next step, if those of the last decision no longer hold."""
        last = self.decisions[-1]
        if self.lapsed:
            step = Step("Nothing is left to approve here. Read the page of the candidate that waits now, if one does.")
            return f"Lapsed: a candidate of {last.model}.", _LAPSED, step
        if not self.replaced:
            return None
        how = "rolled back" if self.since and self.since[-1].decision == "rolled-back" else "replaced"
        return (
            f"Approved, and since {how}: {last.model} version {last.version}.",
            f"It became the champion on {last.time:%Y-%m-%d}, and no longer is. Below is what was approved.",
            Step("See when each version was live:", f"dechurn audit --model {quote(last.model)}"),
        )


def approval_page(evidence: Evidence, status: Status) -> Page:
    """Return the evidence and all decisions, under a first screen that says where the candidate stands."""
    judged, last = evidence.judged_by(status.decisions), status.decisions[-1]
    closing = [notes(judged.notes), _approval(judged, status)]
    page = outcome_page(judged, evidence.facts, *evidence.sections, *closing, lead=evidence.about)
    page = replace(page, time=last.time)
    if outdated := status.outdated():
        title, text, step = outdated
        return replace(page, title=title, summary=text, steps=[step], tone="neutral", time=datetime.now(UTC))
    if last.kind not in _ANSWERS:
        return page
    return replace(
        page,
        title=headline(last),
        summary=summary(last.model_copy(update={"findings": [*last.findings, *evidence.notes]})),
        tone=tone(last.decision, last.ground, last.findings),
        steps=next_steps(last),
        warning=warnings_of(last.findings),
    )


def approval_markdown(evidence: Evidence, status: Status) -> str:
    judged, last = evidence.judged_by(status.decisions), status.decisions[-1]
    opening = markdown.opening(last if last.kind in _ANSWERS else judged, {})
    if outdated := status.outdated():
        opening = f"### {markdown.plain(outdated[0])}\n\n{markdown.plain(outdated[1])}"
    about, closing = map(markdown.section, evidence.about), markdown.section(_approval(judged, status))
    more = (markdown.section(each) for each in evidence.sections if each.title in _IN_MARKDOWN)
    return "\n\n".join([opening, *about, markdown.evidence(judged), *more, closing])


def _approval(judged: Outcome, status: Status) -> Section:
    decisions, lapsed = status.decisions, status.lapsed
    rows = [
        [
            f"{each.time:%Y-%m-%d %H:%M}",
            "approved" if each.kind == "approve" and each.version else each.decision.replace("-", " "),
            each.user or "unknown",
            cause_of(each.findings),
        ]
        for each in decisions
    ]
    rows += [
        [
            f"{each.time:%Y-%m-%d %H:%M}",
            f"version {each.version} took over",
            each.user or "unknown",
            cause_of(each.findings),
        ]
        for each in status.since
    ]
    last, run = decisions[-1], decisions[0].run_id
    version = f", registered as version {judged.candidate_version}" if judged.candidate_version else ""
    text = f"This page is about the model of run {run}{version}."
    if last.decision == "awaiting-approval":
        text += f" {_LAPSED if lapsed else _WAITS}"
    elif not (last.version or last.kind == "reject"):
        text += " It goes live only by approval, and is not waiting for one."
    same = last.kind in _ANSWERS and last.user == decisions[0].user
    remarks = ["The account that decided is also the one that trained the model."] * same
    return Section(
        "Approval", text, [["time (UTC)", "decision", "account", "why"], *rows], left=4, remarks=remarks, verbatim=True
    )
