"""Keep LightGBM safe while several Python threads call it.

LightGBM has one thread count for the whole process, and each call sets it. A call sizes its buffers by that count, so
it writes past them if another thread raises the count meanwhile. OpenMP's limit does not prevent that, but LightGBM's
own limit does.
"""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_counting = threading.Lock()
_holders = 0
_earlier_limit = ctypes.c_int()


@contextmanager
def one_lightgbm_thread() -> Iterator[None]:
    """Limit every LightGBM call in this process to one thread, until the last such block ends."""
    global _holders
    if "lightgbm.basic" not in sys.modules:  # then no learner is LightGBM's
        yield
        return
    library = sys.modules["lightgbm.basic"]._LIB  # the limit is in its C API alone
    with _counting:
        if not _holders:
            library.LGBM_GetMaxThreads(ctypes.byref(_earlier_limit))
            library.LGBM_SetMaxThreads(1)
        _holders += 1
    try:
        yield
    finally:
        with _counting:
            _holders -= 1
            if not _holders:
                library.LGBM_SetMaxThreads(_earlier_limit)
