"""Write a version as files that need no dechurn, and refuse any that do not predict as the version does."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import skops.io

from churn_core.errors import InputError, told
from churn_core.exports import standalone
from churn_core.exports.manifest import as_table, describe
from churn_core.exports.native import RETRAIN, Native
from churn_core.exports.onnx_files import USE_NATIVE, write_onnx
from churn_core.learners import adapter_for
from churn_core.learners.pickling import pickle_portably
from churn_core.models.champion import Champion
from churn_core.runtime.specs import PANDAS_NA

MANIFEST = "manifest.json"
TOLERANCES = {"native": 1e-6, "onnx": 1e-4}  # in a probability; ONNX computes in single precision


@dataclass(frozen=True)
class Export:
    """What `churn_core.export` wrote, and how it was checked.

    Attributes
    ----------
    model : str
        The model's name in the registry.
    version : int or None
        The version's number. A candidate that waits for labels has none.
    files : tuple of str
        The paths of the model's file and of its manifest.
    checked_rows : int
        On how many rows the files were compared with the version.
    checked_on : str or None
        The table of those rows, or None if they were invented.
    largest_difference : float
        The largest difference in a probability on those rows.
    missing_to_pandas : dict
        For each input, its categories that `pandas.read_csv` takes for missing values by default, such as "n/a".
        Code that reads a file for the export must keep those.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame, target="target", model="written", learner="logistic", chains=0)
    >>> churn_core.export("written", "written", data=frame).checked_rows
    569
    """

    model: str
    version: int | None
    files: tuple[str, ...]
    checked_rows: int
    checked_on: str | None
    largest_difference: float
    missing_to_pandas: dict[str, list[str]]


def write_export(champion: Champion, output: Path, format: str, rows: pd.DataFrame, source: str | None) -> Export:
    """Write the files into `output` once they have passed the check on `rows`, which come from `source`."""
    native = Native.of(champion.model)
    champion.model.require_probabilities()
    if native.output == "labels":
        raise InputError("This version's learner gives only labels, which an export cannot calibrate.", RETRAIN)
    if not adapter_for(native.estimator).is_booster and "churn_core" in pickle_portably(native.estimator)[1]:
        raise InputError(
            "This version's learner holds a secret or a part of dechurn, which an export must not.",
            "Serve the version through MLflow.",
        )
    X = native.marked_input(rows)
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        folder, manifest = Path(scratch), describe(champion, native, X)
        manifest |= write_onnx(native.as_trained, manifest, folder) if format == "onnx" else _write(native, folder)
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False), encoding="utf-8")
        found = _scored_without_dechurn(folder, as_table(X, native), format)
        differences = np.abs(found - champion.model.probabilities(rows)[:, native.parts.order]).max(axis=1)
        if (wrong := ~(differences <= TOLERANCES[format])).any():
            raise _mismatch(differences, wrong, as_table(X, native), format)
        files = _move(folder, [manifest["file"], MANIFEST], output)
    checked = len(rows), source, float(differences.max())
    return Export(champion.name, champion.version or None, files, *checked, _missing_to_pandas(manifest))


def _missing_to_pandas(manifest: dict[str, Any]) -> dict[str, list[str]]:
    found = {}
    for each in manifest["inputs"]:
        at_risk = set(PANDAS_NA) - {"", each.get("if_missing")}
        if words := [""] * ("if_empty_cell" in each) + [word for word in each.get("categories", ()) if word in at_risk]:
            found[each["name"]] = words
    return found


def _write(native: Native, folder: Path) -> dict[str, Any]:
    if saved := adapter_for(native.estimator).save(native.estimator, folder / "model"):
        return {"file": saved[0].name}
    try:
        skops.io.dump(native.estimator, path := folder / "model.skops")
    except Exception as error:
        raise InputError(
            f"skops cannot save this model: {told(error)}.", "Serve the version through MLflow."
        ) from error
    return {"file": path.name, "trusted_types": skops.io.get_untrusted_types(file=path)}


def _scored_without_dechurn(folder: Path, table: pd.DataFrame, format: str) -> np.ndarray:
    table.astype(dict.fromkeys(table.select_dtypes("category"), object)).to_pickle(rows := folder / "rows.pkl")
    command = [sys.executable, "-P", standalone.__file__, folder, rows, scored := folder / "scored.npy"]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=folder, check=False)  # type: ignore[arg-type]
    if ran.returncode:
        error = (ran.stderr.strip().splitlines() or [f"exit code {ran.returncode}"])[-1][:300]
        own_code = "Install the code of its own steps as a package, or serve the version through MLflow."
        raise InputError(
            f"The exported model does not run by itself: {error}. Nothing was written.",
            USE_NATIVE if format == "onnx" else own_code,
        )
    return np.load(scored)


def _mismatch(differences: np.ndarray, wrong: np.ndarray, table: pd.DataFrame, format: str) -> InputError:
    why, remedy = "", "Serve the version through MLflow, which gives its own predictions."
    if format == "onnx":
        why, remedy = " ONNX compares in single precision, so a value at a threshold can change sides.", USE_NATIVE
        if table[wrong].isna().any(axis=1).all() and not table.isna().any(axis=1).all():
            why = " Each of them has a missing value, which the converter treats differently."
        elif wrong.mean() > 0.05:
            why = " So many rows mean that the converter ignores one of the model's settings, or its categories."
    return InputError(
        f"The exported model differs from the version on {wrong.sum():,} of {len(wrong):,} rows, by up to "
        f"{np.max(differences):.2g} in probability, first on row {wrong.argmax() + 1:,}.{why} Nothing was written.",
        remedy,
    )


def _move(folder: Path, names: list[str], output: Path) -> tuple[str, ...]:
    """An earlier export may be in use, and its manifest must never describe another file, so none is replaced."""
    if taken := [name for name in names if (output / name).exists()]:
        raise InputError(f"{output / taken[0]} exists already.", "Choose another folder with --output.")
    try:
        output.mkdir(parents=True, exist_ok=True)
        return tuple(str(shutil.copyfile(folder / name, output / name)) for name in names)
    except OSError as error:
        raise InputError(
            f"Cannot write to {output}: {error.strerror}.", "Choose another folder with --output."
        ) from error
