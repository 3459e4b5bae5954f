"""Find the secrets in settings, so that `runtime.masking` hides them wherever they turn up."""

import re
from collections.abc import Iterable

from churn_core.runtime.masking import (
    HARMLESS_NAME,
    LOGIN,
    MASK,
    NO_VALUE,
    QUERY,
    QUOTED,
    SECRET_NAME,
    is_a_name,
    is_secret,
    named_values,
    password_parts,
    remember,
    without_secrets,
)

LONG_ENOUGH_TO_SIGN = 12  # shorter values in a query, such as "parquet", are not remembered
_A_NAME = r"[\w-]*"
# A pattern for a JSON schema, which matches an obvious secret in NAME=VALUE, in a dict or in a URL.
IN_THE_CLEAR = (
    rf"""(?i)(^|__|['"])(?!({HARMLESS_NAME.pattern.replace(".*", _A_NAME)})['"]? *[=:])"""
    rf"""({SECRET_NAME.pattern.replace(".*", _A_NAME)})['"]? *[=:](?! *({NO_VALUE.pattern[4:]}) *($|[,}}]))"""
    r"|://[^/\s:]*:[^/\s]+@|[?&][\w-]*(sig|token|key|password|secret|credential)[\w-]*="
)


def masked_pair(pair: str) -> str:
    """Return NAME=VALUE with its secrets masked."""
    name, equals, value = pair.partition("=")
    return name + equals + (MASK if is_secret(name, value) else without_secrets(value))


def _remember_all(secrets: Iterable[str]) -> None:
    for secret in secrets:
        remember(secret)


def remember_url(url: str) -> str:
    """Register a URL's secrets, so that they are masked wherever they turn up, and return the URL."""
    for login in LOGIN.finditer(url):
        user = "" if is_a_name(login) else login["user"]
        for secret in filter(None, [user, *login.group("password", "token", "split")]):
            _remember_all([secret, *password_parts(secret)])
    whole = re.fullmatch(r"[\w+]+://[^?]*\?(.* .*)", url)
    if whole:
        _remember_all([whole[1]])
    for query in [whole[1]] if whole else [query for _, query in QUERY.findall(url)]:
        values = [query, *(field.partition("=")[2] for field in query.split("&"))]
        _remember_all(value for value in values if len(value) >= LONG_ENOUGH_TO_SIGN)
    return url


def remember_pair(pair: str) -> str:
    """Register the secrets in a hyper-parameter's NAME=VALUE for masking, and return the pair."""
    name, _, value = remember_url(pair).partition("=")
    for secret in [value.strip()] if is_secret(name, value) else [value[a:b] for a, b in named_values(value)]:
        inside = [text[1:-1] for text, colon in re.findall(rf"({QUOTED})(:?)", secret) if not colon]
        for each in inside or [secret]:
            remember(each)
            remember(repr(each)[1:-1])
    return pair


class Pair(str):
    """A NAME=VALUE string that keeps its real value, but masks secrets in its repr, as when a list is printed."""

    def __repr__(self) -> str:
        return repr(masked_pair(self))
