"""Recognize a column of dates. A stored model only parses them, with `runtime.dates`."""

from collections.abc import Iterable

import numpy as np

from churn_core.runtime.dates import NAMED, RESPELLED, YEAR_FIRST, YEAR_LAST, respell
from churn_core.runtime.values import matches, objects

PERIOD = "(?i)" + "|".join(list(RESPELLED)[1:])  # a week, a month or a quarter


def looks_like_date(words: Iterable[str | None]) -> np.ndarray:
    """Say which words have the shape of a date or a month."""
    respelled = respell(objects([word or "" for word in words]))
    return matches(respelled, YEAR_FIRST) | matches(respelled, YEAR_LAST) | matches(respelled, NAMED)
