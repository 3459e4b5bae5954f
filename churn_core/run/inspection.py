"""Look at a run's table for signs that it is broken, and keep what the next run needs to do so."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.evidence.breakage import FEWEST_ROWS, Month, faults, too_few
from churn_core.evidence.gate import Objection
from churn_core.evidence.maturity import Fade, find_fade
from churn_core.run.inputs import RunInputs, new_to
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import class_codes
from churn_core.tables.profiles import Profile, by_time
from churn_core.tables.times import label_delay

MOST_SEEN_SKILL = 0.7  # the AUC that a champion gets credit for on rows that it may have trained on


@dataclass(frozen=True, eq=False)
class Inspection:
    faults: list[str]
    profile: Profile  # for the next version
    doubt: str | None = None
    blockers: tuple[Objection, ...] = ()
    warnings: tuple[str, ...] = ()


def inspect(inputs: RunInputs, settings: TrainSettings) -> Inspection:
    """A champion with no profile, such as an adopted one, is measured by the rows that it is known to have seen."""
    table, anchor, champion = inputs.table.once(), inputs.ruling.served, inputs.champion
    about = settings.window, settings.mature_after
    profile, fade = Profile.of(table, *about), _fade(table, inputs, settings)
    immature = _about_fade(fade, settings)
    if anchor is None:
        return Inspection([], profile, None, *immature)
    usual, unseen = champion.profile if champion else None, new_to(champion, table)
    recorded = bool(usual and usual.rows)
    new = np.ones(len(table), bool) if unseen is None else unseen
    if table.time and (unseen is None or (new.all() and not recorded)):  # the older half stands in for those rows
        new = np.isin(np.arange(len(table)), by_time(table)[len(table) // 2 :])
    rows = np.flatnonzero(anchor.covers(table.frame) & (new | (not recorded)))
    scores = np.full((len(table), len(table.classes)), np.nan)
    if len(rows):
        part = table.rows(rows).view()
        scores[rows] = anchor.as_anchor(part, table.classes[table.codes[rows]]).scores_for(part, table.classes)
    month = Month(table, new, scores, settings.target, *about, fading=fade is not None)
    if not recorded and (~new).sum() >= FEWEST_ROWS:
        seen = Month(table, ~new, scores, settings.target).skill
        usual = Profile.of(table.rows(np.flatnonzero(~new)), *about)
        usual = usual.continuing(None, [np.minimum(seen, MOST_SEEN_SKILL)], 0)
    if usual is None:
        return Inspection([], profile, None, *immature)
    found, arrived = faults(month, usual), 0 if unseen is None else int(unseen.sum())
    if not table.time and arrived >= FEWEST_ROWS:
        profile = profile.allowing(Profile.of(table.rows(np.flatnonzero(new))), usual)
    # After a change that was let through, what was usual before it says little.
    known_skill = [month.skill] * bool(table.time or unseen is not None)
    profile = profile if found else profile.continuing(usual, known_skill, arrived)
    return Inspection(found, profile, too_few(month, usual), *immature)


def _fade(table: Dataset, inputs: RunInputs, settings: TrainSettings) -> Fade | None:
    """In DATA, or in the rows of --eval that follow it. --mature-after 0 says that there can be none."""
    if not table.time or (settings.mature_after and label_delay(table, settings.mature_after) is None):
        return None
    times, labels, evaluation = table.frame[table.time], pd.Series(table.labels), inputs.evaluation
    fade = find_fade(times, labels)
    if fade or not settings.eval or table.time not in evaluation.frame:
        return fade
    codes = np.append(table.codes, class_codes(evaluation.labels, table.classes))
    both = pd.Series(pd.Categorical.from_codes(codes, table.classes))
    return find_fade(pd.concat([times, evaluation.frame[table.time]]), both)


def _about_fade(fade: Fade | None, settings: TrainSettings) -> tuple[tuple[Objection, ...], tuple[str, ...]]:
    """A blocker or, once the user has said how long labels take, a warning."""
    if fade is None:
        return (), ()
    if settings.mature_after:
        return (), (f"Labels may take longer to mature than --mature-after {settings.mature_after}: {fade}.",)
    reason = (
        f"The newest labels look immature: {fade}. A model that learns from outcomes that have not had time to show "
        "predicts too few of them. Say how long that takes with --mature-after."
    )
    return (Objection("immature-labels", reason),), ()
