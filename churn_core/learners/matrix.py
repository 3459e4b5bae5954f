"""Fit dechurn's own encoding of a table, and trace an encoder's output columns back to the table's."""

import os
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn_core.errors import InputError
from churn_core.runtime.encoders import DATE_PARTS, MatrixEncoder, TableEncoder, numeric_parts
from churn_core.runtime.names import Schema
from churn_core.runtime.specs import Number
from churn_core.runtime.values import array_of

MAX_LEVELS = 100  # only so many of a text column's commonest values get an indicator


def fit_matrix_encoder(
    frame: pd.DataFrame, schema: Schema, weights: np.ndarray | None = None, missing_na: Collection[str] = ()
) -> MatrixEncoder:
    """In the `missing_na` columns "NA" gets no indicator, so it always scores as a missing value does."""
    weights = np.ones(len(frame)) if weights is None else weights
    parts = (part for name, kind in schema.items() for part in numeric_parts(array_of(frame[name]), kind))
    mean, scale = np.array([_moments(part, weights) for part in parts]).reshape(-1, 2).T.copy()
    texts = {name: frame[name] for name, kind in schema.items() if kind == "text"}
    texts |= {name: words.mask(words == "NA") for name, words in texts.items() if name in missing_na}
    levels = {name: _commonest(words, weights) for name, words in texts.items()}
    return MatrixEncoder(dict(schema), mean, scale, levels)


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the mean, and the deviation once missing values hold the mean."""
    present = ~np.isnan(values)
    values, own = values[present], weights[present]
    if not own.sum():
        return 0.0, 1.0
    mean = float((values * own).sum() / own.sum())
    deviation = float(np.sqrt(((values - mean) ** 2 * own).sum() / weights.sum()))
    return mean, deviation if deviation > 1e-12 * abs(mean) else 1.0


def _commonest(values: pd.Series, weights: np.ndarray) -> tuple[str, ...]:
    # Fractions, rounded so that ties stay ties, give the same levels at any scale of the weights.
    totals = pd.Series(weights / weights.sum(), index=values.index).groupby(values).agg(["sum", "size"])
    if len(totals) > MAX_LEVELS:
        totals = totals[totals["size"] > 1].round(12).nlargest(MAX_LEVELS, "sum")
    # An empty column keeps one indicator that never fires, so that the matrix always has a column.
    return tuple(sorted(totals.index)) or ("",)


def require_memory(encoder: MatrixEncoder, rows: int) -> None:
    columns, installed = len(matrix_outputs(encoder)), os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if (needed := 8 * rows * columns) > installed / 2:  # a fit makes at least one copy
        raise InputError(
            f"Encoded, the table has {rows:,} rows of {columns:,} numbers, or {needed / 1e9:.0f} GB: "
            "more than half of this machine's memory.",
            "Train on fewer rows (--window), or --drop columns: each text column takes up to 100 numbers.",
        )


def matrix_outputs(encoder: MatrixEncoder) -> list[tuple[str, str]]:
    """List the source column, and its part or level, behind each output column."""
    parts = {"number": ("",), "date": DATE_PARTS, "text": ()}
    numeric = [(name, part) for name, kind in encoder.schema.items() for part in parts[kind]]
    return numeric + [(name, level) for name, levels in encoder.levels.items() for level in levels]


def sources_of(encoder: MatrixEncoder | TableEncoder) -> list[str]:
    """Name the table's column behind each of those that the learner's first step gets."""
    if isinstance(encoder, MatrixEncoder):
        return [name for name, _ in matrix_outputs(encoder)]
    return [*encoder.input_schema.specs, *(name for name in encoder.dates for _ in DATE_PARTS[1:])]


def feature_numbers(encoder: MatrixEncoder | TableEncoder) -> np.ndarray:
    """Give each output column its source column's rank by name. A perturbation drops those of a rank together."""
    if isinstance(encoder, TableEncoder) and encoder.preprocessor is not None:
        return np.arange(encoder.width)
    number = {name: rank for rank, name in enumerate(sorted(encoder.schema, key=str.casefold))}
    return np.array([number.get(name, 0) for name in sources_of(encoder)], dtype=np.intp)


@dataclass(frozen=True)
class Translation:
    """Old column j equals `scale[j] * new column place[j] + shift[j]`. A place of −1 is a column of zeros."""

    place: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    width: int
    centred: bool = True  # whether 0 is a column's mean, which fills its missing values

    @classmethod
    def between(cls, old: object, new: object) -> "Translation | None":
        """Return None if the new encoder's output does not hold the old one's."""
        if (before := _plain_numbers(old)) and (now := _plain_numbers(new)):
            place = pd.Index(now).get_indexer(before)
            return cls(place, np.ones(len(place)), np.zeros(len(place)), len(now), centred=False)
        if not (isinstance(old, MatrixEncoder) and isinstance(new, MatrixEncoder)):
            return None
        places = {output: place for place, output in enumerate(matrix_outputs(new))}
        place = np.array([places.get(output, -1) for output in matrix_outputs(old)])
        scale, shift, numeric = np.ones(len(place)), np.zeros(len(place)), place[: len(old.mean)]
        scale[: len(numeric)] = new.scale[numeric] / old.scale
        shift[: len(numeric)] = (new.mean[numeric] - old.mean) / old.scale
        return cls(place, scale, shift, len(places))


def _plain_numbers(encoder: object) -> list[str] | None:
    """List the columns that a learner gets, if they are the table's own numbers."""
    if not isinstance(encoder, TableEncoder) or encoder.preprocessor is not None:
        return None
    specs = encoder.input_schema.specs
    return list(specs) if all(isinstance(spec, Number) for spec in specs.values()) else None
