"""In-memory columns: their kinds, and their values."""

import datetime as dt
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pytest

from churn_core.errors import InputError
from churn_core.runtime.columns import Columns
from churn_core.runtime.conventions import Conventions
from churn_core.tables.frames import learn_frame, read_frame
from churn_core.tables.reading import read_table
from churn_core.tables.text_values import as_text


def read(values, kind):
    return read_frame(values.to_frame("age"), {"age": kind}, Conventions())["age"].to_numpy()


as_numbers, as_dates = partial(read, kind="number"), partial(read, kind="date")


@pytest.mark.parametrize(
    "values, dtype",
    [
        ([1, 0, None], "Int64"),
        ([1, 0, None], "int64[pyarrow]"),
        ([True, False, None], "boolean"),
        ([True, False, None], object),
        ([Decimal("1.0"), Decimal(0), Decimal("NaN")], object),
        ([1, 0, None], "category"),
        ([" 1", "0.0", "n/a"], "str"),
        (["TRUE", "false", "?"], "category"),
        ([1, "0", pd.NA], object),
        ([1, 0, -np.inf], float),
    ],
)
def test_numbers_of_every_type_agree(values, dtype):
    np.testing.assert_array_equal(as_numbers(pd.Series(values, dtype=dtype)), [1, 0, np.nan])


@pytest.mark.parametrize("values", [[], [None, None], [np.nan]])
def test_an_empty_column_converts_to_any_kind(values):
    column = pd.Series(values)
    assert np.isnan(as_numbers(column)).all() and np.isnat(as_dates(column)).all()
    assert as_text(column).isna().all()


@pytest.mark.parametrize("convert, word", [(as_numbers, "1,500"), (as_dates, "soon"), (as_dates, "01/02/2024")])
def test_a_bad_value_is_named_with_its_column(convert, word):
    with pytest.raises(InputError, match=f'"age".*"{word}"'):
        convert(pd.Series([None, word], name="age"))


@pytest.mark.parametrize(
    "value",
    [
        dt.date(2024, 3, 15),
        pd.Timestamp("2024-03-15"),
        pd.Timestamp("2024-03-15 01:00", tz="Europe/Paris"),
        "2024-03-15T02:00:00+02:00",
        "2024/3/15",
        "20240315",
        "15.03.2024",
        "3/15/24 12:00 AM",
        "15-Mar-24",
        "March 15, 2024",
    ],
)
def test_dates_of_every_spelling_agree(value):
    dates = as_dates(pd.Series([value, None]))
    assert dates.dtype == "datetime64[us]"
    assert dates.tolist() == [dt.datetime(2024, 3, 15), None]


@pytest.mark.parametrize(
    "values, kind",
    [
        (pd.Series([True, False]), "number"),
        (pd.Series(["true", "False", "NA"]), "number"),
        (pd.Series(["0.5", "10"]), "number"),
        (pd.Series([1, 2], dtype="category"), "text"),
        (pd.Series(["007", "7"]), "text"),
        (pd.Series([2**53 + 1, 1]), "text"),
        (pd.Series([str(2**53 + 1)]), "text"),
        (pd.Series(["1", "4+"]), "text"),
        (pd.Series([dt.date(2024, 1, 1), None]), "date"),
        (pd.Series(["2024-01-01 10:00", ""]), "date"),
    ],
)
def test_kinds(values, kind):
    assert learn_frame(values.to_frame("x"), {}, Conventions())[1] == {"x": kind}


@pytest.mark.parametrize("value", ["13.5%", "$1,234.50"])
def test_written_numbers_are_numbers_as_in_a_file(value):
    frame = pd.DataFrame({"x": [value, *(f"0.{n}" for n in range(30))]})
    assert learn_frame(frame, {}, Conventions())[1] == {"x": "number"}


@pytest.mark.parametrize(
    ("values", "kind", "warning"),
    [
        (["n.d.", *(f"{n}.5" for n in range(30))], "text", '"n.d." is not one. It is learned as text'),
        (["5,126", "4,200"], "text", "could have a decimal point or a decimal comma. It is learned as text"),
        (["1,2", "1,3"], "number", "If it holds codes"),
    ],
)
def test_a_doubtful_column_draws_a_warning_and_no_refusal(values, kind, warning):
    with pytest.warns(UserWarning, match=warning):
        assert learn_frame(pd.DataFrame({"x": values}), {}, Conventions())[1] == {"x": kind}


def test_lists_of_codes_are_text_with_no_warning():
    assert learn_frame(pd.DataFrame({"x": ["1,2", "1,2,3", "3"]}), {}, Conventions())[1] == {"x": "text"}


def test_a_mark_is_found_in_single_precision():
    frame = pd.DataFrame({"x": np.float32([-999.9, 1])})
    assert read_frame(frame, {"x": "number"}, Conventions(na=("-999.9",)))["x"].isna().tolist() == [True, False]
    assert np.isnan(Columns.of(frame, ["x"]).without(("-999.9",))["x"].raw).tolist() == [True, False]


def test_a_date_that_means_missing_is_read_in_its_columns_order():
    conventions = Conventions(na=("01/02/1900", "12/31/9999"), styles={("x", "/"): "month"})
    frame = pd.DataFrame({"x": ["1900-01-02", "1900-02-01", "9999-12-31"]})
    assert read_frame(frame, {"x": "date"}, conventions)["x"].isna().tolist() == [True, False, True]


@pytest.mark.parametrize("saved", ["to_csv", "to_parquet"])
def test_durations_are_seconds(tmp_path, saved):
    frame = pd.DataFrame({"call": pd.to_timedelta([103, -5, None, 10**6], unit="s"), "term": ["30 days"] * 4})
    getattr(frame, saved)(tmp_path / "calls", index=False)
    for read in (read_table(tmp_path / "calls").frame, learn_frame(frame, {}, Conventions())[0]):
        assert read.fillna({"call": 0}).to_dict("list") == {"call": [103, -5, 0, 10**6], "term": ["30 days"] * 4}
