"""Read labels, and match classes by name, whatever type or spelling they arrive in."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, in_shell, listed
from churn_core.findings import Finding, note
from churn_core.runtime.names import UNKNOWN, WHOLE_NUMBER, class_codes, label_key
from churn_core.runtime.numbers import MISSING_MARKS, SPECIAL_MISSING
from churn_core.tables.footers import summary_labels

MAX_CLASSES = 1_000
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?")
_NO_LABEL = {"n/a", "#n/a", "nan", "null", "\\n", "<na>", ".", "?"}  # missing, whatever the other labels are
_NEGATIVES = {"1": ("0", "-1"), "yes": ("no",), "y": ("n",)}  # for each conventional positive class
CLEARLY_RARER = 0.45


def conventional_positive(classes: Iterable[Any]) -> Any:
    """Return the positive class of 0 and 1, false and true, or no and yes, and None for any other classes."""
    keys = {label_key(name): name for name in classes}
    return next((keys[key] for key, others in _NEGATIVES.items() if key in keys and keys.keys() & others), None)


def choose_positive(
    classes: Iterable[Any], counts: Iterable[float], named: Any = None, cutoff: float | None = None
) -> tuple[Any, list[Finding]]:
    """Return the positive one of two classes, and a note if it was chosen for being the rarer.

    `cutoff` is a threshold, flag rate or lowest grade's edge that the user has set. It applies to the rarer class only
    if that is clearly rarer and the cut-off is below one half, since the wrong class would reverse most decisions.
    """
    names, counts = list(classes), np.array(list(counts), float)
    if named is not None:
        if (code := class_codes([named], names)[0]) < 0:
            raise InputError(f'--positive is "{named}", which is not a class.', f"The classes are {listed(names)}.")
        return names[code], []
    if (usual := conventional_positive(names)) is not None:
        return usual, []
    clear = counts.sum() > 0 and counts.min() < CLEARLY_RARER * counts.sum()
    if cutoff is not None and cutoff != 0.5 and not (clear and cutoff < 0.5):
        raise InputError(
            f'It is unclear whether the cut-off of {cutoff:g} is on "{names[0]}" or on "{names[1]}".',
            "Name the class that it flags with --positive.",
        )
    rarer = names[1 - int(np.argmin(counts[::-1]))] if len(counts) else names[-1]
    return rarer, [note("rarer-class-flagged", label=rarer)]


@dataclass(frozen=True)
class Labels:
    """A column of labels: `codes` index `classes`, and are UNKNOWN where a row has no label."""

    classes: np.ndarray
    codes: np.ndarray
    notes: tuple[Finding, ...] = ()


def is_code(label: object) -> bool:
    """Return whether a class is a whole number, a boolean, or yes or no."""
    key = label_key(label)
    return bool(WHOLE_NUMBER.fullmatch(key)) or key in ("yes", "no", "y", "n")


def missing_label_markers(
    spellings: Iterable[str], known: Iterable[Any], exact: bool
) -> tuple[list[str], list[Finding]]:
    """Return the missing-value markers among the labels, and notes on them.

    Among text labels, NA may be a real class, such as North America.
    """
    keys, classes = {spelling: label_key(spelling) for spelling in spellings}, set(map(label_key, known))
    suspects = {key for key in keys.values() if key in (*MISSING_MARKS, *SPECIAL_MISSING)} - classes
    if not {"0", "no", "n"}.intersection(keys.values()):  # beside 1 and 2, "none" is the lowest class
        suspects -= {"none", "nil"}
    among_codes = all(is_code(key) for key in keys.values() if key not in suspects) and len(suspects) < len(keys)
    markers = [spelling for spelling, key in keys.items() if key in suspects and (among_codes or key in _NO_LABEL)]
    if exact or not markers:
        return [], []
    return markers, [note("missing-label-markers", markers=markers)]


def check_classes(counts: pd.Series, known: Iterable[Any], exact: bool = False) -> None:
    """Refuse labels that look like scores or ids, or like other spellings of the `known` classes.

    `counts` holds the number of rows for each spelling.
    """
    key = str if exact else label_key
    familiar = {key(name): name for name in known}
    _refuse_continuous(counts, str(counts.index.name), first_sight=not familiar)
    _refuse_near_misses({key(spelling): spelling for spelling in sorted(counts.index)}, familiar)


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
    key, known = str if exact else label_key, list(known)
    values = relabel(values, renames or {}, exact)
    markers, notes = missing_label_markers(values.dropna().unique(), known, exact)
    if totals := summary_labels(values.mask(values.isin(markers))):
        notes.append(note("total-as-label", labels=list(totals)))
    counts = values.value_counts().drop([*markers, *totals])
    check_classes(counts, known, exact)

    spellings: dict[str, list[str]] = {}
    for spelling in sorted(counts.index, key=lambda value: (-counts[value], value)):
        spellings.setdefault(key(spelling), []).append(spelling)
    keys, familiar = sorted(spellings, key=_natural_order), {key(name): name for name in known}
    own = typed_labels([spellings[name][0] for name in keys], native)
    names = [familiar.get(name, typed) for name, typed in zip(keys, own, strict=True)]
    if any(isinstance(name, str) for name in names):
        names = [str(name) for name in names]
    position = {spelling: code for code, name in enumerate(keys) for spelling in spellings[name]}
    classes = np.array(names, dtype=object if names and isinstance(names[0], str) else None)
    codes = values.map(position).fillna(UNKNOWN).to_numpy(dtype=np.intp)
    return Labels(classes, codes, (*notes, *merge_notes(spellings.values())))


def relabel(values: pd.Series, renames: Mapping[str, str], exact: bool) -> pd.Series:
    key = str if exact else label_key
    new = {key(old): name for old, name in renames.items()}
    return values.map({value: new.get(key(value), value) for value in values.dropna().unique()}) if new else values


def merge_notes(spellings: Iterable[list[str]]) -> list[Finding]:
    return [note("merged-labels", labels=found) for found in spellings if len(found) > 1]


def _natural_order(name: str) -> tuple[bool, int, str]:
    whole = WHOLE_NUMBER.fullmatch(name)
    return (whole is None, int(whole[1]) if whole else 0, name)


def typed_labels(spellings: list[str], native: str | None) -> list[Any]:
    """Convert labels to the type they were stored in or, for a text file, to the type they look like."""
    if native in ("text", "date"):
        return list(spellings)
    if native == "float":
        return [float(spelling) for spelling in spellings]
    if all(spelling in ("True", "False") for spelling in spellings):
        return [spelling == "True" for spelling in spellings]
    if all(WHOLE_NUMBER.fullmatch(spelling) and len(spelling) < 19 for spelling in spellings):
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
    """Refuse "new" classes that are more likely known ones spelled differently."""
    new = {name: spelling for name, spelling in found.items() if name not in familiar}
    if not familiar or not new:
        return
    trimmed = {name.strip(".,;'\" "): old for name, old in familiar.items()}
    pairs = [(spelling, trimmed.get(name.strip(".,;'\" "))) for name, spelling in new.items()]
    respelled = [(spelling, old) for spelling, old in pairs if old is not None]
    if respelled or len(new) == len(found):
        example = " ".join(f"--label-map {in_shell(f'{spelling}={old}')}" for spelling, old in respelled)
        raise InputError(
            f"The labels {listed(new.values())} do not match the known classes {listed(familiar.values())}.",
            f"If they are the same classes, say so: {example or '--label-map NEW=OLD'}. "
            "If this is another task, train it under another --model name.",
        )
