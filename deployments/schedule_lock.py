"""Allow only one schedule for each model in a home."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from churn_core.config import home
from churn_core.errors import InputError
from churn_core.privacy import make_home


@contextmanager
def schedule_lock(model: str) -> Iterator[Path]:
    """Yield the schedule's folder, under a lock that the system frees when this process dies."""
    make_home()
    folder = home() / "schedules" / hashlib.sha256(model.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "schedule.lock").acquire(timeout=0.5)
    except Timeout:
        raise InputError(
            f'Another `dechurn schedule` is already retraining "{model}" in {home()}.',
            "Stop it first. Its runs read the config afresh, so only a new timing needs a restart.",
        ) from None
    with held:
        yield folder
