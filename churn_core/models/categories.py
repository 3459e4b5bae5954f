"""Compare a table's categories with those that a model knows."""

import pandas as pd

from churn_core.findings import Finding, note
from churn_core.learners.matrix import MAX_LEVELS
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Columns
from churn_core.runtime.encoders import MatrixEncoder
from churn_core.runtime.names import fold
from churn_core.runtime.specs import Categories, KnownValues
from churn_core.runtime.values import loosely


def text_specs(model: Classifier) -> dict[str, KnownValues]:
    """Return the specs of the text columns in which a user's learner or model knows some values."""
    specs = model.input_schema.specs.items() if model.input_schema else ()
    return {name: spec for name, spec in specs if isinstance(spec, KnownValues) and spec.is_text and len(spec.known)}


def category_specs(model: Classifier) -> dict[str, Categories]:
    """Return the specs of the text columns that a model takes as pandas categories."""
    return {name: spec for name, spec in text_specs(model).items() if isinstance(spec, Categories)}


def near_misses(model: Classifier, frame: pd.DataFrame) -> list[Finding]:
    """Note the values that a model does not know, though they would be known ones if they were tidied."""
    notes = []
    for name, spec in text_specs(model).items():
        if not spec.loose:
            known = {fold(value).rstrip(".") for value in spec.known.dropna()}
            if near := [value for value in _unknown(model, name, spec, frame) if fold(value).rstrip(".") in known]:
                notes.append(note("unknown-spelling", column=name, values=near))
    return notes


def unseen_categories(model: Classifier, frame: pd.DataFrame) -> dict[str, list[str]]:
    """Return, by column, the values that the model has no category for. A column of very many values is left out."""
    unseen = {name: _unknown(model, name, spec, frame) for name, spec in category_specs(model).items()}
    encoder = getattr(getattr(model, "members", [model])[-1], "encoder", None)
    for name, levels in encoder.levels.items() if isinstance(encoder, MatrixEncoder) else ():
        if len(levels) < MAX_LEVELS and name in frame:
            known = set(map(loosely, levels))
            unseen[name] = [value for value in frame[name].dropna().unique() if loosely(value) not in known]
    return {name: values for name, values in unseen.items() if values}


def _unknown(model: Classifier, name: str, spec: KnownValues, frame: pd.DataFrame) -> list[str]:
    values = spec.respelled(Columns.of(frame, [name])[name], model.conventions)[1]
    return [value for value in dict.fromkeys(values) if value and value not in spec.known]
