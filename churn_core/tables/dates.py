"""Dates as people write them. Every function takes stripped words."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from churn_core.errors import InputError
from churn_core.tables.numbers import matches

_TIME = r"((T|,? +|,? at )\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\p{Zs}?[ap]m)? ?(Z|UTC|GMT)?([+-]\d\d(:?\d\d)?)?)?$"
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY = r"\d{1,2}(st|nd|rd|th|\.)?"
_YEAR_FIRST = r"(?i)^\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
_YEAR_LAST = r"(?i)^(\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d\d[-.]\d\d[-.]\d\d)" + _TIME
_NAMED = (
    r"(?i)^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"({_DAY}[- /]?{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /]?(\d{{4}}|\d\d){_TIME}"
)
_DAY_AND_MONTH = r"^(\d+)[-/.](\d+)[-/.]"


def looks_like_date(words: pa.Array) -> np.ndarray:
    """Say which words have the shape of a full date."""
    return matches(words, _YEAR_FIRST) | matches(words, _YEAR_LAST) | matches(words, _NAMED)


def day_comes_first(words: pa.Array, where: str, usual: Callable[[], bool | None] = lambda: None) -> bool | None:
    """Work out the order in dates such as 01/02/2024. Give None if no word depends on it.

    ``usual`` is asked when the words themselves allow both orders.
    """
    words = words.filter(matches(words, _YEAR_LAST))
    if not len(words):
        return None
    parts = pc.extract_regex(words, r"^(?P<first>\d+)[-/.](?P<second>\d+)")
    first, second = (pc.cast(part, pa.int64()).to_numpy() for part in parts.flatten())
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
    if day_first.any() and month_first.any():
        raise InputError(
            f'{where} mixes day-first dates ("{words[day_first.argmax()]}") '
            f'with month-first ones ("{words[month_first.argmax()]}").',
            "Write them one way, best as YYYY-MM-DD, or read the column with --text.",
        )
    if day_first.any() or month_first.any():
        return bool(day_first.any())
    if matches(words, r"^\d+\.").all():
        return True
    unclear = (first != second) & (first <= 12)
    if not unclear.any():
        return None
    if (order := usual()) is not None:
        return order
    example = words[unclear.argmax()].as_py()
    mark = "/" if "/" in example else "-"
    year = "%Y" if matches(pa.array([example]), _DAY_AND_MONTH + r"\d{4}")[0] else "%y"
    raise InputError(
        f'{where} has dates such as "{example}", which could be day first or month first.',
        f"Pass --date-format %d{mark}%m{mark}{year} or --date-format %m{mark}%d{mark}{year}, "
        "or write dates as YYYY-MM-DD.",
    )


def parse_dates(words: pa.Array, day_first: bool | None, date_format: str | None = None) -> np.ndarray:
    """Parse words to UTC datetime64[us]. What is not a date gives NaT."""
    dates = np.full(len(words), "NaT", "datetime64[us]")

    def fill(spelling: pa.Array, wanted: np.ndarray, form: str) -> None:
        wanted = wanted & np.isnat(dates)
        if wanted.any():
            parsed = pd.to_datetime(spelling.filter(wanted).to_pandas(), format=form, utc=True, errors="coerce")
            dates[wanted] = parsed.dt.tz_localize(None).to_numpy("datetime64[us]")

    if date_format:
        fill(words, np.ones(len(words), bool), date_format)
    year_last = matches(words, _YEAR_LAST)
    if year_last.any():
        # Two-digit years pivot as they do in strptime: 69 is 1969 and 68 is 2068.
        for pattern, year in ((r"(\d{4})", r"\3"), (r"(69|[7-9]\d)\b", r"19\3"), (r"(\d\d)\b", r"20\3")):
            iso = pc.replace_substring_regex(
                words, _DAY_AND_MONTH + pattern, year + (r"-\2-\1" if day_first else r"-\1-\2")
            )
            words = pc.if_else(year_last & ~matches(words, r"^\d{4}"), iso, words)
    fill(words, matches(words, r"^\d{4}([-/.]\d|\d{4}(T|$))"), "ISO8601")
    # The lenient parser would swap an impossible month with the day, so those are kept from it.
    impossible = matches(words, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")
    fill(words, (matches(words, _YEAR_FIRST) & ~impossible) | matches(words, _NAMED), "mixed")
    return dates
