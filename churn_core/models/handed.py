"""Estimators that a caller hands over as objects. Settings go to Prefect's server, so they hold only a name for one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from churn_core.errors import InputError, told
from churn_core.models.storage import pickle_portably

HANDED: dict[str, bytes] = {}  # pickled, so that nothing changes the caller's own


@contextmanager
def handed(estimator: Any) -> Iterator[str]:
    """Its name for the length of this block. Another setting, or other code of the user's in it, gives another name."""
    try:
        pickled = pickle_portably(estimator)[0]
    except Exception as error:
        raise InputError(
            f"Cannot store your {type(estimator).__name__}: {told(error)}.",
            "Take out of it what cannot be pickled, such as an open file or connection.",
        ) from error
    HANDED[name := f"your {type(estimator).__name__} #{hashlib.sha256(pickled).hexdigest()[:10]}"] = pickled
    try:
        yield name
    finally:
        HANDED.pop(name, None)
