"""Find a decision's report again. For a candidate that needs approval, it is made anew with the decisions so far."""

from dataclasses import dataclass
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from churn_core.config import CANDIDATE
from churn_core.errors import InputError
from churn_core.models.formats import check_format
from churn_core.registry.approvals import waiting_for_approval
from churn_core.registry.archive import AnyEntry
from churn_core.registry.connection import if_present
from churn_core.registry.ledger import Entry
from churn_core.registry.loading import waiting_candidate
from churn_core.registry.locations import names_in
from churn_core.registry.records import EVIDENCE_FILE
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import RegistryState
from churn_core.report.approval import Evidence, Status, approval_markdown, approval_page
from churn_core.report.markdown import verdict
from churn_core.report.page import MARKDOWN_FILE, REPORT_FILE


@dataclass(frozen=True)
class Report:
    run_id: str  # the run that decided
    candidate_run: str | None  # the run that trained the model
    decision: str
    html: str
    markdown: str
    outdated: str = ""  # says so, if the champion has changed since the page was written


def load_evidence(registry: Registry, candidate: str) -> Evidence | None:
    """Return what the validator reads of a candidate, if its run required approval and it has not been pruned."""
    if (text := registry.records(candidate).read(EVIDENCE_FILE, Path.read_bytes)) is None:
        return None
    evidence = Evidence.model_validate_json(text)
    check_format(evidence.format, "The candidate's report")
    return evidence


def approval_report(registry: Registry, state: RegistryState, candidate: str) -> Report | None:
    """Return the report of a candidate that needs approval, as of now, or None for any other candidate."""
    decisions = [each.whole for each in state.entries if each.candidate == candidate]
    if not (decisions and decisions[0].require_approval) or not (evidence := load_evidence(registry, candidate)):
        return None
    waiting, last = waiting_for_approval(state), decisions[-1]
    lapsed = last.decision == "awaiting-approval" and not (waiting and waiting.id == last.id)
    later = (each for each in state.entries if last.version and each.version and each.time > last.time)
    since = [each.whole.shown() for each in later if last.version in (each.version, each.anchor_version)]
    replaced = bool(last.version) and state.clear_champion != last.version
    status = Status([each.shown() for each in decisions], since, lapsed, replaced)
    html, markdown = approval_page(evidence, status).html(), approval_markdown(evidence, status)
    return Report(last.id, candidate, last.decision, html, markdown)


def find_report(registry: Registry, version: int | str | None, run: str | None, of_champion: bool = False) -> Report:
    """Return the report of a version or of a run. By default, that of the candidate that waits, or else the latest."""
    state = registry.state()
    if not state.ledger:
        registry.version()  # raises the error for an unknown model
    entry = _decision(state, state.champion if of_champion else version, run)
    if entry.candidate and (report := approval_report(registry, state, entry.candidate)):
        return report
    client = registry.store.client
    stored = if_present(client.get_run, entry.id)
    if stored is None or REPORT_FILE not in (names := names_in(stored.info.artifact_uri)):
        why = "it made none, or it has been deleted in MLflow"
        why = "an adoption or a rollback makes none" if entry.kind in ("adopt", "rollback") else why
        raise InputError(
            f"Run {entry.id[:8]} ({entry.decision}) has no report: {why}.",
            f"dechurn history --model {quote(state.name)} still has its reason and its main figures.",
        )
    with TemporaryDirectory(prefix="dechurn-") as scratch:

        def read(name: str) -> str:
            return Path(client.download_artifacts(entry.id, name, scratch)).read_text(encoding="utf-8")

        # Earlier releases stored no Markdown.
        markdown = read(MARKDOWN_FILE) if MARKDOWN_FILE in names else verdict(entry.shown(), {})
        outdated = _outdated(state, entry)
        markdown = "\n\n".join(filter(None, [outdated, markdown]))
        return Report(entry.id, entry.candidate, entry.decision, read(REPORT_FILE), markdown, outdated)


def _outdated(state: RegistryState, entry: Entry) -> str:
    if (now := state.clear_champion) in (None, entry.version or entry.anchor_version):
        return ""
    return f"This report is from {entry.time:%Y-%m-%d %H:%M} UTC. Since then, version {now} has become the champion."


def _decision(state: RegistryState, version: int | str | None, run: str | None) -> Entry:
    if version == CANDIDATE:
        return waiting_candidate(state)
    if version is None and not run and (waiting := waiting_for_approval(state)):
        return waiting

    def is_meant(entry: AnyEntry) -> bool:
        if run:
            return entry.id.startswith(run)
        if version is None:
            return bool(entry.candidate) and entry.kind != "adopt"
        submitted = entry.decision == "awaiting-approval" and entry.whole.candidate_version == version
        return submitted or (entry.version == version and not entry.restores)

    if found := next(filter(is_meant, reversed(state.entries)), None):
        return found.whole
    what = f'run "{run}"' if run else f"version {version}" if version else "any candidate"
    raise InputError(
        f"{state.name} has no decision on {what}.", f"dechurn history --model {quote(state.name)} lists the decisions."
    )
