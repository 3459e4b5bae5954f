"""Run a SQL query once, and keep its rows in a temporary Arrow file that the table reader can pass over many times."""

import json
import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from churn_core.errors import DechurnError, InputError, told
from churn_core.runtime.values import spell
from churn_core.tables.columns import as_strings
from churn_core.tables.dates import looks_like_date
from churn_core.tables.downloads import Download
from churn_core.tables.layout import check_names
from churn_core.tables.numbers import matches
from churn_core.tables.roles import parse_duration

if TYPE_CHECKING:
    from sqlalchemy import Connection, Engine

FETCHED_CELLS = 500_000  # values fetched at a time, as Python objects


class Result(Download):
    """A query's rows in a temporary file. `texts` are the database's text columns that do not look like dates."""

    texts: tuple[str, ...] = ()
    digits: tuple[str, ...] = ()  # the `texts` that look like numbers


def run_query(url: str, query: str, name: str, timeout: str) -> Result:
    """Run a query with a timeout. Messages call the result `name`.

    The query runs in a thread, since a driver can hang in any call.
    """
    seconds, answer = parse_duration(timeout, "--query-timeout").total_seconds(), Future[Result]()
    deadline = time.monotonic() + seconds

    def work() -> None:
        try:
            answer.set_result(_spool(_fetch(url, query, name, deadline)))
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    if not wait([answer], seconds).done or (answer.exception() and time.monotonic() >= deadline):
        raise DechurnError(
            f"Gave up on {name} after {timeout}. Nothing of it was used.",
            "See whether it waits for a lock. If it needs longer, raise --query-timeout.",
        )
    return answer.result()


def _spool(batches: Iterator[pa.Table]) -> Result:
    """Write the batches to one Arrow file with a common schema, holding only one batch in memory at a time."""
    spooled, result = Download(), Result()
    with spooled.path.open("w+b") as spool:
        schemas = []
        for batch in batches:
            schemas.append(batch.schema)
            with pa.ipc.new_stream(spool, batch.schema) as writer:
                writer.write_table(batch)
        # A column's type is known only at the end: it may start with missing values, or with whole numbers.
        schema = pa.schema((column, _common([each.field(column) for each in schemas])) for column in schemas[0].names)
        spool.seek(0)
        samples: dict[str, pa.Array] = {}
        with pa.ipc.new_file(str(result.path), schema) as writer:
            for _ in schemas:
                batch = pa.ipc.open_stream(spool).read_all()
                columns = {field.name: _as(batch[field.name].combine_chunks(), field.type) for field in schema}
                writer.write_table(pa.table(columns))
                for column, values in columns.items():
                    if values.type == pa.large_string() and column not in samples and values.null_count < len(values):
                        samples[column] = values.drop_null()[:1000]
    result.texts = tuple(
        column for column, values in samples.items() if not looks_like_date(values.to_pylist()).mean() > 0.5
    )
    result.digits = tuple(column for column in result.texts if matches(samples[column], r"^[-+]?[\d.,]+$").all())
    return result


def _fetch(url: str, query: str, name: str, deadline: float) -> Iterator[pa.Table]:
    """Yield the query's rows in at least one batch, and commit nothing.

    SQLAlchemy's exceptions are not chained, since they may quote the URL.
    """
    from sqlalchemy.exc import DBAPIError, SQLAlchemyError

    engine, connected = _engine(url, name), False
    try:
        with engine.connect() as connection:
            connected = True
            _restrain(connection, deadline)
            _require_one_statement(connection, query, name)
            rows = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
            if not rows.returns_rows:
                raise InputError(f"There is no table in the answer to {name}.", "Write a SELECT.")
            check_names(columns := [column.strip() for column in rows.keys()], name)  # noqa: SIM118
            yield pa.table({column: pa.nulls(0) for column in columns})
            for batch in rows.partitions(max(1, FETCHED_CELLS // len(columns))):
                if time.monotonic() > deadline:
                    raise TimeoutError
                yield pa.table(dict(zip(columns, map(_typed, zip(*batch, strict=True)), strict=True)))
    except SQLAlchemyError as error:
        cause = told(error.orig if isinstance(error, DBAPIError) and isinstance(error.orig, Exception) else error)
        if not connected or getattr(error, "connection_invalidated", False):
            raise DechurnError(
                f"Cannot run {name}: {'the connection broke' if connected else 'no connection'} ({cause}).",
                "Check the URL's host, user and password, and that the database is up. Nothing of it was used.",
            ) from None
        raise InputError(
            f"The database refused {name}: {cause}.", "Correct the query. It must be one SELECT, and may only read."
        ) from None


def _restrain(connection: "Connection", deadline: float) -> None:
    """Have the database itself refuse writes, and stop its work at the deadline."""
    if connection.dialect.name == "postgresql":
        milliseconds = min(max(0, int(1000 * (deadline - time.monotonic()))) + 100, 2**31 - 1)
        connection.exec_driver_sql("set transaction read only")
        connection.exec_driver_sql(f"set local statement_timeout = {milliseconds}")
    elif connection.dialect.name == "sqlite":
        connection.exec_driver_sql("pragma query_only = on")
        connection.connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)


def _require_one_statement(connection: "Connection", query: str, name: str) -> None:
    """Refuse a query of several statements, since a second one could end the read-only transaction.

    Only the database's own parser can tell whether a ";" ends a statement.
    """
    from sqlalchemy import text

    if ";" not in query.rstrip("; \t\r\n") or connection.dialect.name == "sqlite":  # whose driver takes only one
        return
    if connection.dialect.name != "postgresql":
        raise InputError(
            f"There is a semicolon within {name}, which may start a second statement, so it was not run.",
            "Give one SELECT, with no semicolon in its comments. In a string, write one as CHAR(59).",
        )
    # This runs none of it, and fails for more than one statement.
    connection.execute(text("select set_config('dechurn.query', :query, true)"), {"query": query})
    opening = "open rows for execute current_setting('dechurn.query'); close rows;"
    connection.exec_driver_sql(f"do $$ declare rows refcursor; begin {opening} end $$")


def _engine(url: str, name: str) -> "Engine":
    from sqlalchemy import NullPool, create_engine, make_url
    from sqlalchemy.exc import ArgumentError, NoSuchModuleError

    try:
        address = make_url(re.sub("^postgres:", "postgresql:", url))
        file = address.database or ""
        if address.get_backend_name() == "sqlite" and not file.startswith("file:") and not Path(file).is_file():
            raise InputError(  # SQLite would create it
                f"The database {file} does not exist.", "Write sqlite:///relative.db, or sqlite:////absolute/path.db."
            )
        return create_engine(address, poolclass=NullPool)
    except InputError:
        raise
    except (NoSuchModuleError, ImportError) as error:
        raise InputError(
            f"There is no driver for {name}: {told(error)}.",
            "Install it, or name one that you have in the URL, as in postgresql+psycopg2://.",
        ) from None
    except (ArgumentError, ValueError):
        raise InputError(
            "The database's URL is not valid.",
            "Write DIALECT+DRIVER://USER:PASSWORD@HOST:PORT/DATABASE. In a password, write @ as %40 and / as %2F.",
        ) from None


def _typed(values: Sequence[Any]) -> pa.Array:
    """Type a column as `pandas.read_sql` does, but keep decimals, and integers with missing values, exact."""
    kinds = set(map(type, values)) - {type(None)}
    if Decimal in kinds:
        values = [_number(value) if isinstance(value, Decimal) else value for value in values]
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError):
        array = None
    if array is None or (str in kinds and len(kinds) > 1) or isinstance(array.type, pa.BaseExtensionType):
        return pa.array([None if value is None else _spelled(value) for value in values], pa.large_string())
    if pa.types.is_timestamp(array.type) and array.type.tz:
        return array.cast(pa.timestamp("us", "UTC"))
    return array.cast(pa.large_string()) if array.type == pa.string() else array


def _number(value: Decimal) -> int | Decimal | None:
    return None if not value.is_finite() else int(value) if int(value.as_tuple().exponent) >= 0 else value


def _spelled(value: Any) -> str:
    return json.dumps(value, default=str) if isinstance(value, dict | list) else spell(value)


def _common(fields: list[pa.Field]) -> pa.DataType:
    try:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.large_string()


def _as(values: pa.Array, wanted: pa.DataType) -> pa.Array:
    if wanted == pa.large_string():
        return as_strings(values)
    return pa.array(values.to_pylist(), wanted) if pa.types.is_nested(wanted) else values.cast(wanted, safe=False)
