"""Settle what an empty cell of a CSV file stands for in a model that is being adopted."""

from dataclasses import replace

import pandas as pd

from churn_core.runtime.external import ExternalModel
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.specs import Categories, ColumnSpec, KnownValues
from churn_core.runtime.values import series_of
from churn_core.tables.raw_columns import record_gaps


def columns_with_empty_text(schema: InputSchema) -> list[str]:
    return [name for name, spec in schema.specs.items() if _knows_empty_text(spec)]


def _knows_empty_text(spec: ColumnSpec) -> bool:
    if isinstance(spec, Categories) and len(spec.known) == 1:  # by itself, it marks a column that had no values
        return False
    return isinstance(spec, KnownValues) and spec.is_text and "" in spec.known


def with_empty_cells(model: ExternalModel, sample: pd.DataFrame) -> ExternalModel:
    """Where the model knows the empty string, let the sample show whether that or a null is the commoner."""
    conventions, columns = replace(model.conventions, styles=dict(model.conventions.styles)), model.read(sample)
    known = columns_with_empty_text(model.input_schema)
    for name in (name for name in model.columns if name in known or (name, "") in conventions.styles):
        record_gaps(conventions, name, series_of(columns[name].raw))
    return replace(model, conventions=conventions)
