"""A real S3 server on loopback."""

import os
import sys
from contextlib import contextmanager

import pytest
from support import answers, environment, free_port, running, wait_for


@contextmanager
def bucket_server(monkeypatch):
    """Point this process and its children at the server, and yield its bucket, "models"."""
    boto3, port = pytest.importorskip("boto3"), free_port()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "DEFAULT_REGION": "us-east-1"}
    for name, value in (settings | {"MAX_ATTEMPTS": "1", "EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("MLFLOW_S3_ENDPOINT_URL", url := f"http://127.0.0.1:{port}")
    with running(sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port, env=environment(), log="s3.log"):
        wait_for(lambda: answers(url))
        (bucket := boto3.resource("s3", endpoint_url=url).Bucket("models")).create()
        yield bucket
