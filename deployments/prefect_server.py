"""A Prefect server on an inherited socket, which stops when its parent does.

Prefect's own temporary server loses task runs at exit and outlives a killed parent.
"""

import asyncio
import os
import sqlite3
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from churn_core.deployments.local_server import serve

_SQLITE_BYTES = 4_000_000
_USED_BY_RUNS = ("/flows", "/flow_runs", "/task_runs", "/logs", "/artifacts", "/events", "/admin", "/csrf-token")


def migrate(home: Path) -> None:
    """Bring the database up to date, once for each Prefect version and one process at a time."""
    from filelock import FileLock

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


def make_app() -> Any:
    migrate(Path(os.environ["PREFECT_HOME"]))

    # Prefect lets each connection cache 80 MB of its database, so a server that stays up would grow with each run.
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA soft_heap_limit = {_SQLITE_BYTES}")  # for the whole process

    from prefect.server.api import server

    # FastAPI prepares a router when a request first has to be compared with it, so a run's own go first.
    routers: Any = tuple(sorted(server.API_ROUTERS, key=lambda router: router.prefix not in _USED_BY_RUNS))
    server.API_ROUTERS = routers
    return server.create_app()


if __name__ == "__main__":
    serve(make_app, int(sys.argv[1]))
