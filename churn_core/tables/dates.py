"""Dates as people write them. Every function takes stripped words."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.tables.compat import to_moments
from churn_core.tables.numbers import matches

_OFFSET = r"(Z|UTC|GMT)?([+-]\d\d(:?\d\d)?)?|(UTC|GMT)[+-]\d(:\d\d)?"
_TIME = rf"((T|,? +|,? at )\d{{1,2}}:\d\d(:\d\d([.,]\d+)?)?(\p{{Zs}}?[ap]m)? ?({_OFFSET}))?$"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_FIRST = r"(?i)^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
YEAR_LAST = r"(?i)^(\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d\d[-.]\d\d[-.]\d\d)" + _TIME
_NAMED = rf"(?i)^{_WEEKDAY}({_DAY}[- /]?{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /]?(\d{{4}}|\d\d){_TIME}"
_NAMED_DAY = rf"{_WEEKDAY}(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH}[- ]{_DAY}[-, /]+)"
SHORT_YEAR = rf"(?i)^(\d\d?[-/.]\d\d?[-/.]|{_NAMED_DAY})(\d\d(?:$|[T, ]))"
_YEAR = r"((?:19|20)\d\d)"
# SAS's times, and months and quarters as R, SAS and Stata write them. Each stands for its first day.
_RESPELLED = {
    rf"^(\d\d?{_MONTH}\d{{2,4}}):": r"\1 ",
    rf"^{_YEAR}(?:[-/m](0[1-9]|1[0-2])|m([1-9]))$": r"\1-\2\3-1",
    rf"^(0?[1-9]|1[0-2])/{_YEAR}$": r"\2-\1-1",
    rf"^({_MONTH})(?:[- ]?(\d{{4}})|(\d\d))$": r"1 \1 \2\3",
    **{rf"^{_YEAR}[- ]?q{quarter + 1}$": rf"\1-{3 * quarter + 1}-1" for quarter in range(4)},
}


MONTH_ALONE = "(?i)" + "|".join(list(_RESPELLED)[1:])


def _respelled(words: pa.Array) -> pa.Array:
    for pattern, replacement in _RESPELLED.items() if matches(words, "(?i)" + "|".join(_RESPELLED)).any() else ():
        words = pc.replace_substring_regex(words, f"(?i){pattern}", replacement)
    return words


def looks_like_date(words: pa.Array) -> np.ndarray:
    """Say which words have the shape of a date or a month."""
    words = _respelled(words)
    return matches(words, _YEAR_FIRST) | matches(words, YEAR_LAST) | matches(words, _NAMED)


def order_of(date_format: str | None) -> str | None:
    """Whether a format with the year last has the "day" or the "month" first."""
    if not date_format or "%d" not in date_format or "%m" not in date_format or date_format[:2] in ("%Y", "%y"):
        return None
    return "day" if date_format.index("%d") < date_format.index("%m") else "month"


def parse_dates(words: pa.Array, order: str, first_year: int, date_format: str | None = None) -> np.ndarray:
    """Parse words to UTC datetime64[us]. What is not a date gives NaT.

    `order` says what comes first in 01/02/2024. A two-digit year falls in the hundred years from `first_year`.
    """
    dates = np.full(len(words), "NaT", "datetime64[us]")

    def fill(wanted: np.ndarray, form: str) -> None:
        wanted = wanted & np.isnat(dates)
        if wanted.any():
            dates[wanted] = to_moments(words.filter(wanted).to_pandas(), form)

    # With nanoseconds in any word, pandas would reach only the years 1677 to 2262 for all of them.
    words = pc.replace_substring_regex(words, r"(:\d\d[.,]\d{6})\d+", r"\1")
    respelled = _respelled(words)
    year_last, short = matches(words, YEAR_LAST), matches(respelled, SHORT_YEAR)
    if date_format:
        fill(~year_last if order_of(date_format) else np.ones(len(words), bool), date_format)
        short |= ~np.isnat(dates) & ("%y" in date_format)
    words = respelled  # only now, since the user's format is for the words as they are written
    for pattern, replacement in (
        (SHORT_YEAR, r"\120\2"),
        # dateutil reads GMT+02:00 as POSIX does: two hours behind.
        (r"(?i) ?(?:UTC|GMT)([+-])(\d(:\d\d)?)$", r"\10\2"),
        (r"(?i) ?(?:UTC|GMT)([+-]\d)", r"\1"),
    ):
        words = pc.replace_substring_regex(words, pattern, replacement)
    iso = r"\3-\2-\1" if order == "day" else r"\3-\1-\2"
    words = pc.if_else(year_last, pc.replace_substring_regex(words, r"^(\d+)[-/.](\d+)[-/.](\d{4})", iso), words)
    fill(matches(words, r"^\d{4}([-/.]\d|\d{4}(T|$))"), "ISO8601")
    # The lenient parser would swap an impossible month with the day, so those are kept from it.
    impossible = matches(words, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")
    fill((matches(words, _YEAR_FIRST) & ~impossible) | matches(words, _NAMED), "mixed")
    if (late := short & (dates >= np.datetime64(str(first_year + 100)))).any():
        dates[late] = pd.DatetimeIndex(dates[late]) - pd.DateOffset(years=100)
    return dates
