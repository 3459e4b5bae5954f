"""Load a stored model: a folder with `manifest.json`, the learners' own files, and reference rows to check it on.

In the manifest, an object's "type" is a key of TYPES, or a kind of plain value such as "array". Its other keys are
that class's fields. So renaming a field, or a key of TYPES, changes the stored format.
"""

import json
import pickle
from collections.abc import Callable, Mapping
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import encoders, ensembles, predictors, specs, wrappers
from .classifier import Classifier
from .columns import Rows
from .conventions import Conventions
from .decision import Calibrator, Cutoff, DecisionRule
from .errors import DechurnError
from .external import ExternalModel
from .input_schema import InputSchema
from .model import Model
from .secrets import read_secret
from .values import USUAL_TEXT, objects

FORMAT = 3
MANIFEST, REFERENCE = "manifest.json", "reference.json"
TOLERANCE = 1e-4

TYPES: dict[str, type] = {
    "model": Model,
    "external-model": ExternalModel,
    "weighted-mean": ensembles.Blend,
    "deadband": ensembles.Banded,
    "conventions": Conventions,
    "input-schema": InputSchema,
    "as-given": specs.ColumnSpec,
    "parsed": specs.Parsed,
    "loaded": specs.Loaded,
    "number": specs.Number,
    "datetime": specs.Datetime,
    "text": specs.Text,
    "known-values": specs.KnownValues,
    "categories": specs.Categories,
    "dropped": specs.Dropped,
    "matrix-encoder": encoders.MatrixEncoder,
    "table-encoder": encoders.TableEncoder,
    "regressors": predictors.RegressorPredictor,
    "classifier": predictors.ClassifierPredictor,
    "merged-linear": predictors.MergedLinear,
    "merged-forest": predictors.MergedForest,
    "bare-model": wrappers.BareModel,
    "probability-model": wrappers.ProbabilityModel,
    "margin-model": wrappers.MarginModel,
    "mlflow-model": wrappers.PackedPyfunc,
    "decision-rule": DecisionRule,
    "calibrator": Calibrator,
    "cutoff": Cutoff,
}


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, reference: str) -> Any:
        return read_secret(reference)


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _Unpickler(file).load()


FILE_LOADERS: dict[str, Callable[[Path], Any]] = {
    "lightgbm": lambda path: import_module("lightgbm").Booster(model_str=path.read_text(encoding="utf-8")),
    "xgboost": lambda path: import_module("xgboost").Booster(model_file=bytearray(path.read_bytes())),
    "catboost-classifier": lambda path: import_module("catboost").CatBoostClassifier().load_model(str(path)),
    "catboost-regressor": lambda path: import_module("catboost").CatBoostRegressor().load_model(str(path)),
    "pickle": _unpickle,
    "npy": np.load,
    "zip": Path.read_bytes,
}


class _Reader:
    def __init__(self, folder: Path) -> None:
        self.decoders: dict[str, Callable[..., Any]] = {
            **TYPES,
            "file": lambda name, format: FILE_LOADERS[format](folder / Path(name).name),
            "dict": lambda items: dict(items),
            "float": lambda value: float(value),
            "dtype": lambda name: USUAL_TEXT if name == "text" else pd.api.types.pandas_dtype(name),
            "array": lambda values, dtype: objects(values) if dtype.kind == "O" else np.array(values, dtype),
            "index": lambda values, dtype: pd.Index(list(values), dtype=dtype),
        }

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        return self.decoders[value["type"]](**{key: self.decode(item) for key, item in value.items() if key != "type"})


def load(folder: Path) -> Classifier:
    """Load a model, and check it on its reference rows. A pickle in it runs code, so load only what you trust."""
    manifest, decode = json.loads((folder / MANIFEST).read_text(encoding="utf-8")), _Reader(folder).decode
    if manifest["format"] > FORMAT:
        raise DechurnError(
            f"This model is in format {manifest['format']}, and this dechurn reads up to {FORMAT}.", "Upgrade dechurn."
        )
    combination, members = manifest["combination"], manifest["members"]
    whole = combination | {"members": members} if combination else members[0]
    model = decode(whole | {"classes": manifest["classes"]})
    model = model.with_rule(DecisionRule(decode(manifest["calibration"]), decode(manifest["cutoff"])))
    if (folder / REFERENCE).exists():
        check_reproduces(model, *load_reference(folder), manifest["libraries"])
    return model


def load_reference(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return a model's reference rows, and its outputs for them."""
    reference = json.loads((folder / REFERENCE).read_text(encoding="utf-8"))
    return pd.DataFrame(_Reader(folder).decode(reference["rows"])), reference


def reference_outputs(model: Classifier, rows: Rows) -> dict[str, list[Any]]:
    scores = model.scores(rows).max(axis=1).tolist() if len(model.classes) else []
    return {"predictions": list(map(str, model.predict(rows))), "scores": scores}


def check_reproduces(model: Classifier, rows: Rows, expected: Mapping[str, Any], libraries: Mapping[str, str]) -> None:
    """Refuse a model that no longer gives the outputs that it gave when it was saved with these libraries."""
    found = reference_outputs(model, rows)
    same = found["predictions"] == expected["predictions"]
    if same and np.allclose(found["scores"], expected["scores"], rtol=0, atol=TOLERANCE):
        return
    pins = [f"{name}=={saved}" for name, saved in libraries.items() if installed_version(name) != saved]
    remedy = (
        f"Install what it was saved with: pip install {' '.join(pins)}"
        if pins
        else "Restore its files, and set any secret that its learner refers to"
    )
    raise DechurnError(
        "It no longer reproduces its reference predictions.",
        f"{remedy}. Or train from its stored scores with --anchor-scores FILE, or with --relaunch --promote always.",
    )


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
