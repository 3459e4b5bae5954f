"""Output that commands and Python calls share: progress lines on standard error, and the path of a report."""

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

from churn_core.errors import InputError
from churn_core.progress import Listener, listening
from churn_core.runtime.masking import without_secrets

SECONDS_BETWEEN_LINES = 15
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Replace control characters, so that text from the user's data cannot send commands to the terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


class Lines(Listener):
    """Progress as plain lines, for a log file: one when a long stage starts, and then one at intervals."""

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
def reporting_to(listener: Listener) -> Iterator[None]:
    """Send progress to `listener`, with those library warnings that concern the user's model.

    Other warnings are for developers, and show only with DECHURN_DEBUG.
    """
    shown: set[type] = set()

    def warn(message: Any, category: type, *_: Any) -> None:
        if category.__name__ in ("ConvergenceWarning", "InconsistentVersionWarning") and category not in shown:
            shown.add(category)
            listener.say(f"Warning: {without_secrets(str(message)).splitlines()[0]}")

    with listening(listener), warnings.catch_warnings():
        if not os.environ.get("DECHURN_DEBUG"):
            warnings.showwarning = warn  # type: ignore[assignment]
        yield


def report_path(chosen: str | None) -> Path:
    """Return the report's path for a command that stores nothing. Call it before the work, to fail early."""
    if chosen is None:
        return Path(tempfile.mkdtemp(prefix="dechurn-report-"), "report.html")  # it shows rows, so it is private
    if Path(chosen).suffix not in (".html", ".htm") or not Path(chosen).parent.is_dir():
        raise InputError(f"Cannot write the report to {chosen}.", "Name an .html file in a folder that exists.")
    return Path(chosen)
