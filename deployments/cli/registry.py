"""Commands that show, change or tidy what the registry holds."""

from typing import Annotated

import typer

from churn_core.config import AdoptSettings
from churn_core.deployments.cli.flags import Json, ModelName, with_settings
from churn_core.deployments.cli.models import show_outcome
from churn_core.deployments.cli.services import running
from churn_core.deployments.cli.terminal import show, working
from churn_core.report.figures import table

Reason = Annotated[str | None, typer.Option(help="Why, for the history, in at most 2,000 characters.")]


@with_settings(AdoptSettings, "source")
def adopt(settings: AdoptSettings, as_json: Json = False) -> None:
    """Make an existing model the champion. Loading it runs its code, so adopt only what you trust."""
    with running("manage") as flows:
        outcome = flows.adopt(settings)
    show_outcome(outcome, as_json)


def history(model: ModelName, as_json: Json = False) -> None:
    """Show every decision, with its time, reason, evidence and data, and how the last runs went."""
    with working():
        from churn_core.registry.overview import overview

        text, data = overview(model)
    show(text, data, as_json)


def rollback(
    model: ModelName,
    to: Annotated[int | None, typer.Option(min=1, help="The version to restore. [the one before]")] = None,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Restore an earlier version. Unchanged data will not bring the bad one back."""
    with running("manage") as flows:
        outcome = flows.rollback(model, to, reason)
    show_outcome(outcome, as_json)


def promote(
    model: ModelName,
    run: Annotated[str | None, typer.Option(help="The run whose candidate to promote. [the latest]")] = None,
    version: Annotated[int | None, typer.Option(min=1, help="A registered version to promote instead.")] = None,
    reason: Reason = None,
    as_json: Json = False,
) -> None:
    """Make a candidate or an earlier version the champion, whatever the test said. The override is recorded."""
    with running("manage") as flows:
        outcome = flows.promote(model, run, version, reason)
    show_outcome(outcome, as_json)


def prune(
    model: ModelName,
    keep: Annotated[int, typer.Option(min=0, help="How many of the newest promotable candidates to keep.")] = 1,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: Json = False,
) -> None:
    """Remove the models of candidates that were not promoted. Versions that served, and what still waits, stay."""
    with working():
        from churn_core.registry.connection import open_store
        from churn_core.registry.pruning import prune
        from churn_core.registry.registered_model import Registry

        with open_store() as store:
            pruned = prune(Registry(store, model), keep, dry_run)
    files, size = sum(each.files for each in pruned), sum(each.bytes for each in pruned)
    lines = [f"{model} has nothing to prune."]
    if pruned:
        what = (
            f"{len(pruned):,} unused model{'s' * (len(pruned) > 1)} of {model}: {files:,} files, {size / 1e6:,.1f} MB"
        )
        rows = [[f"run {each.run_id[:8]}", f"{each.files:,} files", f"{each.bytes / 1e6:,.1f} MB"] for each in pruned]
        lines = [f"{'Would remove' if dry_run else 'Removed'} {what}.", table(rows)]
    data = {"model": model, "dry_run": dry_run, "runs": [each.run_id for each in pruned], "files": files, "bytes": size}
    show("\n".join(lines), data, as_json)
