"""The scores that a projected model should give: the champion's, moved toward a fresh fit's only where they lag."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from churn_core.runtime.scores import normalized

TINY = 1e-12
NEAR = 0.7  # in log-odds: how far from the cut-off a row is still likely to flip
FAR_BAND = 0.4  # the share of the band that is left far from the cut-off, where a move flips nothing
LEVEL_NOISE = 0.05  # in log-odds: a smaller change that all rows share is taken for noise
LEVEL_SHARE, LEVEL_HELD = 0.5, 0.8  # how much of a larger one passes at once, and how much of that waits at the cut-off
NEAR_WEIGHT, STILL_WEIGHT, STILL = 3, 2, 0.02  # how much more such rows count; a smaller change in log-odds is none


def followed(
    champion: np.ndarray,
    fresh: np.ndarray,
    alpha: float,
    band: float,
    cutoff: float | None,
    recent: np.ndarray | None,
    edges: Sequence[float] = (),
) -> np.ndarray:
    """Return the wanted probabilities. `recent` marks the newest rows.

    `cutoff` and the grades' `edges` are on the second of two classes. A row near any of them has the whole band.

    First the champion's log-odds take any change that the recent rows share. Then a row that is more than its band
    from the fresh fit moves a share 1 − α of the way to that band.

    An owner's cut-off says what an error costs, so the shared change passes whole. With none, only log loss is at
    stake: half of it passes, and less where the prediction would flip.
    """
    before, now = (logit(np.clip(each, TINY, 1 - TINY)) for each in (champion, fresh))
    rows = slice(None) if recent is None else recent
    gap = np.average((now - before)[rows], axis=0, weights=(fresh * (1 - fresh))[rows] + TINY)
    level, distance = _beyond(gap, LEVEL_NOISE), distance_to_flip(champion, cutoff, edges)
    if cutoff is None:  # a larger change is held back over a wider range, so that it keeps the rows in their order
        level = LEVEL_SHARE * level
        level = level * (1 - LEVEL_HELD * nearness(distance, np.maximum(NEAR, np.abs(level))))
    moved = before + level
    bands = band * (FAR_BAND + (1 - FAR_BAND) * nearness(distance))
    return normalized(expit(moved + (1 - alpha) * _beyond(now - moved, bands)))


def emphasis(champion: np.ndarray, wanted: np.ndarray, cutoff: float | None, edges: Sequence[float] = ()) -> np.ndarray:
    """Weigh each row for the projection: more if it is near the cut-off or an edge, and more if it should not move."""
    near = nearness(distance_to_flip(champion, cutoff, edges)).max(axis=1)
    change = np.abs(wanted - champion).sum(axis=1) / ((champion * (1 - champion)).sum(axis=1) + TINY)
    return (1 + (NEAR_WEIGHT - 1) * near) * np.where(change < STILL, STILL_WEIGHT, 1)


def distance_to_flip(probabilities: np.ndarray, cutoff: float | None, edges: Sequence[float] = ()) -> np.ndarray:
    """Return how far each class's log-odds must move for the row to gain or lose that class, or change its grade."""
    logs = np.log(np.maximum(probabilities, TINY))
    if logs.shape[1] == 2:
        distances = np.abs(logs[:, 1:] - logs[:, :1] - logit([cutoff or 0.5, *edges]))
        return np.repeat(distances.min(axis=1, keepdims=True), 2, axis=1)
    second, first = np.partition(logs, -2, axis=1)[:, -2:].T[..., None]
    return np.where(logs == first, first - second, first - logs)


def nearness(distance: np.ndarray, scale: float | np.ndarray = NEAR) -> np.ndarray:
    return np.exp(-((distance / scale) ** 2) / 2)


def _beyond(values: np.ndarray, limit: float | np.ndarray) -> np.ndarray:
    return values - np.clip(values, -limit, limit)
