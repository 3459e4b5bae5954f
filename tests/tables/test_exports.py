"""One table, as other programs export it by default, gives the model that the clean file gives, in every role."""

import datetime as dt
import pickle
from decimal import Decimal
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import pytest
from runs import SMALL, launched, loans
from support import codes, figures

from churn_core import StableClassifier
from churn_core.config import PredictSettings, TrainSettings
from churn_core.errors import InputError
from churn_core.run.attempt import attempt
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.prediction import predict_file
from churn_core.run.preparation import prepare
from churn_core.run.stages import Stages
from churn_core.runtime.arrow_frames import from_arrow
from churn_core.tables import text
from churn_core.tables.loading import read_dataset
from churn_core.tables.reading import read_batches, read_table
from churn_core.tables.roles import DataOptions
from churn_core.tables.splits import RowKey, RowMemory
from churn_core.tables.text_values import as_id

pytestmark = pytest.mark.usefixtures("folder")

ROWS = 120
QUIET_CATBOOST = ["iterations=5", "verbose=0", "thread_count=1", "allow_writing_files=False"]
_rng = np.random.default_rng(0)


def drawn(*values):
    return [values[n] for n in _rng.integers(len(values), size=ROWS)]


TABLE = pa.table(
    {
        "id": range(99_950, 99_950 + ROWS),
        "customer": drawn(*range(1001, 1030), None, None),
        "at": [dt.datetime(2024, 1, 1, 9, 5) + dt.timedelta(hours=31 * n, seconds=n) for n in range(ROWS)],
        "day": drawn(dt.date(2024, 3, 5), dt.date(2023, 12, 31), None),
        "month": drawn(dt.date(2024, 3, 1), dt.date(2023, 11, 1)),
        "clock": drawn(dt.time(9, 5), dt.time(23, 59, 1), None),
        "amount": pa.array(drawn(Decimal("1234.50"), Decimal("0.07"), Decimal("19.99")), pa.decimal128(12, 2)),
        "rate": drawn(0.00001, -2.5, 13.37, None),
        "count": drawn(0, 3, 100_000, None),
        "item": drawn('screen 32", black', "C:\\tmp", "a, b\\", "NA", "Łódź", 'say "hi"', None),
        "grade": drawn("A", "B", None),
        "member": drawn(True, False, None),
        "bad": drawn(0, 1),
    }
)
ROLES = {"target": "bad", "id": "id", "group": "customer", "time": "at", "weight": "amount"}


def read(source):
    dataset = read_dataset(DataOptions(data=str(source), **ROLES))
    rows = dataset.frame.assign(bad=np.asarray(dataset.labels), weights=dataset.weights)
    return rows.sort_values("at").reset_index(drop=True)[[*TABLE.column_names, "weights"]]


def trained(source, champion):
    settings = TrainSettings(data=source, model="m", chains=0, workers=1, promote="always", **ROLES)
    settings = settings.updated(segment=["grade", "month", "member"], max_segment_churn=0.5, add=["grade"])
    inputs = prepare(settings, champion)
    return attempt(Plan.of(settings, inputs, choose_learner(settings, champion, inputs.train), RunHistory()), Stages())


def retrained(source, champion):
    """What a retrain on the file reports, and what the new version then predicts for that file."""
    result = trained(source, champion)
    settings = PredictSettings(data=source, model="m", output="p.parquet", id="at", probabilities=True)
    predict_file(result.successor, settings)
    predictions = pd.read_parquet("p.parquet").sort_values("probability_1")["probability_1"].tolist()
    segments = result.comparison.table.sort_values("id").drop(columns="label").astype(str).to_numpy().tolist()
    return segments, result.outcome.metrics["log_loss"], predictions


@cache
def from_the_clean_file(order):
    rows = pd.read_csv("clean.csv", dtype=str, keep_default_na=False).set_index("id")
    rows[:60].to_csv("older.csv")
    rows.loc[list(order)].to_csv("clean.csv")
    champion = trained("older.csv", None).successor
    return champion, retrained("clean.csv", champion)


def check(source):
    TABLE.to_pandas(integer_object_nulls=True).to_csv("clean.csv", index=False)
    pd.testing.assert_frame_equal(read(source), read("clean.csv"), check_exact=True)
    order = tuple(read_dataset(DataOptions(data=source, **ROLES)).frame["id"])  # partitions have one of their own
    champion, (segments, log_loss, predictions) = from_the_clean_file(order)
    assert retrained(source, champion) == (segments, pytest.approx(log_loss), pytest.approx(predictions))
    assert len(set(predictions)) > 100


def test_the_clean_file_has_the_tables_values():
    check("clean.csv")
    rows = read("clean.csv")
    assert set(rows["clock"].dropna()) == {9 * 3600 + 300, 86_341}
    assert rows["item"].fillna("").tolist() == TABLE["item"].fill_null("").to_pylist()
    assert rows["day"].max() == pd.Timestamp("2024-03-05") and set(rows["weights"]) == {1234.5, 0.07, 19.99}


@pytest.mark.parametrize("kind", ["csv", "parquet", "ipc", "ipc_stream", "json", "ndjson", "avro", "partitions"])
def test_polars(kind):
    pl = pytest.importorskip("polars")
    frame = pl.from_arrow(TABLE)
    if kind == "avro":  # Polars writes neither of these types to it
        frame = frame.with_columns(pl.col("clock").cast(pl.String))
    else:
        frame = frame.with_columns(pl.col("grade").cast(pl.Enum(["B", "A"])), pl.col("item").cast(pl.Categorical))
    frame.write_parquet("t", partition_by="grade") if kind == "partitions" else getattr(frame, f"write_{kind}")("t")
    check("t")


@pytest.mark.parametrize(
    "how",
    ["csv", "parquet", "json", "json, array true", "csv, partition_by grade", "parquet, partition_by (month, bad)"],
)
def test_duckdb(how):
    database = pytest.importorskip("duckdb").connect()
    database.register("loans", TABLE)
    changes = """grade::enum('A', 'B') as grade, timezone('UTC', "at") as "at", id::hugeint as id"""
    database.sql(f"copy (select * replace ({changes}) from loans) to 't' (format {how})")
    check("t")


def _stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


@pytest.mark.parametrize(
    "write",
    [
        pyarrow.csv.write_csv,
        pyarrow.parquet.write_table,
        pyarrow.feather.write_feather,
        _stream,
        lambda table, path: pyarrow.orc.write_table(table.set_column(5, "clock", table[5].cast(pa.string())), path),
        lambda table, path: pyarrow.parquet.write_to_dataset(table, path, partition_cols=["grade", "month"]),
        lambda table, path: pyarrow.dataset.write_dataset(table, path, format="ipc"),
    ],
)
def test_pyarrow(write):
    write(TABLE, "t")
    check("t")


def _quoted(word, escape='"'):
    return '"' + (word.replace("\\", "\\\\") if escape == "\\" else word).replace('"', f'{escape}"') + '"'


def _if_needed(escape):
    return lambda word: _quoted(word, escape) if {",", '"'} & set(word) else word


def _r_number(number):
    return {100_000: "1e+05", 0.00001: "1e-05"}.get(number, str(number))


# How each spells a column or a type, and a missing number and text.
SPELLINGS = {
    "spark": (
        {"at": "{:%Y-%m-%dT%H:%M:%S.000Z}".format, "customer": "{:.1f}".format, "rate": "{:.3E}".format},
        {str: _if_needed("\\"), bool: lambda truth: str(truth).lower()},
        ("", ""),
    ),
    "r": (
        {"month": '"{:%b %Y}"'.format, "clock": '"{}"'.format},
        {str: _quoted, bool: lambda truth: str(truth).upper(), int: _r_number, float: _r_number},
        ("NA", "NA"),
    ),
    "sas": (
        {
            "at": lambda at: f"{at:%d%b%y:%H:%M:%S}".upper(),
            "day": lambda day: f"{day:%d%b%Y}".upper(),
            "month": lambda month: f"{month:%b%Y}".upper(),
            "clock": lambda clock: f"{clock.hour}:{clock:%M:%S}",
            "amount": '"${:,.2f}"'.format,
        },
        {str: _if_needed('"'), bool: "{:d}".format},
        (".", " "),
    ),
    "stata": (
        {
            "at": lambda at: f"{at:%d%b%Y %H:%M:%S}".lower(),
            "day": lambda day: f"{day:%d%b%Y}".lower(),
            "month": lambda month: f"{month.year}m{month.month}",
            "amount": lambda amount: str(amount).removeprefix("0"),
        },
        {str: _if_needed('"'), bool: "{:d}".format},
        (".a", ""),
    ),
}


@pytest.mark.parametrize("program", SPELLINGS)
@pytest.mark.parametrize("chunk", [4 << 20, 3000])
def test_other_programs_spellings(program, chunk, monkeypatch):
    by_column, by_type, gaps = SPELLINGS[program]

    def cell(name, value):
        if value is None:
            return gaps[name in ("item", "grade")]
        return by_column.get(name, by_type.get(type(value), str))(value)

    header = ",".join(map(by_type[str], TABLE.column_names))
    rows = [",".join(cell(*each) for each in row.items()) for row in TABLE.to_pylist()]
    Path("t.csv").write_text("\n".join([header, *rows, ""]), encoding="utf-8")
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk)
    check("t.csv")


def test_sparks_orc_gives_a_time_with_no_zone_as_a_time():
    stored = pa.field("at", pa.int64(), metadata={"spark.sql.catalyst.type": "timestamp_ntz"})  # as Spark 4 writes it
    pyarrow.orc.write_table(pa.table([[86_400_500_000, None], [1, 2]], pa.schema([stored, ("n", pa.int64())])), "t")
    rows = read_table("t").frame
    assert rows["at"].tolist() == [pd.Timestamp("1970-01-02 00:00:00.5"), pd.NaT] and rows["n"].tolist() == [1, 2]


@pytest.mark.parametrize("learner", ["lightgbm", "xgboost"])
def test_a_booster_reads_the_word_na_as_pandas_does_and_says_so_until_it_has_learned_it(learner):
    pytest.importorskip(learner)
    table = pd.DataFrame({"land": ["NA", None, "DE"] * 300, "x": np.random.default_rng(0).normal(size=900).round(3)})
    table["bad"] = ((table["land"] == "NA") ^ (table.index % 10 == 0)).astype(int)
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")

    def after(file, champion):
        settings = TrainSettings(data=file, model="m", target="bad", learner=learner, param=["n_jobs=1"], chains=0)
        inputs = prepare(settings := settings.updated(operator="none", promote="always"), champion)
        plan = Plan.of(settings, inputs, choose_learner(settings, champion, inputs.train), RunHistory())
        result = attempt(plan, Stages())
        return result, result.successor.model.probabilities(read_table("t.csv", given=()).view)[:, 1]

    first, scores = after("t.csv", None)
    assert figures(first.outcome.findings, "words-read-as-missing") == {"columns": ["land"], "words": ["NA"]}
    assert np.array_equal(scores, first.successor.model.probabilities(pd.read_csv("t.csv"))[:, 1])
    third, scores = after("t.csv", after("t.parquet", first.successor)[0].successor)
    assert "words-read-as-missing" not in codes(third.outcome.findings)
    assert scores[::3].mean() > 0.8 > 0.2 > scores[1::3].mean()


def test_statas_own_file():
    frame = pd.DataFrame({"x": [1.5, np.nan], "grade": pd.Categorical(["A", "B"]), "day": pd.to_datetime(["2024"] * 2)})
    frame.to_stata("t.dta", write_index=False, convert_dates={"day": "tm"})
    expected = [[1.5, "A", pd.Timestamp("2024")], [0, "B", pd.Timestamp("2024")]]
    assert read_table("t.dta").frame.fillna({"x": 0}).to_numpy().tolist() == expected


@pytest.mark.parametrize(
    "month", ["2024-04", "2024/04", "04/2024", "Apr-2024", "APR24", "2024M04", "2024q2", "2024 Q2"]
)
def test_a_month_or_a_quarter_is_its_first_day(month):
    Path("t.csv").write_text(f"x,month\n1,{month}\n2,{month}\n")
    assert set(read_table("t.csv").frame["month"]) == {pd.Timestamp("2024-04-01")}


def test_a_backslash_before_a_closing_quote_is_no_escape_in_an_ordinary_file():
    pd.DataFrame({"x": [1, 2], "path": ["a, b\\", 'c\\"d']}).to_csv("t.csv", index=False)
    assert read_table("t.csv").frame["path"].tolist() == ["a, b\\", 'c\\"d']


def test_a_model_of_an_earlier_format_keeps_its_category_for_a_bare_na():
    Path("t.csv").write_text('"x","land"\n1,NA\n2,"NA"\n')
    earlier = pickle.loads(b"cchurn_core.tables.conventions\nConventions\n)\x81}Vna\n)sb.")  # it has only `na`
    lands = [read_table("t.csv", conventions=each).frame["land"] for each in (None, earlier)]
    assert [each.fillna("").tolist() for each in lands] == [["", "NA"], ["NA", "NA"]]


def test_a_model_remembers_that_its_files_quote_only_their_header():
    Path("all.csv").write_text('"x","land"\n1,NA\n2,DE\n')
    Path("one.csv").write_text('"x","land"\n1,NA\n')
    conventions = read_table("all.csv").conventions
    assert next(read_batches("one.csv", conventions=conventions)).frame["land"].tolist() == ["NA"]
    assert read_table("one.csv", conventions=conventions).frame["land"].isna().all()  # a new table speaks for itself


def test_a_name_that_needs_its_quotes_says_nothing_of_a_bare_na():
    pd.DataFrame({"x, in m": [1], "land": ["NA"]}).to_csv("t.csv", index=False)
    assert read_table("t.csv").frame["land"].tolist() == ["NA"]


def test_a_bare_na_among_quoted_labels_is_missing_though_other_text_is_bare():
    Path("t.csv").write_text('land,y\nNA,"good"\nDE,NA\nFR,"NA"\n')
    table = read_table("t.csv", verbatim=["y"])
    assert table.frame.fillna("").to_dict("list") == {"land": ["NA", "DE", "FR"], "y": ["good", "", "NA"]}
    assert len(table.notes) == 1


def test_ids_are_joined_whatever_made_floats_of_them():
    given = ["1001.0", "1001,00", "1e+05", "1.0000001E7", "007", "1.000", "1.10", "2e5", "1.23457E+11"]
    assert as_id(pd.Series(given)).tolist() == ["1001", "1001", "100000", "10000001", *given[4:]]
    assert as_id(pd.Series(["1.000000000000001e+15"])).tolist() == [str(10**15 + 1)]
    recorded = RowMemory.record(pd.DataFrame({"id": ["1.0", "2.0"]}), np.array([False, True]), [RowKey(("id",))])
    trained, held = recorded.recall(pd.DataFrame({"id": as_id(pd.Series([1, 2, 3]))}))
    assert (trained.tolist(), held.tolist()) == ([True, False, False], [False, True, False])


def test_any_frame_that_arrow_takes_keeps_its_values():
    pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    table = pa.table({"id": [2**60 + 1, None], "grade": ["A", None], "day": [dt.date(2024, 3, 5)] * 2})
    polars = pl.from_arrow(table).with_columns(pl.col("grade").cast(pl.Categorical))
    for frame in (table, table.to_batches()[0], polars, duckdb.connect().from_arrow(table)):
        assert from_arrow(frame).iloc[0].tolist() == [2**60 + 1, "A", pd.Timestamp("2024-03-05")]
    for column in (polars["grade"], table["grade"]):
        assert from_arrow(column) is column


def test_the_estimator_takes_a_frame_that_only_has_to_pandas():
    class Frame:
        def to_pandas(self):
            return pd.DataFrame({"x": np.arange(40.0)})

    fitted = StableClassifier(chains=0).fit(Frame(), np.arange(40) >= 20)
    assert list(fitted.feature_names_in_) == ["x"] and fitted.predict(Frame()).sum() == 20


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        (["0.25", "1.5", "-3"], {"decimal": ","}),
        (['"0,25"', '"1,5"'], {"decimal": "."}),
        (["0.25", "1.5", '"2,75"'], {}),
        (["03/25/2024", "03/26/2024", "03/04/2024"], {"date_format": "%d/%m/%Y"}),
    ],
)
def test_numbers_and_dates_in_another_style_never_become_text(cells, flags):
    Path("t.csv").write_text("bad,a\n" + "".join(f"{n % 2},{cell}\n" for n, cell in enumerate(cells * 20)))
    with pytest.raises(InputError, match='column "a" has'):
        read_dataset(DataOptions(data="t.csv", target="bad", **flags))


def test_rs_write_table():
    Path("t.txt").write_text('"x" "item" "y"\n"1" 1.5 "32\\", black" 0\n"2" 2 NA 1\n"3" 3 "NA" 1\n')
    rows = read_table("t.txt").frame.fillna({"item": ""})
    assert rows.to_dict("list") == {"x": [1.5, 2, 3], "item": ['32", black', "", "NA"], "y": [0, 1, 1]}


def test_durations_are_seconds_and_lists_are_no_obstacle():
    pl, database = pytest.importorskip("polars"), pytest.importorskip("duckdb").connect()
    spans = [dt.timedelta(seconds=40_000), dt.timedelta(days=2, seconds=1.5), dt.timedelta(0), None]
    frame = pl.DataFrame({"wait": spans, "tags": [["a"], [], None, ["b"]], "about": [{"name": "a"}] * 4})
    relation = database.from_arrow(frame.to_arrow())
    writers = [frame.write_parquet, frame.write_ipc, frame.write_ndjson, relation.write_parquet, relation.write_csv]
    for write in (*writers, *(from_arrow(each).to_feather for each in (frame, relation))):
        write("t")
        assert read_table("t").frame["wait"].fillna(-1).tolist() == [40_000, 172_801.5, 0, -1]


def test_a_time_of_day_needs_no_seconds():
    Path("t.csv").write_text("x,at\n1,9:05\n2,09:05:00.000000000\n")
    assert read_table("t.csv").frame["at"].tolist() == [32_700] * 2


@pytest.mark.parametrize(
    ("word", "number"),
    [
        ("-01:00:00", -3600),
        ("-1 day -12:00:00", -129_600),  # DuckDB's
        ("-1 days +23:00:00", -3600),  # pandas'
        ("-1 day, 23:00:00", -3600),  # Python's
        ("09:05:00+00", 32_700),
        ("1:30:00 PM", 48_600),
        ("12:05 AM", 300),
        ("( 5.0%)", -0.05),
        ("\uff11\uff12\uff0e\uff15", 12.5),  # full-width
    ],
)
def test_other_spellings_of_durations_times_and_percentages(word, number):
    Path("t.csv").write_text(f'x,value\n1,"{word}"\n2,"{word}"\n')
    assert read_table("t.csv").frame["value"].tolist() == [number] * 2


def test_whole_days_are_a_duration_beside_hours_or_in_a_column_of_numbers():
    Path("t.csv").write_text("wait,term\n4 days,30 days\n1 day,30 days\n12:00:00,60 days\n")
    assert read_table("t.csv").schema == {"wait": "number", "term": "text"}
    days = read_table("t.csv", schema={"term": "number"}).frame / 86_400
    assert days.to_dict("list") == {"wait": [4, 1, 0.5], "term": [30, 30, 60]}


def test_many_different_whole_days_are_durations_as_pandas_writes_them():
    pd.DataFrame({"x": range(6), "wait": pd.to_timedelta(range(6), unit="D")}).to_csv("t.csv", index=False)
    assert read_table("t.csv").frame["wait"].tolist() == [86_400 * days for days in range(6)]


def test_the_end_of_a_day_is_a_time():
    values = "(values (1, '24:00:00'), (2, '09:05:00'), (3, null)) t(x, v)"
    relation = pytest.importorskip("duckdb").connect().sql(f"select x, v::time as clock from {values}")
    for write in (relation.write_parquet, relation.write_csv, from_arrow(relation).to_feather):
        write("t")
        assert read_table("t", given=()).frame["clock"].fillna(-1).tolist() == [86_400, 32_700, -1]


def test_serial_dates_are_refused_by_name():
    Path("t.csv").write_text("x,day\n1,45366\n2,45367.5\n")
    with pytest.raises(InputError, match=r"numbers such as 45366 for dates.+may be serial dates"):
        read_table("t.csv", schema={"day": "date"})


def test_statas_weeks_count_from_the_first_of_january():
    Path("t.csv").write_text("x,week\n1,2024w1\n2,2024w10\n3,2023w10\n")
    assert read_table("t.csv").frame["week"].astype(str).tolist() == ["2024-01-01", "2024-03-04", "2023-03-05"]
    with pytest.raises(ValueError, match="strptime format"):
        DataOptions(data="t.csv", target="x", date_format="%Yw%W")


@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%d %H:%M:%S+00", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_timestamp_is_the_same_id_in_every_format(spelling):
    table = loans(400).assign(id=pd.date_range("2024-01-01", periods=400, freq="h"))
    memory = launched(table).memory
    table.assign(id=table["id"].dt.strftime(spelling)).to_csv("t.csv", index=False)
    options = DataOptions(data="t.csv", target="bad", id="id")
    assert np.any(memory.recall(read_dataset(options).frame), axis=0).all()
    # An earlier format remembers its rows by their ids as they were spelled.
    earlier = pickle.loads(b"cchurn_core.tables.conventions\nConventions\n)\x81}Vna\n)sb.")
    assert read_dataset(options, conventions=earlier).frame["id"].tolist() == pd.read_csv("t.csv")["id"].tolist()


def test_a_timestamp_id_with_a_zone_is_in_utc_and_keeps_its_nanoseconds():
    ids = as_id(pd.Series(["2024-01-01T05:00:00.000000001+02:00", "2024-13-01T05:00:00"]))
    assert ids.tolist() == ["2024-01-01 03:00:00.000000001", "2024-13-01T05:00:00"]


@pytest.mark.parametrize(("groups", "missing"), [(["c1", "c2", "NA"], 20), (["EU", "B2", "NA"], 0)])
def test_na_is_no_group_among_customer_numbers_but_is_one_among_regions(groups, missing):
    loans(60).assign(group=groups * 20).to_csv("t.csv", index=False)
    assert read_dataset(DataOptions(data="t.csv", target="bad", group="group")).frame["group"].isna().sum() == missing


def launched_on_csv(**flags):
    settings = TrainSettings(data="t.csv", model="m", target="bad", id="id", chains=0, workers=1, **flags)
    inputs = prepare(settings, None)
    return attempt(Plan.of(settings, inputs, choose_learner(settings, None, inputs.train), RunHistory()), Stages())


@pytest.mark.parametrize("flags", [SMALL, {"na": ["NA"]}])
def test_na_among_postal_codes_scores_as_a_missing_value_does(flags):
    table = loans(600).drop(columns="day").assign(zip=["02134", "10001"] * 300)
    table["zip"] = table["zip"].mask((table["bad"] == 1) & (table.index % 3 > 0))
    table.to_csv("t.csv", index=False, na_rep="NA")
    model = launched_on_csv(**flags).successor.model
    from_file = read_table("t.csv", given=(), conventions=model.conventions).view
    assert np.array_equal(model.probabilities(from_file), model.probabilities(table))
    assert model.probabilities(table)[table["zip"].isna(), 1].mean() > 0.8


@pytest.mark.parametrize("flags", [{}, {"learner": "catboost", "param": QUIET_CATBOOST}])
def test_a_run_says_when_it_learns_na_as_a_category_that_may_be_rs_missing_value(flags):
    if flags:
        pytest.importorskip("catboost")
    loans(60).assign(land=["DE", "NA"] * 30, region=["NA", None] * 30).to_csv("t.csv", index=False)
    assert figures(launched_on_csv(**flags).outcome.findings, "na-read-as-category") == {"columns": ["land"]}


def test_an_infinite_date_is_missing():
    duckdb = pytest.importorskip("duckdb")
    values = "(values ('infinity'), ('-infinity'), (null), ('2024-03-05')) t(v)"
    relation = duckdb.connect().sql(f"select v::date as day, v::timestamp as moment from {values}")
    relation.write_parquet("t")
    for frame in (read_table("t").frame, from_arrow(relation)):
        assert frame["day"].tolist() == frame["moment"].tolist() == [pd.NaT] * 3 + [pd.Timestamp("2024-03-05")]


def test_a_type_that_arrow_lacks_is_refused_with_a_remedy():
    pl = pytest.importorskip("polars")
    (frame := pl.DataFrame({"x": pl.Series([1], dtype=pl.Int128)})).write_parquet("t")
    with pytest.raises(InputError, match="Int128 to Int64"):
        from_arrow(frame)
    with pytest.raises(InputError, match="a more usual type"):
        read_table("t")


def test_months_that_are_stored_as_categories_can_be_the_time():
    loans(60).assign(month=pd.Categorical(["2024-01", "2024-02"] * 30)).to_parquet("t")
    months = read_dataset(DataOptions(data="t", target="bad", time="month")).frame["month"]
    assert set(months) == {pd.Timestamp("2024-01-01"), pd.Timestamp("2024-02-01")}
