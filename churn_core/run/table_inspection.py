"""Check a run's table for signs of broken data, and build the profile that the next run checks against."""

from dataclasses import dataclass

import numpy as np

from churn_core.config import TrainSettings
from churn_core.evidence.breakage import FEWEST_ROWS, RetrainTable, changed_columns, too_few
from churn_core.evidence.data_checks import faults
from churn_core.findings import Finding
from churn_core.models.anchors import as_anchor
from churn_core.run.inputs import RunInputs, new_to
from churn_core.run.late_labels import about_fade, find_immature_labels
from churn_core.tables.profiles import Profile, by_time

MOST_SEEN_AUC = 0.7  # the highest AUC credited to a champion on rows that it may have trained on


@dataclass(frozen=True, eq=False)
class Inspection:
    faults: list[Finding]
    profile: Profile  # for the next version
    doubt: Finding | None = None
    blockers: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()


def inspect(inputs: RunInputs, settings: TrainSettings) -> Inspection:
    """Check the table against the champion's data profile, and build the next version's profile.

    If the champion has no profile, as when it was adopted, one is built from the rows that it is known to have seen.
    """
    table, anchor, champion = inputs.table.deduplicated(), inputs.resolved_policy.served, inputs.champion
    about = settings.window, settings.mature_after
    usual, unseen = champion.profile if champion else None, new_to(champion, table)
    profile, fade = Profile.of(table, *about), find_immature_labels(table, inputs.evaluation, unseen, settings)
    immature = about_fade(fade, settings)
    if anchor is None:
        return Inspection([], profile, None, *immature)
    recorded = bool(usual and usual.rows)
    new = np.ones(len(table), bool) if unseen is None else unseen
    if table.time and (unseen is None or (new.all() and not recorded)):  # treat the older half as already seen
        new = np.isin(np.arange(len(table)), by_time(table)[len(table) // 2 :])
    rows = np.flatnonzero(anchor.covers(table.frame) & (new | (not recorded)))
    scores = np.full((len(table), len(table.classes)), np.nan)
    if len(rows):
        part = table.rows(rows).view()
        scores[rows] = as_anchor(anchor, part, table.classes[table.codes[rows]]).scores_for(part, table.classes)
    month = RetrainTable(table, new, scores, settings.target, *about, fade is not None, in_sample_auc=not recorded)
    changed = list[Finding]()
    if not recorded and (~new).sum() >= FEWEST_ROWS:
        changed = list(changed_columns(month, usual)) if usual else []  # against the sample that it was adopted with
        seen = RetrainTable(table, ~new, scores, settings.target).auc
        usual = Profile.of(table.rows(np.flatnonzero(~new)), *about)
        usual = usual.continuing(None, [np.minimum(seen, MOST_SEEN_AUC)], 0)
    if usual is None:
        return Inspection([], profile, None, *immature)
    found, arrived = changed or faults(month, usual), 0 if unseen is None else int(unseen.sum())
    if not table.time and arrived >= FEWEST_ROWS:
        profile = profile.allowing(Profile.of(table.rows(np.flatnonzero(new))), usual)
    # If a table that looks broken is accepted, the earlier history says little, so the profile starts afresh.
    known_auc = [month.auc] * bool(table.time or unseen is not None)
    # The first retrain of an adopted model may catch up on many months, so its new rows are not a usual number.
    catches_up = not recorded and not new.all()
    profile = profile if found else profile.continuing(usual, known_auc, 0 if catches_up else table.scaled(arrived))
    return Inspection(found, profile, too_few(month, usual), *immature)
