"""Make one write to a real store fail. Writes are found where they happen, so none needs listing."""

import re
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from unittest.mock import patch

from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from sqlalchemy import Engine, event
from sqlalchemy.exc import OperationalError

# Whether the chosen write happens, and what fails after it. After "outage" the store is as a kill leaves it.
MODES = {
    "blip": (False, ()),
    "lost reply": (True, ()),
    "full disk": (False, ("write",)),
    "outage": (True, ("write", "read")),
}
WRITE = re.compile(r"\s*(INSERT) INTO (\w+)|\s*(UPDATE) (\w+)|\s*(DELETE) FROM (\w+)")


@dataclass
class Fault:
    at: int | str | None = None  # the number of the write, from 0, or its name
    mode: str = "blip"
    writes: list = field(default_factory=list)
    struck: str | None = None
    active: bool = True

    @contextmanager
    def paused(self):
        self.active = False
        yield
        self.active = True

    def refuses(self, access):
        return self.active and self.struck and access in MODES[self.mode][1]

    def write(self, name, do, error):
        if not self.active:
            return False
        if self.refuses("write"):
            raise error
        self.writes.append(name)
        if self.struck or self.at not in (len(self.writes) - 1, name):
            return False
        self.struck = name
        if MODES[self.mode][0]:
            do()
        raise error


@contextmanager
def breaking(fault):
    def failure():
        return OperationalError("", None, OSError(f"injected {fault.mode}"))

    def execute(connection, cursor, statement, *_):
        if fault.refuses("read"):
            raise failure()
        if fault.active and (found := WRITE.match(statement)):
            connection.info.setdefault("written", " ".join(filter(None, found.groups())))

    def commit(connection):
        if fault.active and (name := connection.info.pop("written", None)):
            try:
                fault.write(name, connection.connection.commit, failure())
            except OperationalError:
                connection.connection.rollback()
                raise

    def of_files(name):
        original = getattr(LocalArtifactRepository, name)

        def method(*arguments, **options):
            def do():
                return original(*arguments, **options)

            return fault.write(name, do, OSError(28, "No space left on device")) or do()

        return patch.object(LocalArtifactRepository, name, method)

    listeners = {"before_cursor_execute": execute, "commit": commit, "rollback": lambda c: c.info.pop("written", None)}
    with ExitStack() as stack:
        for name, listener in listeners.items():
            event.listen(Engine, name, listener)
            stack.callback(event.remove, Engine, name, listener)
        for name in ("log_artifact", "log_artifacts", "delete_artifacts"):
            stack.enter_context(of_files(name))
        yield fault
