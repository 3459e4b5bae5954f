"""Dates as people write them. Every function takes stripped words."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from .numbers import SPACE
from .values import PANDAS, matches, objects

_OFFSET = r"(Z|UTC|GMT)?([+-]\d\d(:?\d\d)?)?|(UTC|GMT)[+-]\d(:\d\d)?"
_TIME = rf"((T|,? +|,? at )\d{{1,2}}:\d\d(:\d\d([.,]\d+)?)?({SPACE}?[ap]m)? ?({_OFFSET}))?$"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
YEAR_FIRST = r"(?i)^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
YEAR_LAST = r"(?i)^(\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d\d[-.]\d\d[-.]\d\d)" + _TIME
NAMED = rf"(?i)^{_WEEKDAY}({_DAY}[- /]?{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /]?(\d{{4}}|\d\d){_TIME}"
_NAMED_DAY = rf"{_WEEKDAY}(?:{_DAY}[- /]?{_MONTH},?[- /]?|{_MONTH}[- ]{_DAY}[-, /]+)"
SHORT_YEAR = rf"(?i)^(\d\d?[-/.]\d\d?[-/.]|{_NAMED_DAY})(\d\d(?:$|[T, ]))"
_YEAR = r"((?:19|20)\d\d)"
# SAS's times, and weeks, months and quarters as R, SAS and Stata write them. Each stands for its first day.
RESPELLED: dict[str, Any] = {
    rf"^(\d\d?{_MONTH}\d{{2,4}}):": r"\1 ",
    rf"^{_YEAR}(?:[-/m](0[1-9]|1[0-2])|m([1-9]))$": r"\1-\2\3-1",
    rf"^(0?[1-9]|1[0-2])/{_YEAR}$": r"\2-\1-1",
    rf"^({_MONTH})(?:[- ]?(\d{{4}})|(\d\d))$": r"1 \1 \2\3",
    **{rf"^{_YEAR}[- ]?q{quarter + 1}$": rf"\1-{3 * quarter + 1}-1" for quarter in range(4)},
    rf"^{_YEAR}w([1-9]|[1-4]\d|5[0-2])$": lambda found: str(np.datetime64(found[1], "D") + 7 * (int(found[2]) - 1)),
}
_ISO = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?$"
_USUAL_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})( \d\d:\d\d(?::\d\d)?|)", re.ASCII)


def _replaced(words: np.ndarray, pattern: str, replacement: str) -> np.ndarray:
    replace = re.compile(pattern, re.ASCII).sub
    return objects([replace(replacement, word) for word in words])


def respell(words: np.ndarray) -> np.ndarray:
    for pattern, replacement in RESPELLED.items() if matches(words, "(?i)" + "|".join(RESPELLED)).any() else ():
        words = _replaced(words, f"(?i){pattern}", replacement)
    return words


def parse_dates(words: Iterable[str], order: str, first_year: int, date_format: str | None = None) -> np.ndarray:
    """Parse words to UTC datetime64[us]. What is not a date gives NaT.

    `order` says what comes first in 01/02/2024. A two-digit year falls in the hundred years from `first_year`.
    """
    every = objects(list(words))
    dates = np.full(len(every), "NaT", "datetime64[us]")
    others = every != ""
    if not date_format:  # the commonest spellings need none of the many passes that the others do
        iso = matches(every, _ISO)
        found = [None if is_iso else _USUAL_YEAR_LAST.fullmatch(word) for word, is_iso in zip(every, iso, strict=True)]
        month, day = (2, 1) if order == "day" else (1, 2)
        usual = objects([f"{each[3]}-{each[month]}-{each[day]}{each[4]}" if each else "" for each in found])
        usual[iso] = every[iso]
        dates[usual != ""], others = to_moments(usual[usual != ""], "ISO8601"), others & (usual == "")
    if others.any():
        dates[others] = _other_dates(every[others], order, first_year, date_format)
    return dates


def _other_dates(words: np.ndarray, order: str, first_year: int, date_format: str | None) -> np.ndarray:
    dates = np.full(len(words), "NaT", "datetime64[us]")

    def fill(wanted: np.ndarray, form: str) -> None:
        if (wanted := wanted & np.isnat(dates)).any():
            dates[wanted] = to_moments(words[wanted], form)

    # With nanoseconds in any word, pandas would reach only the years 1677 to 2262 for all of them.
    words = _replaced(words, r"(:\d\d[.,]\d{6})\d+", r"\1")
    respelled = respell(words)
    year_last, short = matches(words, YEAR_LAST), matches(respelled, SHORT_YEAR)
    if date_format:
        fill(~year_last if order_of(date_format) else np.ones(len(words), bool), date_format)
        short |= ~np.isnat(dates) & ("%y" in date_format)
    words = _replaced(respelled, SHORT_YEAR, r"\g<1>20\2")  # only now: the user's format is for the words as written
    if matches(words, "(?i)UTC|GMT").any():  # dateutil reads GMT+02:00 as POSIX does: two hours behind
        words = _replaced(words, r"(?i) ?(?:UTC|GMT)([+-])(\d(:\d\d)?)$", r"\g<1>0\2")
        words = _replaced(words, r"(?i) ?(?:UTC|GMT)([+-]\d)", r"\1")
    iso = r"\3-\2-\1" if order == "day" else r"\3-\1-\2"
    words[year_last] = _replaced(words[year_last], r"^(\d+)[-/.](\d+)[-/.](\d{4})", iso)
    fill(matches(words, r"^\d{4}([-/.]\d|\d{4}(T|$))"), "ISO8601")
    if np.isnat(dates).any():  # the lenient parser would swap an impossible month with the day, so it gets none
        impossible = matches(words, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")
        fill((matches(words, YEAR_FIRST) & ~impossible) | matches(words, NAMED), "mixed")
    if (late := short & (dates >= np.datetime64(str(first_year + 100)))).any():
        dates[late] = pd.DatetimeIndex(dates[late]) - pd.DateOffset(years=100)
    return dates


def order_of(date_format: str | None) -> str | None:
    """Say whether a format with the year last has the "day" or the "month" first."""
    if not date_format or "%d" not in date_format or "%m" not in date_format or date_format[:2] in ("%Y", "%y"):
        return None
    return "day" if date_format.index("%d") < date_format.index("%m") else "month"


def to_moments(words: np.ndarray, form: str) -> np.ndarray:
    """Parse words in a `format` of `pandas.to_datetime` to UTC datetime64[us], with NaT for any other."""
    parsed = pd.to_datetime(words, format=form, utc=True, errors="coerce")
    moments = np.array(parsed.tz_localize(None), "datetime64[us]")
    if PANDAS < (3, 0):  # it parses to nanoseconds, which reach only from 1677 to 2262
        for row in np.flatnonzero(np.isnat(moments)):
            with suppress(ValueError):
                moments[row] = _far_moment(words[row], form)
    return moments


def _far_moment(word: str, form: str) -> np.datetime64:
    if "%" in form:
        return pd.Timestamp(datetime.strptime(word, form)).to_datetime64()
    try:
        return pd.to_datetime(word, format=form).to_datetime64()
    except pd.errors.OutOfBoundsDatetime:
        return pd.Timestamp(word).to_datetime64()
