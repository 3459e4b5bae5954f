"""Writing tables in batches."""

import csv

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from churn_core.errors import InputError
from churn_core.tables.compat import with_text
from churn_core.tables.reading import read_table
from churn_core.tables.writing import write_batches


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "feather", "jsonl"])
def test_batches_read_back_exactly(tmp_path, suffix):
    frame = pd.DataFrame(
        {
            "id": [None, "007", 'a,"b"\nc'],
            "score": [0.1 + 0.2, None, 1e-300],
            "day": pd.to_datetime(["2024-01-02", None, "2024-03-04"]).as_unit("us"),
        }
    )
    path = tmp_path / "new" / f"out.{suffix}"
    assert write_batches(path, [frame[:1], frame[1:]]) == 3
    pd.testing.assert_frame_equal(read_table(path).frame, with_text(frame), check_exact=True)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.text('a,"\t\r\n', max_size=4), min_size=2, max_size=2)), st.sampled_from(",\t"))
def test_any_cell_is_one_cell_to_another_program(tmp_path_factory, rows, sep):
    path = tmp_path_factory.mktemp("out") / ("out.csv" if sep == "," else "out.tsv")
    frame = pd.DataFrame(rows, columns=["a", "b"])
    write_batches(path, [frame])
    with path.open(newline="") as file:
        assert list(csv.reader(file, delimiter=sep)) == [["a", "b"], *rows]
    if "\r" not in "".join(map("".join, rows)):
        assert path.read_bytes() == frame.to_csv(sep=sep, index=False, lineterminator="\n").encode()


def test_one_column_keeps_its_missing_rows(tmp_path):
    frame = pd.DataFrame({"prediction": [None, "a", None, "b", None]})
    write_batches(tmp_path / "out.csv", [frame])
    pd.testing.assert_frame_equal(read_table(tmp_path / "out.csv").frame, with_text(frame))


def test_a_failure_leaves_the_old_file(tmp_path):
    def frames():
        yield pd.DataFrame({"a": [1]})
        raise RuntimeError

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(RuntimeError):
        write_batches(path, frames())
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["t.parquet.gz", "t.xlsx.gz"])
def test_a_name_that_promises_gzip_is_refused_for_a_format_that_is_not_text(tmp_path, name):
    with pytest.raises(InputError, match="only text formats"):
        write_batches(tmp_path / name, [pd.DataFrame({"a": [1]})])
