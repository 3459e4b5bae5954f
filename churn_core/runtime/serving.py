"""The loader of MLflow's `python_function` flavor."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from . import manifest, mlflow_hooks
from .classifier import Classifier
from .errors import InputError
from .names import UNKNOWN, class_codes
from .requests import rows_of
from .spark import SparkCall, spark_call

METHOD, POSITIVE = "predict_method", "positive"  # the signature's parameters
METHODS = ("predict", "predict_proba", "positive_proba", "all_proba")  # the second is either of the last two
MODEL_FOLDER = "model"  # within the data that MLflow keeps for a version; its training state lies beside it


class ServedModel:
    def __init__(self, model: Classifier) -> None:
        self.model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        """Return a label a row, each class's probability in sorted order, or only that of the class `positive`."""
        params = params or {}
        if (method := params.get(METHOD, "predict")) not in METHODS:
            raise InputError(f'There is no {METHOD} "{method}".', f"Use one of {', '.join(METHODS)}.")
        if call := spark_call(sys._getframe(1)):
            method = self._method_in_spark(method, call)
        rows = rows_of(model_input, self.model)
        if method == "predict":
            return self.model.predict(rows)
        if method != "positive_proba":
            return self.model.predict_proba(rows)
        self.model.require_probabilities()
        column = self._column_of(params.get(POSITIVE, ""))
        return self.model.probabilities(rows)[:, column]

    def _column_of(self, positive: str) -> int:
        if (column := int(class_codes([positive], self.model.classes)[0])) == UNKNOWN:
            raise InputError(
                f'The model has no class "{positive}".' if positive else "The model has no flagged class.",
                f'Name one of {", ".join(map(str, np.sort(self.model.classes)[:20]))} in params={{"{POSITIVE}": ...}}.',
            )
        return column

    def _method_in_spark(self, method: str, call: SparkCall) -> str:
        """Choose the method that fits the result type. Refuse a call of which Spark would make wrong numbers."""
        if call.unnamed_columns > len(self.model.columns):
            raise InputError(
                f"Spark passed {call.unnamed_columns} columns without names, and the model reads "
                f"{len(self.model.columns)}.",
                "Pass struct(*columns), or no argument, so that they are found by name.",
            )
        if method == "predict" or call.result_type == "array" or (method != "predict_proba" and not call.result_type):
            return method
        if not call.result_type:
            raise InputError(
                "With this env_manager, the model cannot see whether Spark wants one probability or all.",
                f'Set {METHOD} to "positive_proba" for the result type "double", or "all_proba" for "array<double>".',
            )
        if method == "all_proba" or call.result_type not in ("double", "float", "string"):
            raise InputError(
                f'The result type "{call.result_type}" cannot hold what {method} gives.',
                'Pass result_type="array<double>" for all classes, or "double" with predict_proba for the flagged one.',
            )
        return "positive_proba"

    def get_raw_model(self) -> Classifier:
        return self.model


def _load_pyfunc(path: str) -> ServedModel:
    mlflow_hooks.install(__name__)
    return ServedModel(manifest.load(Path(path, MODEL_FOLDER)))
