"""The three kinds of column, and how columns are recognised by name."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal

from churn_core.errors import InputError, listed

Kind = Literal["number", "text", "date"]
Schema = dict[str, Kind]


def match_columns(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Map wanted names to present ones: exactly, or else ignoring case, outer spaces, and a space written as "_".

    Names with no match are left out, and no present column answers to two wanted names.
    """
    names, columns = dict.fromkeys(wanted), dict.fromkeys(present)
    spare: dict[str, str] = {}
    for column in columns:
        if column not in names:
            spare.setdefault(fold(column), column)
    found = {name: name if name in columns else spare.pop(fold(name), None) for name in names}
    return {name: column for name, column in found.items() if column is not None}


def require_columns(columns: Iterable[str], wanted: Iterable[tuple[str, str | None]], name: str) -> None:
    """Check that each (flag, column) is in the table called `name`."""
    present = list(columns)
    for flag, column in wanted:
        if column is not None and not match_columns([column], present):
            close = get_close_matches(column, present, n=1)
            hint = f'Did you mean "{close[0]}"? ' if close else ""
            raise InputError(
                f'{name} has no column "{column}", which {flag} names.',
                f"{hint}Its columns are {listed(present, 30)}.",
            )


def fold(name: str) -> str:
    """Reduce a column name to what matters when names are compared."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold().replace(" ", "_")
