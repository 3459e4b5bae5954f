"""Predict a file of any size, a batch at a time."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from churn_core.config import PredictSettings
from churn_core.errors import InputError, in_shell, listed
from churn_core.evidence.comparison import PROBABILITY
from churn_core.evidence.grades import grade_of
from churn_core.exports.contributions import contributions, reasons
from churn_core.findings import Finding
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.progress import progress
from churn_core.run.prediction_notes import PredictionNotes
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes, match_columns
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import BATCH_ROWS, Table, read_batches
from churn_core.tables.schema import require_columns
from churn_core.tables.schemes import is_database
from churn_core.tables.sources import holds_file
from churn_core.tables.spreadsheets import formulas_in
from churn_core.tables.writing import is_delimited, write_batches

SHOWN_FORMULAS = 3


def read_for(
    model: Classifier,
    source: str,
    options: ReadOptions,
    id: str | None = None,
    extra: Iterable[str] = (),
    rows: int = BATCH_ROWS,
    weight: str | None = None,
    typed: Sequence[str] = (),
) -> Iterator[Table]:
    """Read a model's columns in batches, parsed as its training rows were. The id and `extra` columns stay text.

    The `typed` columns are read too, as whatever kind they seem to be.
    """
    extra = [name for name in dict.fromkeys([id, *extra]) if name and name not in model.columns]
    return read_batches(
        source,
        options,
        rows=rows,
        schema={**model.schema, weight: "number"} if weight else model.schema,
        conventions=model.conventions,
        verbatim=[name for name in extra if name != weight],
        ignore=[name for name in extra if name == id],
        expect=typed,
        only=list(dict.fromkeys([*model.columns, *extra, *typed])),
        given=model.columns if model.takes_raw else None,
    )


def predict_file(champion: Champion, settings: PredictSettings) -> tuple[int, list[Finding]]:
    """Write the id, a "prediction" column and any probabilities, grade and reasons. Return the rows and notes."""
    if "://" in settings.output:
        raise InputError("--output is a URL, and dechurn writes only files.", "Name a file, and load or copy that.")
    if holds_file(settings.data, Path(settings.output)):
        raise InputError("--output is the input file, which would be lost.", "Write to another file.")
    if is_database(settings.data) and not settings.id:
        raise InputError(
            "A database gives its rows in no fixed order, so predictions with no id could not be matched to them.",
            "Name a column of the query that identifies its rows with --id.",
        )
    model = champion.model
    ids = [match_columns([name], model.columns).get(name, name) for name in filter(None, [settings.id])]
    output, notes = Path(settings.output), PredictionNotes(model)

    def predictions() -> Iterator[pd.DataFrame]:
        for table in read_for(model, settings.data, settings, ids[0] if ids else None):
            require_columns(table.frame, [("--id", settings.id)], table.name)
            labels, proba = model.predict_with_probabilities(table.view)
            notes.add(table)
            columns = by_class(model, proba, table.frame.index) if settings.probabilities else pd.DataFrame()
            rows = table.frame[ids].assign(prediction=labels, **columns.add_prefix(PROBABILITY))
            if champion.card.grades:
                rows = rows.assign(grade=grades_of(model, champion.card, proba))
            if settings.reasons:
                found = reasons(contributions(model, champion.card, table.view), settings.reasons)
                rows = rows.assign(**found.set_axis(rows.index))
            if is_delimited(output) and not settings.allow_formulas:
                _refuse_formulas(rows, output)
            yield rows
            progress().stage(f"Predicted {notes.rows:,} rows")

    return write_batches(output, predictions()), list(notes)


def by_class(model: Classifier, probabilities: np.ndarray | None, index: pd.Index) -> pd.DataFrame:
    """Return a model's probabilities as a DataFrame with one column for each class, in sorted order."""
    model.require_probabilities()
    return pd.DataFrame(probabilities, index, model.classes).sort_index(axis=1)


def grades_of(model: Classifier, card: Card, probabilities: np.ndarray | None) -> np.ndarray:
    """Return each row's risk grade, from 1 for the lowest risk."""
    if not card.grades or probabilities is None:
        raise InputError(
            "This version has no risk grades.", "Retrain it with their upper edges, as in grades=[0.05, 0.15]."
        )
    return grade_of(probabilities[:, class_codes([card.positive], model.classes)[0]], card.grades)


def _refuse_formulas(rows: pd.DataFrame, output: Path) -> None:
    """Refuse values that a spreadsheet would run as formulas. Escaping would change ids that programs join on."""
    if formulas := list(dict.fromkeys(value[:40] for value in formulas_in(rows))):
        stem = output.parent / output.name.partition(".")[0]
        raise InputError(
            f"A spreadsheet would run {listed(formulas[:SHOWN_FORMULAS])} in {output.name} as formulas.",
            f"In a format with types they stay text: pass --output {in_shell(f'{stem}.xlsx')}, or "
            f"--output {in_shell(f'{stem}.parquet')}. If only programs read the file, pass --allow-formulas.",
        )
