"""Make a model find its columns under new names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from churn_core.runtime.classifier import Classifier
from churn_core.runtime.encoders import MatrixEncoder, TableEncoder
from churn_core.runtime.ensembles import Blend
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.model import Model
from churn_core.runtime.names import match_columns
from churn_core.tables.fingerprints import renamed_conventions

Value = TypeVar("Value")


def renamed(model: Classifier, names: Mapping[str, str]) -> Classifier:
    """`names` gives each column's new name. A fitted learner still gets the names that it knows."""
    match model:
        case Model():
            conventions = renamed_conventions(model.conventions, names)
            return replace(model, encoder=_encoder(model.encoder, names), conventions=conventions)
        case ExternalModel():
            schema, conventions = (
                _input_schema(model.input_schema, names),
                renamed_conventions(model.conventions, names),
            )
            return replace(model, kinds=_keys(model.kinds, names), input_schema=schema, conventions=conventions)
        case Blend():  # a member may spell a column in another letter case
            spellings = (match_columns(member.columns, model.columns) for member in model.members)
            own = ({name: names[column] for name, column in spelled.items()} for spelled in spellings)
            return replace(model, members=tuple(map(renamed, model.members, own)))
    return model


def _keys(by_column: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    return {names.get(name, name): value for name, value in by_column.items()}


def _encoder(encoder: MatrixEncoder | TableEncoder, names: Mapping[str, str]) -> MatrixEncoder | TableEncoder:
    if isinstance(encoder, MatrixEncoder):
        return replace(encoder, schema=_keys(encoder.schema, names), levels=_keys(encoder.levels, names))
    return replace(
        encoder,
        schema=_keys(encoder.schema, names),
        input_schema=_input_schema(encoder.input_schema, names),
        conventions=renamed_conventions(encoder.conventions, names),
        dates=tuple(names.get(name, name) for name in encoder.dates),
    )


def _input_schema(schema: InputSchema, names: Mapping[str, str]) -> InputSchema:
    known = _keys(dict(zip(schema.specs, schema.learner_names, strict=True)), names)
    former = {new: old for new, old in known.items() if new != old}
    return replace(schema, specs=_keys(schema.specs, names), former_names=former or None)
