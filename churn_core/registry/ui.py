"""MLflow's own web app, over a database."""

import os
from importlib.util import find_spec
from typing import Any

from mlflow import server
from uvicorn.middleware.wsgi import WSGIMiddleware  # type: ignore[attr-defined]

from churn_core.config import home


def mlflow_app(uri: str) -> Any:
    """Return MLflow's web app for the store at `uri`, by setting the variables that `mlflow server` would set."""
    settings: Any = server
    os.environ[settings.BACKEND_STORE_URI_ENV_VAR] = uri
    os.environ[settings.ARTIFACT_ROOT_ENV_VAR] = (home() / "artifacts").as_uri()
    if not find_spec("mlflow.server.fastapi_app"):  # before MLflow 3.3
        return WSGIMiddleware(settings.app)
    from mlflow.server.fastapi_app import app

    return app
