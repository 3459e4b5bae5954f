"""Settle the values that read two ways: 1,234 by the decimal mark, and 02/11/2024 by the order of day and month."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .dates import SHORT_YEAR, YEAR_LAST
from .errors import InputError
from .names import Kind
from .values import matches

# How much of a table is at hand. A whole one may overrule a model's conventions, since it makes a model of its own.
# A stream is predicted, so its clear values only settle what the model leaves open. A request's rows are strangers to
# each other, and settle nothing.
Extent = Literal["whole", "stream", "request"]

STYLES: dict[Kind, tuple[str, str]] = {"number": (".", ","), "date": ("day", "month")}
MEANING = {".": "a decimal point", ",": "a decimal comma", "day": "the day first", "month": "the month first"}


def marks_in(words: np.ndarray, kind: Kind) -> list[str]:
    """List the marks that make a style matter. In dates, "/" stands for "-" too."""
    if kind == "date":
        words = words[matches(words, YEAR_LAST)]
    patterns = {".": r"^\d+\.", "/": r"^\d+[-/]"} if kind == "date" else {".": r"\.", ",": ","}
    return [mark for mark, pattern in patterns.items() if matches(words, pattern).any()]


@dataclass(frozen=True)
class Readings:
    """A column's distinct words, read in each style. What a style cannot read is NaN or NaT."""

    where: str
    kind: Kind
    words: np.ndarray
    values: dict[str, np.ndarray]

    def settle(
        self, stored: Callable[[str], str | None], usual: Callable[[str], str | None], extent: Extent
    ) -> str | None:
        """Return the column's style, or None if no word depends on it.

        For a mark, `stored` gives the model's style, and `usual` the one that the rest of the file suggests.
        """
        (first, a), (second, b) = self.values.items()
        proofs = {first: ~np.isnan(a) & np.isnan(b), second: np.isnan(a) & ~np.isnan(b)}
        examples = {style: self.words[proof.argmax()] for style, proof in proofs.items() if proof.any()}
        if self.kind == "date" and len(examples) == 2:
            raise InputError(
                f'{self.where} mixes day-first dates ("{examples[first]}") '
                f'with month-first ones ("{examples[second]}").',
                "Write them one way, best as YYYY-MM-DD, or read the column with --text.",
            )
        proven = max(examples, key=lambda style: proofs[style].sum(), default=None)
        unclear = self.words[~np.isnan(a) & ~np.isnan(b) & (a != b)]
        if not len(unclear) or (proven and extent == "whole"):
            return proven
        marks = marks_in(unclear, self.kind)
        if extent == "request":
            styles = {stored(mark) or (first if mark == "." else None) for mark in marks}
        else:
            styles = set(filter(None, map(stored, marks))) or {proven or usual(marks[-1])}
        if (style := styles.pop()) is None or styles:
            raise self._ambiguous(unclear[:1])
        if proven and proven != style:
            raise InputError(
                f'{self.where} has "{examples[proven]}", with {MEANING[proven]}, but the model reads '
                f'"{unclear[0]}" with {MEANING[style]}.',
                f"If the whole file has {MEANING[proven]}, pass {self._flag(proven, unclear[:1])}.",
            )
        return style

    def _ambiguous(self, example: np.ndarray) -> InputError:
        first, second = self.values
        return InputError(
            f'{self.where} has "{example[0]}", which could have {MEANING[first]} or {MEANING[second]}.',
            f"Pass {self._flag(first, example)} or {self._flag(second, example)}.",
        )

    def _flag(self, style: str, example: np.ndarray) -> str:
        if self.kind == "number":
            return f'--decimal "{style}"'
        parts = ["%d", "%m"] if style == "day" else ["%m", "%d"]
        year = "%y" if matches(example, SHORT_YEAR)[0] else "%Y"
        return "--date-format " + str(example[0]).lstrip("0123456789")[0].join([*parts, year])
