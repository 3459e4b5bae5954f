"""Keep each version's page in MLflow's UI in line with the ledger.

No decision depends on any of this. It takes no lock, each step is idempotent, and the next decision completes anything
that was missed.
"""

import json
import re
from shlex import quote

from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion

from churn_core.models.formats import STORE_FORMAT
from churn_core.registry import links
from churn_core.registry.approvals import waiting_for_approval
from churn_core.registry.archive import IndexEntry
from churn_core.registry.candidate_pages import active_run, promoted_by, show_decision, show_registration
from churn_core.registry.connection import Store
from churn_core.registry.ledger import Entry
from churn_core.registry.locations import names_in
from churn_core.registry.missing_scores import show_estimated_accuracy, show_first_scores
from churn_core.registry.runs import HIDDEN, PREFIX, prefixed
from churn_core.registry.state import ALIAS, RegistryState, passed_over
from churn_core.registry.versions import AWAITING, RECORD, tag
from churn_core.report import markdown
from churn_core.report.page import REPORT_FILE
from churn_core.report.summary import with_total_churn

# A version has one of these tags once its pages are written. Earlier releases used the second.
_SHOWN = (f"{PREFIX}promoted_by", f"{HIDDEN}shown")
_LONGEST = 5000  # of a description
_LONGEST_REASON = 2000
_DECISIONS = {"review": "review", "approve": "approval", "reject": "rejection"}  # by command
# A line on a rollback heads the pages of the versions that it concerns.
_ROLLED_BACK, _RESTORED, _PREFACE_END = "Rolled back", "Restored", "\n\nBefore that: "


def first_tags(entry: Entry) -> dict[str, str]:
    """Return a new version's tags, those for readers first. MLflow's list of versions shows all, so they are few."""
    churn = with_total_churn(entry.metrics).get("churn")
    return prefixed(
        decision=entry.decision,
        metric=entry.metric,
        churn=None if churn is None else f"{churn:.2%}",
        anchor_version=entry.anchor_version,
        state=AWAITING if entry.decision == AWAITING else "pending",
        format=STORE_FORMAT,
        decision_run=entry.id,
    ) | {RECORD: record_of(entry)}


def record_of(entry: Entry) -> str:
    facts = entry.model_dump(include={"data_fingerprint", "candidate_key"}, exclude_none=True)
    reason = re.sub(r"[\x00-\x1f]", " ", entry.reason[:_LONGEST_REASON])  # so that JSON at most doubles its length
    return json.dumps({"format": STORE_FORMAT, **facts, "reason": reason}, ensure_ascii=False)


def first_description(entry: Entry) -> str:
    """Describe the decision that registers a version. The reason of a person's decision already names it."""
    title = "Submitted for approval. " if entry.decision == AWAITING else f"{entry.decision.capitalize()}. "
    anchored = f"Follows version {entry.anchor_version}. " if entry.anchor_version else ""
    reason = markdown.as_text(entry.reason)[:_LONGEST_REASON]
    return f"{title}{anchored}{reason}" if entry.kind in ("train", "review") else f"{anchored}{reason}"


def answered_description(version: ModelVersion, answer: Entry) -> str:
    """Put an approval or a rejection above the description that the version had, which people may have added to."""
    line, text = markdown.as_text(answer.reason)[:_LONGEST_REASON] + _PREFACE_END, version.description or ""
    return text if text.startswith(line) else (line + text)[:_LONGEST]


def show_versions(store: Store, now: RegistryState) -> None:
    made = {entry.version: entry for entry in now.changes if entry.done and not entry.restores}
    for number in sorted(_may_have_changed(now)):
        if number not in made or not (version := now.versions.get(number)):  # somebody else's, not in force, or deleted
            continue
        text, is_new = _without_preface(version.description or ""), version.tags.keys().isdisjoint(_SHOWN)
        if is_new:
            show_registration(store, version, entry := made[number].whole, _usage(version))
            text = _with_links(store, text, version, entry)
        _describe(store, version, _preface(version, now) + text)
        if is_new:
            store.client.set_model_version_tag(now.name, str(number), _SHOWN[0], promoted_by(entry))
    if not (now.entries and (last := now.entries[-1].whole).done):
        return
    if not last.version:
        _show_unpromoted(store, now, last)
    if last.kind == "train" and last.anchor_version in made and (old := now.versions.get(last.anchor_version or 0)):
        show_first_scores(store, old, last)
    for number in (each for each in (last.anchor_version, last.version) if each and each in made):
        if (old := now.versions.get(made[number].anchor_version or 0)) and (new := now.versions.get(number)):
            show_estimated_accuracy(store, old, new, made[number].whole)


def _show_unpromoted(store: Store, now: RegistryState, last: Entry) -> None:
    """Show a decision that left the champion as it was."""
    waiting, rejected = waiting_for_approval(now), last.kind == "reject"
    submitted = rejected or bool(waiting and waiting.id == last.id)
    if (submitted or last.id != last.candidate) and (source := active_run(store, last.candidate)):
        show_decision(store, last, source)
    if submitted and (version := now.versions.get(last.candidate_version or 0)):
        text = answered_description(version, last) if rejected else version.description or ""
        _describe(store, version, _with_links(store, text, version, last))
        if tag(version, "decision") != last.decision:
            store.client.set_model_version_tag(now.name, version.version, f"{PREFIX}decision", last.decision)


def _describe(store: Store, version: ModelVersion, text: str) -> None:
    if text[:_LONGEST] != (version.description or ""):
        store.client.update_model_version(version.name, version.version, text[:_LONGEST])


def _may_have_changed(now: RegistryState) -> set[int]:
    """Return the versions whose pages may be out of date. They were all written before the last archiving."""
    archived = [entry for entry in now.entries if isinstance(entry, IndexEntry)]
    recent = (entry for entry in now.entries if isinstance(entry, Entry))
    served = [now.aliases.get(ALIAS), *(number for e in recent for number in (e.anchor_version, e.version))]
    newly_withdrawn = passed_over(now.entries, now.aliases.get(ALIAS)) - passed_over(archived)
    return {*now.versions.recent, *filter(None, served), *newly_withdrawn}


def _preface(version: ModelVersion, now: RegistryState) -> str:
    """Say why a version was withdrawn, or that a rollback has made it the champion again."""
    number, last = int(version.version), now.changes[-1]
    if number in now.withdrawn:
        reason = tag(version, "rolled_back") or "Somebody gave the alias to an earlier version."
        rollbacks = (entry.whole.reason for entry in reversed(now.ledger) if entry.kind == "rollback")
        line = reason if reason in rollbacks else f"{_ROLLED_BACK}. {reason}"  # a rollback's reason begins that way
    elif last.kind == "rollback" and last.version == number == now.clear_champion:
        withdrawn = f"version {last.anchor_version}" if last.anchor_version else "a later version"
        line = f"{_RESTORED} on {last.time:%Y-%m-%d}, when {withdrawn} was rolled back."
    else:
        return ""
    return markdown.as_text(line)[:_LONGEST_REASON] + _PREFACE_END


def _without_preface(description: str) -> str:
    line, found, rest = description.partition(_PREFACE_END)
    return rest if found and line.startswith((_ROLLED_BACK, _RESTORED)) and "\n" not in line else description


def _usage(version: ModelVersion) -> str:
    name, number = version.name, version.version
    python = f'churn_core.load("{name}", version={number})\nmlflow.pyfunc.load_model("models:/{name}/{number}")'
    export = f"dechurn export --model {quote(name)} --version {number} --output out"
    how = "Load it in either way. The second needs `MLFLOW_TRACKING_URI` to name this registry."
    return f"{how}\n\n{markdown.code(python)}\n\nOr write its model file:\n\n{markdown.code(export)}"


def _with_links(store: Store, text: str, version: ModelVersion, entry: Entry) -> str:
    """Add links to the version's report and flow runs, and how to load it, unless the text has them."""
    source, deciding = active_run(store, entry.candidate), active_run(store, entry.id)
    found = {}
    if (run := source or deciding) and REPORT_FILE in names_in(run.info.artifact_uri):
        found["Report"] = links.report_page(run.info.experiment_id, run.info.run_id)
    found["Its training in Prefect" if entry.kind != "adopt" else "Its adoption in Prefect"] = _in_prefect(source)
    if entry.id != entry.candidate:
        found[f"The {_DECISIONS.get(entry.kind, 'decision')} in Prefect"] = _in_prefect(deciding)
    line = markdown.as_markdown({label: url for label, url in found.items() if url and f"[{label}](" not in text})
    above, _, below = text.partition(f"\n\n{_usage(version)}")
    return "\n\n".join(filter(None, [above, line, _usage(version)])) + below


def _in_prefect(run: StoredRun | None) -> str:
    return str(run.data.tags.get(PREFIX + "prefect_url", "")) if run else ""
