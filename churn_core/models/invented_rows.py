"""Rows that look like a table's and belong to nobody. A stored model carries them, to check itself when it loads."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from churn_core.runtime.columns import Column
from churn_core.runtime.numbers import CLOCK
from churn_core.runtime.values import as_floats, series_of
from churn_core.tables.dates import looks_like_date
from churn_core.tables.text_values import as_text

ROWS, SAMPLE_ROWS = 32, 5_000
SHARED_BY, COMMON_SHARE = 10, 0.02  # of the rows; a value that fewer have could point to a person


def invented_rows(columns: Iterable[Column], known: Mapping[str, pd.Index], date_format: str | None) -> pd.DataFrame:
    """Invent raw values. `known` has, for some columns, the only values that the model takes."""
    real, rng = {each.name: each for each in columns}, np.random.default_rng(0)
    rows = pd.DataFrame({name: _column(each, known.get(name), date_format, rng) for name, each in real.items()})
    return rows[~_are_rare_and_real(rows, real)].reset_index(drop=True)


def _are_rare_and_real(rows: pd.DataFrame, real: Mapping[str, Column]) -> np.ndarray:
    """Mark the rows that only a few real ones equal. A narrow row of common values may still be one person's."""
    suspects = np.arange(len(real[rows.columns[0]].raw))
    for name, invented in rows.items():
        values = series_of(real[name].raw[suspects])
        alike = values.isin(invented) if values.dtype.kind in "fiuM" else as_text(values).isin(as_text(invented))
        if not len(suspects := suspects[(alike | values.isna()).to_numpy(bool)]):
            return np.zeros(len(rows), bool)
    counts = _spelled(pd.DataFrame({name: series_of(each.raw[suspects]) for name, each in real.items()})).value_counts()
    return np.asarray(_spelled(rows).map(counts) < SHARED_BY)


def _enough(values: pd.Series) -> float:
    return max(SHARED_BY, COMMON_SHARE * len(values))


def _spelled(rows: pd.DataFrame) -> pd.Series:
    return pd.Series(list(zip(*(as_text(values).fillna("") for _, values in rows.items()), strict=True))).map(repr)


def _column(column: Column, known: pd.Index | None, date_format: str | None, rng: np.random.Generator) -> pd.Series:
    step = 1 + len(column.raw) // SAMPLE_ROWS
    values, parsed = series_of(column.raw[::step]), series_of(column.loaded[::step])
    values = values.astype(object).infer_objects() if values.dtype == "category" else values
    present = values[np.isfinite(as_floats(values.array))] if values.dtype.kind == "f" else values.dropna()
    if not len(present):
        return pd.Series([None] * ROWS, dtype=values.dtype)
    codes = pd.factorize(present if values.dtype.kind in "fiuM" else as_text(present).fillna(""))[0]
    common = present[np.bincount(codes)[codes] >= _enough(values)]
    if len(common) > (len(present) / 2 if values.dtype.kind in "fiuM" else 0) or values.dtype.kind == "b":
        drawn = (common if len(common) else present).sample(ROWS, replace=True, random_state=rng)
    elif known is not None:
        drawn = pd.Series(known[rng.integers(len(known), size=ROWS)])
    elif values.dtype.kind == "M":
        drawn = _moments(present, rng)
    elif parsed.dtype.kind == "M" and parsed.count() and not looks_like_date(as_text(values[parsed.notna()][:1]))[0]:
        # These are dates only because the user said so.
        drawn = _moments(parsed, rng).dt.strftime(date_format or "%Y%m%d").astype(values.dtype)
    elif values.dtype.kind in "fiu":
        real = present.to_numpy(float)
        low, high = (float(f"{each:.1g}") for each in np.quantile(real, [0.1, 0.9]))
        numbers = rng.uniform(low, high if high > low else low + (abs(low) or 1) / 4, ROWS)
        drawn = pd.Series(numbers if (real != real.round()).any() else numbers.round()).astype(values.dtype)
    else:
        is_parsed = parsed.dtype.kind in "fM" and parsed.count() > 0
        drawn = pd.Series(_texts(as_text(values[parsed.notna()] if is_parsed else present).fillna(""), is_parsed, rng))
    drawn = drawn.reset_index(drop=True)
    return drawn.mask(np.arange(ROWS) == rng.integers(ROWS)) if values.isna().any() else drawn


def _moments(real: pd.Series, rng: np.random.Generator) -> pd.Series:
    start = real.median().normalize().replace(month=1, day=1)
    return pd.Series(start + pd.to_timedelta(rng.integers(365 * 86_400, size=ROWS), "s")).astype(real.dtype)


def _field(digits: str, rng: np.random.Generator) -> str:
    """Invent digits that are valid as any part of a date or time: a quarter, month, day or hour. A year stays."""
    return digits if len(digits) == 4 else str(rng.integers(1, 5 if len(digits) == 1 else 13)).zfill(len(digits))


def _texts(words: pd.Series, is_parsed: bool, rng: np.random.Generator) -> list[str]:
    """Invent text: dates or times in the same format, the same pattern with other digits, or words that many have."""
    if looks_like_date([first := words.iloc[0]])[0] or re.search(CLOCK, first):
        return [re.sub(r"\d+", lambda found: _field(found[0], rng), first) for _ in range(ROWS)]
    patterns = words.str.replace(r"\d", "0", regex=True).value_counts()
    if is_parsed or patterns.iloc[0] >= _enough(words) or not re.search(r"[^\W\d]", patterns.index[0]):
        return [re.sub("0", lambda _: str(rng.integers(1, 10)), patterns.index[0]) for _ in range(ROWS)]
    counts = pd.Series([word for text in words for word in dict.fromkeys(text.split()[:200])]).value_counts()
    usual = list(counts.index[counts >= _enough(words)]) or ["example"]
    return [" ".join(rng.choice(usual, 6)) for _ in range(ROWS)]
