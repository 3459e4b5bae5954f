import numpy as np
import pandas as pd
import pytest

from churn_core.config import GateOptions
from churn_core.errors import InputError
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import decide
from churn_core.evidence.guardrails import check_limits, check_segments
from churn_core.report.wording import reason_of

# 200 rows: 40 wins in the north, 10 losses of the rare class in the south, and a tiny island.
KINDS = [
    ("a", "a", "a", "north"),
    ("b", "a", "a", "north"),
    ("b", "a", "b", "south"),
    ("b", "b", "b", "south"),
    ("a", "a", "a", "isle"),
]
ROWS = pd.DataFrame(np.repeat(KINDS, [115, 40, 10, 30, 5], axis=0), columns=["old", "new", "label", "segment:region"])
ROWS["id"] = [f"r{number}" for number in range(200)]
COMPARISON = Comparison.by_row("ab", ROWS["old"], ROWS["new"], ROWS["label"], table=ROWS)


def verdict(promote="better", **limits):
    checks = list(check_limits(ROWS, "ab", GateOptions(**limits)))
    return decide(COMPARISON.test(0.005), promote, checks)


@pytest.mark.parametrize(
    ("passing", "failing", "named"),
    [
        (
            {"max_churn": 0.25},
            {"max_churn": 0.24},
            '--max-churn 0.24 failed: 50 of 200 rows flip (25.00%); see rows "r115"',
        ),
        ({"max_flip": ["a->b=0"]}, {"max_flip": ["b->a=0.2"]}, 'flip from "b" to "a"'),
        (
            {"min_recall": ["0.75"]},
            {"min_recall": ["0.5", "b=0.8"]},
            '75.0% (the champion\'s is 100.0%); see rows "r155"',
        ),
        ({"max_segment_churn": 0.26}, {"max_segment_churn": 0.25}, 'region = "north"'),
    ],
)
def test_a_refusal_names_the_rule_and_the_rows(passing, failing, named):
    assert verdict(**passing).decision == "promoted"
    assert verdict(**failing).decision == verdict("always", **failing).decision == "rejected"
    assert named in reason_of(verdict(**failing).findings)


def test_a_segment_may_not_get_worse_and_a_thin_one_is_undecided():
    assert [check.status for check in check_segments(COMPARISON)] == ["undecided", "passed", "failed"]


def test_a_rule_for_an_unknown_class_is_refused():
    with pytest.raises(InputError, match='class "c"'):
        verdict(min_recall=["c=0.5"])
