"""Commands for a validator and an auditor."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from churn_core.config import ReproduceSettings, check_version
from churn_core.deployments.cli.flags import Json, ModelName, with_settings
from churn_core.deployments.cli.models import show_outcome
from churn_core.deployments.cli.registry import Reason
from churn_core.deployments.cli.services import running
from churn_core.deployments.cli.terminal import show, working
from churn_core.deployments.messages import report_path
from churn_core.errors import InputError
from churn_core.report.audit import describe_periods, describe_reproduction

By = Annotated[str | None, typer.Option(help="Who decides, by name. The account is recorded in any case.")]
Run = Annotated[
    str | None, typer.Option(help="The run whose candidate you read. If another waits, nothing is decided.")
]


def approve(model: ModelName, reason: Reason = None, by: By = None, run: Run = None, as_json: Json = False) -> None:
    """Make the candidate that waits for approval the champion, and record who approved it, when and why."""
    with running("approval") as flows:
        outcome = flows.approval(model, "approve", by or "", reason or "", run)
    show_outcome(outcome, as_json)


def reject(model: ModelName, reason: Reason = None, by: By = None, run: Run = None, as_json: Json = False) -> None:
    """Turn down the candidate that waits for approval, and record who did, when and why."""
    with running("approval") as flows:
        outcome = flows.approval(model, "reject", by or "", reason or "", run)
    show_outcome(outcome, as_json)


def report(
    model: ModelName,
    version: Annotated[
        str | None, typer.Option(help='A number, "champion" or "candidate". [the one that waits, else the latest]')
    ] = None,
    run: Annotated[str | None, typer.Option(help="A run's id, or its first characters, in place of a version.")] = None,
    output: Annotated[
        str | None,
        typer.Option(help="Where to write it: an .html file, or an .md file for Markdown. [a temporary file]"),
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the verdict as Markdown.")] = False,
    as_json: Json = False,
) -> None:
    """Get a decision's page, for a validator, or its verdict as Markdown, for a ticket."""
    if version and run:
        raise InputError("Both --run and --version are given.", "Name only one of them.")
    wanted, as_markdown = check_version(version), Path(output).suffix.lower() == ".md" if output else markdown
    path = (Path(output) if output else None) if as_markdown else report_path(output)
    with working():
        from churn_core.registry.connection import open_store
        from churn_core.registry.registered_model import Registry
        from churn_core.registry.stored_reports import find_report

        with open_store() as store:
            found = find_report(Registry(store, model), wanted, run, of_champion=bool(version) and wanted is None)
    try:
        if path:
            path.write_text(found.markdown + "\n" if as_markdown else found.html, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", "Name a file in a folder that exists.") from error
    written = f"Wrote the report of run {found.run_id[:8]} ({found.decision}) to {path}."
    if found.candidate_run and found.candidate_run != found.run_id:
        written += f" It is about the model of run {found.candidate_run[:8]}."
    facts = {name: getattr(found, name) for name in ("run_id", "candidate_run", "decision", "markdown")}
    facts = {"model": model, **facts, "output": path and str(path)}
    show(found.markdown if markdown else f"{written} {found.outdated}".rstrip(), facts, as_json)


def audit(
    model: ModelName,
    on: Annotated[
        str | None, typer.Option(help="A date or a time, such as 2026-03-31; UTC unless it has an offset. [any time]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say which version was live on a date, and who made it so."""
    with working():
        from churn_core.registry.audit import periods_of
        from churn_core.registry.connection import open_store
        from churn_core.registry.registered_model import Registry

        with open_store() as store:
            periods = list(map(asdict, periods_of(Registry(store, model), on)))
    dated = [
        {name: value.isoformat() if hasattr(value, "isoformat") else value for name, value in period.items()}
        for period in periods
    ]
    data = {"model": model, "on": on, "version": periods[-1]["version"] if periods else None, "periods": dated}
    show(describe_periods(model, on, periods), data, as_json)


@with_settings(ReproduceSettings, config=False)
def reproduce(settings: ReproduceSettings, as_json: Json = False) -> None:
    """Train a version again from its recorded settings and data. Exit 3 unless it gives the same predictions."""
    with working():
        from churn_core.registry import reproduction
        from churn_core.registry.connection import open_store
        from churn_core.registry.registered_model import Registry

        with open_store() as store:
            result = asdict(reproduction.reproduce(Registry(store, settings.model), settings))
    show(describe_reproduction(result), result, as_json)
    if not result["reproduced"]:
        raise typer.Exit(3)
