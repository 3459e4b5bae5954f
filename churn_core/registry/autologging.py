"""Avoid interfering with a process that also uses MLflow for its own work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.utils.autologging_utils import disable_autologging


@contextmanager
def autologging_paused() -> Iterator[None]:
    """Pause MLflow's autologging, which would log each of dechurn's many fits as one of the caller's runs."""
    logger = logging.getLogger("mlflow")
    before = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with disable_autologging():
            yield
    finally:
        logger.setLevel(before)
