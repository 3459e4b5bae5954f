"""Settings that Prefect and MLflow read when they are imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from churn_core.runtime.cores import usable_cores, visible_cores

DEFAULTS = {
    # No telemetry, and nothing fetched from the network.
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # No noise. Prefect still sends its logs to its server.
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PYTHONWARNINGS": "ignore:resource_tracker",  # for the helper that tidies up after killed workers
    # OpenMP's threads would spin for long while they wait, which makes a fit many times slower on a busy machine.
    # With no spinning at all, waking them takes as long as a small table's fit.
    "OMP_WAIT_POLICY": "PASSIVE",
    "GOMP_SPINCOUNT": "1000",
    # A project in the current directory is not the model's environment.
    "MLFLOW_UV_AUTO_DETECT": "false",
    # Ride out a blip, but report an outage in seconds and not in minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


def defaults() -> dict[str, str]:
    """Return the environment variables to set, leaving the user's own values in force, up to a CPU quota."""
    wanted = {name: value for name, value in DEFAULTS.items() if name not in os.environ}
    if "OMP_WAIT_POLICY" not in wanted:  # the count would override the user's policy
        wanted.pop("GOMP_SPINCOUNT", None)
    for name in ("no_proxy", "NO_PROXY"):  # the local servers must not be reached through a proxy
        hosts = (os.environ.get(name) or os.environ.get(name.swapcase(), "")).split(",")
        wanted[name] = ",".join(dict.fromkeys(filter(None, [*hosts, "127.0.0.1"])))
    if (cores := usable_cores()) < visible_cores():  # OpenMP, BLAS and Arrow read this, but know of no CPU quota
        wanted["OMP_NUM_THREADS"] = str(cores)
    return wanted


def set_defaults() -> None:
    """Set the default environment variables. Call this before importing Prefect or MLflow."""
    os.environ.update(defaults())


@contextmanager
def variables(**values: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)
