"""A part of a report."""

from collections.abc import Sequence
from dataclasses import dataclass

ACCENTS = {"good": "#2e8b57", "bad": "#b03a48", "caution": "#c99a00", "neutral": "#6b7280"}  # by a verdict's tone


def cut_short(shown: int, count: int, which: str) -> list[str]:
    """Return a remark if a table leaves rows out. `which` names those that it has, with {} for their number."""
    return [f"The table has the {which.format(shown)}, of {count:,} in all."] * (count > shown)


class Footnote(str):
    """A remark that explains a star in the table above it."""

    is_footnote = True


@dataclass(frozen=True)
class Section:
    """A heading, a sentence, a table (header row first) or plots, and remarks below them."""

    title: str
    text: str = ""
    table: Sequence[Sequence[str]] = ()
    plots: Sequence[tuple[str, str]] = ()
    left: int = 1  # the number of left-aligned text columns, which come before the numeric ones
    remarks: Sequence[str] = ()
    tables: Sequence[tuple[str, Sequence[Sequence[str]]]] = ()  # with their captions, shown beside each other
    verbatim: bool = False  # whether the table holds the user's data, in which glossary terms are not linked
