import numpy as np
import pytest

from churn_core.method.chain import Trace
from churn_core.report.markdown import code, plain, table
from churn_core.tasks.watching import chains_table, outliers


def test_the_odd_chain_comes_first_and_says_how_far_off_it_is():
    traces = [Trace((np.nan, 0.05), (0.7, accuracy)) for accuracy in (0.77, 0.765, 0.68, 0.775, 0.772)]
    summary, rows = chains_table(traces)
    assert summary.startswith("The chains' median accuracy is 77.0%. Odd: chain 3.")
    assert rows[1] == ["3", "68.0%", "5.0%", "2", "Odd: 9.0 points below the median"]
    assert [(row[0], row[-1]) for row in rows[2:]] == [("1", ""), ("2", ""), ("4", ""), ("5", "")]


def test_no_column_is_blank():
    _, rows = chains_table([Trace((np.nan,), (0.7,))] * 2)
    assert rows == [["Chain", "Accuracy", "Steps"], ["1", "70.0%", "1"], ["2", "70.0%", "1"]]


@pytest.mark.parametrize("accuracies", [[0.77] * 9 + [0.765], [0.77, 0.78, 0.5], [0.6, 0.65, 0.7, 0.75, 0.8]])
def test_a_small_gap_a_few_chains_or_a_wide_spread_make_none_odd(accuracies):
    assert not outliers(accuracies).any()


def test_users_text_is_no_markup():
    assert plain("<b>*a*</b>\n[x](http://y)") == r"\<b\>\*a\*\</b\> \[x\](http\://y)"
    assert table([["a|b"], ["c"]]) == "| a\\|b |\n| --- |\n| c |"
    assert code("```") == "````\n```\n````"
