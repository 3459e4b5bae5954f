"""Build the MLflow signature of a model's inputs and outputs."""

from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from churn_core.models.champion import Champion
from churn_core.runtime import serving
from churn_core.runtime.classifier import Classifier
from churn_core.tables.labels import CLEARLY_RARER, conventional_positive

_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def signature_of(version: Champion) -> ModelSignature:
    # MLflow's typed columns reject ordinary frames, such as integers with missing values. The model reads its own
    # requests: see runtime/mlflow_hooks.py.
    model, flagged = version.model, _flagged_class(version)
    inputs = Schema([ColSpec(AnyType(), name) for name in model.columns])
    outputs = Schema([ColSpec(_output_type(model))]) if len(model.classes) else None
    params = [
        ParamSpec(serving.METHOD, "string", "predict"),
        ParamSpec(serving.POSITIVE, "string", "" if flagged is None else str(flagged)),
    ]
    return ModelSignature(inputs, outputs, ParamSchema(params))


def _output_type(model: Classifier) -> str:
    """Return Spark's default result type. For labels that are numbers it is double, which holds a probability too."""
    kind = _LABEL_TYPES.get(model.classes.dtype.kind, "string")
    return "double" if kind == "long" and all(abs(int(label)) < 2**53 for label in model.classes) else kind


def _flagged_class(version: Champion) -> object:
    """Return the one of two classes that `--positive` means, or None where that would be a guess."""
    model = version.model
    if len(model.classes) != 2:
        return None
    frequencies = version.profile.class_frequencies if version.profile else {}
    rarer = next((name for name, rate in frequencies.items() if rate < CLEARLY_RARER), None)
    known = (version.card.positive, model.cutoff and model.cutoff.positive, conventional_positive(model.classes), rarer)
    return next((label for label in known if label is not None), None)
