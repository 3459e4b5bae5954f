import numpy as np
import pytest

from churn_core.tables.thresholds import threshold_for

EVEN = np.arange(1, 401) / 401


def test_it_flags_the_share_or_the_nearest_that_ties_allow():
    assert (threshold_for(EVEN, 0.1) <= EVEN).sum() == 40
    assert threshold_for(np.repeat([0.1, 0.3, 0.9], [70, 22, 8]), 0.1) == pytest.approx(0.6)


@pytest.mark.parametrize(("near", "flagged"), [(0.89, 44), (0.5, 46), (0.99, 34)])
def test_it_leaves_a_threshold_alone_within_a_standard_error(near, flagged):
    """For a tenth of 400 rows, that is 6 rows."""
    assert (threshold_for(EVEN, 0.1, near) <= EVEN).sum() == flagged
