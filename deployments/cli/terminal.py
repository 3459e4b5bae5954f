"""Results go to standard output; progress and errors go to standard error."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

from churn_core.deployments.messages import Lines, printable, reporting_to
from churn_core.errors import DechurnError
from churn_core.outcome import finite
from churn_core.progress import Listener
from churn_core.tables.downloads import downloading_once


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


@contextmanager
def working() -> Iterator[None]:
    """Show progress, keep what libraries print off standard output, and fetch each URL once."""
    with _stdout_to_stderr(), _display() as listener, reporting_to(listener), downloading_once():
        yield


@contextmanager
def _display() -> Iterator[Listener]:
    console = Console(stderr=True)
    if not console.is_terminal:
        yield Lines()
        return
    label = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True) as bars:
        yield _Bars(bars)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Redirect standard output to standard error.

    This is done on the file descriptors, so that it also covers C libraries and worker processes.
    """
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
