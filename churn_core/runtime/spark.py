"""Find out whether `mlflow.pyfunc.spark_udf` is the caller, and what it will do with the answer.

Of a table of probabilities, it keeps only the first column unless its result type is an array. It tells the model
nothing of this and has no hook, so we read the variables of MLflow's functions that are calling.
"""

import os
import sys
from dataclasses import dataclass
from types import FrameType
from typing import Any

# Spark sets one of these for a Python worker, and so for a server that it starts, but not for the driver.
_OF_A_WORKER = ("PYTHON_WORKER_FACTORY_SECRET", "PYTHON_WORKER_FACTORY_SOCK_DIR", "PYTHON_WORKER_FACTORY_SOCK_PATH")
_SERVERS = ("/scoring_server/__init__.py", "/stdin_server.py")


@dataclass(frozen=True)
class SparkCall:
    """`result_type` is Spark's name for it, such as "double". It is None behind a server, which is not told."""

    result_type: str | None = None
    unnamed_columns: int = 0  # how many were passed, if they came without a struct


def spark_call(caller: FrameType | None) -> SparkCall | None:
    """Return None unless only MLflow lies between Spark and the model. The user's own code gets the usual answers."""
    if not (in_worker := any(name in os.environ for name in _OF_A_WORKER)) and "pyspark" not in sys.modules:
        return None
    variables: dict[str, Any] = {}
    while caller and (_package(caller) == "mlflow" or caller.f_code.co_filename.endswith(_SERVERS)):
        if caller.f_code.co_filename.endswith(_SERVERS):
            return SparkCall() if in_worker else None
        variables |= caller.f_locals
        caller = caller.f_back
    if "result_type" in variables and "row_batch_args" in variables:
        unnamed = sum(column.ndim == 1 for column in variables["row_batch_args"])
        return SparkCall(variables["result_type"].typeName(), unnamed)
    return SparkCall() if variables and caller and _package(caller) == "pyspark" else None


def _package(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "").partition(".")[0]
