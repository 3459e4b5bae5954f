"""Classes are matched by name, whatever type or spelling they arrive in."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed

MAX_CLASSES = 1_000
UNKNOWN = -1
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0+)?")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?")
_TRUTH = {"true": "1", "false": "0"}


def label_key(label: object) -> str:
    """The name that identifies a class: 1, 1.0, "1" and True agree, as do "Yes" and " yes"."""
    text = str(label).strip().casefold()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else _TRUTH.get(text, text)


def class_codes(labels: Iterable[Any], classes: Iterable[Any]) -> np.ndarray:
    """Each label's position among `classes`, or UNKNOWN. An exact spelling beats a matching key."""
    names = list(classes)
    exact = {str(name): code for code, name in enumerate(names)}
    loose = {label_key(name): code for code, name in enumerate(names)}
    rows, distinct = pd.factorize(pd.Series(labels))
    codes = [exact.get(str(label), loose.get(label_key(label), UNKNOWN)) for label in distinct]
    return np.array([*codes, UNKNOWN], dtype=np.intp)[rows]  # a missing label has position -1


@dataclass(frozen=True)
class Labels:
    """A column of labels: `codes` index `classes`, and are UNKNOWN where a row has no label."""

    classes: np.ndarray
    codes: np.ndarray
    notes: tuple[str, ...] = ()


def read_labels(
    values: pd.Series,
    *,
    native: str | None = None,
    known: Iterable[Any] = (),
    renames: Mapping[str, str] | None = None,
    exact: bool = False,
) -> Labels:
    """Find the classes in a text column, in the spelling of the `known` classes where they match.

    `native` is the type that the column had in a typed file. With `exact`, spellings that differ
    only in case or number format stay separate classes.
    """
    key = str if exact else label_key
    if renames:
        new = {key(old): name for old, name in renames.items()}
        values = values.map({value: new.get(key(value), value) for value in values.dropna().unique()})
    counts = values.value_counts()
    familiar = {key(name): name for name in known}
    _refuse_continuous(counts, str(values.name), first_sight=not familiar)

    spellings: dict[str, list[str]] = {}
    for spelling in sorted(counts.index, key=lambda value: (-counts[value], value)):
        spellings.setdefault(key(spelling), []).append(spelling)
    _refuse_near_misses({name: found[0] for name, found in spellings.items()}, familiar)

    keys = sorted(spellings, key=_natural_order)
    own = typed_labels([spellings[name][0] for name in keys], native)
    names = [familiar.get(name, typed) for name, typed in zip(keys, own, strict=True)]
    if any(isinstance(name, str) for name in names):
        names = [str(name) for name in names]
    position = {spelling: code for code, name in enumerate(keys) for spelling in spellings[name]}
    notes = tuple(
        f"Labels {listed(found)} are read as one class (--exact-labels keeps them apart)."
        for found in spellings.values()
        if len(found) > 1
    )
    classes = np.array(names, dtype=object if names and isinstance(names[0], str) else None)
    return Labels(classes, values.map(position).fillna(UNKNOWN).to_numpy(dtype=np.intp), notes)


def _natural_order(name: str) -> tuple[bool, int, str]:
    whole = _WHOLE.fullmatch(name)
    return (whole is None, int(whole[1]) if whole else 0, name)


def typed_labels(spellings: list[str], native: str | None) -> list[Any]:
    """Give labels back in the type they came in; in a text file, the type they look like."""
    if native in ("text", "date"):
        return list(spellings)
    if native == "float":
        return [float(spelling) for spelling in spellings]
    if all(spelling in ("True", "False") for spelling in spellings):
        return [spelling == "True" for spelling in spellings]
    if all(_WHOLE.fullmatch(spelling) and len(spelling) < 19 for spelling in spellings):
        whole = [int(label_key(spelling)) for spelling in spellings]
        if len(set(whole)) == len(whole):
            return list(whole)
    return list(spellings)


def _refuse_continuous(counts: pd.Series, column: str, first_sight: bool) -> None:
    if len(counts) > 20:
        fractions = sum(bool(_FRACTION.fullmatch(label_key(value))) for value in counts.index[:200])
        if fractions > 10 or (first_sight and len(counts) > counts.sum() / 2):
            raise InputError(
                f'The target "{column}" looks continuous or like an id: it has {len(counts):,} different '
                f"values in {counts.sum():,} rows, such as {listed(counts.index[:3])}.",
                "dechurn trains classifiers. Choose another --target, or cut this one into classes.",
            )
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f'The target "{column}" has {len(counts):,} classes; the limit is {MAX_CLASSES:,}.',
            "Merge the rare classes, or choose another --target. A continuous one must be cut into classes.",
        )


def _refuse_near_misses(found: Mapping[str, str], familiar: Mapping[str, Any]) -> None:
    """Stop when "new" classes are more likely old ones spelled differently."""
    new = {name: spelling for name, spelling in found.items() if name not in familiar}
    if not familiar or not new:
        return
    trimmed = {name.strip(".,;'\" "): old for name, old in familiar.items()}
    pairs = [(spelling, trimmed.get(name.strip(".,;'\" "))) for name, spelling in new.items()]
    twins = [(spelling, old) for spelling, old in pairs if old is not None]
    if twins or len(new) == len(found):
        example = " ".join(f"--label-map '{spelling}={old}'" for spelling, old in twins)
        raise InputError(
            f"The labels {listed(new.values())} do not match the known classes {listed(familiar.values())}.",
            f"If they are the same classes, say so: {example or '--label-map NEW=OLD'}. "
            "If this is another task, train it under another --model name.",
        )
