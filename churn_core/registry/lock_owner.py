"""Tell whether the process that wrote a lock or attempt record is still running."""

import fcntl
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel

from churn_core.config import home


class LockOwner(BaseModel):
    """A process, identified by a file that it keeps locked.

    Unlike a process id, a file lock cannot outlast a kill or a reboot.
    """

    id: str
    host: str
    folder: Path

    @property
    def _file(self) -> Path:
        return self.folder / f"{self.id}.alive"

    def is_alive(self) -> bool | None:
        """Return whether the process is running, or None if this machine cannot tell."""
        if self.host != socket.gethostname():
            return None
        try:
            with self._file.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            return None
        return False

    def forget(self) -> None:
        """Delete the owner's file. Call this once the store no longer needs it to tell whether the process runs."""
        with suppress(OSError):
            self._file.unlink()


@contextmanager
def this_process() -> Iterator[LockOwner]:
    me = LockOwner(id=uuid4().hex, host=socket.gethostname(), folder=home() / "locks")
    with me._file.open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield me
