"""The keys that earlier releases stored for the same run or candidate, when a run learned from every column."""

from churn_core.config import TrainSettings
from churn_core.run.identity import digest, run_settings, settings_that_count
from churn_core.run.inputs import RunInputs


def earlier_run_keys(settings: TrainSettings, inputs: RunInputs) -> list[str]:
    """Format 1 counted the reading flags, and the order of the rows."""
    if inputs.table.ignored:
        return []
    holdout, (once, with_duplicates) = inputs.card.holdout, inputs.earlier_contents
    now, before = run_settings(settings, inputs), settings_that_count(settings, of_candidate=False, with_reading=True)
    keys = [digest(now, holdout, each.unordered, each.sides) for each in (inputs.contents, once)]
    return keys + [digest(chosen, holdout, with_duplicates.ordered, with_duplicates.sides) for chosen in (now, before)]


def earlier_candidate_keys(settings: TrainSettings, inputs: RunInputs) -> list[str]:
    chosen = [settings_that_count(settings, of_candidate=True, with_reading=reading) for reading in (False, True)]
    tables = dict.fromkeys(each.unordered for each in (inputs.contents, *inputs.earlier_contents))
    return [digest(each, table) for table in tables for each in chosen]
