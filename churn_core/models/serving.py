"""The `python_function` loader that MLflow calls. Stored models name this module, so it must not move."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from churn_core.models.model import Classifier
from churn_core.models.storage import load_model


class ServedModel:
    def __init__(self, model: Classifier) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """One label a row."""
        return self.model.predict(pd.DataFrame(model_input))

    def get_raw_model(self) -> Classifier:
        return self.model


def _load_pyfunc(path: str) -> ServedModel:
    return ServedModel(load_model(Path(path)))
