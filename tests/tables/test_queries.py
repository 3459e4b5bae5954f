"""Tables from real databases."""

import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from databases import postgres
from sqlalchemy import NullPool, create_engine
from support import customers, figures, free_port, wait_for

from churn_core import compare
from churn_core.config import CompareSettings, PredictSettings, TrainSettings
from churn_core.errors import DechurnError, InputError
from churn_core.report.wording import notes_of
from churn_core.settings_file import load_settings
from churn_core.tables import queries
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import read_batches, read_table


@pytest.fixture
def url(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as database:
        customers(50).to_sql("loans", database, index=False)
    return f"sqlite:///{tmp_path}/bank.db"


def read(url, query, **options):
    return read_table(url, ReadOptions(query=query, **options))


def test_a_query_gives_the_table_that_a_file_does(url, tmp_path, monkeypatch):
    monkeypatch.setattr(queries, "FETCHED_CELLS", 20)
    customers(50).to_csv(tmp_path / "loans.csv", index=False)
    table = read(url, "select * from loans where plan not like '%:x%';")
    pd.testing.assert_frame_equal(table.frame, read_table(tmp_path / "loans.csv").frame)
    assert table.name == "the query on bank.db"
    batches = read_batches(url, ReadOptions(query="select * from loans"), rows=20)
    assert [len(each.frame) for each in batches] == [20, 20, 10]


def test_a_type_is_that_of_the_whole_column(url, monkeypatch):
    monkeypatch.setattr(queries, "FETCHED_CELLS", 1)
    query = "select null as n, 1 as x, '12' as zip, 1 as odd union all select 2, 2.5, '7', 'a'"
    table = read(url, query)
    assert table.frame.fillna(0).to_dict("list") == {"n": [0, 2], "x": [1, 2.5], "zip": ["12", "7"], "odd": ["1", "a"]}
    assert "zip" in figures(table.notes, "database-text")["columns"]
    assert list(read(url, query, number=["zip"]).frame["zip"]) == [12, 7]


def test_number_is_advised_only_for_a_column_whose_kind_is_open(url):
    options = ReadOptions(query="select '1' id, '0' label, '2' known, '3' told, '4' zip", number=["TOLD"])
    table = read_table(url, options, verbatim=["label"], ignore=["id"], schema={"known": "text"})
    assert notes_of(table.notes) == ['Read as text, as the database has it: "zip" (--number).']


@pytest.mark.parametrize(
    ("query", "why"),
    [
        ("select * from nowhere", "refused the query on bank.db.*no such table"),
        ("drop table loans", "readonly"),
        ("select * from loans where 0", "has no rows"),
        ("select age, age from loans", "age"),
        (None, "--query"),
    ],
)
def test_a_bad_query_is_explained_and_changes_nothing(url, query, why):
    with pytest.raises(InputError, match=why):
        read(url, query)
    assert len(read(url, "select * from loans").frame) == 50


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("sqlite:///absent.db", "absent.db does not exist"),
        ("nosuch://me:hunter2@127.0.0.1/db", "no driver"),
        ("postgresql+psycopg2://me:hunter2@127.0.0.1:port/db", "not valid"),
        ("postgresql+psycopg2://me:hunter2@127.0.0.1:{}/db", "no connection"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, why):
    with pytest.raises(DechurnError, match=why) as caught:
        read(url.format(free_port()), "select 1")
    assert "hunter2" not in str(caught.value) and caught.value.__cause__ is None


def test_each_table_has_its_own_query_and_a_file_needs_none(url, tmp_path):
    config = tmp_path / "dechurn.toml"
    config.write_text('data = "sqlite:///bank.db"\nquery = "select 1"\neval_query = "select 2"\nmodel = "m"')
    settings = load_settings(TrainSettings, config)
    assert settings.data == settings.eval == url
    assert load_settings(TrainSettings, config, data="new.csv").eval == url
    assert load_settings(PredictSettings, config, data="pool.csv", output="out.csv").data == "pool.csv"
    with pytest.raises(InputError, match="--query is set, but its table is not a database"):
        load_settings(TrainSettings, data="bank.db", query="select 1", model="m")

    old, new = (f"select id, {column} as prediction from loans" for column in ("'stay'", "label"))
    options = CompareSettings(old=url, new=url, query=old, new_query=new, labels_query="select id, label from loans")
    metrics = compare(url, url, url, options=options).metrics
    assert (metrics["wins"], metrics["losses"]) == ((customers(50)["label"] == "leave").sum(), 0)


@pytest.mark.slow
def test_postgresqls_types_survive_and_it_refuses_writes():
    columns = """
        9007199254740993::bigint as id, 12345678901234567890123::numeric as long, 1.50::numeric(5, 2) as price,
        true as paid, '2024-03-01'::date as day, '2024-03-01 10:00+02'::timestamptz as moment, '10115'::text as zip,
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid as key, '{"a": 1}'::jsonb as extra, 'NA' as country
    """
    with postgres() as url:
        table = read(url, f"select {columns} union all select {', '.join(['null'] * 10)}")
        assert list(table.frame.iloc[0].drop("extra")) == [
            *("9007199254740993", "12345678901234567890123", 1.5, 1.0),
            *(pd.Timestamp("2024-03-01"), pd.Timestamp("2024-03-01 08:00")),
            *("10115", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "NA"),
        ]
        assert table.frame.iloc[1].isna().all() and table.nested == {"extra"}
        with create_engine(url, poolclass=NullPool).begin() as database:
            database.exec_driver_sql("create sequence numbers")
        with pytest.raises(InputError, match="read-only"):
            read(url, "select nextval('numbers')")


@pytest.mark.slow
def test_a_large_result_is_never_held_whole(monkeypatch):
    monkeypatch.setattr(queries, "FETCHED_CELLS", 2000)
    with postgres() as url:
        read(url, "select 1 as n")
        tracemalloc.start()
        query = "select n, (select count(*) from pg_cursors) as cursors from generate_series(1, 100000) n"
        table = next(read_batches(url, ReadOptions(query=query), rows=10))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert np.all(table.frame["cursors"] == 1)  # so the driver does not hold it either
    assert peak < 100_000 * 50  # a row object alone takes more


@pytest.mark.parametrize("end", ["", ";", " ; -- a note; with a semicolon", "; /* ; */"])
def test_one_statement_may_hold_semicolons(url, end):
    assert read(url, f"select 'a; b' as \"x;\", 1 as n{end}").frame["x;"].tolist() == ["a; b"]


def test_a_query_that_never_ends_is_given_up(url):
    query = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    with pytest.raises(DechurnError, match="Gave up"):
        next(read_batches(url, ReadOptions(query=query, query_timeout="0.2s")))


@pytest.mark.slow
def test_postgresql_runs_one_statement_stops_at_the_time_limit_and_keeps_every_digit_of_an_id():
    ids = ["12345678901234567890", "12345678901234567891", "1001", "1234567890.12345678901"]
    with postgres() as url, create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as database:
        database.exec_driver_sql("create table t (id numeric(40, 12), share numeric)")
        database.exec_driver_sql(f"insert into t values {', '.join(f'({id}, 1 / 3.0)' for id in ids)}")
        for first in (
            "select * from t",
            r"select 'a\'",
            r"select E'a\''",
            "select $$'$$",
            "select 1 # 2",
            "select 1 /* /* */ ' */",
        ):
            with pytest.raises(InputError, match="multi-query"):
                read(url, f"{first}; commit; delete from t; commit --'")
        assert read(url, r"select 'C:\' as a, '5%; :b' as b; -- ;").frame["b"].tolist() == ["5%; :b"]
        table = next(read_batches(url, ReadOptions(query="select * from t"), verbatim=["id"]))
        assert table.frame.to_dict("list") == {"id": ids, "share": [1 / 3] * 4}

        with pytest.raises(DechurnError, match="Gave up"):
            next(read_batches(url, ReadOptions(query="select pg_sleep(600)", query_timeout="0.5s")))
        asleep = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"
        wait_for(lambda: database.exec_driver_sql(asleep).scalar() == 0, 20)
