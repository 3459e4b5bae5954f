"""Disposable PostgreSQL databases."""

import os
from contextlib import closing, contextmanager
from uuid import uuid4

import pytest


@contextmanager
def postgres(driver="psycopg2"):
    """The URL of an empty one."""
    import psycopg2

    if not (server := os.environ.get("DECHURN_TEST_POSTGRES")):
        pytest.skip("needs DECHURN_TEST_POSTGRES, the URL of a PostgreSQL server without a database name")
    name = f"test_{uuid4().hex}"
    with closing(psycopg2.connect(f"{server}/postgres")) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"create database {name}")
        try:
            yield f"{server}/{name}".replace("postgresql:", f"postgresql+{driver}:")
        finally:
            connection.cursor().execute(f"drop database {name} with (force)")
