"""Where a browser finds the UIs. Those over the home run only at times, so their last addresses are kept there."""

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


def for_a_link(address: str) -> str:
    """Without credentials, a query or a last slash."""
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
