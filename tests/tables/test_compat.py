"""What must be the same on pandas 2 and 3."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler
from support import ROOT

from churn_core.learners.specs import spec_of
from churn_core.runtime.columns import Columns
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.dates import parse_dates
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.specs import ColumnSpec, KnownValues, Text
from churn_core.tables.compat import TEXT, is_text, with_text
from churn_core.tables.writing import write_batches

USUAL = pd.Series(["a"]).dtype


def learner_input(spec, frame):
    schema = InputSchema(dict.fromkeys(frame, spec))
    return schema.assemble(list(schema.convert(Columns.of(frame, list(frame)), Conventions()).values()))


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", TEXT])
def test_text_of_any_type_keeps_its_gaps(dtype):
    frame = with_text(pd.DataFrame({"t": pd.Series(["nan", None], dtype=dtype), "mixed": ["a", 1]}))
    assert is_text(frame["t"]) and frame["mixed"].dtype == object
    assert frame["t"].isna().tolist() == [False, True] and (frame["t"] == "nan").tolist() == [True, False]


def test_the_source_never_asks_for_a_type_that_loses_gaps_on_pandas_2():
    asking = re.compile(r"""(astype\(|dtype ?(=|==|!=) ?)(["']str["']|str\))""")
    files = [path for layer in ("churn_core", "tasks", "flows", "deployments") for path in (ROOT / layer).rglob("*.py")]
    lines = [line for path in files for line in re.sub("`.*?`", "", path.read_text()).splitlines()]
    assert [line for line in lines if asking.search(line)] == []


@pytest.mark.parametrize("form", [ColumnSpec(), KnownValues(), Text()])
def test_a_learner_gets_text_as_its_pandas_would_give_it(form):
    frame = pd.DataFrame({"t": pd.array(["a", None], TEXT)})
    assert learner_input(form, frame)["t"].dtype == USUAL


def test_a_learner_that_selects_strings_still_finds_its_owners():
    frame = pd.DataFrame({"t": pd.array(["a", None], "string")})
    assert list(learner_input(KnownValues(), frame).select_dtypes("string")) == ["t"]


def test_a_learner_that_writes_to_its_table_leaves_the_callers_alone():
    frame = pd.DataFrame({"n": [1.0, 2.0]})
    learner_input(ColumnSpec(), frame).loc[0, "n"] = 9
    StandardScaler(copy=False).fit_transform(learner_input(ColumnSpec(), frame))
    assert frame["n"].tolist() == [1, 2]


def test_nothing_stored_names_the_text_type_that_only_pandas_2_2_has(tmp_path):
    cells = pd.Series(["a", "NA"], dtype=TEXT)
    assert b"pyarrow_numpy" not in pickle.dumps([spec_of(cells.array), KnownValues()])
    write_batches(tmp_path / "t.parquet", [cells.to_frame("t")])
    assert pd.read_parquet(tmp_path / "t.parquet")["t"].dtype == USUAL


@pytest.mark.parametrize(
    ("word", "date_format", "expected"),
    [
        ("9999-12-31", None, "9999-12-31"),
        ("0001-01-01", None, "0001-01-01"),
        ("31/12/9999", None, "9999-12-31"),
        ("31 Dec 9999 10:30", None, "9999-12-31T10:30"),
        ("1500-03-01T12:00:00.25+02:00", None, "1500-03-01T10:00:00.25"),
        ("99991231", "%Y%m%d", "9999-12-31"),
        ("3000-01-01 12+0200", "%Y-%m-%d %H%z", "3000-01-01T10"),
        ("9999-13-01", None, "NaT"),
        ("9999-02-30", None, "NaT"),
    ],
)
def test_dates_beyond_the_reach_of_nanoseconds(word, date_format, expected):
    dates = parse_dates([word, "2024-01-02"], "day", 1970, date_format)
    np.testing.assert_array_equal(dates, np.array([expected, "2024-01-02"], "datetime64[us]"))
