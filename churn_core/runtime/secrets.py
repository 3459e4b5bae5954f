"""A learner's secrets are given by reference, as env:NAME or block:NAME, and only the reference is stored."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from .errors import InputError
from .masking import REFERENCE, remember

block_readers: list[Callable[[str], str | None]] = []  # Prefect's, which the tasks add: the library cannot import it
in_use: dict[str, "Secret"] = {}  # by their values


class Secret(str):
    """The value, for the learner. It prints as its reference where a `repr` is shown."""

    reference: str

    def __new__(cls, value: str, reference: str) -> Self:
        secret = in_use[value] = super().__new__(cls, value)
        secret.reference = reference
        remember(value)
        return secret

    def __reduce__(self) -> tuple[Any, ...]:
        return Secret, (str(self), self.reference)

    def __repr__(self) -> str:
        return repr(self.reference)


@dataclass(frozen=True, repr=False)
class MissingSecret:
    """It fails only when it is used, since a model may need its secret to train and not to predict."""

    reference: str

    def fail(self, *_: object) -> NoReturn:
        block = " Or save it in Prefect as a Secret block of that name." * self.reference.startswith("block:")
        raise InputError(
            f"The learner refers to {self.reference}, which is not set here.",
            f"Set the environment variable {variable_of(self.reference)}.{block}",
        )

    __str__ = __add__ = __radd__ = __len__ = fail

    def __getattr__(self, name: str) -> NoReturn:
        if hasattr(str, name) and not name.startswith("_"):
            self.fail()
        raise AttributeError(name)

    def __repr__(self) -> str:
        return repr(self.reference)


def variable_of(reference: str) -> str:
    """Outside a Prefect run, a variable stands in for a block."""
    kind, _, name = reference.partition(":")
    return name if kind == "env" else "DECHURN_SECRET_" + name.upper().replace("-", "_")


def read_secret(reference: str) -> Secret | MissingSecret:
    """Look up a secret. Pickled learners name this function, so it must not move."""
    kind, _, name = reference.partition(":")
    from_blocks = (read(name) for read in block_readers if kind == "block")
    value = next(filter(None, from_blocks), None) or os.environ.get(variable_of(reference))
    return Secret(value, reference) if value else MissingSecret(reference)


def with_secrets_read(value: Any) -> Any:
    """Replace each reference, also inside a dict or a list, with its secret."""
    if type(value) is dict:
        return {key: with_secrets_read(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(with_secrets_read, value))
    return read_secret(value) if type(value) is str and re.fullmatch(REFERENCE, value) else value
