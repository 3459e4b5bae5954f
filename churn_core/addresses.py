"""Find the addresses of the Prefect and MLflow UIs.

The local UIs do not always run, so their last ports are stored in dechurn's home folder.
"""

import json
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from churn_core.config import home

HOST = "127.0.0.1"
Ui = Literal["prefect", "mlflow"]
USUAL_PORTS: dict[Ui, int] = {"prefect": 4200, "mlflow": 5000}
_FORMAT = 1


def _file(ui: Ui) -> Path:
    return home() / "ui" / f"{ui}-{_FORMAT}.json"


def remember_port(ui: Ui, port: int) -> None:
    _file(ui).parent.mkdir(exist_ok=True)
    _file(ui).write_text(json.dumps(port), encoding="utf-8")


def local_ui(ui: Ui) -> str:
    try:
        port = int(json.loads(_file(ui).read_bytes()))
    except (OSError, ValueError):
        port = USUAL_PORTS[ui]
    return f"http://{HOST}:{port}"


def public_url(address: str) -> str:
    """Return the address without credentials, a query string or a trailing slash."""
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
