"""Forecast the churn of later versions from a launch's chains."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import ratio
from churn_core.method.chain import Rehearsal, Trace


def forecast(rehearsals: Sequence[Rehearsal], plain: np.ndarray) -> dict[str, float]:
    """Return the expected ratio of anchored to unanchored churn, and its standard deviation over the chains.

    Each chain simulates a retrain from a perturbed training set to the whole set, with and without anchoring. `plain`
    holds the predictions of a plain fit on the whole set.
    """
    anchored = np.array([each.anchored_churn for each in rehearsals])
    unanchored = np.array([(each.plain != plain).mean() for each in rehearsals])
    ratios = anchored[unanchored > 0] / unanchored[unanchored > 0]
    return {
        "forecast_churn_ratio": ratio(anchored.sum(), unanchored.sum()),
        "forecast_churn_ratio_sd": float(ratios.std(ddof=1)) if len(ratios) > 1 else np.nan,
    }


def mean_curves(traces: Sequence[Trace]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the mean and standard error of churn and of accuracy at each step, over the chains that reached it."""
    frames = {
        name: pd.DataFrame([getattr(trace, name) for trace in traces]) for name in ("churn", "accuracy") if traces
    }
    return {name: (frame.mean().to_numpy(), frame.sem().fillna(0).to_numpy()) for name, frame in frames.items()}
