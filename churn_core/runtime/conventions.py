"""How a model's training table was written."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from .dates import parse_dates
from .errors import InputError
from .names import Kind
from .numbers import in_both_precisions, written_numbers


@dataclass(frozen=True, eq=False)
class Conventions:
    """What a later table needs in order to be read as the training table was.

    `styles` settle the values that read two ways, such as 1,234 and 02/11/2024. For a column and the mark in such a
    value, they give the decimal mark, or "day" or "month" for the part of a date that comes first. The mark "%" has an
    entry if the column had numbers mostly above 1 and no such sign, so that 97.6% could be its 97.6 or its 0.976.
    The empty mark has an entry if the model learned the empty string: "text" if a CSV's empty cell is that too.
    """

    na: tuple[str, ...] = ()  # the user's own missing-value markers
    date_format: str | None = None
    styles: dict[tuple[str, str], str] = field(default_factory=dict)
    code_page: str | None = None  # of text that is not Unicode
    first_year: int = 1950  # of the hundred in which a two-digit year falls
    recorded: bool = True  # if not, the rows that are predicted must show their styles themselves
    bare_na: bool = True  # whether NA with no quotes is missing in a feature too, in a file that quotes all its text
    time_ids: bool = True  # whether an id that is a timestamp is spelled one way, and not as its file has it
    bare_text: bool = False  # whether the file quoted only its header, which a few rows to predict may not show
    keeps_empty: bool = False  # whether a typed file's empty string is a value in every column, as after an adoption

    def parse(self, words: np.ndarray | tuple[str, ...], kind: Kind, style: str) -> np.ndarray:
        """Read words as numbers or dates in one style. What cannot be read is NaN or NaT."""
        if kind == "number":
            return written_numbers(words, style)
        return parse_dates(words, style, self.first_year, self.date_format)

    def require_clear_percents(self, name: str, words: Iterable[str], remedy: str) -> None:
        if (name, "%") in self.styles and (word := next((each for each in words if each.endswith("%")), None)):
            raise InputError(
                f'Column "{name}" has "{word[:60]}", but its numbers are usually above 1 and have no percent sign. So '
                "it is unclear whether that is to be divided by 100.",
                remedy,
            )

    def marked_values(self, name: str, kind: Kind) -> np.ndarray:
        """Return the numbers or dates that `na` stands for in a column."""
        if kind == "number":
            return in_both_precisions(self.parse(self.na, kind, "."))
        orders = ("month", "day") if self.styles.get((name, "/")) == "month" else ("day", "month")
        usual, other = (self.parse(self.na, kind, order) for order in orders)
        return np.where(np.isnat(usual), other, usual)
