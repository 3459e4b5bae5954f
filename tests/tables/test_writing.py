"""Writing tables in batches."""

import pandas as pd
import pytest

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
    pd.testing.assert_frame_equal(read_table(path).frame, frame, check_exact=True)


def test_one_column_keeps_its_missing_rows(tmp_path):
    frame = pd.DataFrame({"prediction": [None, "a", None, "b", None]})
    write_batches(tmp_path / "out.csv", [frame])
    pd.testing.assert_frame_equal(read_table(tmp_path / "out.csv").frame, frame)


def test_a_failure_leaves_the_old_file(tmp_path):
    def frames():
        yield pd.DataFrame({"a": [1]})
        raise RuntimeError

    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(RuntimeError):
        write_batches(path, frames())
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
