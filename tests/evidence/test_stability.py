import numpy as np
import pandas as pd

from churn_core.evidence.metrics import LOG_LOSS
from churn_core.evidence.stability import Stability

CHAINS = pd.DataFrame({"churn": np.linspace(0.01, 0.03, 21), "wlr": 1.0, "gain": np.linspace(-0.01, 0.01, 21)})


def candidate(gain, chains=CHAINS):
    return Stability(pd.Series({"churn": 0.02, "wlr": 1.0, "gain": gain}), chains, LOG_LOSS)


def test_only_a_loss_far_outside_enough_chains_is_a_fluke():
    """The chains' gains have a deviation of 0.0062."""
    assert [bool(candidate(gain).fluke) for gain in (0.03, -0.02, -0.03)] == [False, False, True]
    assert not candidate(-0.03, CHAINS[8:12]).fluke


def test_a_win_within_the_spread_and_a_narrowly_met_budget_draw_cautions():
    assert candidate(0.02).warnings(True, 0.05) == candidate(0.002).warnings(False, None) == []
    within, over = candidate(0.002).warnings(True, 0.0255)
    assert (within.code, round(within.figures["spread"], 4)) == ("gain-within-spread", 0.0062)
    assert (over.code, over.figures) == ("chains-over-max-churn", {"over": 5, "chains": 21})
