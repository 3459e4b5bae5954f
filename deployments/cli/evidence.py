"""The commands that compare models and test their differences."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from churn_core.config import CompareSettings, PolicyOptions, ReviewSettings
from churn_core.deployments.cli.flags import Json, ModelName, RequirePromotion, with_settings
from churn_core.deployments.cli.models import show_outcome
from churn_core.deployments.cli.services import running
from churn_core.deployments.cli.terminal import show, working
from churn_core.deployments.messages import report_path
from churn_core.errors import InputError, listed
from churn_core.report.figures import figure
from churn_core.report.text import describe_comparison
from churn_core.report.wording import reason_of

MAX_DIFFS = 10**12


def wlr(
    wins: Annotated[int, typer.Option(help="Diffs that only the new model gets right.")],
    losses: Annotated[int, typer.Option(help="Diffs that only the old model gets right.")],
    as_json: Json = False,
) -> None:
    """Test wins against losses, with the planning figures of the paper's Table 1."""
    if not (0 <= wins <= MAX_DIFFS and 0 <= losses <= MAX_DIFFS):
        raise InputError("--wins or --losses is out of range.", f"Pass counts from 0 to {MAX_DIFFS:,}.")
    from churn_core.evidence.gate import decide
    from churn_core.evidence.paired import TestResult
    from churn_core.evidence.significance import WinLoss, min_wins, true_wlr_needed

    outcome = WinLoss(wins, losses)
    least, needed = min_wins(outcome.diffs), true_wlr_needed(outcome.diffs)
    planning = (
        f"{outcome.diffs:,} diffs pass with {least:,} wins; a true WLR of {needed:.3f} gives a 95% chance of that."
        if least
        else "Fewer than 5 diffs can never pass."
    )
    lines = [
        reason_of(decide(TestResult(outcome, outcome.p_value, outcome.p_worse)).findings),
        f"WLR {figure(outcome.wlr, '.3f')}. Chance that 100 such diffs pass: {figure(outcome.p_win, '.1%')}.",
        planning,
    ]
    figures = {"wlr": outcome.wlr, "p_value": outcome.p_value, "p_win": outcome.p_win}
    show("\n".join(lines), figures | {"min_wins": least, "true_wlr_needed": needed}, as_json)


@with_settings(CompareSettings, "old", "new")
def compare(settings: CompareSettings, as_json: Json = False) -> None:
    """Compare two files of predictions or, with --data, two versions, such as champion and candidate.

    Labels are optional.
    """
    if settings.segment and not settings.data:
        raise InputError("--segment names a column of --data, which is missing.", "Leave out --segment.")
    report = report_path(settings.report)
    with working():
        if settings.data:
            from churn_core.registry.version_comparison import compare_versions

            verdict, stored = compare_versions(settings)
            report = Path(shutil.copy(stored, report)) if settings.report else stored
        else:
            from churn_core.comparison import compare as compare_files
            from churn_core.report.pages import comparison_page

            columns = settings.model_dump(
                include={"id", "target", "column", "group", "weight", "accept_one_sided", *PolicyOptions.model_fields}
            )
            verdict = compare_files(settings.old, settings.new, settings.labels, options=settings, **columns)
            report.write_text(comparison_page(verdict, settings.old, settings.new, settings).html(), encoding="utf-8")
    result = verdict.to_dict() | {"report": str(report)}
    show(describe_comparison(result, verdict.findings), result, as_json)


def diffs(
    model: ModelName,
    output: Annotated[Path, typer.Option(help="The sheet to write, such as sheet.csv.")],
    size: Annotated[int, typer.Option(min=1, help="How many diffs to export.")] = 100,
    fixed: Annotated[bool, typer.Option("--fixed", help="Commit to this size, for the paper's one-time test.")] = False,
    as_json: Json = False,
) -> None:
    """Export a random sample of a trial's diffs for labelling. It hides which model said what."""
    with working():
        from churn_core.registry.diff_export import export_diffs

        sheet = export_diffs(model, size, output, fixed)
    lines = [
        f"Wrote {sheet['rows']:,} of {sheet['unlabelled_diffs']:,} unlabelled diffs to {output}.",
        sheet["power"],
        f'Fill in "{sheet["target"]}" with {listed(sheet["classes"])} or "unsure", then run dechurn review.',
    ]
    show("\n".join(lines), sheet, as_json)


@with_settings(ReviewSettings, "file")
def review(settings: ReviewSettings, as_json: Json = False, require_promotion: RequirePromotion = False) -> None:
    """Take labels for a trial's diffs, in any number of batches, and decide it when they suffice."""
    if not (settings.file or settings.close or settings.accept_one_sided):
        raise InputError("FILE is missing.", "Pass a file of labels, or --close to decide on those so far.")
    with running("review") as flows:
        outcome = flows.review(settings)
    show_outcome(outcome, as_json, require_promotion)
