"""A backtest's advice in English: what a policy gives, and which of the bars it misses."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from churn_core.report.figures import FIGURES, LOWER_IS_BETTER, UNDEFINED

Row = Mapping[str, Any]
Bars = Mapping[str, float]  # the most that a policy may have of each of its `losses`
_RELATIVE = ("cost", "log_loss")  # their losses are shares of the figure of retraining every time


def bar_heading(name: str) -> str:
    if name == "churn_ratio":
        return "churn ratio"
    return f"{'rise' if name in LOWER_IS_BETTER else 'fall'} in {FIGURES[name][0]}"


def bar_value(name: str, loss: float | None) -> str:
    """Format a policy's loss against retraining every time, or the bar on it."""
    if loss is None or math.isnan(loss):
        return UNDEFINED
    if name in _RELATIVE:
        return f"{loss:z.2%}"
    if name == "churn_ratio":
        return f"{loss:.2f}"
    return f"{100 * loss:z.2f} points" if FIGURES[name][1].endswith("%") else f"{loss:z.4f}"


def _against_always(name: str, loss: float | None) -> str:
    if loss is None or math.isnan(loss):
        return f"an undefined {FIGURES[name][0]}"
    higher = (loss > 0) == (name in LOWER_IS_BETTER)
    return f"{bar_value(name, abs(loss))} {'higher' if higher else 'lower'} {FIGURES[name][0]}"


def trade(row: Row) -> str:
    """Say what a policy saves in churn, and what it does to each figure that has a bar."""
    *first, last = (_against_always(name, loss) for name, loss in row["losses"].items() if name != "churn_ratio")
    return f"{1 - row['churn_ratio']:.0%} less churn than retraining every time, with {', '.join(first)} and {last}"


def shortfall(rows: Sequence[Row], nearest: Row | None, bars: Bars) -> str:
    """Say how many anchored policies were tried, and by how much the nearest one misses."""
    weaker = sum(bool(row.get("weakened")) for row in rows)
    tried = f"Anchored policies tried: {len(rows)}{f', of which {weaker} with a weaker anchor' * bool(weaker)}."
    if nearest is None:
        return f"{tried} None of them promoted a version." if rows else tried
    misses = (
        f"its {bar_heading(name)} is {bar_value(name, nearest['losses'][name])} (the bar: "
        f"{bar_value(name, bars[name])})"
        for name in nearest["misses"]
    )
    runs = len(nearest["versions"])
    stopped = f" It promoted only {nearest['promoted']} of {runs} retrains." * (nearest["promoted"] < runs)
    return f'{tried} The nearest is "{nearest["policy"]}", but {", and ".join(misses)}.{stopped}'
