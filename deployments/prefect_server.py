"""A Prefect server on an inherited socket, which stops when its parent does.

Prefect's own temporary server loses task runs at exit and outlives a killed parent.
"""

import asyncio
import gc
import os
import socket
import sys
import threading
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock


def migrate(home: Path) -> None:
    """Bring the database up to date, once for each Prefect version and one process at a time."""
    stamp, creating = home / "migrated-by", home / "creating"
    with FileLock(home / "migrate.lock"):
        if stamp.exists() and stamp.read_text() == version("prefect"):
            return
        if creating.exists():  # a kill left half a database, which holds no runs yet
            for path in home.glob("prefect.db*"):
                path.unlink()
        if not (home / "prefect.db").exists():
            creating.touch()

        from prefect.server.database import provide_database_interface

        async def upgrade() -> None:
            database = provide_database_interface()
            await database.create_db()
            await (await database.engine()).dispose()

        asyncio.run(upgrade())
        creating.unlink(missing_ok=True)
        stamp.write_text(version("prefect"))


def exit_with_parent() -> None:
    os.read(0, 1)  # returns when the parent closes the pipe, or dies
    os._exit(0)  # SQLite commits are atomic, so nothing needs a graceful stop


def main(descriptor: int) -> None:
    gc.set_threshold(200_000)  # as in the CLI
    threading.Thread(target=exit_with_parent, daemon=True).start()
    migrate(Path(os.environ["PREFECT_HOME"]))

    import uvicorn

    config = uvicorn.Config("prefect.server.api.server:create_app", factory=True, log_level="error")
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    main(int(sys.argv[1]))
