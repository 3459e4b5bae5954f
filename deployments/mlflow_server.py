"""Run MLflow's server on an inherited socket.

`mlflow server` is not used, since it would answer any web page that is served from localhost.
"""

import os
import sys
from typing import Any

from churn_core.deployments.local_server import serve


def make_app() -> Any:
    from churn_core.registry.ui import mlflow_app

    return mlflow_app(os.environ["MLFLOW_TRACKING_URI"])


if __name__ == "__main__":
    serve(make_app, int(sys.argv[1]))
