"""Compare two sets of predictions, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from churn_core.config import PolicyOptions
from churn_core.errors import InputError
from churn_core.evidence.comparison import ROLES, Comparison, DecisionCriteria
from churn_core.evidence.gate import Context, Verdict, decide
from churn_core.evidence.scored import compare_rows, standard_for
from churn_core.evidence.sides import one_sided, stops_at_cutoff
from churn_core.evidence.sources import LABELS
from churn_core.evidence.spellings import class_names, respelled, tallied
from churn_core.findings import Finding, note
from churn_core.runtime.names import UNKNOWN
from churn_core.tables.compat import TEXT
from churn_core.tables.duplicates import find_duplicates
from churn_core.tables.joining import JoinLog, Streams, join_by_id, join_by_position
from churn_core.tables.labels import MAX_CLASSES
from churn_core.tables.roles import LabelOptions

EXAMPLE_ROWS = 12


def compare_streams(
    streams: Streams,
    id: str | None,
    options: LabelOptions,
    notes: list[Finding],
    policy: PolicyOptions,
    usual: DecisionCriteria | None = None,
    accept_one_sided: bool = False,
) -> Verdict:
    """Compare streams of old predictions, new predictions and optional labels, and return the verdict.

    The streams have the columns that `Source` gives them. `usual` supplies defaults for what `policy` leaves unset.
    """
    log, blank, usual = JoinLog(), 0, usual or DecisionCriteria()
    sizes = Counter[str]()

    def counted(name: str) -> Iterator[pd.DataFrame]:
        for rows in streams[name]:
            sizes[name] += len(rows)
            yield rows

    def complete() -> Iterator[pd.DataFrame]:
        nonlocal blank
        inputs = {name: counted(name) for name in streams}
        for rows in join_by_id(inputs, LABELS, log) if id else join_by_position(inputs):
            blank += len(rows) - len(rows := rows.dropna(subset=[c for c in rows if c.startswith(("old", "new"))]))
            if len(rows):
                yield rows if "label" in rows else rows.assign(label=pd.Series(None, dtype=TEXT))

    if (first := next(batches := complete(), None)) is None:
        raise InputError("The two sets of predictions have no row in common.", "Check that both spell their ids alike.")
    if set(first) <= {"id", *ROLES} and not policy.flag_rate:
        comparison = _compare_tallies(chain([first], batches), options, policy, usual, notes)
    else:
        rows = _without_duplicates(pd.concat([first, *batches], ignore_index=True), bool(id), notes)
        comparison = compare_rows(rows, options, policy, usual, notes)
    if comparison.metric.needs_probabilities and not comparison.shifts:
        raise InputError(
            f"--metric {comparison.standard.metric} needs both models' probabilities.",
            "Name their column with --column; dechurn predict --probabilities writes them. Or choose another --metric.",
        )
    if policy.grades and not comparison.shifts:
        raise InputError(
            "--grades needs both models' probabilities.",
            "Name their column with --column; dechurn predict --probabilities writes them.",
        )
    if blank:
        notes.append(note("rows-without-prediction", rows=blank))
    if LABELS in streams and not comparison.labelled:
        notes.append(note("no-label-joined"))
    tables = ((each, each.figures["table"]) for each in log.notes())
    unjoined = [each.with_figures(rows=sizes[name], predictions=name != LABELS) for each, name in tables]
    comparison = replace(
        comparison,
        table=comparison.table[:EXAMPLE_ROWS],
        notes=(*notes, *unjoined, *comparison.about_labels()),
        numbered=not id,
        unmatched_ids=log.total("unmatched"),
        duplicate_ids=log.total("repeated", "conflicting"),
    )
    cause = one_sided(comparison)
    if not cause and comparison.labelled and not policy.flag_rate:
        cause = stops_at_cutoff(comparison, comparison.standard.threshold or 0.5)
    test = replace(comparison.test(), one_sided=cause)
    return decide(test, comparison=comparison, context=Context(accepts_one_sided=accept_one_sided))


def _without_duplicates(rows: pd.DataFrame, has_ids: bool, notes: list[Finding]) -> pd.DataFrame:
    """Drop duplicate rows that their ids did not reveal.

    Probabilities are compared after rounding, because their last digits may depend on a row's place in a batch.
    """
    numbers = {name: rows[name].astype(float).round(10) for name in rows if ":" in name}
    content = rows.assign(**numbers).drop(columns=[] if has_ids else "id")
    if (duplicates := find_duplicates(content, "label", serials=["id"] * has_ids).all).any():
        notes.append(note("duplicate-rows", duplicates=duplicates.sum(), rows=len(rows)))
    return rows[~duplicates].reset_index(drop=True)


def _compare_tallies(
    batches: Iterator[pd.DataFrame],
    options: LabelOptions,
    policy: PolicyOptions,
    usual: DecisionCriteria,
    notes: list[Finding],
) -> Comparison:
    """Compare predicted classes in bounded memory, by counting them batch by batch.

    The classes are worked out at the end, so that they do not depend on how the rows were batched.
    """
    tally = examples = None
    for rows in batches:
        tally = tallied(rows, tally)
        if tally[ROLES].nunique().max() > MAX_CLASSES:  # probably ids: refuse them before they fill the memory
            class_names(tally, options, [])
        examples = pd.concat([examples, rows[rows["old"] != rows["new"]]]).groupby(["old", "new"]).head(EXAMPLE_ROWS)
    assert tally is not None and examples is not None
    names = class_names(tally, options, notes)
    tally, examples = respelled(tally, names), respelled(examples, names)
    comparison = Comparison.of(*(tally[role] for role in ROLES), count=tally["rows"], exact=True)
    codes = comparison.label if comparison.labelled else comparison.old
    counts = np.bincount(codes[codes != UNKNOWN], comparison.count[codes != UNKNOWN], len(comparison.classes))
    standard = standard_for(comparison.classes, counts, policy, usual, notes)
    return replace(comparison, standard=standard, table=examples[examples["old"] != examples["new"]])
