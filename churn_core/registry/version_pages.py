"""Keep each version's page in MLflow's UI in line with the ledger.

No decision depends on any of this. It takes no lock, each step is idempotent, and the next decision completes anything
that was missed.
"""

import json
import math
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion

from churn_core.registry import links
from churn_core.registry.archive import IndexEntry
from churn_core.registry.connection import Store, if_present
from churn_core.registry.ledger import Entry
from churn_core.registry.locations import names_in
from churn_core.registry.runs import PREFIX, Run
from churn_core.registry.state import ALIAS, RegistryState, passed_over
from churn_core.registry.versions import tag
from churn_core.report import markdown
from churn_core.report.page import REPORT_FILE, TRAINING_REPORT_FILE

_SHOWN = "mlflow.dechurn.shown"  # a version's tag
_REGISTERED_AS = "mlflow.modelVersions"  # a logged model's tag, as `mlflow.register_model` sets it
_LONGEST = 5000
_PREFACE_START, _PREFACE_END = (
    "Rolled back",
    "\n\nBefore that: ",
)  # around the line that heads a withdrawn version's page


def show_versions(store: Store, now: RegistryState) -> None:
    made = {entry.version: entry for entry in now.changes if entry.done and not entry.restores}
    for number in sorted(_may_have_changed(now)):
        if number not in made or not (version := now.versions.get(number)):  # somebody else's, not in force, or deleted
            continue
        text, is_new = _without_preface(version.description or ""), _SHOWN not in version.tags
        if is_new:
            _show_source(store, version, entry := made[number].whole)
            text = _with_links(store, text, entry)
        if number in now.withdrawn:
            text = _preface(version, now) + text
        if text[:_LONGEST] != (version.description or ""):
            store.client.update_model_version(now.name, str(number), text[:_LONGEST])
        if is_new:
            store.client.set_model_version_tag(now.name, str(number), _SHOWN, "true")


def _may_have_changed(now: RegistryState) -> set[int]:
    """Return the versions whose pages may be out of date. They were all written before the last archiving."""
    archived = [entry for entry in now.entries if isinstance(entry, IndexEntry)]
    recent = (entry for entry in now.entries if isinstance(entry, Entry))
    served = [now.aliases.get(ALIAS), *(number for e in recent for number in (e.anchor_version, e.version))]
    newly_withdrawn = passed_over(now.entries, now.aliases.get(ALIAS)) - passed_over(archived)
    return {*now.versions.recent, *filter(None, served), *newly_withdrawn}


def _preface(version: ModelVersion, now: RegistryState) -> str:
    """Say why a version was withdrawn. A rollback's reason already begins as a preface does."""
    reason = tag(version, "rolled_back") or "Somebody gave the alias to an earlier version."
    rollbacks = (entry.whole.reason for entry in reversed(now.ledger) if entry.kind == "rollback")
    line = markdown.as_text(reason if reason in rollbacks else f"{_PREFACE_START}. {reason}")
    return line[: _LONGEST // 2] + _PREFACE_END


def _without_preface(description: str) -> str:
    line, found, rest = description.partition(_PREFACE_END)
    return rest if found and line.startswith(_PREFACE_START) and "\n" not in line else description


def _active(store: Store, run: str | None) -> StoredRun | None:
    stored = if_present(store.client.get_run, run) if run else None
    return stored if stored and stored.info.lifecycle_stage == "active" else None


def _with_links(store: Store, text: str, entry: Entry) -> str:
    source, deciding = _active(store, entry.candidate), _active(store, entry.id)
    found = {}
    if (run := source or deciding) and REPORT_FILE in names_in(run.info.artifact_uri):
        found["Report"] = links.report_page(run.info.experiment_id, run.info.run_id)
    found["Its run in Prefect"] = _in_prefect(source)
    if entry.id != entry.candidate:
        found[f"The {entry.kind} in Prefect"] = _in_prefect(deciding)
    line = markdown.as_markdown({label: address for label, address in found.items() if address})
    return text if line in text else f"{text}\n\n{line}"


def _in_prefect(run: StoredRun | None) -> str:
    return str(run.data.tags.get(PREFIX + "prefect_url", "")) if run else ""


def _show_source(store: Store, version: ModelVersion, entry: Entry) -> None:
    """Update the logged model and the training run behind a version with the decision that registered it.

    MLflow shows a version's metrics, parameters and files from the run that trained it.
    """
    if logged := if_present(store.client.get_logged_model, entry.model_id):
        known, own = json.loads(logged.tags.get(_REGISTERED_AS, "[]")), {"name": version.name, "version": entry.version}
        if own not in known:
            store.client.set_logged_model_tags(logged.model_id, {_REGISTERED_AS: json.dumps([*known, own])})
    if entry.id == entry.candidate or (source := _active(store, entry.candidate)) is None:
        return
    run, then = Run(store, source.info.run_id, source.info.experiment_id), source.data.metrics
    figures = {"plain_wins": None, "plain_losses": None, **entry.metrics}  # nobody labels a plain retrain's diffs
    undefined = {name: math.nan for name, value in figures.items() if value is None and name in then}
    run.revise({name: value for name, value in figures.items() if value is not None} | undefined)
    note = (
        f"This run's candidate became version {entry.version} by dechurn {entry.kind}, on {entry.time:%Y-%m-%d}. "
        "The metrics are those that decided; step 0 has those of the training."
    )
    if _take_report(store, source, entry):
        note += f" {REPORT_FILE} is that decision's, and {TRAINING_REPORT_FILE} the training's."
    store.client.set_tag(run.id, "mlflow.note.content", note)
    how = "approved" if entry.kind == "approve" else f"promoted by {entry.kind.replace('promote', 'hand')}"
    store.client.update_run(run.id, name=f"v{entry.version}, {how}")


def _take_report(store: Store, source: StoredRun, entry: Entry) -> bool:
    deciding, own = _active(store, entry.id), names_in(source.info.artifact_uri)
    if deciding is None or REPORT_FILE not in names_in(deciding.info.artifact_uri):
        return False
    client, run = store.client, source.info.run_id
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        if REPORT_FILE in own and TRAINING_REPORT_FILE not in own:
            first = Path(client.download_artifacts(run, REPORT_FILE, scratch))
            client.log_artifact(run, str(first.rename(first.with_name(TRAINING_REPORT_FILE))))
        client.log_artifact(run, client.download_artifacts(entry.id, REPORT_FILE, scratch))
    return True
