"""Give an estimator the secrets that its hyper-parameters refer to, and refuse any that it holds in the clear."""

from collections.abc import Iterable, Iterator
from typing import Any

from churn_core.errors import InputError, in_shell, listed
from churn_core.masking import masked_pair, remember_pair
from churn_core.runtime.secrets import MissingSecret, Secret, with_secrets_read

SHORTEST_KEY = 8  # within an estimator, a shorter "key" or "token" is more likely a column's name, or a word


def refuse_secret_pairs(pairs: Iterable[str]) -> None:
    """Refuse a --param that holds a secret in the clear."""
    if names := [pair.partition("=")[0].strip() for pair in pairs if masked_pair(pair) != pair]:
        raise _in_the_clear(names, f"pass --param {in_shell(f'{names[0]}=env:VARIABLE')}")


def read_secrets_into(estimator: Any) -> bool:
    """Replace an estimator's references with their secrets, and say whether it has any."""
    settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
    leaves = {name: list(_leaves(name, with_secrets_read(value))) for name, value in settings.items()}
    if clear := [name for name, some in leaves.items() if any(_is_clear(*leaf) for leaf in some)]:
        raise _in_the_clear(clear, 'set that hyper-parameter to "env:VARIABLE"')
    names = [name for name, some in leaves.items() if any(isinstance(v, Secret | MissingSecret) for _, v in some)]
    for missing in (value for name in names for _, value in leaves[name] if isinstance(value, MissingSecret)):
        missing.fail()
    if names:
        estimator.set_params(**{name: with_secrets_read(settings[name]) for name in names})
    return bool(names)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if type(value) in (dict, list, tuple):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _leaves(str(key), item)
    elif isinstance(value, str | MissingSecret):
        yield name, value


def _is_clear(name: str, value: Any) -> bool:
    if type(value) is not str or (name.rpartition("__")[2] in ("key", "token") and len(value) < SHORTEST_KEY):
        return False
    return masked_pair(pair := remember_pair(f"{name}={value}")) != pair


def _in_the_clear(names: list[str], how: str) -> InputError:
    return InputError(
        f"{listed(names)} holds a secret, which anyone who can download the model could read.",
        f"Put it in an environment variable, and {how}. For a Secret block of Prefect's, write block:NAME.",
    )
