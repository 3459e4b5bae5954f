"""Whether small losses against the plain retrain, none of them significant, add up across runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.metrics import LOG_LOSS

MOST_RUNS, CALM_RUNS = 12, 3
CLEAR = 2.5  # standard errors; more than two, since it looks at every stretch up to the latest run
MOST_SLACK = 3


class Lag(NamedTuple):
    """What a model loses against the plain retrain, and its standard error, in units of what may be lost."""

    loss: float
    error: float

    @classmethod
    def of(cls, against_plain: Comparison, timed: bool = False) -> "Lag | None":
        """The unit is half a percent of log loss, or else a fifth of the metric's margin: 0.1 points of accuracy.

        With `timed`, the rows are in time order.
        """
        metric, (plain, model, truth) = against_plain.metric, against_plain.judged
        if against_plain.labelled < 2 or np.isnan(metric.measure(plain, truth) + metric.measure(model, truth)):
            return None
        unit = 0.005 * metric.measure(plain, truth) if metric is LOG_LOSS else metric.margin(truth.threshold) / 5
        unit = max(unit, 1e-9)
        losses = metric.changes(model, plain, truth)
        if against_plain.groups is not None:
            groups = losses.by_group(against_plain.labelled_groups)
            return cls(losses.mean / unit, groups.error * len(groups.values) / against_plain.labelled / unit)
        return cls(losses.mean / unit, (losses.serial_error if timed else losses.error) / unit)


def runs_behind(lags: Sequence[Lag]) -> int:
    """The length of the longest latest stretch over which more than a unit was clearly lost, or 0. Newest first.

    One run counts for two standard errors at most: a single shock is not a habit, and auto reacts to it by itself.
    """
    scores = np.clip([(lag.loss - 1) / max(lag.error, 1e-9) for lag in lags[:MOST_RUNS]], -2, 2)
    counts = np.arange(1, len(scores) + 1)
    return int(counts[np.cumsum(scores) > CLEAR * np.sqrt(counts)].max(initial=0))


def next_slack(slack: int, lags: Sequence[Lag]) -> int:
    """For the `lags` of the runs since the slack last changed. It goes back once the anchor costs nothing again."""
    if runs_behind(lags):
        return min(slack + 1, MOST_SLACK)
    calm = len(lags) >= CALM_RUNS and sum(lag.loss for lag in lags[:CALM_RUNS]) <= 0
    return max(0, slack - calm)
