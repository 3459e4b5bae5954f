"""Keep the libraries' thread pools to the usable cores, in a process that has loaded them already."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyarrow
from threadpoolctl import ThreadpoolController

from churn_core.runtime.cores import usable_cores, visible_cores


@contextmanager
def within_cores() -> Iterator[None]:
    """Shrink the pools of OpenMP, BLAS and Arrow, which know of no CPU quota, and restore them afterwards."""
    with ExitStack() as limits:
        if (cores := usable_cores()) < visible_cores():
            controller = ThreadpoolController()
            too_large = [pool["filepath"] for pool in controller.info() if pool["num_threads"] > cores]
            limits.enter_context(controller.select(filepath=too_large).limit(limits=cores))
            if (before := pyarrow.cpu_count()) > cores:
                pyarrow.set_cpu_count(cores)
                limits.callback(pyarrow.set_cpu_count, before)
        yield
