"""The loader of MLflow's `python_function` flavor."""

from pathlib import Path
from typing import Any

import numpy as np

from . import manifest, mlflow_hooks
from .classifier import Classifier
from .errors import InputError
from .requests import rows_of

METHOD = "predict_method"
MODEL_FOLDER = "model"  # within the data that MLflow keeps for a version; its training state lies beside it


class ServedModel:
    def __init__(self, model: Classifier) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """Return one label a row or, for `predict_proba`, a probability for each class in sorted order."""
        method = (params or {}).get(METHOD, "predict")
        if method not in ("predict", "predict_proba"):
            raise InputError(f'There is no {METHOD} "{method}".', 'Use "predict" or "predict_proba".')
        return getattr(self.model, method)(rows_of(model_input, self.model))

    def get_raw_model(self) -> Classifier:
        return self.model


def _load_pyfunc(path: str) -> ServedModel:
    mlflow_hooks.install(__name__)
    return ServedModel(manifest.load(Path(path, MODEL_FOLDER)))
