"""Predict a file of any size, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from churn_core.config import PredictSettings
from churn_core.errors import InputError
from churn_core.models.champion import Champion
from churn_core.progress import progress
from churn_core.tables.examples import require_columns
from churn_core.tables.reading import read_batches
from churn_core.tables.schema import match_columns
from churn_core.tables.writing import write_batches


def predict_file(champion: Champion, settings: PredictSettings) -> tuple[int, list[str]]:
    """Write a "prediction" column, after the id if one is asked for. Returns the row count and notes."""
    if Path(settings.output).resolve() == Path(settings.data).resolve():
        raise InputError("--output is the input file, which would be lost.", "Write to another file.")
    model = champion.model
    ids = [match_columns([name], model.columns).get(name, name) for name in filter(None, [settings.id])]
    notes: dict[str, None] = {}

    def predictions() -> Iterator[pd.DataFrame]:
        done = 0
        columns = [*model.columns, *ids]
        for table in read_batches(
            settings.data,
            settings,
            schema=model.schema,
            verbatim=[i for i in ids if i not in model.columns],
            only=columns,
        ):
            require_columns(table.frame, [("--id", settings.id)], table.name)
            notes.update(dict.fromkeys(f"Note: {note}" for note in table.notes))
            yield table.frame[ids].assign(prediction=model.predict(table.frame))
            done += len(table.frame)
            progress().stage(f"Predicted {done:,} rows")

    return write_batches(Path(settings.output), predictions()), list(notes)
