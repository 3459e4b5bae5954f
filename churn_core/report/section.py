"""A part of a report."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    """A heading, a sentence, and a table (header row first) or plots."""

    title: str
    text: str = ""
    table: Sequence[Sequence[str]] = ()
    plots: Sequence[tuple[str, str]] = ()
    left: int = 1  # columns of text, before those of figures
