"""What `dechurn history` shows. It writes nothing, and runs without Prefect."""

from shlex import quote
from typing import Any

from churn_core.report.text import describe_activity, describe_history
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.history import History
from churn_core.tasks.store.packaging import in_danger
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.standing import ALIAS, Standing, UnclearChampion


def overview(model: str) -> tuple[str, dict[str, Any]]:
    """As text, and as JSON."""
    with open_store() as store:
        history = History(store, model)
        standing, entries, activity = history.standing, history.entries(), history.activity()
        if not (standing.ledger or standing.versions or activity.last_run):
            Registry(store, model).version()  # says that there is no such model
        notes = _notes(standing) + in_danger(store, standing.versions.get(standing.clear_champion or 0))
    champion = standing.clear_champion
    status = f"The champion of {model} is version {champion}." if champion else f"{model} has no champion."
    lines = [*([] if standing.is_unclear else [status]), *notes, *describe_activity(activity)]
    data = {"model": model, "champion": champion, "history": [entry.model_dump(mode="json") for entry in entries]}
    text = "\n\n".join(["\n".join(lines), *([describe_history(entries)] if entries else [])])
    return text, data | activity.model_dump(mode="json") | {"notes": notes}


def _notes(standing: Standing) -> list[str]:
    notes = []
    try:
        champion = standing.champion
    except UnclearChampion as error:
        notes.append(f"{error.cause} {error.remedy}")
    else:
        if champion and standing.changes and champion != (decided := standing.changes[-1].version):
            notes.append(f"Somebody chose it in MLflow; the last decision below was for version {decided}.")
        if champion and standing.changes and ALIAS not in standing.aliases:
            notes.append(
                f"Somebody removed the alias {ALIAS}, so nothing can load the model by it. "
                f"Restore it with dechurn promote --model {quote(standing.name)} --version {champion}."
            )
    if waiting := standing.waiting:
        notes.append(
            f"The decision of {waiting.time:%Y-%m-%d %H:%M} UTC ({waiting.decision}) is not in force yet. "
            "If its command was interrupted, the next one that decides finishes it."
        )
    return notes
