"""Detect small losses against the plain retrain that are not significant alone, but add up across runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from churn_core.config import MAX_LOSS
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.metrics import LOG_LOSS

MOST_RUNS, CALM_RUNS = 12, 3
CLEAR = 2.5  # standard errors; more than two, because every stretch that ends at the latest run is tested
MOST_SLACK = 3


class Lag(NamedTuple):
    """The loss in the metric against the plain retrain, and its standard error, in units of the tolerated loss."""

    loss: float
    error: float

    @classmethod
    def of(cls, against_plain: Comparison, timed: bool = False, max_loss: float = MAX_LOSS) -> "Lag | None":
        """Measure the lag from a comparison with the plain retrain, or return None if it cannot be measured.

        In log loss, half of `max_loss` is tolerated, as a share of the plain retrain's. For other metrics it is a fifth
        of the margin, which is 0.1 points of accuracy. Pass `timed` if the rows are in time order.
        """
        metric, (plain, model, truth) = against_plain.metric, against_plain.judged
        if against_plain.labelled < 2 or np.isnan(metric.measure(plain, truth) + metric.measure(model, truth)):
            return None
        unit = (
            max(max_loss, 0.001) / 2 * metric.measure(plain, truth)
            if metric is LOG_LOSS
            else metric.margin(truth.threshold) / 5
        )
        unit = max(unit, 1e-9)
        losses = metric.changes(model, plain, truth)
        if against_plain.groups is not None:
            groups = losses.by_group(against_plain.labelled_groups)
            return cls(losses.mean / unit, groups.error * len(groups.values) / against_plain.labelled / unit)
        return cls(losses.mean / unit, (losses.serial_error if timed else losses.error) / unit)


def runs_behind(lags: Sequence[Lag]) -> int:
    """Return the largest number of latest runs over which the loss clearly exceeded the tolerated loss, or 0.

    `lags` are ordered newest first. One run counts for at most two standard errors: a single shock is not a trend, and
    `auto` already reacts to it.
    """
    scores = np.clip([(lag.loss - 1) / max(lag.error, 1e-9) for lag in lags[:MOST_RUNS]], -2, 2)
    counts = np.arange(1, len(scores) + 1)
    return int(counts[np.cumsum(scores) > CLEAR * np.sqrt(counts)].max(initial=0))


def next_slack(slack: int, lags: Sequence[Lag]) -> int:
    """Return the slack for the next run, given the `lags` of the runs since it last changed.

    It rises by one when the model keeps falling behind, and falls by one once anchoring costs nothing again.
    """
    if runs_behind(lags):
        return min(slack + 1, MOST_SLACK)
    calm = len(lags) >= CALM_RUNS and sum(lag.loss for lag in lags[:CALM_RUNS]) <= 0
    return max(0, slack - calm)
