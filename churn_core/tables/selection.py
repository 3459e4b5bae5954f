"""Decide which columns a model may learn from."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from churn_core.errors import InputError, in_shell, listed
from churn_core.findings import Finding, note
from churn_core.runtime.names import match_columns
from churn_core.tables.dataset import Dataset
from churn_core.tables.leaks import NEARLY, leaking_features
from churn_core.tables.roles import EVERY_COLUMN, DataOptions
from churn_core.tables.schema import require_columns

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid|key|index|idx|row|no|nr|number)|unnamed.*|level_\d+|_*index_level_\d_*)"
    r"|.*[a-z](Id|ID)"
)


@dataclass(frozen=True)
class Inherited:
    """The uses of a table's columns that a run inherits from the champion."""

    features: Sequence[str] | None = None  # None for a first version, where every column without a role is a feature
    segments: Sequence[str] = ()  # of this run and of earlier ones
    asked_for: Sequence[str] = ()  # the columns that the run's learner selects by name


def choose_features(dataset: Dataset, options: DataOptions, inherited: Inherited | None = None) -> Dataset:
    """Return the dataset with its `features` chosen, and notes on the choice.

    A retrain learns from the champion's features, less those that are dropped, and from those that are added.
    A column with a role is a feature only if the champion reads it or the user names it.
    """
    frame, inherited = dataset.deduplicated().frame, inherited or Inherited()

    def found(names: Iterable[str | None]) -> list[str]:
        return list(match_columns(filter(None, names), frame).values())

    named, excluded = found(options.named_features), {options.target, *found(options.drop)}
    _check_named(dataset, options, [name for name in named if name in excluded])
    roles = found([options.id, options.group, options.time, options.weight, *inherited.segments])
    kept = found(inherited.features or ())
    chosen = {*kept, *named, *found(inherited.asked_for)} - excluded
    others = [name for name in frame if name not in {*chosen, *excluded, *roles}]
    usable, notes = _usable_features(others, dataset.nested, frame)
    takes_all = inherited.features is None or EVERY_COLUMN in options.add
    chosen, ignored = (chosen | set(usable), []) if takes_all else (chosen, usable)
    if others and not takes_all:
        notes = [note("ignored-columns", columns=others)]
    features = [name for name in dict.fromkeys([*kept, *frame]) if name in chosen]
    if not features:
        raise InputError(
            f"{dataset.name} has no column left to learn from."
            + (f" Left out, as empty, nested, an id or new to the champion: {listed(others)}." if others else ""),
            "Add a feature column, drop fewer, or name one with --keep. "
            "The target, id, group, time, weight and segments are not features.",
        )
    dataset = replace(dataset, features={name: dataset.schema[name] for name in features}, ignored=tuple(ignored))
    trusted = {*kept, *found(options.keep)}
    return dataset.with_notes(*notes, *_check_leaks(dataset, [name for name in features if name not in trusted]))


def _check_named(dataset: Dataset, options: DataOptions, excluded: list[str]) -> None:
    flags = [("--keep" if name in options.keep else "--add", name) for name in options.named_features]
    require_columns(dataset.frame, flags, dataset.name)
    if excluded:
        why = "is the target" if excluded[0] == options.target else "--drop leaves out"
        raise InputError(f'--add or --keep names "{excluded[0]}", which {why}.', "Name it only once.")


def _usable_features(names: list[str], nested: Collection[str], frame: pd.DataFrame) -> tuple[list[str], list[Finding]]:
    """Return the columns that are usable as features, and notes on why the others are not."""
    reasons: dict[str, Callable[[pd.Series], bool]] = {
        "empty-columns": _is_empty,
        "nested-columns": lambda values: values.name in nested,
        "id-columns": _identifies_rows,
    }
    notes = []
    for code, applies in reasons.items():
        if unfit := {name for name in names if applies(frame[name])}:
            names = [name for name in names if name not in unfit]
            notes.append(note(code, columns=sorted(unfit, key=str.casefold)))
    return names, notes


def _is_empty(values: pd.Series) -> bool:
    return bool(values.isna().all())


def _check_leaks(dataset: Dataset, new: list[str]) -> list[Finding]:
    """Refuse a new feature that leaks the label, and return a note on any that almost decides it."""

    def only(names: list[str]) -> Dataset:
        return replace(dataset.deduplicated(), features={name: dataset.schema[name] for name in names})

    suspects = leaking_features(only(new), NEARLY, smooth=True) if new else []
    if suspects and (leaks := leaking_features(only(suspects))):
        raise InputError(
            f"{listed(leaks)} all but copies the label, so it is probably filled in after the outcome. A model that "
            "learned from it would pass every test, and then fail on live rows.",
            f"Leave it out with --drop {in_shell(leaks[0])}. "
            f"If it is known when a row is scored, pass --keep {in_shell(leaks[0])}.",
        )
    return [note("possible-leak", columns=suspects)] if suspects else []


def serial_columns(
    frame: pd.DataFrame, options: DataOptions, established: Iterable[str], unused: Iterable[str]
) -> list[str]:
    """Return the columns that may differ between duplicate rows, since each export may fill them anew.

    These are the columns that only number or name the rows, and the `unused` ones.
    """
    roles = [options.target, options.group, options.time, options.weight, *options.named_features, *established]
    meaningful = set(match_columns(filter(None, roles), frame).values())
    ignored = set(match_columns(unused, frame).values()) - {options.id}
    likely = {n for n in frame if n == options.id or _ID_NAME.fullmatch(n) or frame[n].dtype.kind == "f"}

    def is_serial(name: str) -> bool:
        if _identifies_rows(frame[name]):
            return True
        # An id column still identifies rows if it repeats only in duplicate rows.
        return name == options.id and _identifies_rows(frame[name][~frame.duplicated()])

    return [n for n in frame if n not in meaningful and (n in ignored or (n in likely and is_serial(n)))]


def _identifies_rows(values: pd.Series) -> bool:
    values = values.dropna()
    if values.dtype.kind == "M" or (values.dtype.kind == "f" and (values[:1_000] % 1).any()):
        return False
    distinct, named = values.nunique(), bool(_ID_NAME.fullmatch(str(values.name)))
    if distinct < max(20, 0.95 * len(values)):
        return False
    # Amounts can all differ too, but they do not fill their range as row numbers do.
    return (
        named or values.dtype.kind != "f" or (distinct == len(values) and values.max() - values.min() < 1.5 * distinct)
    )
