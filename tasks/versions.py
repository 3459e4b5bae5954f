"""Compare two registered versions on a table. It changes no alias and runs without Prefect."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from churn_core.config import CompareSettings
from churn_core.errors import InputError
from churn_core.evidence.comparing import LABELS, Compared, Source, compare_streams
from churn_core.models.champion import Champion
from churn_core.report.page import comparison_page
from churn_core.tables.cells import as_text
from churn_core.tables.examples import require_columns
from churn_core.tables.reading import read_batches
from churn_core.tables.schema import match_columns
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.loading import load_version
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import start_run


def compare_versions(settings: CompareSettings) -> tuple[Compared, Path]:
    """The comparison, and its report, which is attached to a run of its own."""
    if not settings.model:
        raise InputError("With --data, OLD and NEW are versions of a model.", "Name the model with --model.")
    with open_store() as store:
        registry = Registry(store, settings.model)
        old, new = (load_version(registry, _version(name)) for name in (settings.old, settings.new))
        notes: list[str] = []
        streams = {"the data": _predictions(old, new, settings, notes)}
        if settings.labels:
            labels = Source(
                settings.labels, "label", settings.id or "id", settings.target, settings.group, settings, notes
            )
            streams[LABELS] = labels.stream(settings.id)
        compared = compare_streams(streams, settings.id, settings, notes)
        with start_run(store, settings.model, "compare") as run:
            run.log(params=settings.model_dump(exclude_none=True), metrics=compared.metrics)
            report = run.attach_report(comparison_page(compared, str(old), str(new)).html())
            store.client.set_terminated(run.id)
    return compared, report


def _version(name: str) -> int | None:
    if name == "champion":
        return None
    if not name.removeprefix("v").isdecimal():
        raise InputError(f'With --data, "{name}" must be a version.', 'Give a number, or "champion".')
    return int(name.removeprefix("v"))


def _predictions(old: Champion, new: Champion, settings: CompareSettings, notes: list[str]) -> Iterator[pd.DataFrame]:
    """Both versions' predictions and, unless they come from another file, the labels."""
    roles = {"id": settings.id}
    if not settings.labels:
        roles |= {"label": settings.target or new.card.target, "group": settings.group}
    schema = old.model.schema | new.model.schema
    read = [*old.model.columns, *new.model.columns]
    roles = {role: match_columns([name], read).get(name, name) for role, name in roles.items() if name}
    extra = [name for name in roles.values() if name and name not in read]
    columns = [*read, *extra]
    required = [
        ("--id", settings.id),
        *([] if settings.labels else [("--target", settings.target), ("--group", settings.group)]),
    ]
    trained = 0
    for table in read_batches(str(settings.data), settings, schema=schema, verbatim=extra, only=columns):
        frame = table.frame
        require_columns(frame, required, table.name)
        trained += int(np.any([v.memory.recall(frame)[0] for v in (old, new) if v.memory], axis=0).sum())
        predictions = {
            role: as_text(pd.Series(version.model.predict(frame))) for role, version in (("old", old), ("new", new))
        }
        yield pd.DataFrame(predictions | {role: as_text(frame[name]) for role, name in roles.items() if name in frame})
    if trained:
        notes.append(f"{trained:,} of these rows were among the training rows of either version, which flatters it.")
