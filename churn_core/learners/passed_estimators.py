"""Estimators that a caller hands over as objects. Settings go to Prefect's server, so they hold only a name for one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from churn_core.errors import InputError, told
from churn_core.learners.pickling import Recorder, pickle_portably

PASSED_ESTIMATORS: dict[str, bytes] = {}  # pickled, so that nothing changes the caller's own
_WHERE_DEFINED = {"__file__", "__firstlineno__"}


class _Content(Recorder):
    """Writes the same bytes for the same settings and code, in any process. They are for hashing, and cannot be loaded.

    A pickle also has a random id for each of the user's classes, the place of their code, and which strings are shared.
    """

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is str:
            return obj.encode(errors="backslashreplace")
        if type(obj) in (set, frozenset):
            return sorted(obj, key=repr)
        if type(obj) is dict and not _WHERE_DEFINED.isdisjoint(obj):
            return [item for item in obj.items() if item[0] not in _WHERE_DEFINED]
        return None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            return tuple, ([obj.co_code.hex(), list(obj.co_consts), list(obj.co_names)],)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented and len(reduced) > 2:  # with its members as state
            return reduced[0], (obj.__qualname__, list(obj.__bases__)), *reduced[2:]
        return reduced


def content_digest(estimator: Any) -> str:
    """Another setting, or other code of the user's in it, gives another digest."""
    return hashlib.sha256(pickle_portably(estimator, _Content)[0]).hexdigest()[:10]


@contextmanager
def registered_for_call(estimator: Any) -> Iterator[str]:
    """Give an estimator a name for the length of a call. The name holds its `content_digest`."""
    try:
        pickled, content = pickle_portably(estimator)[0], content_digest(estimator)
    except Exception as error:
        raise InputError(
            f"Cannot store your {type(estimator).__name__}: {told(error)}.",
            "Take out of it what cannot be pickled, such as an open file or connection.",
        ) from error
    PASSED_ESTIMATORS[name := f"your {type(estimator).__name__} #{content}"] = pickled
    try:
        yield name
    finally:
        PASSED_ESTIMATORS.pop(name, None)
