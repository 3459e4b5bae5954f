"""Keep out of the way of a process that uses MLflow for work of its own."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.utils.autologging_utils import disable_autologging


@contextmanager
def autologging_paused() -> Iterator[None]:
    """With `mlflow.autolog()` on, each of a run's many fits would become a run of the host's."""
    logger = logging.getLogger("mlflow")
    before = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with disable_autologging():
            yield
    finally:
        logger.setLevel(before)
