"""Find labels that are not mature yet.

An outcome such as a default takes months to show, and until then its row is coded like a good one. So the rare class
fades toward the newest rows. A model that learns this predicts too few, and wins a test on rows that are just as young.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.findings import Finding, finding
from churn_core.tables.times import spelled

TAILS = (0.4, 0.2, 0.1, 0.05, 0.025)  # the shares of the newest rows that are tried
FEWEST_DUE = 5  # rows of the rare class that must be expected in a tail for their absence to count
MOST_BLOCKS, FEWEST_BLOCKS = 12, 4
FADED = 0.7  # a tail has faded if its rate is at most this share of the earlier rate
RECOVERED = 0.85  # a tail whose newer half is back above this share of the earlier rate is not fading
CLEAR = 3.0  # standard errors, which allow for how the rate has varied before


@dataclass(frozen=True)
class Fade:
    """The share of the `rare` classes in the newest `rows`, which start at `since`, and in the rows before them."""

    rare: list[Any]
    rows: int
    since: Any  # None for rows that have no time, and are new to the champion
    rate: float
    earlier_rate: float

    @property
    def finding(self) -> Finding:
        since = None if self.since is None else spelled(self.since)
        return finding(
            "rare-class-fades",
            classes=self.rare,
            rows=self.rows,
            since=since,
            before=self.earlier_rate,
            after=self.rate,
        )


def find_fade(times: pd.Series, labels: pd.Series) -> Fade | None:
    """Return the clearest recent fall in the rate of the rare classes, which are all but the commonest.

    Return None unless the fall is large and beyond the earlier variation in that rate.
    """
    known = times.notna().to_numpy() & labels.notna().to_numpy()
    times, labels = times[known], labels[known]
    if times.nunique() < 2:
        return None
    commonest = labels.mode().iloc[0]
    by_time = (labels != commonest).groupby(times.to_numpy()).agg(["sum", "size"])[::-1]
    rows, events = (np.append(0, by_time[name].cumsum()) for name in ("size", "sum"))

    def ends(counts: np.ndarray) -> np.ndarray:
        """Return the positions at which about `counts` of the newest rows end, without splitting rows of one time."""
        return np.unique(np.searchsorted(rows, np.minimum(counts, rows[-1])))

    found = {}
    for tail in ends(np.multiply(TAILS, rows[-1])):
        # The rows just before the tail may be fading too, so they do not count as usual.
        start = min(2 * rows[tail], (rows[tail] + rows[-1]) / 2)
        start = rows[max(tail, np.searchsorted(rows, start, side="right") - 1)]
        size = min(rows[tail], (rows[-1] - start) / FEWEST_BLOCKS)
        blocks = ends(start + size * np.arange(MOST_BLOCKS + 1))
        if len(blocks) < 2 or rows[tail] > rows[-1] / 2:
            continue
        counts, sizes = np.diff(events[blocks]), np.diff(rows[blocks])
        rate, usual = events[tail] / rows[tail], counts.sum() / sizes.sum()
        if usual * rows[tail] < FEWEST_DUE or rate > FADED * usual or rate >= (counts / sizes).min():
            continue
        newer = ends(rows[tail : tail + 1] / 2)[0]
        if events[newer] / rows[newer] > RECOVERED * usual:
            continue
        swing = max(0, np.var(_arcsine_rate(counts, sizes), ddof=1) - np.mean(1 / sizes)) if len(sizes) > 1 else 0
        error = np.sqrt(1 / rows[tail] + 1 / sizes.sum() + swing * (1 + 1 / len(sizes)))
        fall = _arcsine_rate(counts.sum(), sizes.sum()) - _arcsine_rate(events[tail], rows[tail])
        rare = [name for name in labels.unique() if name != commonest]
        found[fall / error] = Fade(rare, int(rows[tail]), by_time.index[tail - 1], rate, usual)
    return found[max(found)] if found and max(found) >= CLEAR else None


def find_fade_without_times(new: np.ndarray, labels: pd.Series) -> Fade | None:
    """Return a clear fall in the rate of the rare classes from old rows to `new` ones, for a table without times."""
    is_rare = (labels != labels[~new].mode().iloc[0]).to_numpy()
    rows, events = (np.bincount(new, weights, 2) for weights in (None, is_rare))
    usual, rate = events / np.maximum(rows, 1)
    if usual * rows[1] < FEWEST_DUE or rate > FADED * usual:
        return None
    clear = -np.diff(_arcsine_rate(events, rows))[0] >= CLEAR * np.sqrt((1 / rows).sum())
    return Fade(list(labels[is_rare].unique()), int(rows[1]), None, rate, usual) if clear else None


def _arcsine_rate(events: Any, rows: Any) -> Any:
    """Return the rate on Anscombe's arcsine scale, where its variance is about 1 / rows however small the rate is."""
    return 2 * np.arcsin(np.sqrt((events + 3 / 8) / (rows + 3 / 4)))
