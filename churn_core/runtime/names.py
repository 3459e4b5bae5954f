"""How columns and classes are recognised by name."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

Kind = Literal["number", "text", "date"]
Schema = dict[str, Kind]

UNKNOWN = -1
WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0+)?")
_TRUTH = {"true": "1", "false": "0"}
_FEW_LABELS = 16  # so few are matched sooner than pandas finds the distinct ones


def fold(name: str) -> str:
    """Reduce a column name to what matters when names are compared."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold().replace(" ", "_")


def match_columns(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """Map wanted names to present ones: exactly, or else ignoring case, outer spaces, and a space written as "_".

    Names with no match are left out, and no present column answers to two wanted names.
    """
    names, columns = dict.fromkeys(wanted), dict.fromkeys(present)
    if names.keys() <= columns.keys():
        return {name: name for name in names}
    spare: dict[str, str] = {}
    for column in columns:
        if column not in names:
            spare.setdefault(fold(column), column)
    found = {name: name if name in columns else spare.pop(fold(name), None) for name in names}
    return {name: column for name, column in found.items() if column is not None}


def label_key(label: object) -> str:
    """Return the name that identifies a class: 1, 1.0, "1" and True agree, as do "Yes" and " yes"."""
    text = str(label).strip().casefold()
    whole = WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else _TRUTH.get(text, text)


def class_codes(labels: Any, classes: Iterable[Any]) -> np.ndarray:
    """Return each label's position among `classes`, or UNKNOWN. An exact spelling beats a matching key."""
    names, labels = list(classes), labels if hasattr(labels, "dtype") else list(labels)
    exact = {str(name): code for code, name in enumerate(names)}
    loose = {label_key(name): code for code, name in enumerate(names)}
    rows, distinct = (np.arange(len(labels)), labels) if len(labels) <= _FEW_LABELS else pd.factorize(pd.Series(labels))
    codes = [
        UNKNOWN if pd.isna(each) else exact.get(str(each), loose.get(label_key(each), UNKNOWN)) for each in distinct
    ]
    return np.array([*codes, UNKNOWN], dtype=np.intp)[rows]  # a missing label has position -1
