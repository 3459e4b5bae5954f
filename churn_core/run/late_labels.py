"""Look for labels that are not mature in a run's rows, by whatever shows which of them are the newest."""

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.evidence.maturity import Fade, find_fade, find_fall
from churn_core.findings import Finding, finding
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset
from churn_core.tables.times import is_no_delay

OVERLAP = 0.1  # of the new rows, and of the others, that may lie on the wrong side of a date that parts them


def fade_in(table: Dataset, evaluation: Dataset, new: np.ndarray | None, settings: TrainSettings) -> Fade | None:
    """In DATA, or in the rows of --eval that follow it. `new` marks the rows that are new to the champion."""
    if settings.mature_after and is_no_delay(settings.mature_after):
        return None
    if not table.time:
        if new is None or not 0 < new.sum() < len(new):
            return None
        fade = _by_any_date(table, new)
        # Where only approved rows get a label, the new ones have fewer bad outcomes for that reason.
        return fade if fade or settings.accept_one_sided else find_fall(new, pd.Series(table.labels))
    times = table.frame[table.time]
    fade = find_fade(times, pd.Series(table.labels))
    if fade or not settings.eval or table.time not in evaluation.frame:
        return fade
    codes = np.append(table.codes, class_codes(evaluation.labels, table.classes))
    both = pd.Series(pd.Categorical.from_codes(codes, table.classes))
    return find_fade(pd.concat([times, evaluation.frame[table.time]]), both)


def _by_any_date(table: Dataset, new: np.ndarray) -> Fade | None:
    """A date by which the new rows follow the others serves as their time."""
    labels = pd.Series(table.labels)
    for name in (name for name, kind in table.schema.items() if kind == "date" and name in table.frame):
        dates = table.frame[name]
        if dates[new].quantile(OVERLAP) >= dates[~new].quantile(1 - OVERLAP) and (fade := find_fade(dates, labels)):
            return fade
    return None


def about_fade(fade: Fade | None, settings: TrainSettings) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """A blocker or, once the user has said how long labels take, a warning."""
    if fade is None:
        return (), ()
    if settings.mature_after:
        return (), (finding("labels-take-longer", fade.finding, mature_after=settings.mature_after),)
    return (finding("immature-labels", fade.finding, has_time=bool(settings.time)),), ()
