"""Labels that take time to show."""

import numpy as np
import pandas as pd
import pytest
from runs import launched, loans, planned, run
from support import codes, figures

from churn_core.config import BacktestSettings
from churn_core.errors import InputError
from churn_core.evidence.maturity import find_fade
from churn_core.report.steps import next_steps
from churn_core.studies.loop import Loop

pytestmark = pytest.mark.usefixtures("folder")

TRUE = loans(6000)


def as_seen(table, days=90):
    """A bad loan shows at some time in its first days, and is 0 until then."""
    age = (table["day"].max() - table["day"]).dt.days
    return table.assign(bad=table["bad"] * (np.random.default_rng(0).uniform(0, days, len(table)) <= age))


@pytest.mark.parametrize("days", [20, 90])
def test_a_fading_class_is_held_under_every_gate_but_always(days):
    champion, table = launched(TRUE[:3000]), as_seen(TRUE, days)
    for gate in ("better", "not-worse", "unless-worse"):
        outcome = run(table, champion, promote=gate).outcome
        assert (outcome.decision, outcome.ground) == ("held", "immature-labels")
        assert next_steps(outcome)[0].command == "--mature-after 90d"
    forced = run(table, champion, promote="always").outcome
    assert forced.promotes and "immature-labels" in codes(forced)
    assert run(table, id="id", time="day").outcome.ground == "immature-labels"
    assert run(table, id="id", time="day", mature_after=0).outcome.decision == "launched"


def test_mature_after_leaves_out_the_young_rows_and_is_inherited():
    champion = launched(as_seen(TRUE[:4000]), mature_after="90d")
    result = run(as_seen(TRUE), champion, promote="unless-worse")
    assert (result.outcome.decision, result.outcome.metrics["refit_rows"]) == ("promoted", (300 - 90) * 20)
    assert result.successor.model.probabilities(TRUE)[:, 1].mean() == pytest.approx(TRUE["bad"].mean(), abs=0.01)
    assert len(planned(TRUE, champion, mature_after="").inputs.table) == 6000


def test_setting_it_later_is_no_truncation_and_too_short_a_time_warns():
    champion = run(as_seen(TRUE[:5000]), id="id", time="day", learner="logistic", promote="always").successor
    assert run(as_seen(TRUE), champion, promote="unless-worse", mature_after="90d").outcome.ground != "broken-data"
    assert "labels-take-longer" in codes(run(as_seen(TRUE), champion, mature_after="10d").outcome)


def test_young_labels_in_the_evaluation_table_do_not_count():
    champion, seen = launched(TRUE[:1000], mature_after="0"), as_seen(TRUE)
    assert len(planned(seen[:3000], champion, eval=seen[3000:], mature_after="90d").inputs.evaluation) == 1200
    assert planned(seen[:5000], champion, eval=seen[5000:], mature_after="90d").inputs.evaluation.labels.isna().all()
    assert run(seen[:4000], launched(TRUE[:1000]), eval=seen[4000:]).outcome.ground == "immature-labels"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"mature_after": "90d"}, "--time"),
        ({"time": "day", "mature_after": "3m"}, "months or minutes"),
        ({"time": "day", "mature_after": "90"}, "not a length of time"),
        ({"time": "day", "mature_after": "400d"}, "No row"),
        ({"time": "a", "mature_after": "90d"}, "holds numbers"),
    ],
)
def test_a_delay_that_cannot_be_applied_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        planned(TRUE, **flags)


def test_a_backtest_trains_each_period_on_the_labels_that_were_mature_then():
    TRUE.to_parquet("t.parquet")
    loop = Loop.of(BacktestSettings(data="t.parquet", target="bad", time="day", mature_after="60d", periods=8), None)
    days = loop.periods.table.frame["day"]
    assert (len(days), loop.periods.scored) == (4800, range(4, 8))
    for period in loop.periods.scored:
        gap = loop.periods.during(period).frame["day"].min() - days.iloc[loop.periods.before(period, None)].max()
        assert gap.days == 61


@pytest.mark.parametrize("rate", [0.05, 0.25])
def test_steady_seasonal_and_rising_rates_seldom_look_like_a_fade_in_any_order(rate):
    rng, day = np.random.default_rng(0), pd.Series(np.arange(4000) // 20)
    shapes = [1, 1 + 0.5 * np.sin(day / 8), 1 + day / 200]
    found = [find_fade(day, pd.Series(rng.random(4000) < rate * shape)) for shape in shapes for _ in range(30)]
    assert sum(map(bool, found)) <= 2
    fading = as_seen(TRUE).sample(frac=1, random_state=0)
    assert find_fade(fading["day"], fading["bad"]) == find_fade(TRUE["day"], as_seen(TRUE)["bad"]) is not None


@pytest.mark.parametrize("dated", [True, False])
def test_without_a_time_the_new_rows_or_their_date_show_the_fade(dated):
    table = as_seen(TRUE).drop(columns=[] if dated else "day")
    champion = launched(table[: 1000 if dated else 4500].drop(columns="day", errors="ignore"))
    outcome = run(table.sample(frac=1, random_state=0), champion).outcome
    assert (outcome.ground, figures(outcome, "immature-labels")["has_time"]) == ("immature-labels", False)
    assert run(table, champion, mature_after=0).outcome.ground != "immature-labels"
    assert run(TRUE[list(table)], champion, promote="unless-worse").outcome.promotes


def test_a_month_without_bad_loans_is_broken_and_not_immature_if_later_ones_have_them():
    table = TRUE.assign(bad=TRUE["bad"].mask(TRUE.index.isin(range(4200, 4800)), 0))
    outcome = run(table, launched(TRUE[:4200])).outcome
    assert outcome.ground == "broken-data"
    assert outcome.findings[0].details[0].figures["times"] == ["2025-07-30", "2025-08-28"]
