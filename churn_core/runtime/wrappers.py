"""Give scikit-learn's methods to models that lack them: a library's bare booster, and another MLflow model."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from .cores import call_within_cores
from .scores import with_both_classes
from .values import Array, as_floats, mapped, text_array, tidy

MLFLOW_DTYPES = {"long": "int64", "integer": "int32", "double": "float64", "float": "float32", "boolean": "bool"}


def libraries_of(model: Any) -> set[str]:
    """Name the packages that a model's class and its bases come from."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def unwrapped(model: Any) -> Any:
    return model.inner if isinstance(model, BareModel) else model


@dataclass(frozen=True, eq=False)
class BareModel:
    """It predicts whatever numbers the model inside does."""

    inner: Any
    rounds: int = field(default=0, kw_only=True)  # how many of XGBoost's to predict with; 0 is all

    @cached_property
    def _library(self) -> str | None:
        return next(iter(libraries_of(self.inner) & {"lightgbm", "xgboost"}), None)

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)

    def _outputs(self, X: Any, margins: bool = False) -> np.ndarray:
        if self._library == "xgboost":
            matrix = import_module("xgboost").DMatrix(X, enable_categorical=True)
            return self.inner.predict(matrix, output_margin=margins, iteration_range=(0, self.rounds))
        if self._library == "lightgbm":
            # No `num_threads`: it holds for the whole process, and concurrent calls that differ in it can crash.
            return call_within_cores(self.inner, "predict", X, raw_score=margins)
        return call_within_cores(self.inner, "predict", X)

    def as_matrix(self, arrays: Sequence[Array]) -> np.ndarray | None:
        """Make the matrix that LightGBM would make of a DataFrame, in a fraction of its time. None for other models."""
        if self._library != "lightgbm" or not hasattr(self.inner, "pandas_categorical"):
            return None
        matrix, seen = np.empty((len(arrays), len(arrays[0]))), 0
        for place, values in enumerate(arrays):
            if values.dtype.kind in "fiub":
                matrix[place] = as_floats(values)
            elif isinstance(values, pd.Categorical) and seen < len(self._category_codes):
                matrix[place], seen = self._recoded(seen, values), seen + 1
            else:
                return None
        return matrix.T if seen == len(self._category_codes) else None

    @cached_property
    def _category_codes(self) -> list[tuple[pd.Index | None, np.ndarray]]:
        """For each category column, the categories that it last came with, and the booster's code for each."""
        return [(None, np.empty(0)) for _ in self.inner.pandas_categorical or ()]

    def _recoded(self, number: int, values: pd.Categorical) -> np.ndarray:
        categories, codes = self._category_codes[number]
        if categories is not values.categories:
            found = np.append(pd.Index(self.inner.pandas_categorical[number]).get_indexer(values.categories), -1)
            self._category_codes[number] = values.categories, (codes := np.where(found < 0, np.nan, found))
        return codes[values.codes]


@dataclass(frozen=True, eq=False)
class ProbabilityModel(BareModel):
    """Its numbers are probabilities: of the second class, or of each."""

    classes_: np.ndarray
    precision: str = "float64"  # in which the first class's probability is worked out from the second's

    def predict_proba(self, X: Any) -> np.ndarray:
        return with_both_classes(np.asarray(self._outputs(X), self.precision).reshape(X.shape[0], -1))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@dataclass(frozen=True, eq=False)
class MarginModel(BareModel):
    """Its numbers are margins, as under a custom objective."""

    classes_: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        return self._outputs(X, margins=True)

    def predict(self, X: Any) -> np.ndarray:
        margins = self.decision_function(X)
        return self.classes_[margins.argmax(axis=1) if margins.ndim == 2 else (margins > 0).astype(int)]


@dataclass(frozen=True, eq=False)
class PackedPyfunc:
    """An MLflow model's folder as a zip file, which is loaded on first use."""

    archive: bytes
    types: dict[str, str]  # of the columns in its signature
    requirements: tuple[str, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedPyfunc, (self.archive, self.types, self.requirements)

    @cached_property
    def _loaded(self) -> tuple[Any, TemporaryDirectory[str]]:
        folder = TemporaryDirectory(prefix="dechurn-")
        zipfile.ZipFile(io.BytesIO(self.archive)).extractall(folder.name)
        return import_module("mlflow.pyfunc").load_model(folder.name, suppress_warnings=True), folder

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        # MLflow refuses a whole number that is stored as a float, and the reverse.
        casts = {name: MLFLOW_DTYPES[kind] for name, kind in self.types.items() if kind in MLFLOW_DTYPES}
        codes = (name for name, kind in self.types.items() if kind == "string" and frame[name].dtype.kind in "fi")
        texts = {name: text_array(mapped(frame[name].array, tidy), frame[name]) for name in codes}
        return np.asarray(self._loaded[0].predict(frame.assign(**texts).astype(casts)))
