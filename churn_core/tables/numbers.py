"""Numbers as people write them. Every function takes stripped words."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Lower case. These mean "missing" in number and date columns only: as text, "NA" is Namibia.
MISSING_MARKS = (
    *("", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "(null)", "none", "nil", "\\n"),
    *("-", "--", "---", "–", "—", ".", "..", "missing", "(blank)", "0000-00-00", "0000-00-00 00:00:00"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
)
SPECIAL_MISSING = r"^\.[a-z_]$"  # Stata's and SAS's
CLOCK = (
    r"^([01]?\d|2[0-3]):[0-5]\d$|^(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?$|^-?P(\d+D)?T(\d+H)?(\d+M)?[\d.]+S$|^P0D$"
)
_PLAIN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_CURRENCY = r"(R\$|US\$|\p{Sc}|USD|EUR|GBP|CHF)"
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}((,\d\d)*,\d{3}|([, '’]\d{3})+)(\.\d*)?%?$",
    ",": r"^[+-]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?%?$",
}


def matches(words: pa.Array, pattern: str) -> np.ndarray:
    """Say which words a regular expression finds something in."""
    return pc.match_substring_regex(words, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def is_missing(words: pa.Array) -> np.ndarray:
    """Say which words are null or one of the usual marks for a missing number or date."""
    words = pc.utf8_lower(words).fill_null("")
    return pc.is_in(words, pa.array(MISSING_MARKS)).to_numpy(zero_copy_only=False) | matches(words, SPECIAL_MISSING)


def as_floats(cells: pa.Array) -> pa.Array:
    """A decimal goes by way of its text: Arrow's own cast can miss the nearest float."""
    return (cells.cast(pa.string()) if pa.types.is_decimal(cells.type) else cells).cast(pa.float64(), safe=False)


def plain_numbers(words: pa.Array) -> np.ndarray:
    """Parse numbers as programs write them, and true/false. Anything else gives NaN."""
    try:
        return pc.cast(words, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        for word, digit in (("true", "1"), ("false", "0")):
            words = pc.if_else(pc.equal(pc.utf8_lower(words), word), digit, words)
        numbers = pc.if_else(matches(words, _PLAIN), words, None)
        return pc.cast(numbers, pa.float64()).to_numpy(zero_copy_only=False)


def written_numbers(words: pa.Array, decimal: str) -> np.ndarray:
    """Parse numbers that may carry thousands marks, a currency, a percent sign or brackets. Times are seconds."""
    if (clock := matches(words, CLOCK)).any():
        numbers = written_numbers(pc.if_else(clock, None, words), decimal).copy()
        times = pc.replace_substring_regex(words.filter(clock), r"^(\d+:\d+)$", r"\1:00")
        numbers[clock] = pd.to_timedelta(times.to_pylist(), errors="coerce").total_seconds()
        return numbers
    for pattern, replacement in (
        (r"\p{Zs}", " "),
        (r"[−–]", "-"),
        (rf"^([-+(]?) ?{_CURRENCY} ?", r"\1"),
        (rf" ?{_CURRENCY}(\)?)$", r"\2"),
        (r"^\(([\d.,' ]+%?)\)$", r"-\1"),
        (r"^([\d.,]*[.,]\d+)-$", r"-\1"),
        (r" %$", "%"),
    ):
        words = pc.replace_substring_regex(words, pattern, replacement)
    other = "," if decimal == "." else "."
    ungrouped = pc.replace_substring_regex(words, f"[{other} '’]", "")
    words = pc.if_else(matches(words, _GROUPED[decimal]), ungrouped, words)
    words = pc.if_else(pc.match_substring(words, other), None, words)
    # An exponent, unlike a division, makes 12.3% exactly the float that 0.123 is.
    return plain_numbers(pc.replace_substring_regex(pc.replace_substring(words, decimal, "."), "%$", "e-2"))


def in_both_precisions(numbers: np.ndarray) -> np.ndarray:
    """The numbers, and what a float32 column holds for them: -999.9 is -999.900024 there."""
    with np.errstate(over="ignore"):
        return np.concatenate([numbers, numbers.astype(np.float32)])


def has_codes(words: pa.Array) -> bool:
    """Say whether a float would lose something: a leading zero, or digits beyond 2**53."""
    words = words.filter(pc.or_(pc.starts_with(words, "0"), pc.greater(pc.binary_length(words), 15)))
    words = pc.unique(words.filter(pc.ascii_is_decimal(pc.ascii_ltrim(words, "+-"))))
    suspects = words.filter(matches(words, r"^(0\d+|[+-]?\d{16,})$"))
    return any(word[0] == "0" or len(word) > 20 or abs(int(word)) > 2**53 for word in suspects.to_pylist())
