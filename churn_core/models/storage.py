"""Store a model as data, beside its card, and check that the stored copy predicts as the model does."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from churn_core import __version__
from churn_core.errors import InputError, told
from churn_core.learners.pickling import without_users_modules
from churn_core.models.card import CARD_FILE, Card
from churn_core.models.invented_rows import invented_rows
from churn_core.models.manifest_writer import ManifestWriter
from churn_core.progress import progress
from churn_core.runtime import manifest
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Column, Columns
from churn_core.runtime.serving import MODEL_FOLDER
from churn_core.runtime.specs import KnownValues
from churn_core.tables.compat import with_usual_text

CHECKED_ROWS = 32
_DECHURNS_LIBRARIES = ("scikit-learn", "scipy", "pyarrow", "pydantic", "cloudpickle")  # those of a StableClassifier


def save_model(model: Classifier, card: Card, folder: Path, sample: pd.DataFrame | None) -> Card:
    """Write the folder, or refuse a model that could never be served as it was judged.

    `sample` has real rows, of which none is stored. Return the card with the libraries that the model needs.
    """
    (folder / MODEL_FOLDER).mkdir(parents=True)
    writer = ManifestWriter(folder / MODEL_FOLDER)
    description = writer.describe(model)
    if sample is not None:
        _save_reference(model, sample.drop_duplicates(card.group) if card.group in sample else sample, writer)
    if embeds_dechurn := "churn_core" in writer.packages:
        writer.distributions.update(_DECHURNS_LIBRARIES)
    header = {"format": manifest.FORMAT, "dechurn": __version__, "libraries": writer.libraries}
    _write_json(writer.folder / manifest.MANIFEST, header | description)
    card = card.model_copy(update={"libraries": header["libraries"], "embeds_dechurn": embeds_dechurn})
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=1), encoding="utf-8")
    _require_loadable(model, writer, pd.DataFrame() if sample is None else sample[:CHECKED_ROWS])
    return card


def load_model(folder: Path) -> Classifier:
    return manifest.load(folder / MODEL_FOLDER)


def load_reference_rows(folder: Path) -> pd.DataFrame | None:
    stored = (folder / MODEL_FOLDER / manifest.REFERENCE).exists()
    return manifest.load_reference(folder / MODEL_FOLDER)[0] if stored else None


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")


def _save_reference(model: Classifier, sample: pd.DataFrame, writer: ManifestWriter) -> None:
    """Store invented rows with their predictions. A model whose own steps refuse such rows gets none."""
    found = Columns.of(sample, model.columns).by_name.values()
    columns = [each if model.takes_raw else Column(each.name, each.loaded) for each in found]
    specs = model.input_schema.specs.items() if model.input_schema else ()
    accepted = {name: spec.known for name, spec in specs if isinstance(spec, KnownValues) and len(spec.known)}
    for known in ({}, accepted):
        with suppress(Exception):
            if not (rows := with_usual_text(invented_rows(columns, known, model.conventions.date_format))).empty:
                outputs = manifest.reference_outputs(model, rows)
                stored = writer.encode({name: pd.Index(values, dtype=values.dtype) for name, values in rows.items()})
                _write_json(writer.folder / manifest.REFERENCE, {"rows": stored, **outputs})
                return
    progress().say("The model takes no invented rows, so it is stored without any to check itself on when it loads.")


def _require_loadable(model: Classifier, writer: ManifestWriter, rows: pd.DataFrame) -> None:
    try:
        with without_users_modules(writer.packages):
            loaded = manifest.load(writer.folder)
            batch = pd.concat([rows, rows.iloc[[0] * CHECKED_ROWS]], ignore_index=True) if len(rows) else None
            scores = [] if batch is None else manifest.reference_outputs(loaded, batch)["scores"][: len(rows)]
        expected = manifest.reference_outputs(model, rows)["scores"] if scores else []
        if not np.allclose(scores, expected, rtol=0, atol=manifest.TOLERANCE):
            raise ValueError("a row's prediction changes with the rows beside it")
    except Exception as error:
        remedy = (
            "Import your own modules at the top of their file, not inside a function, so that they are stored."
            if "halted; None in sys.modules" in str(error)
            else "Use a learner that survives pickling, and whose predictions depend on neither chance nor other rows."
        )
        raise InputError(
            f"The new model cannot be used once it is stored: {told(error)}. Nothing was registered.", remedy
        ) from error
