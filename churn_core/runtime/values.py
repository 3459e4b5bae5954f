"""Work on a column's values without the cost of a pandas Series, which is most of the cost of scoring one row."""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Array: TypeAlias = Any  # a NumPy array or a pandas ExtensionArray, of one dimension

PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
USUAL_TEXT = pd.Series([""]).dtype  # what this pandas gives to text, and so what a user's code expects


def array_of(series: pd.Series) -> Array:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def series_of(values: Array) -> pd.Series:
    return pd.Series(values, dtype=values.dtype, copy=False)


def objects(items: Collection[Any]) -> np.ndarray:
    return np.fromiter(items, object, len(items))


def as_floats(values: Array) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values.astype(float, copy=False)
    return values.to_numpy(dtype=float, na_value=np.nan)


def distinct(values: Array) -> tuple[np.ndarray, list[Any]]:
    """Return codes and items such that `items[code]` is a row's value, or None if it is missing."""
    if values.dtype == object and pd.api.types.infer_dtype(values) not in ("string", "boolean", "date", "integer"):
        # True equals 1 and lists have no hash, so mixed objects are not compared.
        return np.arange(len(values)), list(np.where(pd.isna(values), None, values))
    codes, uniques = pd.factorize(values)
    items = np.asarray(uniques)
    return codes, [*(pd.array(items) if items.dtype.kind in "mM" else items), None]


def mapped(values: Array, function: Callable[[Any], Any]) -> np.ndarray:
    """Apply a function once to each distinct value. A missing value becomes None."""
    codes, items = distinct(values)
    return objects([None if item is None else function(item) for item in items])[codes]


def spell(value: object) -> str:
    """Write one value so that equal values of different types read the same. Stored row hashes depend on this."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating | Decimal):
        if not np.isfinite(float(value)):
            return "" if value != value else str(float(value))
        if value == int(value):
            return str(int(value))
        if isinstance(value, Decimal):
            return str(float(value)) if Decimal(str(float(value))) == value else f"{value:f}".rstrip("0")
        return str(value)
    if isinstance(value, dt.datetime | np.datetime64):
        moment = pd.Timestamp(value)
        return str(moment.tz_convert(None) if moment.tz else moment).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def tidy(value: object) -> str | None:
    """Spell a value as stripped text, in which what looks the same is the same. Blank and "?" are missing."""
    word = spell(value)
    if not word.isascii():
        word = unicodedata.normalize("NFC", word).replace("\N{NO-BREAK SPACE}", " ")
    return None if (word := word.strip()) in ("", "?") else word


def loosely(word: str) -> str:
    """Reduce a category to a key that ignores letter case, full-width letters, and a code's leading zeros."""
    word = unicodedata.normalize("NFKC", word)
    return word.lstrip("0") or "0" if word.isdecimal() else word.casefold()


def matches(words: Iterable[str], pattern: str) -> np.ndarray:
    """Say which words a regular expression finds something in."""
    search = re.compile(pattern, re.ASCII).search
    return np.array([search(word) is not None for word in words], bool)


def text_array(words: np.ndarray, like: Array) -> Array:
    """Give text the dtype that a user's code expects, with NaN for a missing value.

    A learner may select columns by their dtype, so what its owner made a "string" does not become objects.
    """
    if isinstance(like.dtype, pd.StringDtype) and like.dtype.na_value is pd.NA:
        return pd.array(words, pd.StringDtype(na_value=np.nan) if PANDAS >= (2, 3) else "string[pyarrow_numpy]")
    return np.where(pd.isna(words), np.nan, words) if USUAL_TEXT.name == "object" else pd.array(words, USUAL_TEXT)


def with_usual_dtype(values: Array) -> Array:
    """On pandas 2, turn the file reader's text into objects."""
    is_readers = isinstance(values.dtype, pd.StringDtype) and values.dtype.na_value is not pd.NA
    return np.asarray(values, object) if is_readers and USUAL_TEXT.name == "object" else values
