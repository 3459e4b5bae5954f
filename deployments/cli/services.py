"""What a command that runs a flow needs around it."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType

from churn_core.deployments.cli.importing import quick_imports
from churn_core.deployments.cli.terminal import working
from churn_core.deployments.running import flows_on
from churn_core.deployments.servers import prefect_server


@contextmanager
def running(flows: str = "train") -> Iterator[ModuleType]:
    """Yield a module of churn_core.flows, as `local_services` does, and show progress."""
    fork = sys.platform == "linux" and "prefect" not in sys.modules  # or else Prefect may have threads
    with ExitStack() as services:
        with quick_imports():
            server = services.enter_context(prefect_server(fork=fork))
            services.enter_context(working())  # after the fork, since progress bars have a thread
            module = services.enter_context(flows_on(server, flows))
        yield module
