"""Prefect's Custom run: a described, validated parameter for each setting."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import Field

from churn_core.config import TrainSettings
from churn_core.masking import IN_THE_CLEAR
from churn_core.settings_file import PATH_SETTINGS

F = TypeVar("F", bound=Callable[..., Any])
_FIRST = ("force", "promote", "data", "query", "eval", "threshold", "flag_rate", "metric", "learner", "param")


def with_overrides(function: F) -> F:
    """Replace a function's `**` parameter with one keyword for each train setting.

    Each defaults to None. `model` is left out, since a deployment serves only its own model.
    """
    signature = inspect.signature(function)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    names = [name for name in dict.fromkeys([*_FIRST, *TrainSettings.model_fields]) if name != "model"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_optional(name))
        for name in names
        if name not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    function.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
    return function


def _optional(name: str) -> Any:
    field = TrainSettings.model_fields[name]
    kind: Any = Annotated[(field.annotation, *field.metadata)] if field.metadata else field.annotation
    if name not in ("param", *PATH_SETTINGS):
        return Annotated[kind | None, Field(description=field.description)]
    # Prefect stores a run's parameters before any code of ours runs, but it checks them against this schema first.
    secret = {"type": "string", "pattern": IN_THE_CLEAR}
    how = "as NAME=env:VARIABLE or NAME=block:NAME" if name == "param" else "in the config file"
    why = f"Prefect would store a secret here, so give it {how}."
    rule = {"type": "array", "contains": secret} if name == "param" else secret
    refused: dict[str, Any] = {"not": {"$comment": why, **rule}}  # Prefect's error quotes this rule, comment first
    return Annotated[kind | None, Field(description=f"{field.description} {why}", json_schema_extra=refused)]
