from typing import ClassVar

import pytest
from samples import noisy
from sklearn.linear_model import Ridge, RidgeClassifier

from churn_core import StableClassifier


def retrained(v1, X, y, **options):
    return StableClassifier(operator="auto", anchor=v1, **options).fit(X, y), StableClassifier(chains=0).fit(X, y)


TEST_X, TEST_Y = noisy(20_000, 99)


def test_on_steady_data_it_halves_churn_at_the_same_accuracy():
    v1 = StableClassifier(chains=0).fit(*noisy(2000, 0))
    auto, plain = retrained(v1, *noisy(2000, 1))
    before = v1.predict(TEST_X)
    assert (auto.predict(TEST_X) != before).mean() < 0.5 * (plain.predict(TEST_X) != before).mean()
    assert auto.score(TEST_X, TEST_Y) > plain.score(TEST_X, TEST_Y) - 0.001
    assert auto.choice_.finding.figures["champion"] == "unseen" and "has not seen" in auto.choice_.explanation


@pytest.mark.parametrize("rows_seen", [2000, 3000])
def test_a_strong_new_feature_gets_through_whether_or_not_there_are_new_rows(rows_seen):
    X, y = noisy(3000, 0)
    auto, plain = retrained(StableClassifier(chains=0).fit(X[:rows_seen].drop(columns="x2"), y[:rows_seen]), X, y)
    assert auto.score(TEST_X, TEST_Y) > plain.score(TEST_X, TEST_Y) - 0.005
    assert (auto.choice_.finding.figures["champion"] == "imitated") == (rows_seen == 3000)


def test_under_drift_it_backs_off():
    v1 = StableClassifier(chains=0).fit(*noisy(2000, 0))
    auto, plain = retrained(v1, *noisy(3000, 1, turn=1.5), time_ordered=True)
    later = noisy(20_000, 2, turn=1.5)
    assert auto.operator_.alpha <= 0.2
    assert auto.score(*later) > plain.score(*later) - 0.005
    assert "worse than a plain retrain, even the weakest in log loss," in auto.choice_.explanation


def test_with_few_rows_it_keeps_learning():
    model = StableClassifier(chains=0).fit(*noisy(60, 0))
    start = model.score(TEST_X, TEST_Y)
    for seed in range(1, 12):
        model = StableClassifier(operator="auto", anchor=model).fit(*noisy(95, seed))
    assert model.choice_.finding.code == "auto-fell-back"
    assert model.score(TEST_X, TEST_Y) > start + 0.05


def test_a_churn_budget_is_kept_and_used():
    X, y = noisy(6000, 0)
    v1 = StableClassifier(chains=0).fit(X[:3000].drop(columns="x2"), y[:3000])
    auto, _ = retrained(v1, X, y, max_churn=0.1)
    assert 0.04 < (auto.predict(TEST_X) != v1.predict(TEST_X)).mean() <= 0.1


class Counting:
    rows: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.rows.append(len(X))
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("drop", [None, ["x5"]])
@pytest.mark.parametrize("base", [Ridge, RidgeClassifier])
def test_it_costs_at_most_eight_plain_fits(base, drop):
    learner = type("Counted", (Counting, base), {})()
    X, y = noisy(1500, 0)
    v1 = StableClassifier(chains=0).fit(X.drop(columns="x9"), y)
    Counting.rows.clear()
    StableClassifier(learner, operator="auto", anchor=v1, drop=drop).fit(X, y)
    assert 1 < sum(Counting.rows) / len(X) <= 8
