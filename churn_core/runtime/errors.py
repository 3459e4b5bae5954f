"""Errors that say what went wrong and what to do about it."""

import re
import shlex
from collections.abc import Iterable

from .masking import without_secrets


class DechurnError(Exception):
    """An expected failure. The CLI prints it without a traceback and exits 1.

    Parameters
    ----------
    cause, remedy : str
        What went wrong, and what to do about it. Both become attributes, with any secret masked.

    Examples
    --------
    >>> InputError("The table is empty.", "Add rows.").remedy
    'Add rows.'
    """

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause, self.remedy = without_secrets(cause), without_secrets(remedy)
        super().__init__(self.cause, self.remedy)

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


class InputError(DechurnError, ValueError):
    """Bad data or settings. The CLI exits 2."""


def listed(values: Iterable[object], most: int = 8, total: int = 0) -> str:
    """Quote values for a message, cutting a long list short. If they are only the first of a list, give its `total`."""
    quoted = [f'"{value}"' for value in values]
    more = f" and {others:,} more" if (others := (total or len(quoted)) - most) > 0 else ""
    return ", ".join(quoted[:most]) + more


def in_shell(value: object) -> str:
    """Quote a user's text for a command that a remedy names."""
    return shlex.quote(str(value)) if re.search(r'["$`\\!]', str(value)) else f'"{value}"'


def told(error: Exception) -> str:
    """Give any error's cause briefly and on one line, to go into a sentence."""
    text = error.cause if isinstance(error, DechurnError) else without_secrets(f"{type(error).__name__}: {error}")
    return " ".join(text.partition("Stack trace:")[0].split())[:300].rstrip(".")
