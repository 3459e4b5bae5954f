"""What the chains say about the versions to come."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import ACCURACY, ratio
from churn_core.method.chain import Rehearsal, Trace


def forecast(rehearsals: Sequence[Rehearsal], plain: np.ndarray) -> dict[str, float]:
    """The churn ratio to expect, and its deviation over the chains.

    Each chain rehearses a retrain from a perturbed set to the whole, with and without anchoring. `plain` holds
    the predictions of a plain fit on the whole set.
    """
    anchored = np.array([each.anchored_churn for each in rehearsals])
    unanchored = np.array([(each.plain != plain).mean() for each in rehearsals])
    ratios = anchored[unanchored > 0] / unanchored[unanchored > 0]
    return {
        "forecast_churn_ratio": ratio(anchored.sum(), unanchored.sum()),
        "forecast_churn_ratio_sd": float(ratios.std(ddof=1)) if len(ratios) > 1 else np.nan,
    }


def spread(finals: Sequence[np.ndarray], champion: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """How churn and WLR against the champion vary over chains that started from it."""
    labelled = labels >= 0
    churn = np.array([(final != champion).mean() for final in finals])
    gains = np.array([ACCURACY.gains(champion, final, labels)[labelled] for final in finals])
    wins, losses = (gains > 0).sum(axis=1), (gains < 0).sum(axis=1)
    figures = {}
    for name, values in (("churn", churn), ("wlr", wins[losses > 0] / losses[losses > 0])):
        figures[f"chain_{name}"] = ratio(values.sum(), len(values))
        figures[f"chain_{name}_sd"] = float(values.std(ddof=1)) if len(values) > 1 else np.nan
    return figures


def mean_curves(traces: Sequence[Trace]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The mean and standard error of churn and of accuracy at each step, over the chains that reached it."""
    frames = {
        name: pd.DataFrame([getattr(trace, name) for trace in traces]) for name in ("churn", "accuracy") if traces
    }
    return {name: (frame.mean().to_numpy(), frame.sem().fillna(0).to_numpy()) for name, frame in frames.items()}
