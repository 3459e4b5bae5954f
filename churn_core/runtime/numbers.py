"""Numbers as people write them. Every function takes stripped words."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

# Lower case. These mean "missing" in number and date columns only: as text, "NA" is Namibia.
MISSING_MARKS = (
    *("", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>", "null", "(null)", "none", "nil", "\\n"),
    *("-", "--", "---", "–", "—", ".", "..", "missing", "(blank)", "0000-00-00", "0000-00-00 00:00:00"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"),
)
SPECIAL_MISSING = tuple(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz_")  # Stata's and SAS's
_TIME_OF_DAY = r"([01]?\d|2[0-3]):[0-5]\d|(0?\d|1[0-2])(:[0-5]\d){1,2} ?[AP]M"
_DURATION = r"-?\d+ days?|(-?\d+ days?,? )?[-+]?\d+:\d\d:\d\d(\.\d+)?(\+00)?"
CLOCK = rf"^({_TIME_OF_DAY}|{_DURATION}|-?P(\d+D)?T(\d+H)?(\d+M)?[\d.]+S|P0D)$"
# Unicode's spaces and currency signs.
SPACE = "[ \xa0\u1680\u2000-\u200a\u202f\u205f\u3000]"
_SIGN = "[$\xa2-\xa5\u058f\u060b\u09f2\u09f3\u0af1\u0bf9\u0e3f\u17db\u20a0-\u20c1\ufdfc\uff04\uffe0\uffe1\uffe5\uffe6]"
CURRENCY = rf"(R\$|US\$|{_SIGN}|USD|EUR|GBP|CHF)"
PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)

_MISSING, _CLOCK = {*MISSING_MARKS, *SPECIAL_MISSING}, re.compile(CLOCK, re.ASCII)
_TRUTHS = {"true": 1.0, "false": 0.0}
_USUAL = re.compile(r"(-?)[$€£]?([\d.,]+%?)", re.ASCII)
_TO_ASCII = {ord("−"): "-", ord("–"): "-"} | {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}  # full-width
_RESPELLINGS = [
    (re.compile(pattern, re.ASCII), replacement)
    for pattern, replacement in (
        (SPACE, " "),
        (rf"^([-+(]?) ?{CURRENCY} ?", r"\1"),
        (rf" ?{CURRENCY}(\)?)$", r"\2"),
        (r"^\( *([\d.,' ]+%?)\)$", r"-\1"),
        (r"^([\d.,]*[.,]\d+)-$", r"-\1"),
        (r" %$", "%"),
    )
]
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}((,\d\d)*,\d{3}|([, '’]\d{3})+)(\.\d*)?%?", re.ASCII),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?%?", re.ASCII),
}
_LONGEST = 400  # no float needs as many characters, and the patterns above take time that grows faster than the length


def is_missing(words: Iterable[str]) -> np.ndarray:
    """Say which words are one of the usual markers for a missing number or date."""
    return np.array([word.lower() in _MISSING for word in words], bool)


def plain_number(word: str) -> float:
    """Parse a number as programs write it, or true or false. Anything else gives NaN."""
    return float(word) if len(word) < _LONGEST and PLAIN.fullmatch(word) else _TRUTHS.get(word.lower(), np.nan)


def written_numbers(words: Iterable[str], decimal: str) -> np.ndarray:
    """Parse numbers that may carry thousands marks, a currency, a percent sign or brackets. Times are seconds."""
    words = [word if len(word) < _LONGEST else "" for word in words]
    numbers = np.array([_written_number(word, decimal) for word in words], float)
    if times := [row for row in np.flatnonzero(np.isnan(numbers)) if _CLOCK.search(words[row])]:
        numbers[times] = [_seconds(words[row]) for row in times]
    return numbers


def _seconds(word: str) -> float:
    """Read a time or a duration. Its days and its hours each have their own sign, as in "-1 days +23:00:00"."""
    if not (found := re.fullmatch(r"(?:(\S+) days?,? ?)?(?:([-+]?)([\d:.]+)(?:\+00)? ?([AP]M)?)?", word)):
        return pd.to_timedelta(word, errors="coerce").total_seconds()
    hours, minutes, seconds, *_ = map(float, f"{found[3] or 0}:0:0".split(":"))
    hours = hours % 12 + 12 * (found[4] == "PM") if found[4] else hours
    return 86400 * float(found[1] or 0) + (-1 if found[2] == "-" else 1) * (3600 * hours + 60 * minutes + seconds)


def _written_number(word: str, decimal: str) -> float:
    other = "," if decimal == "." else "."
    if usual := _USUAL.fullmatch(word):  # which needs no more than this
        word = usual[1] + usual[2]
    else:
        word = word.translate(_TO_ASCII)
        for pattern, replacement in _RESPELLINGS:
            word = pattern.sub(replacement, word) if pattern.search(word) else word
    if _GROUPED[decimal].fullmatch(word):
        word = word.replace(other, "").replace(" ", "").replace("'", "").replace("’", "")
    # An exponent, unlike a division, makes 12.3% exactly the float that 0.123 is.
    word = word[:-1] + "e-2" if word.endswith("%") else word
    return np.nan if other in word else plain_number(word.replace(decimal, "."))


def in_both_precisions(numbers: np.ndarray) -> np.ndarray:
    """Add what a float32 column holds for each number: -999.9 is -999.900024 there."""
    with np.errstate(over="ignore"):
        return np.concatenate([numbers, numbers.astype(np.float32)])
