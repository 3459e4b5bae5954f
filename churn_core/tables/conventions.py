"""How a model's training table was written. Stored models name this class, so it must not move."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from churn_core.tables.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Conventions:
    """What a later table needs in order to be read as that one was.

    `styles` settle the cells that read two ways, such as 1,234 and 02/11/2024. For a column and the mark in such a
    cell, they give the decimal mark, or "day" or "month" for the part of a date that comes first.
    """

    na: tuple[str, ...] = ()
    date_format: str | None = None
    styles: dict[tuple[str, str], str] = field(default_factory=dict)
    code_page: str | None = None  # of text that is not Unicode
    first_year: int = 1950  # of the hundred in which a two-digit year falls
    recorded: bool = True
    bare_na: bool = True  # whether NA with no quotes is a gap in a feature too, in a file that quotes all its text
    bare_text: bool = False  # whether the file quoted only its header, which a few rows to predict may not show

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"bare_na": False} | state)  # before format 3, models learned it as a category

    def updated(self, options: ReadOptions) -> "Conventions":
        """A copy with the flags on top. An empty `--na` first clears the marks."""
        marks = [*(() if "" in options.na else self.na), *(mark.strip() for mark in options.na)]
        na, date_format = tuple(dict.fromkeys(filter(None, marks))), options.date_format or self.date_format
        return replace(self, na=na, date_format=date_format, styles=dict(self.styles), recorded=True)

    def renamed(self, names: Mapping[str, str]) -> "Conventions":
        styles = {(names.get(column, column), mark): style for (column, mark), style in self.styles.items()}
        return replace(self, styles=styles)


# Format 1 stored no conventions, and its models learned two-digit years by another rule.
UNRECORDED = Conventions(first_year=1969, recorded=False, bare_na=False)
