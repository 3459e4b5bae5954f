import datetime as dt

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import codes, figures

from churn_core.runtime.dates import parse_dates
from churn_core.tables.dates import looks_like_date
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import read_table


def parsed(*words, order="month", first_year=1950, form=None):
    assert form or looks_like_date(words).all()
    return parse_dates(words, order, first_year, form).tolist()


@pytest.mark.parametrize("day", ["2024-03-15", "3/15/24", "15 Mar 2024"])
@pytest.mark.parametrize(
    ("zone", "utc"),
    [
        *((zone, "08:30") for zone in ("GMT+02:00", "UTC+02:00", "GMT+0200", "GMT+2", "+02:00")),
        ("UTC-05:00", "15:30"),
        ("GMT+5:30", "05:00"),
        ("GMT", "10:30"),
    ],
)
def test_an_offset_is_east_of_utc(day, zone, utc):
    assert parsed(f"{day} 10:30 {zone}") == [dt.datetime.fromisoformat(f"2024-03-15 {utc}")]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dates(dt.date(1950, 1, 1), dt.date(2049, 12, 31)))
def test_every_spelling_of_a_two_digit_year_follows_one_rule(day):
    moment = dt.datetime.combine(day, dt.time())
    forms = ["%m/%d/%y", "%d %b %y", "%d-%b-%y", "%b %d, %y", "%d%b%y", "%m/%d/%y 00:00"]
    assert parsed(*map(day.strftime, forms)) == [moment] * len(forms)
    assert parsed(day.strftime("%y%m%d"), form="%y%m%d") == [moment]


def test_the_rule_is_noted_and_a_model_may_have_another(tmp_path):
    (tmp_path / "t.csv").write_text("born,n\n3/15/65,1\n")
    table = read_table(tmp_path / "t.csv")
    assert table.frame["born"][0].year == 1965
    assert figures(table.notes, "two-digit-years") == {"first_year": 1950, "columns": ["born"]}
    assert [moment.year for moment in parsed("3/15/65", "15 Mar 70", first_year=1969)] == [2065, 1970]


def test_the_ends_of_time_are_dates_whatever_is_beside_them(tmp_path):
    words = ["9999-12-31 23:59:59.9999999", "12/31/9999", "31 Dec 9999", "0001-01-01", "2024-03-15 10:30:00.123456789"]
    assert [moment.year for moment in parsed(*words)] == [9999, 9999, 9999, 1, 2024]
    (tmp_path / "t.csv").write_text("until,n\n9999-12-31 00:00:00,1\n2024-03-15,2\n")
    assert "far-dates" in codes(read_table(tmp_path / "t.csv").notes)
    assert read_table(tmp_path / "t.csv", ReadOptions(na=["9999-12-31"])).frame["until"].isna().tolist() == [
        True,
        False,
    ]
