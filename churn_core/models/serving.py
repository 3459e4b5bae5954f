"""The `python_function` loader that MLflow calls. Stored models name this module, so it must not move."""

from pathlib import Path
from typing import Any

import numpy as np

from churn_core.errors import InputError
from churn_core.models import mlflow_hooks
from churn_core.models.model import Classifier
from churn_core.models.requests import rows_of
from churn_core.models.storage import check_reproduces, load_model

METHOD = "predict_method"


class ServedModel:
    def __init__(self, model: Classifier) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """One label a row or, for `predict_proba`, a probability for each class in sorted order."""
        method, frame = (params or {}).get(METHOD, "predict"), rows_of(model_input, self.model)
        if method not in ("predict", "predict_proba"):
            raise InputError(f'There is no {METHOD} "{method}".', 'Use "predict" or "predict_proba".')
        return self.model.predict(frame) if method == "predict" else self.model.sorted_probabilities(frame).to_numpy()

    def get_raw_model(self) -> Classifier:
        return self.model


def _load_pyfunc(path: str) -> ServedModel:
    mlflow_hooks.install(__name__)
    check_reproduces(model := load_model(Path(path)), Path(path))
    return ServedModel(model)
