"""The runtime reads a value as the file reader does, though it has no PyArrow."""

import datetime as dt

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from churn_core import StableClassifier
from churn_core.runtime.encoders import numeric_parts
from churn_core.runtime.values import mapped, tidy
from churn_core.tables.text_values import as_text

quick = settings(max_examples=60, derandomize=True, deadline=None)
WORDS = st.text(" \t\xa0\u2003\x1f?aA7e\u0301", max_size=4)


@quick
@given(st.lists(st.none() | WORDS | st.booleans() | st.integers(-9, 9) | st.floats(width=32) | st.dates(), max_size=6))
def test_text_is_tidied_as_in_a_file(values):
    column = pd.Series(values, dtype=object)
    assert [word or "" for word in mapped(column.to_numpy(), tidy)] == as_text(column).fillna("").tolist()


@quick
@given(st.lists(st.none() | st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1)), min_size=1, max_size=6))
def test_the_parts_of_a_date_are_those_of_pandas(moments):
    dates = pd.DatetimeIndex(np.array(moments, "datetime64[us]"))
    expected = np.array([dates.month, dates.dayofweek, dates.hour], float)
    np.testing.assert_array_equal(numeric_parts(dates.to_numpy(), "date")[1:], expected)


def test_a_boosters_category_is_known_with_another_kind_of_space_or_accent():
    X = pd.DataFrame({"term": ["36 months", "Zürich", "other"] * 40})
    model = StableClassifier("lightgbm", chains=0).fit(X, [1, 2, 0] * 40)
    assert model.predict(pd.DataFrame({"term": ["36\xa0months", "Zu\u0308rich"]})).tolist() == [1, 2]
