"""The commented config file that `dechurn init` writes."""

import json
import os
import re
from pathlib import Path

import pandas as pd

from churn_core.config import InitSettings, ScheduleSettings, TrainSettings, check_model_name
from churn_core.errors import InputError, listed
from churn_core.runtime.masking import without_credentials
from churn_core.runtime.names import match_columns
from churn_core.settings_file import RELATIVE_SQLITE
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import Table, read_batches
from churn_core.tables.schema import require_columns
from churn_core.tables.sources import QUERY_ON
from churn_core.tables.target import FEW_CLASSES

USUAL_TARGETS = ("label", "target", "class", "y", "outcome")
FIRST_ROWS, MOST_ROWS = 2_000, 1_000_000  # that are read to guess the settings
_TIME_NAME = re.compile(
    r"(?i)((event|snapshot|report(ing)?|observation|application|transaction|txn|order|record|as)[ _-]?)?"
    r"(date|time|datetime|timestamp|ts|dt|day|week|month|period|of([ _-]?date)?)|created([ _-]?(at|on|date|time))?"
)
_OTHER_DATE = re.compile(r"(?i)birth|born|dob|expir|due|matur")
# Written as active settings: the policy for routine retraining.
ACTIVE = {
    "operator": "auto",
    "chains": 40,
    "promote": "unless-worse",
    "cron": "0 3 * * *",
    "timezone": "UTC",
}
# Written as comments, with these values as examples.
EXAMPLES = {
    "id": "id",
    "group": "customer",
    "time": "date",
    "mature_after": "90d",
    "window": "180d",
    "add": ["new_column"],
    "drop": ["notes"],
    "eval": "holdout.csv",
    "learner": "ridge",
    "param": ["alpha=10"],
    "threshold": 0.15,
    "positive": "yes",
    "grades": [0.02, 0.05, 0.15, 0.3],
    "metric": "cost",
    "weight": "amount",
    "max_churn": 0.05,
    "segment": ["region"],
    "require_approval": True,
    "steps": 30,
    "seed": 0,
    "interval": "6h",
}


def write_config(settings: InitSettings, output: Path) -> tuple[str, str, str | None]:
    """Write the config file, and return the target, the model's name and the time column.

    The first two are guessed if they are not given. The time column is None unless it is obvious.
    """
    if output.exists():
        raise InputError(f"{output} exists already.", "Move it away, or choose another file with --output.")
    data, target, model = settings.data, settings.target, settings.model
    table = next(read_batches(data, settings, rows=FIRST_ROWS, verbatim=filter(None, [target])))
    require_columns(table.frame, [("--target", target)], table.name)
    columns = list(table.frame)
    target = target or _guessed_target(table)
    stem = table.name.removeprefix(QUERY_ON).split(".")[0]
    model = check_model_name(model or re.sub(r"[^\w-]+", "-", stem).strip("-") or "model")
    if "://" not in data and not Path(data).is_absolute():
        data = os.path.relpath(data, output.resolve().parent)
    elif relative := RELATIVE_SQLITE.match(data):
        data = relative[0] + os.path.relpath(data[relative.end() :], output.resolve().parent)
    source = {"data": data} | settings.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True)
    dates = [name for name, kind in table.schema.items() if kind == "date" and not match_columns([target], [name])]
    time = _rows_time(_dates_to_judge(table, dates, settings))
    examples = EXAMPLES | ({"time": time or dates[0]} if dates else {})

    fields = TrainSettings.model_fields | ScheduleSettings.model_fields
    lines = [
        "# Settings for dechurn, named like its flags. Paths are relative to this file.",
        "# `dechurn train --help` lists them all.",
        "# The table's columns: " + re.sub(r"[\x00-\x1f\x7f]", " ", listed(columns, 40)),
        "\nformat = 1",
    ]
    for name, value in (source | {"target": target, "model": model} | ACTIVE | examples).items():
        prefix = "# " if name in examples and not (name == "time" and time) else ""
        lines.append(f"\n# {fields[name].description}\n{prefix}{name} = {json.dumps(value, ensure_ascii=False)}")
    try:
        output.touch(0o666 if without_credentials(data) == data else 0o600)  # a URL's secrets are for its owner alone
        output.write_text("\n".join(lines) + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}.", "Choose another file with --output.") from error
    return target, model, time


def _guessed_target(table: Table) -> str:
    """Return a column with a usual name for a target, or else the last column if it has only a few values."""
    if usual := list(match_columns(USUAL_TARGETS, table.frame).values()):
        return usual[0]
    few = [name for name, kind in table.schema.items() if kind != "date" and table.frame[name].nunique() <= FEW_CLASSES]
    if (last := table.frame.columns[-1]) in few:
        return str(last)
    raise InputError(
        f"It is unclear which column of {table.name} is the label.",
        "Name it with --target." + (f" These have few enough values to be classes: {listed(few)}." if few else ""),
    )


def _dates_to_judge(first: Table, names: list[str], settings: InitSettings) -> pd.DataFrame:
    """Return the date columns, with more rows if one has a single value so far, as when the first month is large."""
    if len(first.frame) < FIRST_ROWS or all(first.frame[name].nunique() != 1 for name in names):
        return first.frame[names]
    more = next(read_batches(settings.data, settings, rows=MOST_ROWS, only=names))
    return more.frame[[name for name in names if more.schema[name] == "date"]]


def _rows_time(dates: pd.DataFrame) -> str | None:
    """Return the date column that gives the rows' time, or None if that is ambiguous.

    It must have no missing values, and either the rows are sorted by it or its name suggests an event time.
    """
    complete = [name for name in dates if dates[name].notna().all() and not _OTHER_DATE.search(name)]
    named = [name for name in complete if _TIME_NAME.fullmatch(name)]
    in_order = [
        name
        for name in complete
        if dates[name].nunique() > 1 and (dates[name].is_monotonic_increasing or dates[name].is_monotonic_decreasing)
    ]
    both = [name for name in named if name in in_order]
    return next((found[0] for found in (both, in_order, named) if len(found) == 1), None)
