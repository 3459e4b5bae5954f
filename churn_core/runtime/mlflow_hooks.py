"""Have MLflow hand a request to our model as it came, and pass on why the model refuses one.

MLflow's own reading depends on the batch: it makes one row of lists of text, and text of numbers beside it. It also
matches names exactly, and cannot parse CSV for columns of the type `any`. Its other types would not do: they refuse
ordinary frames, and read the category NA as missing. It offers no hook, so these wrap its functions, and leave other
models to them. A model's requirements pin the MLflow that it was saved with.
"""

import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

_loaders: set[str] = set()
_wrapped: set[str] = set()  # another release's runtime wraps the same functions in turn, for its own models


def install(loader: str) -> None:
    """Wrap them for the models that name this `loader` module. MLflow has imported what it will use by now."""
    pyfunc, server = sys.modules.get("mlflow.pyfunc"), sys.modules.get("mlflow.pyfunc.scoring_server")
    _loaders.add(loader)
    _wrap(pyfunc, "_validate_prediction_input", _validate)
    _wrap(server, "parse_csv_input", _parse_csv)
    _wrap(server, "infer_and_parse_data", _parse_json)
    _wrap(server, "invocations", partial(_invoke, server))


def _wrap(module: Any, name: str, wrapper: Callable[..., Any]) -> None:
    if name not in _wrapped and (usual := getattr(module, name, None)):
        _wrapped.add(name)
        setattr(module, name, partial(wrapper, usual))


def _validate(usual: Any, data: Any, params: Any, inputs: Any, settings: Any, flavor: Any = None) -> Any:
    return usual(data, params, None if flavor in _loaders else inputs, settings, flavor)


def _is_ours(schema: Any) -> bool:
    """Tell our models by their signature, which is enough since a scoring server serves one model."""
    return schema is not None and all(column["type"] == "any" for column in schema.to_dict())


def _parse_csv(usual: Any, csv_input: Any, schema: Any = None) -> Any:
    return csv_input if _is_ours(schema) else usual(csv_input, schema)


def _parse_json(usual: Any, data: Any, schema: Any = None) -> Any:
    if not _is_ours(schema) or len(data) != 1:
        return usual(data, schema)
    ((form, rows),) = data.items()
    return SimpleNamespace(dataframe_split=rows) if form == "dataframe_split" else rows


def _invoke(server: Any, usual: Any, *request: Any, **named: Any) -> Any:
    """Pass on an InputError, where MLflow would answer that there was "an unexpected error"."""
    try:
        return usual(*request, **named)
    except server.MlflowException as error:
        if isinstance(refusal := error.__context__, ValueError) and hasattr(refusal, "remedy"):
            raise server.MlflowException.invalid_parameter_value(" ".join(refusal.args)) from None
        raise
