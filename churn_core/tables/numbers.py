"""Helpers for numbers in Arrow text arrays, a whole column at a time. `runtime.numbers` defines their formats."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.runtime.numbers import MISSING_MARKS, SPECIAL_MISSING

_MISSING = pa.array([*MISSING_MARKS, *SPECIAL_MISSING])


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the strings in which a regular expression finds a match."""
    return pc.match_substring_regex(words, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def is_missing(words: pa.Array) -> np.ndarray:
    """Return a mask of the strings that are null or one of the usual markers for a missing number or date."""
    return pc.is_in(pc.utf8_lower(words).fill_null(""), _MISSING).to_numpy(zero_copy_only=False)


def as_words(words: pa.Array) -> np.ndarray:
    """Return text as the runtime's parsers take it: Python strings, with "" for a null."""
    return words.fill_null("").to_numpy(zero_copy_only=False)


def as_floats(cells: pa.Array) -> pa.Array:
    """Cast a column to float64. Decimals go through text, since Arrow's own cast can miss the nearest float."""
    return (cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells).cast(pa.float64(), safe=False)


def loses_digits_as_float(words: pa.Array) -> bool:
    """Return whether converting to float would lose something: a leading zero, or digits beyond 2**53."""
    words = words.filter(pc.or_(pc.starts_with(words, "0"), pc.greater(pc.binary_length(words), 15)))
    words = pc.unique(words.filter(pc.ascii_is_decimal(pc.ascii_ltrim(words, "+-"))))
    suspects = words.filter(matches(words, r"^(0\d+|[+-]?\d{16,})$"))
    return any(word[0] == "0" or len(word) > 20 or abs(int(word)) > 2**53 for word in suspects.to_pylist())
