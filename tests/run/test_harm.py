"""Harm that a paired test calls a win."""

import numpy as np
import pandas as pd
import pytest
from owners import adopted
from runs import FEATURES, SMALL, launched, loans, planned, run
from sklearn.linear_model import LogisticRegression
from support import codes, figures

from churn_core.evidence.alarms import recall_collapse
from churn_core.evidence.comparison import Comparison
from churn_core.run.table_inspection import inspect

pytestmark = pytest.mark.usefixtures("folder")

TABLE, TEST = loans(3000), loans(3000, seed=1)
NEW = TABLE.index >= 2000
GATES = ("better", "not-worse", "unless-worse")
BROKEN = {
    "column-rescaled": TABLE.assign(a=TABLE["a"] * np.where(NEW, 100, 1)),
    "column-empty": TABLE.assign(b=TABLE["b"].mask(NEW)),
    "column-stuck": TABLE.assign(b=TABLE["b"].mask(NEW, 0)),
    "labels-inverted": TABLE.assign(bad=TABLE["bad"] ^ NEW),
    "labels-constant": TABLE.assign(bad=TABLE["bad"] * ~NEW),
    "column-copies-label": TABLE.assign(c=TABLE["c"].mask(NEW, TABLE["c"].abs() * TABLE["bad"])),
}


def faults(table, champion, **flags):
    plan = planned(table, champion, **flags)
    return inspect(plan.inputs, plan.settings).faults


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("fault", BROKEN)
def test_broken_data_is_rejected_under_every_gate_but_always(fault, timed):
    table = BROKEN[fault].drop(columns=[] if timed else "day")
    champion = launched(table[:2000])
    for gate in GATES:
        outcome = run(table, champion, promote=gate).outcome
        assert (outcome.decision, outcome.ground, fault in codes(outcome)) == ("rejected", "broken-data", True)
    assert run(table, champion, promote="always").outcome.promotes


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("table", [TABLE, BROKEN["column-rescaled"]])
def test_no_order_of_the_rows_changes_a_finding(table, timed):
    """With `timed`, all the new rows share one time."""
    table = table.assign(day=NEW * 1) if timed else table.drop(columns="day")
    orders = [table.sort_values(column, kind="stable") for column in ("id", "bad", "a", "b")]
    found = [faults(each, launched(each[each.index < 2000])) for each in orders]
    assert found == [found[0]] * 4
    assert bool(found[0]) == (table["a"].max() > 10)


def test_without_times_a_broken_month_is_still_seen_among_later_sound_ones():
    table = pd.concat([BROKEN["column-rescaled"], TEST[:2000]]).drop(columns="day")
    assert "rescaled" in faults(table, launched(table[:2000]))[0].code


def test_without_times_a_column_that_names_the_month_is_not_stuck():
    month = TABLE.index // 1000
    table = TABLE.drop(columns="day").assign(month=np.array(["jan", "feb", "mar"])[month], rate=month / 4 + 1)
    assert faults(table, launched(table[:2000])) == []


def test_an_adopted_models_sample_shows_what_is_usual():
    own = LogisticRegression().fit(TABLE[FEATURES][:2000], TABLE["bad"][:2000])
    champion = adopted(own, TABLE[:2000])
    assert "rescaled" in faults(BROKEN["column-rescaled"], champion, eval=TEST)[0].code
    assert faults(TABLE, champion, eval=TEST) == []


def test_evaluation_labels_of_one_class_and_a_lost_class_are_held():
    outcome = run(TABLE, launched(TABLE[:2000]), eval=TEST[TEST["bad"] == 0].drop(columns="day")).outcome
    assert (outcome.decision, outcome.ground) == ("held", "one-class")
    three = TABLE.assign(bad=TABLE["bad"].mask(TABLE.index % 50 == 0, 2))
    assert run(TABLE, launched(three[:2000])).outcome.ground == "lost-class"
    assert run(three, launched(three[:2000]), label_map=["2=1"]).outcome.ground != "lost-class"


def test_a_collapse_of_recall_is_rejected_unless_its_owner_sets_a_floor():
    table = loans(4000, bar=4.0)
    champion = launched(table[:2000], param=["class_weight=balanced"])
    unweighted = {"param": [""], "operator": "none"}
    for gate in GATES:
        outcome = run(table, champion, promote=gate, **unweighted).outcome
        assert (outcome.decision, outcome.ground) == ("rejected", "recall-collapse")
        assert outcome.metrics["accuracy"] > outcome.metrics["anchor_accuracy"] + 0.05
    assert run(table, champion, min_recall=["1=0.1"], **unweighted).outcome.promotes


def test_a_real_rise_in_risk_may_flag_far_more_rows_since_cost_falls():
    champion = launched(loans(2000, bar=4.0), threshold=0.1)
    riskier = loans(5000, seed=2, bar=0.0)
    outcome = run(riskier[:3000], champion, eval=riskier[3000:].drop(columns="day"), operator="none").outcome
    assert outcome.promotes and outcome.metrics["cost"] < outcome.metrics["anchor_cost"] / 2
    recall, rate = figures(outcome, "recall-falls"), figures(outcome, "flag-rate-changes")
    assert (str(recall["label"]), str(rate["label"]), rate["after"] > rate["before"]) == ("0", "1", True)


@pytest.mark.parametrize(("lost", "put_right", "collapses"), [(30, 50, True), (19, 0, False), (30, 280, False)])
def test_a_collapse_is_a_quarter_of_the_recall_that_the_other_class_does_not_gain(lost, put_right, collapses):
    """Of 100 bad rows the old model finds 80, and of 900 good ones it flags 300."""
    cells = {"111": 80 - lost, "101": lost, "001": 20, "110": 300 - put_right, "100": put_right, "000": 600}
    pair = Comparison.of(*zip(*cells, strict=True), count=list(cells.values()))
    assert bool(recall_collapse(pair)) == collapses


def test_a_candidate_that_costs_more_at_the_cutoff_is_rejected_though_it_wins_in_the_metric():
    champion = launched(TABLE[:2000], threshold=0.1, drop=["c"])
    cautious = {"param": ["C=0.002"], "add": ["c"], "operator": "none", "metric": "auc"}
    outcome = run(TABLE, champion, eval=TEST.drop(columns="day"), min_recall=["0"], **cautious).outcome
    assert outcome.metrics["p_value"] < 0.05
    assert (outcome.decision, outcome.ground) == ("rejected", "costlier")


@pytest.mark.parametrize(
    ("param", "flags", "metric", "break_even"),
    [
        ("class_weight=balanced", {}, "balanced-accuracy", None),
        ("scale_pos_weight=4", {"promote": "unless-worse"}, "cost", 0.2),
        ("class_weight={0: 1, 1: 4}", {"threshold": 0.8}, "cost", 0.5),
        ("scale_pos_weight=4", {"metric": "accuracy"}, "accuracy", None),
        ("scale_pos_weight=1", {}, "accuracy", None),
    ],
)
def test_the_default_metric_follows_the_class_weights_and_the_cutoff(param, flags, metric, break_even):
    outcome = run(TABLE[:900], id="id", time="day", learner="lightgbm", param=[*SMALL["param"], param], **flags).outcome
    assert outcome.metric == metric
    assert break_even is None or outcome.metrics["break_even"] == pytest.approx(break_even)


def test_auto_flags_about_as_many_rows_as_a_class_weighted_learners_own_fit():
    """The class is rare and hard to tell, so a mean of several fits flags far fewer rows than any one of them."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(16_000, 10))).add_prefix("x")
    table["bad"] = (0.6 * table["x0"] + 0.4 * table["x1"] + rng.logistic(size=16_000) > 3.3) * 1
    weighted = {"learner": "lightgbm", "param": ["class_weight=balanced", "n_estimators=50", "n_jobs=1"]}
    champion = launched(table[:4000], operator="none", **weighted)
    candidate = run(table[:6000], champion, promote="never").candidate
    own, plain = (model.predict(table[6000:]).mean() for model in (candidate.model, candidate.plain))
    assert own > 0.8 * plain
