"""Wrap MLflow models that dechurn did not make, so that they can be adopted."""

import io
import re
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import mlflow.pyfunc
from mlflow.models import Model

from churn_core.errors import InputError, told
from churn_core.learners import adapter_for
from churn_core.learners.model_files import mismatches, noting_versions, search_current_folder
from churn_core.models.adoption import Hints, wrap
from churn_core.runtime.external import OTHER_VERSION, ExternalModel
from churn_core.runtime.names import Schema
from churn_core.runtime.wrappers import MLFLOW_DTYPES, PackedPyfunc


def wrap_mlflow_model(folder: Path, hints: Hints) -> ExternalModel:
    """Load an MLflow model's folder as an external model.

    The scikit-learn-style classifier inside is preferred, since it gives scores. Without one, the pyfunc is used.
    """
    types = _input_types(Model.load(str(folder)))
    kinds: Schema = {name: "number" for name, kind in types.items() if kind in MLFLOW_DTYPES}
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
    # Only pickles depend on the library's version. A booster's native file does not.
    pickled = any(path.suffix in (".pkl", ".skops", ".joblib") for path in folder.rglob("*"))
    hints = replace(hints, other_version=mismatches(pins | saved) if pickled else "")
    if "python_model" not in loaded.metadata.flavors["python_function"]:
        with suppress(NotImplementedError):
            model = loaded.get_raw_model()
    if hasattr(model, "get_params") or adapter_for(model).is_booster:
        return wrap(model, hints)
    return wrap(PackedPyfunc(_zipped(folder), types, tuple(pins)), hints, takes_array=False)


def _requirements(folder: Path) -> dict[str, str]:
    """Return the distributions in the model's requirements.txt, each with its pinned version or ""."""
    listed = folder / "requirements.txt"
    lines = listed.read_text(encoding="utf-8") if listed.exists() else ""
    return dict(re.findall(r"(?m)^([A-Za-z0-9][\w.-]*)(?:\[.*?\])?(?:==([\w.]+))?", lines))


def _input_types(model: Model) -> dict[str, str]:
    schema = model.get_input_schema()
    if schema is None or schema.is_tensor_spec() or not schema.has_input_names():
        return {}
    return {spec.name: getattr(spec.type, "name", "any") for spec in schema.inputs if isinstance(spec.name, str)}


def _zipped(folder: Path) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    return packed.getvalue()
