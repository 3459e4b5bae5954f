"""Write the HTML report of a decision, and attach it to its run."""

from collections.abc import Callable

import pandas as pd

from churn_core.evidence.comparison import FEATURE, ROLES, SEGMENT, Comparison
from churn_core.evidence.segments import hotspots
from churn_core.evidence.trial import GROUP_DIFFS, WEIGHT, Trial
from churn_core.method.forecast import mean_curves
from churn_core.outcome import Outcome
from churn_core.report import page
from churn_core.report.scores import score_sections
from churn_core.report.section import Section
from churn_core.run.attempt import Attempt
from churn_core.run.inputs import RunInputs
from churn_core.tasks.base import step
from churn_core.tasks.store.connection import STORE_ERRORS
from churn_core.tasks.store.history import History
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import Run

EXAMPLE_ROWS, EXAMPLE_COLUMNS = 8, 5


def training_sections(inputs: RunInputs, result: Attempt) -> list[Section | None]:
    comparison, candidate, traces = result.comparison, result.candidate, result.traces
    chains = page.chain_spread(result.stability) or page.chain_curves(mean_curves(traces), len(traces))
    if comparison.table.empty:
        return [chains]
    table, frame, flipped = comparison.table[["id", *ROLES]], inputs.shown_features, comparison.flipped
    spots = hotspots(frame, flipped)
    shown = list(dict.fromkeys([*(spot.column for spot in spots), *frame]))[:EXAMPLE_COLUMNS]
    chosen = (flipped & table["label"].notna()).to_numpy().nonzero()[0][:EXAMPLE_ROWS]  # others may go to labellers
    rows = pd.concat([table.iloc[chosen], frame[shown].iloc[chosen].set_axis(chosen)], axis=1)
    return [
        *score_sections(comparison, blind=True),
        page.trade_off(candidate.choice),
        page.flips(comparison),
        page.concentration(spots),
        page.examples(rows),
        page.classes(comparison),
        page.figures(comparison.metrics()),
        page.schema_changes(inputs.schema_changes()),
        chains,
    ]


def review_sections(trial: Trial, first_report: str | None) -> list[Section | None]:
    labelled = trial.labelled
    pool = (
        Section("The whole pool", f"Its flip matrix, segments and schema changes are in {first_report}.")
        if first_report
        else None
    )
    if labelled.empty:
        return [pool]
    rows = labelled.drop(
        columns=[name for name in labelled if name.startswith(SEGMENT) or name in (GROUP_DIFFS, WEIGHT)]
    )
    rows = rows.iloc[:EXAMPLE_ROWS, : 4 + EXAMPLE_COLUMNS].rename(columns=lambda name: name.removeprefix(FEATURE))
    directions = page.directions(
        Comparison.of(labelled["old"], labelled["new"], labelled["label"], exact=True), "The labelled diffs"
    )
    return [directions, page.examples(rows), pool]


@step("write-report", stage="Writing the report")
def write_report(
    registry: Registry, run: Run, outcome: Outcome, sections: Callable[[], list[Section | None]]
) -> Outcome:
    """The decision is recorded by now, so a failure to store its report only adds a note."""
    try:
        versions = [] if outcome.decision == "skipped" else History(registry.store, registry.name).promotions()
        html = page.outcome_page(outcome, *sections(), page.across_versions(versions)).html()
        return outcome.updated(report=str(run.attach_report(html)))
    except (OSError, *STORE_ERRORS) as error:
        return outcome.updated(notes=[*outcome.notes, f"The report could not be stored: {str(error)[:200]}"])
