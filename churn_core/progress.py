"""Report the progress of long work to an optional listener."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """A listener that ignores all progress. The CLI's subclass draws progress bars."""

    def stage(self, label: str, total: int | None = None) -> None:
        """Begin a new stage, with `total` units of work if that is known."""

    def advance(self, units: int) -> None:
        """Record that `units` more of the current stage are done."""

    def say(self, message: str) -> None:
        """Show a message now, without waiting for the run's verdict."""


_listener: ContextVar[Listener] = ContextVar("listener")


def progress() -> Listener:
    return _listener.get(Listener())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
