"""Commands that weigh evidence."""

from typing import Annotated

import typer

from churn_core.deployments.cli.flags import Json
from churn_core.deployments.cli.terminal import show
from churn_core.errors import InputError
from churn_core.report.text import figure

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
    from churn_core.evidence.significance import WinLoss, min_wins, true_wlr_needed

    outcome = WinLoss(wins, losses)
    least, needed = min_wins(outcome.diffs), true_wlr_needed(outcome.diffs)
    planning = (
        f"{outcome.diffs:,} diffs pass with {least:,} wins; a true WLR of {needed:.3f} gives a 95% chance of that."
        if least
        else "Fewer than 5 diffs can never pass."
    )
    lines = [
        decide(outcome).reason,
        f"WLR {figure(outcome.wlr, '.3f')}. Chance that 100 such diffs pass: {figure(outcome.p_win, '.1%')}.",
        planning,
    ]
    figures = {"wlr": outcome.wlr, "p_value": outcome.p_value, "p_win": outcome.p_win}
    show("\n".join(lines), figures | {"min_wins": least, "true_wlr_needed": needed}, as_json)
