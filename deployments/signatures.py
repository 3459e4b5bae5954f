"""Show a settings class's fields as a function's own keywords, in `help` and in a notebook."""

import inspect
from collections.abc import Callable
from textwrap import fill
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel

from churn_core.settings_file import PATH_SETTINGS

F = TypeVar("F", bound=Callable[..., Any])
_CONFIG = "A TOML file of these settings. A keyword wins over it."
_OF_ANY_TYPE = (
    "learner",
    "positive",
    "trained_until",
    "mature_after",
    "grades",
)  # Python takes more here than a flag does


class _Written(str):
    """An annotation that prints without quotes."""

    __repr__ = str.__str__


def keyword_types(settings: type[BaseModel], positional: str) -> dict[str, str]:
    """Give each keyword the type that a Python caller may pass. None stands for one that is not given."""
    types = {name: _type_of(field.annotation) for name, field in settings.model_fields.items() if name != positional}
    types |= {name: "Table" for name in types if name in PATH_SETTINGS}
    types = {name: "Any" if name in _OF_ANY_TYPE else f"{kind} | None" for name, kind in types.items()}
    return types | {"config": "str | PathLike[str] | None"}


def _type_of(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return "Literal[{}]".format(", ".join(f'"{choice}"' for choice in arguments))
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(_type_of(each) for each in arguments if each is not NoneType))
    if origin is Annotated:
        return _type_of(arguments[0])
    return "Repeatable" if origin in (list, tuple, dict) else annotation.__name__


def with_keywords_of(settings: type[BaseModel], positional: str) -> Callable[[F], F]:
    """Put the fields in the signature in place of `**settings`, and in the docstring as "Other Parameters"."""

    def decorate(function: Any) -> Any:
        signature, types = inspect.signature(function), keyword_types(settings, positional)
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_Written(kind))
            for name, kind in types.items()
        ]
        function.__signature__ = signature.replace(parameters=[*list(signature.parameters.values())[:-1], *keywords])
        entries = "".join(f"{name} : {kind}\n{_described(settings, name)}\n" for name, kind in types.items())
        section = f"Other Parameters\n----------------\n{entries}\nRaises\n"
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("Raises\n", section, 1)
        return function

    return decorate


def _described(settings: type[BaseModel], name: str) -> str:
    field = settings.model_fields.get(name)
    text = _CONFIG if field is None else str(field.description)
    if field and not field.is_required() and field.default not in (None, False, [], ()) and not text.endswith("]"):
        text += f" [{field.default}]"
    return fill(text, 100, initial_indent=" " * 4, subsequent_indent=" " * 4)
