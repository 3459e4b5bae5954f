"""Score rows with an export, using only its manifest and the model's own library.

Every export is checked by running this file in a process that cannot import dechurn. It is also an example of how to
read a manifest.

Usage: python standalone.py FOLDER ROWS.pkl PROBABILITIES.npy
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

TINY = 1e-12


def probabilities(folder: Path, rows: pd.DataFrame) -> np.ndarray:
    """Return a column for each of the manifest's classes. `rows` has a column for each of its inputs."""
    manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8"))
    table = pd.DataFrame({each["name"]: _typed(rows[each["name"]], each) for each in manifest["inputs"]})
    table = table if manifest["missing"] is None else without_marker(table, manifest["missing"])
    path = folder / manifest["file"]
    outputs = np.asarray(_SCORERS[path.suffix](path, table, manifest), float).reshape(len(rows), -1)
    return calibrated(outputs, manifest["output"], manifest["calibration"])


def _typed(values: pd.Series, described: dict[str, Any]) -> Any:
    if described["type"] != "category":
        return values
    return pd.Categorical(values.astype(object), described["categories"], described["ordered"])


def without_marker(table: pd.DataFrame, marker: float) -> pd.DataFrame:
    """Make XGBoost's `missing` a missing value. XGBoost compares a category's code with it too."""
    numbers = table.select_dtypes(["number", "bool"]).astype(float)
    coded = {name: table[name].mask(table[name].cat.codes == marker) for name in table.select_dtypes("category")}
    return table.assign(**numbers.mask(numbers == marker), **coded)


def _coded(table: pd.DataFrame) -> np.ndarray:
    """Return numbers alone, with a category's position in its list, and NaN for a missing or unknown one."""
    codes = {name: table[name].cat.codes.replace(-1, np.nan) for name in table.select_dtypes("category")}
    return pd.DataFrame({name: codes.get(name, table[name]) for name in table}).to_numpy(float, na_value=np.nan)


def _contained(table: pd.DataFrame, manifest: dict[str, Any]) -> Any:
    container = manifest["container"]
    return table.to_numpy() if container == "array" else table.iloc[:, 0] if container == "series" else table


def _by_methods(model: Any, X: Any, manifest: dict[str, Any]) -> Any:
    methods = {"probabilities": "predict_proba", "margins": "decision_function", "scores": "predict"}
    return getattr(model, methods[manifest["output"]])(X)


def _lightgbm(path: Path, table: pd.DataFrame, manifest: dict[str, Any]) -> Any:
    from lightgbm import Booster

    return Booster(model_file=path).predict(_coded(table), raw_score=manifest["output"] == "margins")


def _xgboost(path: Path, table: pd.DataFrame, manifest: dict[str, Any]) -> Any:
    from xgboost import Booster, DMatrix

    booster = Booster(model_file=path)
    types = None if manifest["container"] == "frame" else booster.feature_types
    matrix = DMatrix(_contained(table, manifest), feature_types=types, enable_categorical=True)
    return booster.predict(matrix, output_margin=manifest["output"] == "margins")


def _catboost(path: Path, table: pd.DataFrame, manifest: dict[str, Any]) -> Any:
    from catboost import CatBoost

    kind = "Probability" if manifest["output"] == "probabilities" else "RawFormulaVal"
    return CatBoost().load_model(str(path)).predict(_contained(table, manifest), prediction_type=kind)


def _scikit_learn(path: Path, table: pd.DataFrame, manifest: dict[str, Any]) -> Any:
    from skops.io import load

    return _by_methods(load(path, trusted=manifest["trusted_types"]), _contained(table, manifest), manifest)


def _onnx(path: Path, table: pd.DataFrame, manifest: dict[str, Any]) -> Any:
    from onnxruntime import InferenceSession

    session = InferenceSession(path, providers=["CPUExecutionProvider"])
    if manifest["container"] == "array":
        feed = {session.get_inputs()[0].name: _coded(table).astype(np.float32)}
    else:
        used, feed = {each.name for each in session.get_inputs()}, {}
        for each in (each for each in manifest["inputs"] if each["tensor"] in used):
            values = table[[each["name"]]]
            if each["type"] == "number":
                feed[each["tensor"]] = values.to_numpy(np.float32, na_value=np.nan)
            else:
                feed[each["tensor"]] = values.astype(object).fillna("").map(str).to_numpy(object)
    outputs = session.run(None, feed)[-1]
    return [list(row.values()) for row in outputs] if isinstance(outputs, list) else outputs


_SCORERS = {".txt": _lightgbm, ".ubj": _xgboost, ".cbm": _catboost, ".skops": _scikit_learn, ".onnx": _onnx}


def calibrated(outputs: np.ndarray, output: str, calibration: dict[str, Any] | None) -> np.ndarray:
    """Turn a model's outputs into probabilities. A single column is the second of two classes'."""
    calibration = calibration or {}
    if output == "margins":
        outputs = calibration.get("scale", 1) * (outputs - calibration.get("offset", 0))
        outputs = _softmax(np.hstack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs)
    elif output == "probabilities" and outputs.shape[1] == 1:
        outputs = np.hstack([1 - outputs, outputs])
    elif output == "scores" and "knots" not in calibration:  # the first release only rescaled them from -1 to 1
        outputs = np.clip(((np.hstack([-outputs, outputs]) if outputs.shape[1] == 1 else outputs) + 1) / 2, 0, 1)
        outputs[outputs.sum(axis=1) == 0] = 1
        outputs /= outputs.sum(axis=1, keepdims=True)
    if "knots" not in calibration:
        return outputs
    if output != "scores":
        outputs = np.log(outputs + TINY)
        outputs = outputs[:, 1:] - outputs[:, :1] if outputs.shape[1] == 2 else outputs
    log_odds = np.interp(outputs, calibration["knots"], calibration["values"])
    return _softmax(np.hstack([0 * log_odds, log_odds]) if log_odds.shape[1] == 1 else log_odds)


def _softmax(values: np.ndarray) -> np.ndarray:
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


if __name__ == "__main__":
    sys.modules["churn_core"] = None  # type: ignore[assignment]
    np.save(sys.argv[3], probabilities(Path(sys.argv[1]), pd.read_pickle(sys.argv[2])))
