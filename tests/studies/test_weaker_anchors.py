"""Which policy a backtest replays with a weaker anchor."""

import pytest

from churn_core.studies.advice import too_strong


@pytest.mark.parametrize(
    ("misses", "weakened"),
    [([], False), (["churn_ratio"], False), (["log_loss"], True), (["churn_ratio", "accuracy"], True)],
)
def test_an_anchor_is_weakened_whenever_it_loses_too_much_quality(misses, weakened):
    policy = {"operator": "rcp", "promoted": 3, "misses": misses, "churn_ratio": 0.9, "metric_loss": 0.1}
    assert (too_strong([{}, {}, policy]) is policy) == weakened
