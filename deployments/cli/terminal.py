"""Results go to standard output; progress and errors go to standard error."""

import json
import os
import re
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from uuid import uuid4

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from churn_core.errors import DechurnError, InputError, without_secrets
from churn_core.outcome import finite
from churn_core.progress import Listener, listening
from churn_core.tables.downloads import downloading_once

SECONDS_BETWEEN_LINES = 15
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text must not carry terminal commands."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def show(text: str, data: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(finite(data), allow_nan=False) if as_json else printable(text))


def show_error(error: DechurnError) -> None:
    print(printable(f"Error: {error}"), file=sys.stderr)


class _Bars(Listener):
    def __init__(self, bars: Progress) -> None:
        self.bars = bars
        self.task = bars.add_task("Starting", total=None)

    def stage(self, label: str, total: int | None = None) -> None:
        self.bars.remove_task(self.task)
        self.task = self.bars.add_task(printable(label), total=total)

    def advance(self, units: int) -> None:
        if self.task in self.bars.task_ids:
            self.bars.advance(self.task, units)

    def say(self, message: str) -> None:
        self.bars.console.print(printable(message), markup=False, highlight=False)


class _Lines(Listener):
    """For a log file: a line when a long stage starts, and then now and again."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.stage("")

    def stage(self, label: str, total: int | None = None) -> None:
        self.label, self.total, self.done = label, total, 0
        self.started = self.shown = time.monotonic()
        if total:
            self.say(f"{label} ...")

    def advance(self, units: int) -> None:
        with self.lock:
            self.done += units
            now = time.monotonic()
            if self.total and self.done and now - self.shown > SECONDS_BETWEEN_LINES:
                self.shown = now
                left = timedelta(seconds=round((now - self.started) * (self.total / self.done - 1)))
                self.say(f"{self.label}: {self.done / self.total:.0%}, {left} remaining")

    def say(self, message: str) -> None:
        print(printable(message), file=sys.stderr)


@contextmanager
def working() -> Iterator[None]:
    """Show progress, keep what libraries print off standard output, and fetch each URL once."""
    with (
        _stdout_to_stderr(),
        _display() as listener,
        listening(listener),
        warnings.catch_warnings(),
        downloading_once(),
    ):
        said: set[type] = set()

        def warn(message: Any, category: type, *_: Any) -> None:
            # Of libraries' warnings, only these concern the user's model; the rest is for developers.
            if category.__name__ in ("ConvergenceWarning", "InconsistentVersionWarning") and category not in said:
                said.add(category)
                listener.say(f"Warning: {without_secrets(str(message)).splitlines()[0]}")

        if not os.environ.get("DECHURN_DEBUG"):
            warnings.showwarning = warn  # type: ignore[assignment]
        yield


@contextmanager
def _display() -> Iterator[Listener]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _Lines()
        return
    label = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True) as bars:
        yield _Bars(bars)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """At the level of file descriptors, which also covers C libraries and worker processes."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def report_path(chosen: str | None) -> Path:
    """Where a command that stores nothing puts its report. Call it before the work, to fail early."""
    if chosen is None:
        return Path(tempfile.gettempdir(), f"dechurn-report-{uuid4().hex[:12]}.html")
    if Path(chosen).suffix not in (".html", ".htm") or not Path(chosen).parent.is_dir():
        raise InputError(f"Cannot write the report to {chosen}.", "Name an .html file in a folder that exists.")
    return Path(chosen)
