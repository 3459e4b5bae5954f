"""What a run says of a month that it rejects as broken, and of one that only looks so."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from owners import adopted
from runs import FEATURES, SMALL, launched, loans, planned, run
from support import codes, figures, real_data

from churn_core.evidence import breakage
from churn_core.report.summary import summary
from churn_core.report.wording import outcome_of
from churn_core.run.table_inspection import inspect

pytestmark = pytest.mark.usefixtures("folder")

TABLE = loans(4000)
NEW = TABLE.index >= 2000
DRAWS = np.random.default_rng(0).random(len(TABLE))


def faults(table, champion):
    plan = planned(table, champion)
    return inspect(plan.inputs, plan.settings).faults


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"bad": TABLE["bad"] ^ NEW}, '"bad" looks inverted'),
        ({"bad": TABLE["bad"] * ~NEW}, '"bad" is always "0"'),
        ({"bad": TABLE["bad"].mask(NEW, 1 * (DRAWS < 0.25))}, '"bad" looks shuffled'),
        (
            {"bad": TABLE["bad"].mask(NEW, 1 * (DRAWS < 0.6))},
            '"bad" looks overwritten: 61% are "1", against 24%',
        ),
        ({"a": TABLE["a"] * np.where(NEW, 100, 1)}, '"a" looks rescaled'),
        ({"a": TABLE["a"].mask(NEW)}, '"a" is 100% empty. Before, it had no missing values.'),
    ],
)
def test_a_broken_month_has_a_true_ground_and_no_warning_that_its_fault_caused(changed, said):
    champion = launched(TABLE[:2000], threshold=0.3)
    outcome = outcome_of(run(TABLE.assign(**changed), champion, operator="none").outcome)
    assert outcome.reason.startswith(f"The data looks broken. In the 2,000 new rows, {said}")
    assert outcome.warnings == [] and "few-rows-of-rare-class" not in codes(outcome)


@pytest.mark.parametrize("timed", [True, False])
def test_without_times_the_reason_allows_that_a_stuck_column_may_be_an_index(timed):
    table = TABLE.assign(b=(TABLE["b"] > 0).mask(NEW, True) * 1).drop(columns=[] if timed else "day")
    reason = outcome_of(run(table, launched(table[:2000])).outcome).reason
    assert '"b" is stuck at "1' in reason and reason.endswith("with --time.") != timed


def test_the_new_rows_are_all_counted_where_only_a_sample_is_checked(monkeypatch):
    monkeypatch.setattr(breakage, "MOST_ROWS", 700)
    found = faults(TABLE.assign(a=TABLE["a"].mask(NEW)), launched(TABLE[:2000]))
    assert figures(found, "column-empty")["new_rows"] == 2000


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("noise", "noise", []), ("signal", "signal", []), ("signal", "noise", ["labels-shuffled"])],
)
def test_an_adopted_models_fit_to_its_own_rows_does_not_show_that_labels_were_shuffled(old, new, expected):
    labels = {"signal": TABLE["bad"], "noise": 1 * (0.25 + 0.005 * TABLE["a"] > DRAWS)}
    table = TABLE.assign(bad=np.where(NEW, labels[new], labels[old]))
    overfitted = LGBMClassifier(n_estimators=60, min_child_samples=2, n_jobs=1, verbose=-1)
    overfitted.fit(table[FEATURES][~NEW], table["bad"][~NEW])
    champion = adopted(overfitted, time="day", id="id", trained_until=f"{table['day'][1999]:%Y-%m-%d}")
    assert codes(faults(table, champion)) == expected


@pytest.mark.slow
def test_a_real_month_whose_class_rate_jumps_is_not_called_shuffled():
    table = pd.read_parquet(real_data("lending_club.parquet")).rename(columns={"label": "bad", "issue_d": "day"})
    table = table[table["day"] < "2018-05"]
    new = table["day"] == table["day"].max()
    champion = launched(table[~new], **SMALL)
    overwritten = new & (np.random.default_rng(0).random(len(table)) < 0.9)
    outcome = outcome_of(run(table.assign(bad=table["bad"].mask(overwritten, 1)), champion).outcome)
    assert f'{table["bad"].mask(overwritten, 1)[new].mean():.0%} are "1"' in outcome.reason
    assert "shuffled" not in outcome.reason and "anchoring-costs-quality" not in codes(outcome)


def test_a_catch_up_after_an_adoption_does_not_make_an_ordinary_month_look_short():
    TABLE[:1000].to_csv("seen.csv", index=False)
    own = LGBMClassifier(n_estimators=20, num_leaves=8, n_jobs=1, verbose=-1).fit(
        TABLE[:1000][FEATURES], TABLE.bad[:1000]
    )
    routine = {"promote": "unless-worse", "operator": "none"}
    caught_up = run(TABLE[:3000], adopted(own, id="id", time="day", trained_on="seen.csv"), **routine)
    month = run(TABLE[:3480], caught_up.successor, **routine)
    assert (caught_up.outcome.decision, month.outcome.decision) == ("promoted", "promoted")
    short = outcome_of(run(TABLE[:3580], month.successor, **routine).outcome)
    assert short.ground == "doubt" and "Only 100 new rows" in summary(short) and "had 480 or more" in short.reason
