"""What `dechurn history` shows. It writes nothing, and runs without Prefect."""

from typing import Any

from churn_core.findings import Finding, note
from churn_core.registry.approvals import about_waiting, waiting_for_approval
from churn_core.registry.connection import open_store
from churn_core.registry.history import History
from churn_core.registry.packaging import in_danger
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import ALIAS, RegistryState, UnclearChampion
from churn_core.report.text import describe_activity, describe_history
from churn_core.report.wording import as_json, notes_of


def overview(model: str) -> tuple[str, dict[str, Any]]:
    """Return a model's champion and history, both as text and as data for JSON."""
    with open_store() as store:
        history = History(store, model)
        state, entries, activity = history.state, history.entries(), history.activity()
        if not (state.ledger or state.versions or activity.last_run):
            Registry(store, model).version()  # raises the error for an unknown model
        findings = _notes(state) + in_danger(store, state.versions.get(state.clear_champion or 0))
    champion, notes = state.clear_champion, notes_of(findings)
    status = f"The champion of {model} is version {champion}." if champion else f"{model} has no champion."
    lines = [*([] if state.is_unclear else [status]), *notes, *describe_activity(activity)]
    data = {"model": model, "champion": champion, "history": [entry.model_dump(mode="json") for entry in entries]}
    text = "\n\n".join(["\n".join(lines), *([describe_history(entries)] if entries else [])])
    return text, data | activity.model_dump(mode="json") | as_json(findings)


def _notes(state: RegistryState) -> list[Finding]:
    notes = []
    try:
        champion = state.champion
    except UnclearChampion as error:
        notes.append(note("unclear-champion", error=error.cause, remedy=error.remedy))
    else:
        if champion and state.changes and champion != (decided := state.changes[-1].version):
            notes.append(note("chosen-in-mlflow", decided=decided))
        if champion and state.changes and ALIAS not in state.aliases:
            notes.append(note("alias-removed", alias=ALIAS, model=state.name, version=champion))
    if waiting := state.waiting:
        notes.append(note("decision-pending", time=f"{waiting.time:%Y-%m-%d %H:%M}", decision=waiting.decision))
    if submission := waiting_for_approval(state):
        notes.append(about_waiting(submission).as_note())
    return notes
