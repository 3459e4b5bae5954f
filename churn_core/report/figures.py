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
