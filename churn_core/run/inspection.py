"""Look at a run's table for signs that it is broken, and keep what the next run needs to do so."""

from dataclasses import dataclass

import numpy as np

from churn_core.config import TrainSettings
from churn_core.evidence.breakage import Month, faults, too_few
from churn_core.models.champion import Champion
from churn_core.run.inputs import RunInputs, new_to
from churn_core.tables.profiles import Profile, in_time_order

MOST_SEEN_SKILL = 0.7  # the AUC that a champion gets credit for on rows that it may have trained on


@dataclass(frozen=True, eq=False)
class Inspection:
    faults: list[str]
    profile: Profile  # for the next version
    doubt: str | None = None


def inspect(inputs: RunInputs, champion: Champion | None, settings: TrainSettings) -> Inspection:
    """A champion with no profile, such as an adopted one, is taken to know the older half of the rows."""
    table, anchor, usual = inputs.table, inputs.ruling.served, champion.profile if champion else None
    profile = Profile.of(table, settings.window)
    if anchor is None:
        return Inspection([], profile)
    new = unseen = new_to(champion, table)
    if new is None or (usual is None and new.all()):
        new = np.isin(np.arange(len(table)), in_time_order(table)[len(table) // 2 :])
    rows = np.flatnonzero(anchor.covers(table.frame) & (new | (usual is None)))
    scores = np.full((len(table), len(table.classes)), np.nan)
    if len(rows):
        part = table.rows(rows).view()
        scores[rows] = anchor.as_anchor(part, table.classes[table.codes[rows]]).scores_for(part, table.classes)
    month = Month(table, new, scores, settings.target, settings.window)
    if usual is None:
        seen = Month(table, ~new, scores, settings.target).skill
        usual = Profile.of(table.rows(np.flatnonzero(~new)), settings.window)
        usual = usual.continuing(None, [np.minimum(seen, MOST_SEEN_SKILL)], 0)
    found = faults(month, usual)
    # After a change that was let through, what was usual before it says little.
    arrived = 0 if unseen is None else int(unseen.sum())
    profile = profile if found else profile.continuing(usual, [month.skill], arrived)
    return Inspection(found, profile, too_few(month, usual))
