"""Choose rows by their time: a window of recent ones, and those whose labels are old enough to be known."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError
from churn_core.findings import note
from churn_core.tables.dataset import Dataset
from churn_core.tables.roles import parse_duration


def _span(dataset: Dataset, text: str, flag: str) -> Any:
    """Parse a length of time in the units of the time column."""
    if not dataset.time:
        raise InputError(
            f"{flag} needs to know the rows' times.", f"Name their column with --time, or clear it with {flag} ''."
        )
    if dataset.schema[dataset.time] == "date":
        return parse_duration(text, flag)
    if not (span := pd.to_numeric(text, errors="coerce")) > 0:
        raise InputError(
            f'"{dataset.time}" holds numbers, and {flag} is "{text}".', "Give a positive number in its units."
        )
    return span


def in_window(dataset: Dataset, window: str) -> Dataset:
    span = _span(dataset, window, "--window")
    times = dataset.frame[dataset.time]
    recent = np.flatnonzero(times > times.max() - span)
    return dataset.rows(recent).with_notes(note("window", kept=len(recent), rows=len(dataset)))


def is_no_delay(mature_after: str | None) -> bool:
    return not mature_after or bool(re.fullmatch(r"0+ ?[a-z]*", mature_after.strip().lower()))


def label_delay(dataset: Dataset, mature_after: str | None) -> Any:
    """Return how long a label takes to be known, in the units of the time column, or None if there is no delay."""
    if not mature_after or is_no_delay(mature_after):
        return None
    if re.fullmatch(r"[\d.]+ ?m", mature_after.strip().lower()):
        raise InputError(
            f'--mature-after is "{mature_after}", which may mean months or minutes.',
            "Write months in days, such as 90d, and minutes as 90min.",
        )
    return _span(dataset, mature_after, "--mature-after")


def matured(dataset: Dataset, mature_after: str | None) -> Dataset:
    """Return the dataset without the rows whose labels are not known yet."""
    if (delay := label_delay(dataset, mature_after)) is None:
        return dataset
    times = dataset.frame[dataset.time]
    young = (times > (until := times.max() - delay)).to_numpy()
    if young.all():
        raise InputError(
            f"No row of {dataset.name} is older than --mature-after {mature_after}, counted from its newest "
            f'"{dataset.time}".',
            "Add older rows. If the table holds only rows whose labels are final, pass --mature-after 0.",
        )
    figures = {"time": dataset.time, "until": spelled(until), "mature_after": mature_after}
    left_out = note("immature-rows", left_out=young.sum(), rows=len(dataset), **figures)
    return replace(dataset.rows(np.flatnonzero(~young)), mature_until=until).with_notes(left_out)


def up_to(dataset: Dataset, limit: str, flag: str) -> np.ndarray:
    """Return a mask of the rows no newer than `limit`. A date includes the whole of its day or month."""
    times, is_date = dataset.frame[dataset.time], dataset.schema[str(dataset.time)] == "date"
    if pd.isna(last := end_of(limit) if is_date else pd.to_numeric(limit, errors="coerce")):
        raise InputError(
            f'{flag} was "{limit}", and "{dataset.time}" holds {"dates" if is_date else "numbers"}.',
            f"Choose another --time, or adopt the model again with {flag} in that column's terms.",
        )
    return ~(times > last).to_numpy()


def end_of(text: str) -> pd.Timestamp | None:
    """Return the last moment of an ISO date, month or year, or an ISO time in UTC. Return None for other text."""
    if pd.isna(moment := pd.to_datetime(text := text.strip(), format="ISO8601", errors="coerce", utc=True)):
        return None
    if re.fullmatch(r"\d{4}(-\d\d?){0,2}|\d{8}", text):
        return pd.Period(text).end_time
    return moment.tz_localize(None)


def spelled(time: Any) -> str:
    return str(time).removesuffix(" 00:00:00") if isinstance(time, pd.Timestamp) else f"{time:.15g}"
