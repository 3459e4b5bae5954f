"""MLflow models that dechurn did not make. Adopted versions name this module: see `legacy.pickles` before moving it."""

import io
import re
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

from churn_core.errors import InputError, told
from churn_core.models.adoption import Hints, wrap
from churn_core.models.foreign import Foreign
from churn_core.models.libraries import library_of
from churn_core.models.pickling import Needs
from churn_core.models.sources import OTHER_VERSION, mismatches, noting_versions, search_current_folder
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
    pins, model = _requirements(folder), None
    search_current_folder()
    try:
        with noting_versions() as saved:
            loaded = mlflow.pyfunc.load_model(str(folder), suppress_warnings=True)
    except Exception as error:
        if other := mismatches(pins | saved):
            raise InputError(f"Cannot load the model: {told(error)}. {other}", OTHER_VERSION) from error
        raise
    # A booster's own file means the same to every version of its library.
    pickled = any(path.suffix in (".pkl", ".skops", ".joblib") for path in folder.rglob("*"))
    hints = replace(hints, other_version=mismatches(pins | saved) if pickled else "")
    if "python_model" not in loaded.metadata.flavors["python_function"]:
        with suppress(NotImplementedError):
            model = loaded.get_raw_model()
    if hasattr(model, "get_params") or library_of(model).is_booster:
        return wrap(model, hints)
    return wrap(PackedPyfunc(folder, types), hints, takes_array=False)


def _requirements(folder: Path) -> dict[str, str]:
    """The distributions that it names, each with its version if that is pinned."""
    listed = folder / "requirements.txt"
    lines = listed.read_text(encoding="utf-8") if listed.exists() else ""
    return dict(re.findall(r"(?m)^([A-Za-z0-9][\w.-]*)(?:\[.*?\])?(?:==([\w.]+))?", lines))


def _input_types(model: Model) -> dict[str, str]:
    schema = model.get_input_schema()
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return {}
    return {spec.name: getattr(spec.type, "name", "any") for spec in schema.inputs if isinstance(spec.name, str)}


class PackedPyfunc(Needs):
    """An MLflow model's folder, zipped so that it can be pickled, and loaded on first use."""

    def __init__(self, folder: Path, types: dict[str, str]) -> None:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted(folder.rglob("*")):
                archive.write(path, path.relative_to(folder))
        self.packed, self.types = packed.getvalue(), types
        self.requirements = tuple(_requirements(folder))

    def __getstate__(self) -> dict[str, Any]:
        return {"packed": self.packed, "types": self.types, "requirements": self.requirements}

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
