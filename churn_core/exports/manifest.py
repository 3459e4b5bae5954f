"""An export's `manifest.json`: what a program needs to know, besides the model's file, to score a row."""

from typing import Any

import numpy as np
import pandas as pd

from churn_core import __version__
from churn_core.exports.native import Native
from churn_core.models.champion import Champion
from churn_core.runtime.names import class_codes

EXPORT_FORMAT = 1


def describe(champion: Champion, native: Native, X: Any) -> dict[str, Any]:
    """`X` is the native model's input for some rows."""
    model, table, schema = native.model, as_table(X, native), native.model.input_schema
    cutoff, card = model.cutoff, champion.card
    graded = model.classes[class_codes([card.positive], model.classes)]
    described = zip(table.items(), native.sources, strict=True)
    return {
        "format": EXPORT_FORMAT,
        "dechurn": __version__,
        "model": champion.name,
        "version": champion.version or None,
        "libraries": champion.card.libraries,
        "container": schema.container if schema else "frame",
        "inputs": [_input(str(name), values, *source, native) for (name, values), source in described],
        "missing": native.missing,
        "missing_markers": list(model.conventions.na),
        "classes": _plain(native.classes),
        "output": native.output,
        "calibration": native.calibration,
        "cutoff": cutoff and {"class": _plain([cutoff.positive])[0], "threshold": cutoff.threshold},
        "grades": {"class": _plain(graded)[0], "edges": card.grades} if card.grades else None,
    }


def as_table(X: Any, native: Native) -> pd.DataFrame:
    """Give an array or a Series the names of its columns."""
    if isinstance(X, np.ndarray):
        names = [
            f"{name} ({part})" if part else name or f"dropped {n}" for n, (name, part) in enumerate(native.sources)
        ]
        return pd.DataFrame(X, columns=names).infer_objects()
    return pd.DataFrame(X).rename(columns=str)


def _input(name: str, values: pd.Series, column: str | None, part: str, native: Native) -> dict[str, Any]:
    kind = "number" if values.dtype.kind in "fiub" else "date" if values.dtype.kind == "M" else "text"
    described: dict[str, Any] = {"name": name, "column": column, "type": kind}
    if isinstance(values.dtype, pd.CategoricalDtype):
        described |= {"type": "category", "categories": _plain(values.cat.categories), "ordered": values.cat.ordered}
    spec = native.model.input_schema.specs.get(column or "") if native.model.input_schema else None
    if (fill := getattr(spec, "fill", None)) is not None:
        described["if_missing"] = fill
    if kind == "text" and native.model.conventions.styles.get((column or "", "")) == "text":
        described["if_empty_cell"] = ""
    return described | ({"part": part} if part else {}) | ({} if column else {"constant": _plain(values[:1])[0]})


def _plain(values: Any) -> list[Any]:
    items = (each.item() if isinstance(each, np.generic) else each for each in values)
    return [each if isinstance(each, str | int | float) else str(each) for each in items]
