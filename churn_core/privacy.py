"""Keep dechurn's home folder, which holds models and rows, private from other users."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from churn_core.config import home
from churn_core.errors import InputError

_FOLDERS = ("artifacts", "benchmark", "cache", "demo", "locks", "openml", "prefect", "reports", "schedules", "ui")


def make_home() -> None:
    """Create the home folder, and remove access for other users. A home that is shared with a group stays shared.

    If the folder also holds other things, its own permissions are left alone and only dechurn's entries are restricted.
    """
    try:
        home().mkdir(0o700, parents=True, exist_ok=True)
        if home().stat().st_mode & 0o007:
            all_ours = all(path.name in _FOLDERS or path.name.startswith("mlflow") for path in home().iterdir())
            if all_ours and home().stat().st_uid == os.geteuid():
                _restrict_access(home())
                return
            for name in _FOLDERS:
                (home() / name).mkdir(0o700, exist_ok=True)
            for name in (*_FOLDERS, "mlflow.db"):
                _restrict_access(home() / name)
    except OSError as error:
        raise InputError(
            f"Cannot keep state in {home()}: {error.strerror}.", "Set DECHURN_HOME to a writable folder."
        ) from error


def _restrict_access(path: Path) -> None:
    with suppress(OSError):  # it may not exist yet, or be somebody else's
        if (found := path.stat()).st_mode & 0o007:
            for_a_team = found.st_mode & stat.S_ISGID or (found.st_mode & stat.S_IWGRP and found.st_gid != os.getegid())
            path.chmod(found.st_mode & (0o2770 if for_a_team else 0o700))
