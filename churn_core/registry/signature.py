"""Build the MLflow signature of a model's inputs and outputs."""

from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from churn_core.runtime import serving
from churn_core.runtime.classifier import Classifier

_LABEL_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def signature_of(model: Classifier) -> ModelSignature:
    # MLflow's typed columns reject ordinary frames, such as integers with missing values. The model reads its own
    # requests: see runtime/mlflow_hooks.py.
    inputs = Schema([ColSpec(AnyType(), name) for name in model.columns])
    labels = Schema([ColSpec(_LABEL_TYPES.get(model.classes.dtype.kind, "string"))]) if len(model.classes) else None
    return ModelSignature(inputs, labels, ParamSchema([ParamSpec(serving.METHOD, "string", "predict")]))
