"""Rows that look like a table's and belong to nobody. A stored model carries them, to check itself when it loads."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from churn_core.runtime.dates import looks_like_date
from churn_core.tables.text_values import as_text

ROWS, SAMPLE_ROWS = 32, 5_000
SHARED_BY, COMMON_SHARE = 10, 0.02  # of the rows; a value that fewer have could point to a person


def invented_rows(real: pd.DataFrame, known: Mapping[str, pd.Index]) -> pd.DataFrame:
    """`known` has, for some columns, the only values that the model takes."""
    rng, sample = np.random.default_rng(0), real.iloc[:: 1 + len(real) // SAMPLE_ROWS]
    rows = pd.DataFrame({name: _column(values, known.get(name), rng) for name, values in sample.items()})
    suspects = real  # a narrow row of common values may still be one person's
    for name in rows:
        suspects = suspects[as_text(suspects[name]).isin(as_text(rows[name])).to_numpy()]
    owners = _spelled(rows).map(_spelled(suspects).value_counts())
    return rows[~(owners < SHARED_BY)].reset_index(drop=True)


def _enough(values: pd.Series) -> float:
    return max(SHARED_BY, COMMON_SHARE * len(values))


def _spelled(rows: pd.DataFrame) -> pd.Series:
    return pd.Series(list(zip(*(as_text(values).fillna("") for _, values in rows.items()), strict=True))).map(repr)


def _column(values: pd.Series, known: pd.Index | None, rng: np.random.Generator) -> pd.Series:
    values = values.astype(object).infer_objects() if values.dtype == "category" else values
    present = values[values.notna() & ~values.isin([np.inf, -np.inf])] if values.dtype.kind == "f" else values.dropna()
    words = as_text(present).fillna("")
    common = present[(words.map(words.value_counts()) >= _enough(values)).to_numpy()]
    if not len(present):
        return pd.Series([None] * ROWS, dtype=values.dtype)
    if len(common) > (len(present) / 2 if values.dtype.kind in "fiuM" else 0) or values.dtype.kind == "b":
        drawn = (common if len(common) else present).sample(ROWS, replace=True, random_state=rng)
    elif known is not None:
        drawn = pd.Series(known[rng.integers(len(known), size=ROWS)])
    elif values.dtype.kind in "fiu":
        low, high = (float(f"{each:.1g}") for each in present.astype(float).quantile([0.1, 0.9]))
        numbers = pd.Series(rng.uniform(low, high if high > low else low + (abs(low) or 1) / 4, ROWS))
        drawn = (numbers if (present % 1).any() else numbers.round()).astype(values.dtype)
    elif values.dtype.kind == "M":
        start = present.median().normalize().replace(month=1, day=1)
        drawn = pd.Series(start + pd.to_timedelta(rng.integers(365 * 86_400, size=ROWS), "s")).astype(values.dtype)
    else:
        drawn = pd.Series(_texts(words, rng))
    drawn = drawn.reset_index(drop=True)
    return drawn.mask(np.arange(ROWS) == rng.integers(ROWS)) if values.isna().any() else drawn


def _texts(words: pd.Series, rng: np.random.Generator) -> list[str]:
    """Invent text: dates in the same format, the same pattern with other digits, or words that many rows have."""
    first = words.iloc[0]
    if looks_like_date([first])[0] and (form := guess_datetime_format(first)):
        start = pd.Timestamp(year=pd.to_datetime(first, format=form).year, month=1, day=1, tz="UTC")
        days = start + pd.to_timedelta(rng.integers(365, size=ROWS), "D")
        return list(days.strftime(form))
    patterns = words.str.replace(r"\d", "0", regex=True).value_counts()
    if patterns.iloc[0] >= _enough(words) or not re.search(r"[^\W\d]", patterns.index[0]):
        return [re.sub("0", lambda _: str(rng.integers(1, 10)), patterns.index[0]) for _ in range(ROWS)]
    counts = pd.Series([word for text in words for word in dict.fromkeys(text.split()[:200])]).value_counts()
    usual = list(counts.index[counts >= _enough(words)]) or ["example"]
    return [" ".join(rng.choice(usual, 6)) for _ in range(ROWS)]
