"""Check that a table has the columns that a model or the flags name."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from churn_core.errors import InputError, listed
from churn_core.runtime.names import fold, match_columns


def missing_columns(names: Sequence[str], columns: Iterable[object]) -> list[str]:
    """Return the names that have no column of their own: `age` and `Age` need two."""
    found = match_columns(names, map(str, columns))
    return [name for name in names if name not in found]


def unmatched(names: Iterable[str], columns: Iterable[str]) -> list[str]:
    """Return the names that match none of the columns. One column may match several names."""
    present = set(map(fold, columns))
    return [name for name in names if fold(name) not in present]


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
