"""Commands that show or change which version is the champion."""

from typing import Annotated

import typer

from churn_core.config import AdoptSettings
from churn_core.deployments.cli.flags import Json, ModelName, with_settings
from churn_core.deployments.cli.terminal import show, working
from churn_core.deployments.cli.training import show_outcome
from churn_core.deployments.running import local_services
from churn_core.report.text import describe_history

Reason = Annotated[str | None, typer.Option(help="Why, for the history.")]


@with_settings(AdoptSettings, "source")
def adopt(settings: AdoptSettings, as_json: Json = False) -> None:
    """Make an existing model the champion. Loading it runs its code, so adopt only what you trust."""
    with working(), local_services("manage") as flows:
        outcome = flows.adopt(settings)
    show_outcome(outcome, as_json)


def history(model: ModelName, as_json: Json = False) -> None:
    """Show every decision, with its time, reason, evidence and data."""
    with working():
        from churn_core.tasks.store.connection import open_store
        from churn_core.tasks.store.registry import Registry

        with open_store() as store:
            registry = Registry(store, model)
            entries = registry.history.entries()
            champion = registry.champion_version() if entries else int(registry.version().version)
    status = f"The champion of {model} is version {champion}." if champion else f"{model} has no champion."
    data = {"model": model, "champion": champion, "history": [entry.model_dump(mode="json") for entry in entries]}
    show(f"{status}\n\n{describe_history(entries)}", data, as_json)


def rollback(
    model: ModelName,
    to: Annotated[int | None, typer.Option(min=1, help="The version to restore. [the one before]")] = None,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Restore an earlier version. Unchanged data will not bring the bad one back."""
    with working(), local_services("manage") as flows:
        outcome = flows.rollback(model, to, reason)
    show_outcome(outcome, as_json)


def promote(
    model: ModelName,
    run: Annotated[str | None, typer.Option(help="The run whose candidate to promote. [the latest]")] = None,
    version: Annotated[int | None, typer.Option(min=1, help="A registered version to promote instead.")] = None,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Promote a candidate that the gate did not. The override is recorded."""
    with working(), local_services("manage") as flows:
        outcome = flows.promote(model, run, version, reason)
    show_outcome(outcome, as_json)
