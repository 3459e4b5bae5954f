"""The input of a sentence template, and the phrases that several templates share."""

from collections.abc import Callable, Mapping
from typing import Any

from churn_core.errors import listed
from churn_core.report.figures import FIGURES, deciding_figure, from_to, moves


class Figures:
    """A finding's figures as attributes, its `details` in English, and the figures of its first detail."""

    def __init__(
        self, figures: Mapping[str, Any], details: list[str], of_detail: Mapping[str, Any] | None = None
    ) -> None:
        self._figures, self.details, self.of_detail = figures, details, of_detail or {}

    def __getattr__(self, name: str) -> Any:
        return self._figures[name]

    def __contains__(self, name: str) -> bool:
        return self._figures.get(name) is not None

    def flag(self, name: str) -> bool:
        """Return whether the named figure is present and true."""
        return bool(self._figures.get(name))

    def length(self, name: str) -> int:
        """Return the length that a list had, before a note cut it short."""
        return int(self._figures.get(f"{name}_count", len(self._figures[name])))

    def listed(self, name: str, most: int = 8) -> str:
        return listed(self._figures[name], most, self.length(name))


Sentences = dict[str, Callable[[Figures], str]]


def metric_title(f: Figures) -> str:
    return "weighted " * f.flag("weighted") + FIGURES[deciding_figure(f.metric)][0]


def in_metric(f: Figures, value: float) -> str:
    """Format a value as its metric is printed."""
    return format(value, FIGURES[deciding_figure(f.metric)][1])


def metric_change(f: Figures) -> str | None:
    """Say how a test's metric changed, or return None if wins and losses decide the test."""
    if "per_diff" in f:
        return (
            f"{metric_title(f)} {moves(deciding_figure(f.metric), f.per_diff)} by {abs(f.per_diff):.3f} for each "
            "labelled diff"
        )
    if "before" in f:
        return f"{metric_title(f)} {from_to(deciding_figure(f.metric), f.before, f.after)}"
    return None


def by_number(f: Figures, name: str, one: str, several: str) -> str:
    """Return the word that agrees with the length of the named list."""
    return one if f.length(name) == 1 else several


def tally(wins: int, losses: int) -> str:
    """Count wins and losses in words.

    >>> tally(1, 1200), tally(6, 1)
    ('1 win to 1,200 losses', '6 wins to 1 loss')
    """
    return f"{wins:,} win{'s' * (wins != 1)} to {losses:,} loss{'es' * (losses != 1)}"


def first_details(f: Figures, shown: int, more: str, between: str = " ") -> str:
    """Join the first `shown` details. If there are others, append `more` with their number in place of its {}."""
    return between.join(f.details[:shown]) + (more.format(f.count - shown) if f.count > shown else "")
