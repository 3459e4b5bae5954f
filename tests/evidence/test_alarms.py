import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score
from support import cli, codes, figures, history, train

from churn_core import compare
from churn_core.config import ReviewSettings
from churn_core.evidence.alarms import all_alarms
from churn_core.evidence.comparison import Comparison
from churn_core.flows.review import review
from churn_core.report.wording import in_words


def alarms(*cells):
    """Each cell is the old prediction, the new one, the label, and how many rows are like that."""
    old, new, labels, count = zip(*cells, strict=True)
    return all_alarms(Comparison.of(old, new, labels, count=count))


def test_wins_that_come_from_missing_the_rare_class_are_said_to():
    cells = [("y", "y", "y", 38), ("y", "n", "y", 25), ("n", "n", "y", 37), ("y", "n", "n", 90), ("n", "n", "n", 810)]
    assert [in_words(each).text for each in alarms(*cells)] == [
        'Recall of "y" falls from 63% to 38%, on 100 rows.',
        'The flag rate of "y" falls from 15.30% to 3.80%.',
    ]
    old, new, labels = (np.repeat([cell[n] for cell in cells], [cell[3] for cell in cells]) for n in range(3))
    assert [recall_score(labels, each, pos_label="y") for each in (old, new)] == [0.63, 0.38]
    verdict = compare(old, new, labels)
    assert verdict.decision == "promoted"
    assert codes(verdict)[:2] == ["better", "recall-falls"]
    assert verdict.reason.startswith("The changes are wins") and "Warning: Recall" in verdict.reason


@pytest.mark.parametrize(
    ("rows", "found", "lost", "said"),
    [(100, 80, 10, True), (100, 80, 9, False), (1000, 120, 30, True), (1000, 120, 29, False), (4, 4, 2, False)],
)
def test_a_large_fall_is_ten_points_or_a_quarter_and_at_least_three_rows(rows, found, lost, said):
    rare = [("y", "y", "y", found - lost), ("y", "n", "y", lost), ("n", "n", "y", rows - found)]
    assert ("recall-falls" in codes(alarms(*rare, ("n", "n", "n", 9000)))) == said


def test_a_flag_rate_needs_no_labels_and_a_few_flips_are_no_change():
    (alarm,) = alarms(("y", "y", None, 40), ("n", "y", None, 10), ("n", "n", None, 950))
    assert (alarm.code, alarm.figures) == ("flag-rate-changes", {"label": "y", "before": 0.04, "after": 0.05})
    assert alarms(("y", "y", None, 4), ("n", "y", None, 3), ("n", "n", None, 950)) == []


def test_equal_models_seldom_draw_an_alarm():
    rng, raised = np.random.default_rng(0), 0
    for _ in range(200):
        risk = rng.normal(size=3000)
        old, new, labels = (risk + spread * rng.normal(size=3000) > 1.3 for spread in (0.1, 0.1, 0.5))
        raised += bool(all_alarms(Comparison.of(old, new, labels)))
    assert raised <= 2


def test_the_command_warns_without_labels_too(tmp_path):
    for name, flagged in (("old", 100), ("new", 30)):
        pd.DataFrame({"prediction": (np.arange(1000) < flagged) * 1}).to_csv(tmp_path / f"{name}.csv", index=False)
    said = cli("compare", tmp_path / "old.csv", tmp_path / "new.csv", "--report", tmp_path / "r.html").stdout
    assert 'The flag rate of "1" falls from 10.00% to 3.00%.' in said.splitlines()[1]


def risks(rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows).round(4)
    return pd.DataFrame({"id": np.arange(rows) + seed * 10**5, "x": x, "label": (x + rng.logistic(size=rows) > 4) * 1})


def test_a_launch_that_predicts_one_class_says_so_and_a_trial_keeps_its_warning(home):
    risks(2000, 0).to_csv("train.csv", index=False)
    balanced = {"learner": "logistic", "param": ["class_weight=balanced"], "operator": "none"}
    assert str(figures(train("train.csv", model="blind"), "predicts-one-class")["label"]) == "0"
    assert not train("train.csv", **balanced).warnings

    pool = risks(2000, 1)
    pool.drop(columns="label").to_csv("pool.csv", index=False)
    pool.to_csv("late.csv", index=False)
    assert train("train.csv", learner="ridge", operator="none", eval="pool.csv").decision == "needs-labels"
    assert review(ReviewSettings(file="late.csv", model="m")).ground == "recall-collapse"
    assert {"predicts-one-class", "flag-rate-changes"} <= set(codes(history()[-1]))
