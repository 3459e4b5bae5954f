"""Prefect's Custom run: a described, validated parameter for each setting, and notes on what a run overrides."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import Field

from churn_core.config import TrainSettings
from churn_core.findings import Finding, note
from churn_core.masking import IN_THE_CLEAR
from churn_core.runtime.masking import without_secrets
from churn_core.settings_file import PATH_SETTINGS, read_config

F = TypeVar("F", bound=Callable[..., Any])
_FIRST = ("force", "promote", "data", "query", "eval", "threshold", "flag_rate", "metric", "learner", "param")
# The settings that a run takes from the champion, and from the latest run, where nothing else sets them.
_FROM_CHAMPION = {"target", "id", "group", "time", "weight", "holdout", "refit", "learner", "param"}
_ACCUMULATING = {"add", "drop", "rename"}  # their effect lasts, whatever the file says
_FROM_CHAMPION |= {"threshold", "flag_rate", "positive", "metric", "grades", *_ACCUMULATING}
_FROM_LATEST_RUN = {"mature_after", "require_approval"}
_CUTOFF = {"threshold", "flag_rate"}  # either replaces both


def about_overrides(config: str, settings: TrainSettings, given: Mapping[str, Any]) -> list[Finding]:
    """Return notes on the settings in which a run differs from its config file, and on which of them will last."""
    written, values = read_config(config, TrainSettings), settings.model_dump(mode="json")
    names = [name for name, value in given.items() if value is not None and value != written.get(name)]
    if not names:
        return []
    in_file = {*written, *(_CUTOFF if _CUTOFF & written.keys() else ())}
    lasting = [name for name in names if name not in in_file or name in _ACCUMULATING]
    notes = [note("overrides", settings={name: without_secrets(str(values[name])) for name in names})]
    for code, group in (("overrides-inherited", _FROM_CHAMPION), ("overrides-kept", _FROM_LATEST_RUN)):
        notes += [note(code, settings=kept)] if (kept := [name for name in lasting if name in group]) else []
    if undone := [name for name in names if name not in lasting and name in _FROM_CHAMPION | _FROM_LATEST_RUN]:
        notes.append(note("overrides-undone", settings=undone))
    return notes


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
