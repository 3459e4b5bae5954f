"""Real, disposable services: one Prefect server for each test process, and a new home for each test."""

import gc
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

os.environ["PREFECT_API_URL"] = ""  # a local server, whatever the developer's Prefect profile names
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "DECHURN_DEBUG"):
    os.environ.pop(name, None)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # test processes share the cores
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

gc.set_threshold(200_000)  # as the CLI does

services = ExitStack()


def pytest_collection(session):
    """Prefect reads its settings at import, so its server starts before any test module is imported."""
    from churn_core.deployments.servers import prefect_server

    if session.config.pluginmanager.has_plugin("dsession"):  # the xdist controller runs no tests
        return
    os.environ["DECHURN_HOME"] = services.enter_context(tempfile.TemporaryDirectory())
    session.prefect = services.enter_context(prefect_server())


def pytest_unconfigure():
    import sys

    if "prefect" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        EventsWorker.drain_all(timeout=10)
        APILogWorker.drain_all(timeout=10)
    services.close()


@pytest.fixture(scope="session")
def empty_store(request):
    from churn_core.registry.connection import open_store

    request.session.prefect.wait()
    with open_store():
        return Path(os.environ["DECHURN_HOME"]) / "mlflow.db"


@pytest.fixture
def home(tmp_path, monkeypatch, empty_store):
    folder = tmp_path / "home"
    folder.mkdir()
    shutil.copy(empty_store, folder)
    monkeypatch.setenv("DECHURN_HOME", str(folder))
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder, for tests that need no store."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def client(home):
    from mlflow import MlflowClient

    uri = f"sqlite:///{home}/mlflow.db"
    return MlflowClient(uri, uri)


@pytest.fixture
def months(tmp_path):
    """Two files of one table. The later one has more rows and a strong new feature."""
    from support import customers

    table = customers(3000)
    table[:1500].drop(columns="usage").to_csv(tmp_path / "march.csv", index=False)
    table.to_csv(tmp_path / "april.csv", index=False)
    return tmp_path / "march.csv", tmp_path / "april.csv"
