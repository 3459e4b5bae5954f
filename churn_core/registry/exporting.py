"""Export a registered version, after finding rows to check the export on."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from churn_core.config import ExportSettings
from churn_core.errors import InputError
from churn_core.exports.writing import Export, write_export
from churn_core.models.champion import Champion
from churn_core.registry.connection import if_present
from churn_core.registry.loading import load_version
from churn_core.registry.registered_model import Registry
from churn_core.run.prediction import read_for
from churn_core.tables.options import ReadOptions

CHECKED_ROWS = 50_000


def export_version(registry: Registry, settings: ExportSettings) -> Export:
    champion = load_version(registry, settings.version)
    return write_export(champion, Path(settings.output), settings.format, *_rows(registry, champion, settings))


def _rows(registry: Registry, champion: Champion, settings: ExportSettings) -> tuple[pd.DataFrame, str | None]:
    """Return rows and their table's name: from --data, or the file that it was trained on, or else invented ones.

    No version stores a real row.
    """
    if settings.data:
        return _read(champion, settings.data, settings)
    run_id = champion.run or registry.version(champion.version).run_id
    run = if_present(registry.store.client.get_run, run_id) if run_id else None
    with suppress(InputError, OSError):  # the file may have changed beyond use
        if run and Path(path := run.data.params.get("data", "")).is_file():
            return _read(champion, path, settings)
    if champion.reference_rows is None:
        raise InputError(f"There are no rows to check an export of {champion} on.", "Give some with --data.")
    return champion.reference_rows, None


def _read(champion: Champion, source: str, options: ReadOptions) -> tuple[pd.DataFrame, str]:
    table = next(read_for(champion.model, source, options, rows=CHECKED_ROWS))
    return table.view, table.name
