"""Turn a model into the JSON of a manifest, and the files that it names. `runtime.manifest` reads them."""

import math
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from churn_core.learners import adapter_for
from churn_core.learners.pickling import Recorder, pickle_portably, pinned_versions
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.ensembles import Blend
from churn_core.runtime.manifest import TYPES
from churn_core.runtime.secrets import MissingSecret, Secret
from churn_core.runtime.wrappers import PackedPyfunc, libraries_of

LARGEST_ARRAY = 10_000  # in the manifest; a larger one gets a file
_TYPE_NAMES = {kind: name for name, kind in TYPES.items()}
_PLAIN = (str, int, float, bool, type(None))


class _SecretsByReference(Recorder):
    def persistent_id(self, obj: Any) -> str | None:
        return obj.reference if isinstance(obj, Secret | MissingSecret) else None


class ManifestWriter:
    """Writes files into `folder` as it encodes, and notes the libraries that they need."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.files = folder, 0
        self.packages: set[str] = set()
        self.distributions: set[str] = set()

    @property
    def libraries(self) -> dict[str, str]:
        return pinned_versions(self.packages, self.distributions)

    def describe(self, model: Classifier) -> dict[str, Any]:
        """Lay a model out in the order of a prediction. `columns` is there for readers: each member has its own."""
        own = self.encode(model)
        classes, rule = own.pop("classes"), own.pop("rule")
        is_ensemble = isinstance(model, Blend)
        return {
            "columns": {name: model.schema.get(name) for name in model.columns},
            "classes": classes,
            "members": own.pop("members") if is_ensemble else [own],
            "combination": own if is_ensemble else None,
            "calibration": rule["calibrator"],
            "cutoff": rule["cutoff"],
        }

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "fiubU":
            value = value.item()
        if type(value) in _PLAIN:
            return (
                {"type": "float", "value": str(value)}
                if isinstance(value, float) and not math.isfinite(value)
                else value
            )
        if type(value) in _TYPE_NAMES:
            self.distributions.update(value.requirements if isinstance(value, PackedPyfunc) else ())
            own = {each.name: self.encode(getattr(value, each.name)) for each in fields(value)}
            return {"type": _TYPE_NAMES[type(value)], **own}
        if type(value) is dict:
            return {"type": "dict", "items": [list(map(self.encode, pair)) for pair in value.items()]}
        if type(value) in (tuple, list):
            are_estimators = value and all(
                "sklearn" in libraries_of(each) and not adapter_for(each).module for each in value
            )
            return self._pickle(value) if are_estimators else list(map(self.encode, value))
        if isinstance(value, np.dtype | pd.api.extensions.ExtensionDtype):
            self.packages |= {"pyarrow"} if isinstance(value, pd.ArrowDtype) else set()
            return {"type": "dtype", "name": "text" if isinstance(value, pd.StringDtype) else str(value)}
        if isinstance(value, np.ndarray):
            return self._array(value)
        return self._index(value) if isinstance(value, pd.Index) else self._file(value)

    def _array(self, array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind != "O" and (array.size > LARGEST_ARRAY or array.dtype.kind not in "fiubU"):
            np.save(path := self._stem().with_suffix(".npy"), array)
            return _reference_to(path, "npy")
        return {"type": "array", "dtype": self.encode(array.dtype), "values": self.encode(array.tolist())}

    def _index(self, index: pd.Index) -> dict[str, Any]:
        values = index.tolist()
        if index.dtype != object:  # whose None and NaN an encoder tells apart
            values = [
                None if pd.isna(each) else str(each) if isinstance(each, pd.Timestamp) else each for each in values
            ]
        if "dateutil" in libraries_of(getattr(index, "tz", None)) or not all(
            isinstance(each, _PLAIN) for each in values
        ):
            return self._pickle(index)
        return {"type": "index", "dtype": self.encode(index.dtype), "values": self.encode(values)}

    def _file(self, value: Any) -> Any:
        """Write a fitted learner in its library's own format if it has one, and otherwise as a pickle."""
        if isinstance(value, bytes) and value.startswith(b"PK"):
            (path := self._stem().with_suffix(".zip")).write_bytes(value)
            return _reference_to(path, "zip")
        adapter = adapter_for(value)
        if (native := adapter.native(value)) is not value:
            return self.encode(native)
        if saved := adapter.save(value, stem := self._stem()):
            self.packages.add(adapter.module)
            return _reference_to(*saved)
        return self._pickle(value, stem)

    def _pickle(self, value: Any, stem: Path | None = None) -> dict[str, Any]:
        pickled, packages = pickle_portably(value, _SecretsByReference)
        self.packages |= packages | ({"scipy"} if "sklearn" in packages else set())
        (path := (stem or self._stem()).with_suffix(".pkl")).write_bytes(pickled)
        return _reference_to(path, "pickle")

    def _stem(self) -> Path:
        self.files += 1
        return self.folder / f"part-{self.files}"


def _reference_to(path: Path, format: str) -> dict[str, Any]:
    return {"type": "file", "name": path.name, "format": format}
