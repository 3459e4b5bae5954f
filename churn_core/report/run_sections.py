"""The report sections for a train run, a review or a manual promotion."""

from dataclasses import replace

import pandas as pd

from churn_core.evidence.comparison import FEATURE, ROLES, SEGMENT, Comparison
from churn_core.evidence.segments import hotspots
from churn_core.evidence.trial import GROUP_DIFFS, WEIGHT, Trial
from churn_core.outcome import HistoryEntry, finite
from churn_core.report import chain_sections, changes, validation
from churn_core.report.impact import who_sections, why_sections
from churn_core.report.page import TRAINING_REPORT_FILE, Facts, queries
from churn_core.report.scores import first_calibration, score_sections
from churn_core.report.section import Section
from churn_core.run.attempt import Attempt
from churn_core.run.explanation import EXAMPLE_ROWS, example_rows
from churn_core.run.plan import Plan

EXAMPLE_COLUMNS = 5


def training_facts(plan: Plan) -> Facts:
    table, settings = plan.inputs.table, plan.settings
    asked = queries({"Query": settings.query, "Evaluation query": settings.eval_query})
    return [("Data", f"{table.name}, {len(table):,} rows"), ("Evaluated on", plan.evaluation_rows), *asked]


def model_sections(plan: Plan, result: Attempt) -> list[Section | None]:
    """Return the sections that say what was trained, and on what."""
    return [validation.data_and_period(plan, result), validation.the_model(plan, result)]


def training_sections(plan: Plan, result: Attempt) -> list[Section | None]:
    closing = [validation.settings_in_force(plan, result), validation.limits(plan, result)]
    return [*_evidence(plan, result), *closing]


def _evidence(plan: Plan, result: Attempt) -> list[Section | None]:
    inputs = plan.inputs
    comparison, traces, rows = result.comparison, result.traces, len(inputs.evaluation)
    chains = chain_sections.chain_spread(result.stability, traces, rows) or chain_sections.chain_curves(traces, rows)
    key, outcome = changes.key_heading(numbered=inputs.card.id not in inputs.evaluation.frame), result.outcome
    who = who_sections(outcome.impact, outcome.metrics, outcome.positive)
    why = why_sections(outcome.impact, outcome.metrics, key)
    if comparison.table.empty:
        return [
            *who,
            *why,
            first_calibration(comparison, outcome.metrics) if plan.settings.require_approval else None,
            chains,
        ]
    shipped = result.shipped or comparison
    table, frame, flipped = shipped.table[["id", *ROLES]], inputs.shown_features, shipped.flipped
    (spots, spot_count), metrics = hotspots(frame, flipped), result.outcome.metrics
    shown = list(dict.fromkeys([*(spot.column for spot in spots), *frame]))[:EXAMPLE_COLUMNS]
    chosen = example_rows(shipped, blind=True)
    examples = pd.concat([table.iloc[chosen], frame[shown].iloc[chosen].set_axis(chosen)], axis=1)
    tested = [changes.classes(comparison, metrics), *changes.figures({**metrics, **finite(comparison.metrics())})]
    if result.shipped:
        tested = [replace(section, title=f"{section.title}, as tested") for section in filter(None, tested)]
    return [
        *who,
        # A refit has learned these labels, so its wins would flatter it.
        changes.directions(shipped, {**metrics, "labelled_rows": 0} if result.shipped else metrics),
        changes.concentration(spots, spot_count) if shipped.diffs else None,
        changes.examples(
            examples, key, shipped.diffs, frame.shape[1] - len(shown), changes.about_cutoff(shipped, metrics)
        ),
        *why,
        tested[0],
        *score_sections(shipped, metrics, key, blind=True, tested=comparison),
        *tested[1:],
        chain_sections.trade_off(result.candidate.choice, plan.recipe.operator.name),
        chains,
    ]


def training_run_section(start: HistoryEntry) -> Section:
    return Section(
        "Where the predictions change",
        f"This model was trained on {start.time:%Y-%m-%d at %H:%M} UTC, by run {str(start.run_id)[:8]}. That run's "
        "report shows where the predictions change, and how the probabilities move. It is among that run's artifacts "
        f"in MLflow, and is named {TRAINING_REPORT_FILE} once the model is promoted.",
    )


def review_sections(trial: Trial, start: HistoryEntry) -> list[Section | None]:
    pool = training_run_section(start)
    if (labelled := trial.labelled).empty:
        return [pool]
    rows = labelled.drop(
        columns=[name for name in labelled if name.startswith(SEGMENT) or name in (GROUP_DIFFS, WEIGHT)]
    )
    hidden = rows.shape[1] - 4 - EXAMPLE_COLUMNS
    rows = rows.iloc[:EXAMPLE_ROWS, : 4 + EXAMPLE_COLUMNS].rename(columns=lambda name: name.removeprefix(FEATURE))
    sample = Comparison.of(labelled["old"], labelled["new"], labelled["label"], exact=True)
    diffs = int(start.metrics.get("diffs") or len(labelled))
    examples = changes.examples(rows, trial.terms.id_column, diffs, hidden)  # the id is headed as in the sheet
    return [changes.directions(sample, sample.metrics(), "The labelled sample"), examples, pool]
