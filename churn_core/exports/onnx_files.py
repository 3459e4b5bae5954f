"""Convert a native model to ONNX, with the converter for its library."""

import logging
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from churn_core.errors import InputError, told
from churn_core.learners import adapter_for
from churn_core.learners.nesting import final_step

FILE = "model.onnx"
USE_NATIVE = "Export it with --format native."


def write_onnx(estimator: Any, manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Write the file, and return the manifest's entries for it.

    A Pipeline that takes a DataFrame gets a tensor for each input. Any other model gets one tensor of numbers.
    """
    if not all(map(find_spec, ("onnxruntime", "onnxmltools", "skl2onnx"))):
        raise InputError("ONNX needs its converters.", "Install them: pip install onnxruntime onnxmltools skl2onnx")
    inputs, by_column = manifest["inputs"], isinstance(estimator, Pipeline) and manifest["container"] != "array"
    if by_column:  # skl2onnx finds a column by its name, once that is an identifier
        inputs = [each | {"tensor": re.sub(r"\W", "_", each["name"])} for each in inputs]
    logging.getLogger("skl2onnx").setLevel(logging.ERROR)
    try:
        if adapter_for(estimator).is_booster:
            adapter_for(estimator).save_onnx(estimator, len(inputs), folder / FILE)
        else:
            (folder / FILE).write_bytes(_from_scikit_learn(estimator, inputs, by_column).SerializeToString())
    except Exception as error:
        kind = type(final_step(estimator)[1]).__name__
        raise InputError(f"ONNX's converter cannot take this {kind}: {told(error)}.", USE_NATIVE) from error
    return {"file": FILE, "inputs": inputs, "container": "frame" if by_column else "array"}


def _from_scikit_learn(estimator: Any, inputs: list[dict[str, Any]], by_column: bool) -> Any:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    kinds = ((each["name"], FloatTensorType if each["type"] == "number" else StringTensorType) for each in inputs)
    types = [(name, kind([None, 1])) for name, kind in kinds] if by_column else None
    final = final_step(estimator)[1]
    options = {id(final): {"zipmap": False}} if is_classifier(final) and hasattr(final, "predict_proba") else None
    whole = [("input", FloatTensorType([None, len(inputs)]))]
    return convert_sklearn(estimator, "model", types or whole, options=options)
