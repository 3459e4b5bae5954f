"""Find the user's Prefect server before Prefect is imported, and keep their settings away from our own."""

import os
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import chdir
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from churn_core.errors import InputError

USE_LOCAL = 'set PREFECT_API_URL="" in the environment to use a local one'
_DOTENV = Path(".env")
_TABLES = {Path("prefect.toml"): "", Path("pyproject.toml"): "tool.prefect."}


@dataclass(frozen=True)
class Setting:
    value: str
    source: str


def team_url() -> Setting | None:
    """Return the API URL that Prefect would use here, or None.

    As in Prefect, an empty URL overrides the sources of lower precedence.
    """
    found = next(_settings("api.url"), None) or _from_profile()
    return found if found and found.value else None


def ignore_project_files(folder: Path) -> None:
    """Make Prefect read its settings now, from a folder that holds none of the user's settings files.

    Settings for their server can break ours, and some, such as a storage block, cannot be unset by any variable.
    """
    if any(path.exists() for path in (_DOTENV, *_TABLES)):
        with chdir(folder):
            import_module("prefect.context")


def _settings(key: str) -> Iterator[Setting]:
    """Yield a setting's values in Prefect's order of precedence, from every source except the profile."""
    variable = f"PREFECT_{key.replace('.', '_').upper()}"
    yield from _variable(os.environ, variable, f"the environment variable {variable}")
    yield from _variable(_read(_DOTENV), variable, str(_DOTENV.absolute()))
    for path, table in _TABLES.items():
        if (value := _nested(_read(path), *f"{table}{key}".split("."))) is not None:
            yield Setting(str(value), str(path.absolute()))


def _variable(variables: Mapping[str, str | None], wanted: str, source: str) -> Iterator[Setting]:
    if (value := {name.upper(): value for name, value in variables.items()}.get(wanted)) is not None:
        yield Setting(value, source)


def _from_profile() -> Setting | None:
    path = _profiles_path()
    profiles = _read(path)
    name = os.environ.get("PREFECT_PROFILE") or profiles.get("active", "ephemeral")
    if name != "ephemeral" and _nested(profiles, "profiles", name) is None:
        print(f'Warning: there is no Prefect profile "{name}" in {path}, so a local server is used.', file=sys.stderr)
    url = _nested(profiles, "profiles", name, "PREFECT_API_URL")
    return Setting(str(url), f'the profile "{name}" in {path}') if url else None


def _profiles_path() -> Path:
    if chosen := next((found.value for found in _settings("profiles_path") if found.value), None):
        return Path(chosen)
    if folder := os.environ.get("PREFECT_HOME"):
        return Path(folder, "profiles.toml")
    usual, package = Path("~/.prefect/profiles.toml").expanduser(), find_spec("prefect")
    assert package and package.origin
    return usual if os.access(usual, os.F_OK) else Path(package.origin).with_name("settings") / "profiles.toml"


def _read(path: Path) -> Mapping[str, Any]:
    try:
        if path == _DOTENV:
            return dotenv_values(path)
        return tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path.absolute()}, which may name a Prefect server: {error}", f"Correct it, or {USE_LOCAL}."
        ) from error


def _nested(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table
