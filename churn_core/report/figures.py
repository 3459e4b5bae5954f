"""How figures are named and written. `--help` imports this module, so it must not import NumPy."""

import math
from collections.abc import Sequence

# The heading and format of each of a model's figures, by its name in a result. METRICS has them too, but needs NumPy.
FIGURES = {
    "accuracy": ("accuracy", ".2%"),
    "balanced_accuracy": ("balanced accuracy", ".2%"),
    "cost": ("cost", ".4f"),
    "log_loss": ("log loss", ".4f"),
    "auc": ("AUC", ".4f"),
    "recall": ("recall", ".1%"),
    "precision": ("precision", ".1%"),
    "flag_rate": ("flag rate", ".2%"),
    "calibration_error": ("calibration error", ".2%"),
}
LOWER_IS_BETTER = ("cost", "log_loss", "calibration_error")
UNDEFINED = "n/a"


def figure(value: float | None, spec: str, undefined: str = "-") -> str:
    if value is None or math.isnan(value):
        return undefined
    return "infinite" if math.isinf(value) else format(value, spec)


def points(difference: float | None) -> str:
    """Format a difference between two fractions in percentage points."""
    return figure(None if difference is None else 100 * difference, "+z.2f")


def deciding_figure(metric: str | None) -> str:
    return (metric or "accuracy").replace("-", "_")


def title_of(name: str) -> str:
    """Return a figure's heading, capitalized to start a sentence."""
    heading = FIGURES[name][0]
    return heading[0].upper() + heading[1:]


def which_is_better(name: str) -> str:
    return f"{'lower' if name in LOWER_IS_BETTER else 'higher'} is better"


def moves(name: str, change: float) -> str:
    """Return the verb for a change in a figure, which says whether the change is for the better.

    >>> moves("cost", -0.1), moves("auc", -0.1)
    ('improves', 'worsens')
    """
    return "improves" if (change < 0) == (name in LOWER_IS_BETTER) else "worsens"


def from_to(name: str, before: float, after: float) -> str:
    """Say how a figure changes.

    >>> from_to("log_loss", 0.5, 0.45), from_to("accuracy", 0.8, 0.80001)
    ('improves from 0.5000 to 0.4500', 'stays at 80.00%')
    """
    old, new = (format(value, FIGURES[name][1]) for value in (before, after))
    return f"stays at {old}" if old == new else f"{moves(name, after - before)} from {old} to {new}"


def is_share(name: str) -> bool:
    return name not in FIGURES or FIGURES[name][1].endswith("%")


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Format rows as a text table. The first `left` columns are aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        [cell.ljust(widths[n]) if n < left else cell.rjust(widths[n]) for n, cell in enumerate(row)] for row in rows
    )
    return "\n".join(("  " + "   ".join(row)).rstrip() for row in aligned)


def transposed(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    return [list(column) for column in zip(*rows, strict=True)]
