"""Write the HTML report of a decision, and attach it to its run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from churn_core.config import TrainSettings
from churn_core.evidence.comparison import FEATURE, ROLES, SEGMENT, Comparison
from churn_core.evidence.segments import hotspots
from churn_core.evidence.trial import GROUP_DIFFS, WEIGHT, Trial
from churn_core.outcome import Outcome, finite
from churn_core.report import changes, training
from churn_core.report.page import Facts, queries
from churn_core.report.pages import outcome_page
from churn_core.report.scores import score_sections
from churn_core.report.section import Section
from churn_core.report.versions import across_versions
from churn_core.run.attempt import Attempt
from churn_core.run.inputs import RunInputs
from churn_core.tables.schemes import is_database
from churn_core.tables.sources import display_name
from churn_core.tasks.base import step
from churn_core.tasks.store.failures import STORE_ERRORS, is_store_failure
from churn_core.tasks.store.history import History
from churn_core.tasks.store.ledger import Entry
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import TRAINING_REPORT_FILE, Run

EXAMPLE_ROWS, EXAMPLE_COLUMNS = 8, 5


def training_facts(inputs: RunInputs, settings: TrainSettings) -> Facts:
    table, evaluation = inputs.table, inputs.evaluation
    held = f"{'the newest ' * bool(settings.time)}{len(evaluation):,} of those rows"
    tested = f"{evaluation.name}, {len(evaluation):,} rows" if settings.eval else held
    asked = queries({"Query": settings.query, "Evaluation query": settings.eval_query})
    return [("Data", f"{table.name}, {len(table):,} rows"), ("Evaluated on", tested), *asked]


def training_sections(inputs: RunInputs, result: Attempt) -> list[Section | None]:
    comparison, traces, rows = result.comparison, result.traces, len(inputs.evaluation)
    chains = training.chain_spread(result.stability, traces, rows) or training.chain_curves(traces, rows)
    if comparison.table.empty:
        return [chains]
    shipped = result.shipped or comparison
    table, frame, flipped = shipped.table[["id", *ROLES]], inputs.shown_features, shipped.flipped
    spots, metrics = hotspots(frame, flipped), result.outcome.metrics
    shown = list(dict.fromkeys([*(spot.column for spot in spots), *frame]))[:EXAMPLE_COLUMNS]
    chosen = (flipped & table["label"].notna()).to_numpy().nonzero()[0][:EXAMPLE_ROWS]  # others may go to labellers
    examples = pd.concat([table.iloc[chosen], frame[shown].iloc[chosen].set_axis(chosen)], axis=1)
    key = changes.key_heading(numbered=inputs.card.id not in inputs.evaluation.frame)
    tested = [changes.classes(comparison, metrics), *changes.figures({**metrics, **finite(comparison.metrics())})]
    if result.shipped:
        tested = [replace(section, title=f"{section.title}, as tested") for section in filter(None, tested)]
    return [
        changes.schema_changes(inputs.schema_changes()),
        # A refit has learned these labels, so its wins would flatter it.
        changes.directions(shipped, {**metrics, "labelled_rows": 0} if result.shipped else metrics),
        changes.concentration(spots) if shipped.diffs else None,
        changes.examples(examples, key),
        tested[0],
        *score_sections(shipped, metrics, key, blind=True, tested=comparison),
        *tested[1:],
        training.trade_off(result.candidate.choice),
        chains,
    ]


def candidate_facts(registry: Registry, start: Entry, labels: str | None = None, query: str | None = None) -> Facts:
    """A candidate's tables are named only in the run that trained it, which may have been deleted."""
    tables, judged = {"Labels": labels}, "Pool" if start.trial else "Evaluated on"
    asked = {"Labels query": query if is_database(labels) else None}
    with suppress(*STORE_ERRORS):
        given = registry.store.client.get_run(start.id).data.params
        tables |= {"Data": given.get("data"), judged: given.get("eval")}
        asked |= {"Query": given.get("query"), "Evaluation query": given.get("eval_query")}
    rows = {"Data": start.metrics.get("train_rows"), judged: start.metrics.get("eval_rows")}
    sizes = {name: f", {count:,.0f} rows" + " trained on" * (name == "Data") for name, count in rows.items() if count}
    named = [(name, display_name(table) + sizes.get(name, "")) for name, table in tables.items() if table]
    return [*named, *queries(asked)]


def its_training(start: Entry) -> Section:
    return Section(
        "Where the predictions change",
        f"This model was trained on {start.time:%Y-%m-%d at %H:%M} UTC, by run {start.id[:8]}. That run's report "
        "shows where the predictions change, and how the probabilities move. It is among that run's artifacts in "
        f"MLflow, and is named {TRAINING_REPORT_FILE} once the model is promoted.",
    )


def review_sections(trial: Trial, start: Entry) -> list[Section | None]:
    pool = its_training(start)
    if (labelled := trial.labelled).empty:
        return [pool]
    rows = labelled.drop(
        columns=[name for name in labelled if name.startswith(SEGMENT) or name in (GROUP_DIFFS, WEIGHT)]
    )
    rows = rows.iloc[:EXAMPLE_ROWS, : 4 + EXAMPLE_COLUMNS].rename(columns=lambda name: name.removeprefix(FEATURE))
    sample = Comparison.of(labelled["old"], labelled["new"], labelled["label"], exact=True)
    examples = changes.examples(rows, trial.terms.id_column)  # as in the sheet
    return [changes.directions(sample, sample.metrics(), "The labelled sample"), examples, pool]


@step("write-report", stage="Writing the report")
def write_report(
    registry: Registry, run: Run, outcome: Outcome, sections: Callable[[], list[Section | None]], facts: Facts
) -> Outcome:
    """The decision is recorded by now, so a failure to store its report only adds a note."""
    try:
        history = History(registry.store, registry.name)
        skipped = outcome.decision == "skipped"
        versions = None if skipped else across_versions(history.promotions(), history.standing.withdrawn)
        html = outcome_page(outcome, facts, *sections(), versions).html()
        return outcome.updated(report=str(run.attach_report(html)))
    except Exception as error:
        if not (isinstance(error, OSError) or is_store_failure(error)):
            raise
        return outcome.updated(notes=[*outcome.notes, f"The report could not be stored: {str(error)[:200]}"])
