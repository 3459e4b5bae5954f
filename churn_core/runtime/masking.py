"""Keep secrets out of what is shown or logged.

A secret is known by its place: in a URL, or after a name such as api_key. Those in the settings are also remembered,
since a library may quote one anywhere.
"""

import re
from collections.abc import Iterator

MASK = "***"
SHORTEST = 4  # a shorter value would be found in any text

REFERENCE = r"(env|block):[\w-]+"  # says where a secret is, and is none itself
SECRET_NAME = re.compile(
    r".*(pass(word|wd|phrase)|credentials?|(api|access|secret)_?key|secrets?)(_(id|value|\d+))?"
    r"|(.*_)?(pass|pwd|auth|authorization|bearer|cookie|key|(api|access|auth)?token)(_(value|\d+))?"
)
HARMLESS_NAME = re.compile(
    r"(.*_)?((sort|group|join|primary|foreign|partition|cache|hash|id|label|target|column|feature|random|by)_key"
    r"|(pad|unk|oov|bos|eos|sep|cls|mask|start|end|stop|min|max|per)_token|(one|two|single|multi|first|second)_pass)"
)
QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_NAME = re.compile(r"""(?<![\w-])([\w-]{3,80})(?: ?= ?|\\?['"]: ?)|\(['"]([\w-]{3,80})['"], ?""")
_VALUE = re.compile(rf"""b?(?:{QUOTED})|[(\[{{].*|\S+?(?=['",;)\]}}]*(?:\s|$))""")
NO_VALUE = re.compile(rf"""(?i)|none|null|true|false|''|""|\*\*\*|-?[\d.]{{1,3}}|['"]?{REFERENCE}['"]?\.?""")
# A password runs to the last @, whatever it holds. With no password, the user name is a token.
LOGIN = re.compile(
    r"(?<=://)(?P<user>[^\s/?#:]*):(?!:\w+://)(?P<password>\S*|(?![\d*])[^@\n]*)@"
    r"|(?<=://)(?P<token>[^\s/?#:]+)@"
    r"|(?:(?<=http://)|(?<=https://))(?P<split>[\w+=-]+[/#][\w+=/#-]*)@(?=[\w-]+[.:])"
)
QUERY = re.compile(r"""(://[^\s?]*?(?:\?|#(?=\w+=)))(\S*[^\s'",.:;)\]}])""")

remembered: set[str] = set()


def without_secrets(text: str) -> str:
    """Mask each URL's credentials and query, each value with a secret's name, and every remembered secret."""
    # A library that splits a password at its / or @ quotes a part of it as the host or the port.
    parts = {part for login in LOGIN.finditer(text) for part in password_parts(login["password"] or "")}
    text = without_credentials(text)
    for start, end in reversed(list(named_values(text))):
        text = text[:start] + MASK + text[end:]
    for secret in sorted(remembered | parts, key=len, reverse=True):
        if len(secret) >= SHORTEST and secret in text:
            text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
    return text


def without_credentials(text: str) -> str:
    """Mask the credentials and the query of each URL, and nothing else."""
    for spaced in [secret for secret in remembered if " " in secret]:  # in a sentence, a space ends a URL
        text = text.replace(f"?{spaced}", f"?{MASK}")
    return QUERY.sub(rf"\1{MASK}", LOGIN.sub(_masked_login, text))


def remember(secret: str) -> None:
    """Mask a secret from now on, wherever it turns up."""
    remembered.update([secret, secret.removeprefix("Bearer ")])


def is_secret(name: str, value: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name.strip().rpartition("__")[2]).lower()
    named = SECRET_NAME.fullmatch(words) and not HARMLESS_NAME.fullmatch(words)
    return bool(named and not NO_VALUE.fullmatch(value.strip()))


def named_values(text: str) -> Iterator[tuple[int, int]]:
    """Find the secrets in `api_key=…`, `{"api_key": …}` and `("api_key", …)`."""
    end = 0
    for name in _NAME.finditer(text):
        value = _VALUE.match(text, name.end()) if name.start() >= end and is_secret(name[1] or name[2], "?") else None
        if value and not NO_VALUE.fullmatch(value[0]):
            end = value.end()
            yield value.span()


def password_parts(password: str) -> list[str]:
    parts = re.split("[/?#@:]", password)
    return parts if len(parts) > 1 and not parts[0].isdecimal() else []


def is_a_name(login: re.Match[str]) -> bool:
    """Some services take their token as the user name, beside a password that says nothing."""
    plain = re.fullmatch("[a-z_.-]{0,16}", login["user"] or "")
    return bool(plain and not re.fullmatch(".?|x-oauth-basic|api_token", login["password"] or ""))


def _masked_login(login: re.Match[str]) -> str:
    if login["password"] is None:
        return f"{MASK}@"
    user = login["user"] if is_a_name(login) else MASK
    in_query = re.match(r"(\d+(/.*)?|.*@.*)\?", login["password"])  # that @ may be a query's, with more of it to come
    return f"{user}:{MASK}" + ("?" if in_query else "@")
