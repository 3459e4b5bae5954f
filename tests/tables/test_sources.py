"""Formats, compression, folders of parts and streaming."""

import gzip
from decimal import Decimal

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fsspec.implementations.local import LocalFileSystem
from support import codes

from churn_core.errors import DechurnError, InputError
from churn_core.tables import limits, text
from churn_core.tables.compat import with_text
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import read_batches, read_table
from churn_core.tables.schemes import is_database

FRAME = pd.DataFrame(
    {
        "id": ["007", "7", "8"],
        "x": [0.125, np.nan, -3.0],
        "day": np.array(["2024-03-15T10:30", "NaT", "2024-02-01"], "datetime64[us]"),
        "y": [0, 1, 1],
    }
)
EXPECTED = FRAME.assign(y=["0", "1", "1"])
WRITERS = {
    "parquet": lambda path: FRAME.set_axis([5, 3, 9]).to_parquet(path),
    "feather": FRAME.to_feather,
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True, date_format="iso"),
    "json": lambda path: FRAME.to_json(path, orient="records", indent=2, date_format="iso"),
    "xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_typed_formats_are_known_by_content(tmp_path, suffix):
    WRITERS[suffix](tmp_path / f"t.{suffix}")
    table = read_table((tmp_path / f"t.{suffix}").rename(tmp_path / "t.csv"), verbatim=["y"])
    pd.testing.assert_frame_equal(table.frame, with_text(EXPECTED), check_exact=True)
    assert table.native == {"y": "int"}


@pytest.mark.parametrize("suffix", [*WRITERS, "csv.gz"])
def test_a_file_cut_short_is_refused(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    WRITERS.get(suffix, FRAME.to_csv)(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=path.name):
        read_table(path)


@pytest.mark.parametrize("method", ["gzip", "bz2", "xz", "zip", "zstd"])
def test_compression_is_known_by_content(tmp_path, method):
    path = tmp_path / "t.data"
    if method == "zstd":
        path.write_bytes(pa.compress(FRAME.to_csv().encode(), "zstd", asbytes=True))
    else:
        FRAME.to_csv(path, compression=method)
    pd.testing.assert_frame_equal(read_table(path, verbatim=["y"]).frame, with_text(EXPECTED))


def test_csv_and_parquet_give_equal_frames(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "float": rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500),
            "long": rng.integers(2**60, 2**62, 500),
            "flag": pd.array([True, None] * 250, "boolean"),
            "price": [Decimal("1.10"), None] * 250,
            "zoned": pd.date_range("2024-03-20", periods=500, freq="h", tz="Europe/Paris"),
        }
    ).rename_axis("key")
    frame.to_csv(tmp_path / "t.csv")
    frame.to_parquet(tmp_path / "t.parquet")
    text, typed = read_table(tmp_path / "t.csv").frame, read_table(tmp_path / "t.parquet").frame
    pd.testing.assert_frame_equal(text, typed, check_exact=True, check_like=True)
    np.testing.assert_array_equal(text["float"], frame["float"])


def test_a_category_of_numbers_is_text(tmp_path):
    pd.DataFrame({"a": [3, 10], "b": ["3", "10"]}, dtype="category").to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").frame.to_dict("list") == {"a": ["3", "10"], "b": ["3", "10"]}


def test_the_sheet_with_the_expected_columns_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["notes"]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False)
    assert "sheet" in codes(read_table(tmp_path / "t.xlsx", expect=["y"]).notes)
    assert list(read_table(tmp_path / "t.xlsx", ReadOptions(sheet="about")).schema) == ["about"]


@pytest.mark.parametrize("pattern", ["", "*/part-*"])
def test_parts_may_reorder_and_gain_columns(tmp_path, pattern):
    for month in ("month=1", "month=2"):
        (tmp_path / month).mkdir()
    (tmp_path / "month=1" / "part-0.csv").write_text("a,b\n1,x\n")
    pd.DataFrame({"B": ["y"], "c": ["new"], "a": [2.5]}).to_parquet(tmp_path / "month=2" / "part-0.parquet")
    for other in ("_SUCCESS", ".part-0.csv.crc", "README.md"):
        (tmp_path / other).write_text("no table")
    expected = pd.DataFrame({"a": [1, 2.5], "b": ["x", "y"], "month": [1.0, 2.0], "c": [None, "new"]})
    pd.testing.assert_frame_equal(read_table(tmp_path / pattern).frame, with_text(expected))
    batches = [batch.frame for batch in read_batches(tmp_path / pattern, rows=1)]
    pd.testing.assert_frame_equal(pd.concat(batches, ignore_index=True), with_text(expected))


def test_a_url_is_read_through_fsspec():
    with fsspec.open("memory://tables/t.parquet", "wb") as file:
        FRAME.to_parquet(file)
    pd.testing.assert_frame_equal(read_table("memory://tables/t.parquet", verbatim=["y"]).frame, with_text(EXPECTED))


def test_batches_add_up_to_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 200)
    rows = [f'{n},"two\nlines",{"café" if n > 150 else ""}\n' for n in range(200)]
    (tmp_path / "t.csv").write_text("n,text,late\n" + "".join(rows), encoding="cp1252")
    batches = list(read_batches(tmp_path / "t.csv", rows=64))
    assert [len(batch.frame) for batch in batches] == [64, 64, 64, 8]
    assert all(batch.schema == {"n": "number", "text": "text", "late": "text"} for batch in batches)
    whole = pd.concat([batch.frame for batch in batches], ignore_index=True)
    pd.testing.assert_frame_equal(whole, read_table(tmp_path / "t.csv").frame)
    assert whole.loc[199].tolist() == [199, "two\nlines", "café"]


def test_a_file_that_changes_is_reported(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b\n1,2\n3,4\n")
    batches = read_batches(path, rows=1)
    next(batches)
    path.write_text("a,b\n1,2\n3,4\n5,6\n")
    with pytest.raises(DechurnError, match="changed while"):
        list(batches)


def test_extreme_compression_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_CHECKED_FROM_BYTES", 1 << 20)
    (tmp_path / "t.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,1\n" * 2_000_000))
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(tmp_path / "t.gz")


def test_a_file_system_that_the_user_registered_is_no_database():
    fsspec.register_implementation("corp", LocalFileSystem)
    assert (is_database("corp://a.csv"), is_database("sqlite:///a.db")) == (False, True)
