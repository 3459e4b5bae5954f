"""Encode a training table for a learner, once `inputs` has chosen the form in which it takes it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from churn_core.learners import adapter_for
from churn_core.learners.matrix import fit_matrix_encoder, require_memory, sources_of
from churn_core.learners.nesting import is_sampler, parts_of, seeded
from churn_core.learners.positional import extended
from churn_core.runtime.encoders import MatrixEncoder, TableEncoder
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import class_codes
from churn_core.runtime.specs import ColumnSpec, Dropped, Parsed
from churn_core.tables.dataset import Dataset


def encode(
    learner: Any, dataset: Dataset, schema: InputSchema | None, seed: int
) -> tuple[Any, MatrixEncoder | TableEncoder, Any]:
    """Return the part of the learner that is left to fit, the fitted encoder, and the rows as that part takes them.

    With no `schema`, the learner gets dechurn's encoded matrix.
    """
    if schema is None:
        matrix = fit_matrix_encoder(dataset.frame, dataset.features, dataset.weights, dataset.missing_na)
        require_memory(matrix, len(dataset))
        X = matrix.transform(dataset.frame)
        return extended(learner, X, sources_of(matrix), dataset.added), matrix, X
    encoder = table_encoder(learner, dataset, schema)
    only_reads = adapter_for(learner).is_stock_booster(learner)
    X, (preprocessor, rest) = encoder.learner_input(dataset.view(), copy=not only_reads), _split(learner)
    if preprocessor is None:
        return extended(rest, X, sources_of(encoder), dataset.added) if X.ndim == 2 else rest, encoder, X
    labels, preprocessor = learner_labels(learner, schema, dataset.classes), seeded(preprocessor, seed)
    X = preprocessor.fit_transform(X, dataset.codes if labels is None else labels[dataset.codes])
    encoder = replace(encoder, preprocessor=preprocessor, width=X.shape[1] if X.ndim == 2 else 1)
    if dataset.added and (sources := _sources_after_preprocessor(encoder, dataset.added)):
        rest = extended(rest, X, sources, dataset.added)
    return rest, encoder, X


def table_encoder(learner: Any, dataset: Dataset, schema: InputSchema) -> TableEncoder:
    """Return the encoder that makes the input of the learner's first step."""
    kinds = {name: kind for name, kind in dataset.features.items() if name in schema.specs}
    dates = tuple(name for name, spec in schema.specs.items() if _is_parsed_as_date(spec) and is_tree_model(learner))
    return TableEncoder(kinds, schema, dataset.conventions, dates, adapter_for(learner).refused_in_names)


def learner_labels(learner: Any, schema: InputSchema | None, classes: np.ndarray) -> np.ndarray | None:
    """Return what the learner calls each class; None for its code, which is as good unless a parameter names it."""
    if schema and schema.labels and ((codes := class_codes(classes, list(schema.labels))) >= 0).all():
        return np.array(list(schema.labels.values()))[codes]
    params = learner.get_params().items()
    named = [name for _, value in params if isinstance(value, dict) for name in value]
    named += [value for key, value in params if key.endswith(("pos_label", "constant")) and value is not None]
    named += [name for key, value in params if key.endswith("class_names") for name in value or ()]
    counts_codes = 0 in named and class_codes([0], classes)[0] < 0  # as {0: 1, 1: 5} does for the classes 1 and 2
    return classes if any(name in list(classes) for name in named) and not counts_codes else None


def is_tree_model(learner: Any) -> bool:
    """Say whether it takes native categories, with no step before it that could have wanted a date as it is."""
    parts = list(parts_of(learner))
    native = any(adapter_for(part).is_booster or "categorical_features" in part.get_params() for part in parts)
    steps = (part for part in parts if not hasattr(part, "predict") and not isinstance(part, Pipeline))
    return native and not any(hasattr(step, "transform") for step in steps)


def _is_parsed_as_date(spec: ColumnSpec) -> bool:
    spec = spec.spec if isinstance(spec, Dropped) else spec
    return isinstance(spec, Parsed) and spec.kind == "date"


def _sources_after_preprocessor(encoder: TableEncoder, added: Sequence[str]) -> list[str] | None:
    """Name the added feature behind each of the preprocessor's outputs. Any other output gets another name."""
    sources = sources_of(encoder)
    try:
        names = [str(name).rpartition("__")[2] for name in encoder.preprocessor.get_feature_names_out(None)]
    except (AttributeError, ValueError):  # a step does not name its outputs
        names = []
    if set(names) & set(sources):
        return [next((new for new in added if name == new or name.startswith(f"{new}_")), name) for name in names]
    return sources if encoder.width == len(sources) else None


def _split(learner: Any) -> tuple[Any, Any]:
    """Return a Pipeline's steps that are fitted once, if it has any, and the rest. A sampler belongs to each fit."""
    if not isinstance(learner, Pipeline):
        return None, learner
    steps = [step for _, step in learner.steps]
    cut = next((n for n, step in enumerate(steps) if is_sampler(step)), len(steps) - 1)
    rest = learner[cut:] if cut < len(steps) - 1 else steps[-1]
    does_nothing = all(step is None or isinstance(step, str) for step in steps[:cut])
    return None if does_nothing else learner[:cut], rest
