"""MLflow models that dechurn did not make. Adopted versions name this module, so it must not move."""

import io
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.models import Model

from churn_core.models.adoption import Hints, wrap
from churn_core.models.foreign import Foreign
from churn_core.tables.cells import as_text
from churn_core.tables.schema import Schema

_NUMERIC = {"long": "int64", "integer": "int32", "double": "float64", "float": "float32", "boolean": "bool"}


def wrap_mlflow_model(folder: Path, hints: Hints) -> Foreign:
    """Use the scikit-learn-style classifier inside if there is one, since it has scores; else the pyfunc."""
    types = _input_types(Model.load(str(folder)))
    kinds: Schema = {name: "number" for name, kind in types.items() if kind in _NUMERIC}
    kinds |= {name: "text" for name, kind in types.items() if kind == "string"}
    kinds |= {name: "date" for name, kind in types.items() if kind == "datetime"}
    hints = replace(hints, columns=hints.columns or tuple(types), kinds={**hints.kinds, **kinds})
    loaded = mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)
    if "python_model" not in loaded.metadata.flavors["python_function"] and not (folder / "code").exists():
        with suppress(NotImplementedError):
            if hasattr(inner := loaded.get_raw_model(), "get_params"):
                return wrap(inner, hints)
    return wrap(PackedPyfunc(folder, types), hints, takes_array=False)


def _input_types(model: Model) -> dict[str, str]:
    schema = model.get_input_schema()
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return {}
    return {spec.name: getattr(spec.type, "name", "any") for spec in schema.inputs if isinstance(spec.name, str)}


class PackedPyfunc:
    """An MLflow model's folder, zipped so that it can be pickled, and loaded on first use."""

    def __init__(self, folder: Path, types: dict[str, str]) -> None:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder))
        self.packed, self.types = packed.getvalue(), types

    def __getstate__(self) -> dict[str, Any]:
        return {"packed": self.packed, "types": self.types}

    @cached_property
    def _model(self) -> Any:
        self._folder = TemporaryDirectory(prefix="dechurn-")
        zipfile.ZipFile(io.BytesIO(self.packed)).extractall(self._folder.name)
        return mlflow.pyfunc.load_model(self._folder.name, suppress_warnings=True)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        # MLflow refuses a whole number that is stored as a float, and the reverse.
        casts = {name: _NUMERIC[kind] for name, kind in self.types.items() if kind in _NUMERIC}
        texts = {name: as_text(frame[name]) for name, kind in self.types.items() if kind == "string"}
        numeric = {name: values for name, values in texts.items() if frame[name].dtype.kind in "fi"}
        return np.asarray(self._model.predict(frame.assign(**numeric).astype(casts)))
