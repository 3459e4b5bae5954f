"""Use any model as the anchor of a retrain."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.findings import Finding, note
from churn_core.learners.margins import fit_sharpness, observed_threshold
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Columns
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import Schema, class_codes
from churn_core.runtime.specs import Loaded


class Unavailable(Classifier):
    """Stands for a champion that cannot be loaded."""

    classes = np.empty(0, dtype=object)

    @property
    def schema(self) -> Schema:
        return {}

    def _raw_scores(self, columns: Columns) -> np.ndarray:
        return np.empty((len(columns), 0))


def as_anchor(model: Classifier, frame: pd.DataFrame, labels: np.ndarray) -> Classifier:
    """Put a model's scores on the operators' scale. Only an external one needs the labelled rows for that."""
    if not isinstance(model, ExternalModel):
        return model
    if not len(model.classes):
        predicted = pd.unique(model.predict(frame))
        unused = pd.unique(labels[class_codes(labels, predicted) < 0])
        return replace(model, classes=np.array([*predicted, *unused], dtype=object))
    if model.output not in ("probabilities", "margins"):
        return model
    X = model.estimator_input(model.read(frame))
    if model.threshold is None and not model.imposed and len(model.classes) == 2:
        usual, positive = 0.5 if model.has_probabilities else 0, model.predicted_codes(X) == 1
        model = replace(model, threshold=observed_threshold(model.outputs(X)[:, -1], positive, usual, model.estimator))
    codes = class_codes(labels, model.classes)
    if model.output == "margins" and (known := codes >= 0).any():
        margins = model.centred(model.outputs(X))[known]
        model = replace(model, sharpness=fit_sharpness(margins, np.eye(len(model.classes))[codes[known]]))
    return model


def conversion_of(model: Classifier | None) -> Finding | None:
    """Return a note on how a model's output becomes a raw score; None for one that dechurn trained."""
    if not isinstance(model, ExternalModel):
        return getattr(model, "conversion", None)
    threshold = model.cutoff.threshold if model.cutoff else model.threshold
    return note("anchor-output", output=model.output, threshold=threshold)


def boundary_for(model: Classifier, classes: np.ndarray) -> float:
    """Return the raw score of the second of two `classes` at which a model's prediction changes."""
    boundary = model.rule.boundary(model.classes) if len(classes) == 2 else 0.5
    return 1 - boundary if class_codes(classes, model.classes)[-1] == 0 else boundary


def inherited_conventions(champion: Classifier | None) -> Conventions:
    """Return those that a successor starts from. Unrecorded ones only pass on their century, to go with dates."""
    if champion and (champion.conventions.recorded or "date" in champion.schema.values()):
        return champion.conventions
    return Conventions(bare_na=champion is None, time_ids=champion is None)


def inherited_input_schema(champion: Classifier) -> InputSchema | None:
    """Return the one that a successor starts from. An external model that gets loaded columns has none to pass on."""
    schema = champion.input_schema
    is_loaded = schema is not None and any(isinstance(spec, Loaded) for spec in schema.specs.values())
    newest = getattr(champion, "members", [champion])[-1]
    return None if is_loaded and isinstance(newest, ExternalModel) else schema
