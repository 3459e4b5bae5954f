"""Detect immature labels in a run's newest rows, which are found by their time or by being new to the champion."""

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.evidence.maturity import Fade, find_fade, find_fade_without_times
from churn_core.findings import Finding, finding
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset
from churn_core.tables.times import is_no_delay

OVERLAP = 0.1  # the fraction of the new rows, and of the old, that may lie on the wrong side of the date between them


def find_immature_labels(
    table: Dataset, evaluation: Dataset, new: np.ndarray | None, settings: TrainSettings
) -> Fade | None:
    """Look for a class that becomes rarer in the newest rows of DATA, or in the --eval rows that follow them.

    `new` is a mask of the rows that are new to the champion.
    """
    if settings.mature_after and is_no_delay(settings.mature_after):
        return None
    if not table.time:
        if new is None or not 0 < new.sum() < len(new):
            return None
        fade = _by_any_date(table, new)
        # Where only approved rows get a label, the new ones have fewer bad outcomes for that reason.
        return fade if fade or settings.accept_one_sided else find_fade_without_times(new, pd.Series(table.labels))
    times = table.frame[table.time]
    fade = find_fade(times, pd.Series(table.labels))
    if fade or not settings.eval or table.time not in evaluation.frame:
        return fade
    codes = np.append(table.codes, class_codes(evaluation.labels, table.classes))
    both = pd.Series(pd.Categorical.from_codes(codes, table.classes))
    return find_fade(pd.concat([times, evaluation.frame[table.time]]), both)


def _by_any_date(table: Dataset, new: np.ndarray) -> Fade | None:
    """Look for a fading class along any date column in which the new rows come after the others."""
    labels = pd.Series(table.labels)
    for name in (name for name, kind in table.schema.items() if kind == "date" and name in table.frame):
        dates = table.frame[name]
        if dates[new].quantile(OVERLAP) >= dates[~new].quantile(1 - OVERLAP) and (fade := find_fade(dates, labels)):
            return fade
    return None


def about_fade(fade: Fade | None, settings: TrainSettings) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """Return (blockers, warnings) for a fading class. It blocks promotion unless --mature-after is set."""
    if fade is None:
        return (), ()
    if settings.mature_after:
        return (), (finding("labels-take-longer", fade.finding, mature_after=settings.mature_after),)
    return (finding("immature-labels", fade.finding, has_time=bool(settings.time)),), ()
