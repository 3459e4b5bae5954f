"""Work reports its progress here; whoever started it may listen."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """Ignores everything. The CLI's subclass draws progress bars."""

    def stage(self, label: str, total: int | None = None) -> None:
        """A new stage begins, with `total` units of work if that is known."""

    def advance(self, units: int) -> None:
        """Part of the current stage is done."""

    def say(self, message: str) -> None:
        """Something that should not wait for the verdict."""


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
