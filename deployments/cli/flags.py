"""Give a command one flag for each field of a settings class."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from churn_core.config import check_model_name
from churn_core.settings_file import load_settings

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
ModelName = Annotated[str, typer.Option("--model", callback=check_model_name, help="The model's name in the registry.")]
RequirePromotion = Annotated[bool, typer.Option("--require-promotion", help="Exit 3 unless a version is promoted.")]
_Config = Annotated[Path | None, typer.Option(help="A TOML file of settings, named like the flags. Flags win.")]


def with_settings(
    kind: type[BaseModel], *arguments: str, config: bool = True
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that gives a command one flag for each field of `kind`.

    The command's first parameter receives the validated settings. The fields named in `arguments` are positional.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        # A class's own settings come before the ones that it inherits.
        declared = (name for base in kind.__mro__ for name in inspect.get_annotations(base))
        names = sorted(
            dict.fromkeys(name for name in declared if name in kind.model_fields),
            key=lambda name: (name not in arguments, not kind.model_fields[name].is_required()),
        )

        @wraps(command)
        def run(config: Path | None = None, **given: Any) -> None:
            flags = {name: given.pop(name) for name in names}
            command(load_settings(kind, config, **flags), **given)

        keyword = inspect.Parameter.KEYWORD_ONLY
        annotations = {name: _flag(name, kind.model_fields[name], name in arguments) for name in names}
        parameters = [
            *(inspect.Parameter(n, keyword, default=None, annotation=a) for n, a in annotations.items()),
            *[inspect.Parameter("config", keyword, default=None, annotation=_Config)] * config,
            *(own.replace(kind=keyword) for own in list(inspect.signature(command).parameters.values())[1:]),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _flag(name: str, field: FieldInfo, positional: bool) -> Any:
    """Return the Typer annotation for one field.

    An unset flag is None, so that the config file or the default applies. Pydantic does the parsing.
    """
    hint = field.annotation
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    first = next(option for option in options if option is not NoneType)
    shown = field.default is not None and field.default is not False and field.default != []
    described = field.is_required() or str(field.description).endswith("]")
    text = f"{field.description} [{field.default}]" if shown and not described else field.description
    if positional:
        return Annotated[str | None, typer.Argument(metavar=name.upper(), help=text)]
    flag = "--" + name.replace("_", "-")
    if first is bool:
        both = f"{flag}/--no-{flag[2:]}" if NoneType in options else flag
        return Annotated[bool | None, typer.Option(both, help=text)]
    if get_origin(first) is list:
        return Annotated[list[str] | None, typer.Option(flag, metavar="TEXT", help=text)]
    choices = "|".join(get_args(first)) if get_origin(first) is Literal else None
    metavar = choices or ("N" if first is int else "X" if first is float else "TEXT")
    return Annotated[str | None, typer.Option(flag, metavar=metavar, help=text)]
