"""Learn column specs from rows."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from churn_core.runtime.columns import Column, Columns
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import Kind
from churn_core.runtime.specs import (
    PANDAS_NA,
    Categories,
    ColumnSpec,
    Datetime,
    KnownValues,
    Loaded,
    Number,
    Parsed,
    Text,
)
from churn_core.runtime.values import USUAL_TEXT, Array, array_of, mapped, series_of, spell, tidy


def spec_of(array: Array) -> ColumnSpec:
    """Return the spec that gives later values the form that these have."""
    values = series_of(array)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return Categories(values.dtype.categories, ordered=bool(values.dtype.ordered))
    if values.isna().all():
        return ColumnSpec()
    if values.dtype.kind in "fiub":
        return Number(values.dtype)
    if values.dtype.kind == "M":
        return Datetime(timezone_of(values.dtype))
    if types.infer_dtype(values) == "string":
        return KnownValues(pd.Index(values[values.isin(PANDAS_NA)].unique(), dtype=USUAL_TEXT))
    return ColumnSpec()


def na_words_besides(fill: str) -> list[str]:
    """List the words that pandas reads as missing, but for the one that stands for a missing value."""
    return [word for word in PANDAS_NA if word not in ("", fill)]


def timezone_of(dtype: Any) -> str | None:
    """Name a dtype's time zone as pandas takes it. One of dateutil's has only its file for a name."""
    zone = getattr(dtype, "tz", None)
    return (
        f"dateutil/{zone._filename}"
        if zone and hasattr(zone, "_filename")
        else zone and str(zone).replace("tzutc()", "UTC")
    )


def categories_in(values: Any) -> Categories:
    """Return the categories that `astype("category")` would give."""
    found = pd.Categorical(values).categories
    return Categories(found.astype(np.int64) if found.dtype.kind == "f" and not (found % 1).any() else found)


def relearned(spec: ColumnSpec, column: Column, kind: Kind, conventions: Conventions) -> ColumnSpec:
    """Return the same spec for a new model, which trains on this column."""
    match spec:
        case Number() if spec.needs_floats(column, conventions).any():
            return replace(spec, dtype=np.dtype(float))
        case Text():
            values = series_of(column.raw).dropna()
            na_words = spec.na_words or bool(values.isin(na_words_besides(spec.fill)).any())
            return replace(spec, truths=bool(spec.fill) and types.infer_dtype(values) == "boolean", na_words=na_words)
        case Categories():
            plain = KnownValues(spec.known)
            values = plain.respelled(column, conventions)[1] if spec.is_text else plain.convert(column, conventions)
            found = categories_in(pd.Categorical(values).categories.tolist() or [""]).known
            is_ordered = spec.ordered or not spec.known.is_monotonic_increasing  # by its owner, whose order stays
            return replace(spec, known=spec.known.append(found.difference(spec.known)) if is_ordered else found)
        case Loaded():
            return Parsed(kind)
    return spec


def words_read_as_missing(spec: KnownValues, column: Column) -> list[str]:
    """List a file's words, such as NA, that pandas reads as missing and that the model does not know as values."""
    return sorted(set(mapped(column.loaded[pd.isna(column.raw)], tidy)) - {None, *spec.known})


def with_missing_filled(schema: InputSchema, columns: Columns, conventions: Conventions) -> InputSchema:
    """For a learner that takes no missing number, let a later one become the mean of these rows."""
    numbers = {name: spec for name, spec in schema.specs.items() if isinstance(spec, Number)}
    values = {name: series_of(spec.convert(columns[name], conventions)) for name, spec in numbers.items()}
    complete = {name: float(each.mean()) for name, each in values.items() if each.notna().all()}
    return schema.with_specs({name: replace(numbers[name], fill=mean) for name, mean in complete.items()})


def with_category_types(specs: Mapping[str, ColumnSpec], accepted: Collection[str]) -> dict[str, ColumnSpec]:
    """Spell as text the categories whose type a library cannot store, such as intervals and dates."""

    def storable(spec: Categories) -> Categories:
        if spec.known.inferred_type not in accepted:
            words = mapped(array_of(spec.known.to_series()), spell)
            return replace(spec, known=pd.Index(words, dtype=USUAL_TEXT))
        return replace(spec, known=spec.known.astype(np.int64)) if spec.known.dtype.name.startswith("Int") else spec

    return {
        name: storable(spec) if isinstance(spec, Categories) and len(spec.known) else spec
        for name, spec in specs.items()
    }
