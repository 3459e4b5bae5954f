"""Settle what an empty cell of a CSV file stands for in a model that is being adopted."""

from dataclasses import replace

import pandas as pd

from churn_core.runtime.external import ExternalModel
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.specs import Categories, KnownValues
from churn_core.runtime.values import series_of
from churn_core.tables.raw_columns import record_gaps


def columns_with_empty_text(schema: InputSchema) -> list[str]:
    """List the columns that know the empty string. As the only native category, it marks a column with no values."""
    specs = ((name, spec) for name, spec in schema.specs.items() if isinstance(spec, KnownValues) and spec.is_text)
    return [name for name, spec in specs if "" in spec.known and len(spec.known) > isinstance(spec, Categories)]


def with_empty_cells(model: ExternalModel, sample: pd.DataFrame) -> ExternalModel:
    """Where the model knows the empty string, let the sample show whether that or a null is the commoner."""
    conventions, columns = replace(model.conventions, styles=dict(model.conventions.styles)), model.read(sample)
    listed = columns_with_empty_text(model.input_schema)
    for name in (name for name in model.columns if name in listed or (name, "") in conventions.styles):
        record_gaps(conventions, name, series_of(columns[name].raw))
    return replace(model, conventions=conventions)
