"""Import the large libraries at less cost, in a process that is ours."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_NOT_NEEDED = ("polars",)  # MLflow imports it if it is installed, for a feature that we do not use


@contextmanager
def quick_imports() -> Iterator[None]:
    """Imports make millions of objects that never die, so keep the garbage collector from scanning them."""
    hidden = [name for name in _NOT_NEEDED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]
