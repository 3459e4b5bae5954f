"""Build settings from flags and a TOML file, with errors that name the flag."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from churn_core.config import BacktestSettings, ScheduleSettings, TrainSettings
from churn_core.errors import InputError
from churn_core.tables.schemes import is_database

S = TypeVar("S", bound=BaseModel)
PATH_SETTINGS = ("data", "eval", "anchor_scores", "must_not_flip", "labels", "trained_on")
RELATIVE_SQLITE = re.compile(r"sqlite(\+\w+)?:///(?!/|file:)")
# Each query, and the tables that it may be for.
_QUERIES = {
    "query": ("data", "file", "old", "new", "labels", "trained_on"),
    "eval_query": ("eval",),
    "new_query": ("new",),
    "labels_query": ("labels",),
}


def load_settings(kind: type[S], config: str | Path | None = None, **flags: Any) -> S:
    """Build settings from a TOML file and from flags, which take precedence. Paths in the file are relative to it."""
    values = read_config(config, kind) if config else {}
    if flags.get("threshold") is not None or flags.get("flag_rate") is not None:  # either flag replaces both
        values = {name: value for name, value in values.items() if name not in ("threshold", "flag_rate")}
    flags = {name: value for name, value in flags.items() if value is not None}
    if flags.get("data") and values.get("eval_query"):  # that query is for the config file's database
        values = {"eval": values.get("data")} | values
    settings = _validated(kind, values | flags)
    for query, tables in _QUERIES.items():
        # A config's query does not concern a file that is given in place of its database.
        meant = query in flags or flags.keys().isdisjoint(tables)
        given = [getattr(settings, table) for table in tables if getattr(settings, table, None)]
        if meant and getattr(settings, query, None) and not any(map(is_database, given)) and (given or query in flags):
            raise InputError(
                f"--{query.replace('_', '-')} is set, but its table is not a database.",
                "Give a SQLAlchemy URL in place of the file, such as postgresql://HOST/DB or sqlite:///loans.db.",
            )
    return settings


def _validated(kind: type[S], values: dict[str, Any]) -> S:
    try:
        return kind(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise cause from None
        name = str(problem["loc"][0])
        flag = name.upper() if name in ("data", "source", "old", "new") else "--" + name.replace("_", "-")
        if problem["type"] == "extra_forbidden":
            known = ", ".join(sorted(kind.model_fields))
            raise InputError(f'There is no setting "{name}".', f"The settings are: {known}.") from None
        meaning = kind.model_fields[name].description
        if problem["type"] == "missing":
            raise InputError(f"{flag} is missing.", f"Pass it, or set it in --config. {meaning}") from None
        message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
        found = "malformed" if name == "param" else repr(values[name])  # a secret that lacks its name would show
        raise InputError(f"{flag} is {found}: {message}.", f"Change it. {meaning}") from None


def read_config(config: str | Path, kind: type[BaseModel]) -> dict[str, Any]:
    """Return the values that a TOML file gives for this kind of settings, before they are validated."""
    path = Path(config)
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}", "Give --config a TOML file in UTF-8.") from error
    if written.pop("format", 1) != 1:
        raise InputError(f"{path} is in a format that this release does not know.", "Upgrade dechurn.")
    values = {key.replace("-", "_"): value for key, value in written.items()}
    for name, value in values.items():
        many = name in kind.model_fields and kind.model_fields[name].annotation == list[str]
        values[name] = [value] if many and isinstance(value, str) else beside(path, name, value)
    # One file serves every command; each takes the settings that apply to it.
    others = {
        name for each in (TrainSettings, ScheduleSettings, BacktestSettings) for name in each.model_fields
    } - kind.model_fields.keys()
    return {name: value for name, value in values.items() if name not in others}


def beside(config: str | Path, name: str, value: Any) -> Any:
    """Return a setting's value, with a relative path in it resolved against the config file's folder."""
    if name not in PATH_SETTINGS or not isinstance(value, str):
        return value
    folder = Path(config).resolve().parent
    if relative := RELATIVE_SQLITE.match(value):
        return f"{relative[0]}{folder}/{value[relative.end() :]}"
    return value if "://" in value else str(folder / Path(value).expanduser())


def frame_file(setting: str) -> str:
    """Return the name of the temporary file that holds a DataFrame which was given for this setting."""
    return "the DataFrame" if setting in ("data", "file") else f"the {setting} DataFrame"


def loggable_settings(settings: BaseModel, *without: str) -> dict[str, Any]:
    """Return the settings that are not None, for logging.

    A DataFrame's temporary file is gone by the time anyone reads them, so it is recorded without a path.
    """
    given = settings.model_dump(exclude_none=True, exclude=set(without))
    return given | {name: frame_file(name) for name in given if str(given[name]).endswith(f"/{frame_file(name)}")}
