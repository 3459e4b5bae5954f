"""Load a user's table as a Dataset, giving columns their roles, such as target, id, time and weight."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.findings import note
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import UNKNOWN, Schema, label_key, match_columns
from churn_core.tables.compat import TEXT
from churn_core.tables.dataset import Dataset
from churn_core.tables.deduplication import with_duplicates_marked, without_duplicates
from churn_core.tables.labels import Labels, read_labels
from churn_core.tables.layout import Block
from churn_core.tables.na_words import columns_with_missing_na, without_na_among_codes
from churn_core.tables.reading import Table, read_table
from churn_core.tables.roles import DataOptions, LabelOptions
from churn_core.tables.schema import require_columns
from churn_core.tables.selection import serial_columns
from churn_core.tables.target import check_target
from churn_core.tables.text_values import as_id
from churn_core.tables.times import in_window, matured
from churn_core.tables.weights import checked_weights

MIN_ROWS = 20


def _labelled(table: Table, target: str, options: LabelOptions, known: Iterable[Any]) -> Dataset:
    """Read `target` as classes. A table without that column is wholly unlabelled."""
    frame, found = table.frame, Labels(np.empty(0, object), np.full(len(table.frame), UNKNOWN))
    if target in frame:
        found = read_labels(
            frame[target],
            native=table.native.get(target),
            known=known,
            renames=options.renames(list(frame[target].dropna().unique())),
            exact=options.exact_labels,
        )
        # Fingerprints include the target, and must not depend on how its classes are spelled.
        keys = np.array([*map(label_key, found.classes), None], dtype=object)
        frame = frame.assign(**{target: pd.array(keys[found.codes], dtype=TEXT)})
    about = {name: getattr(table, name) for name in ("schema", "conventions", "name", "nested", "native", "given")}
    return Dataset(frame, found.classes, found.codes, notes=(*table.notes, *found.notes), **about)


def read_rows(
    source: str,
    options: DataOptions,
    schema: Schema,
    conventions: Conventions | None,
    known: Iterable[Any] = (),
    typed: Iterable[str] = (),
    given: Iterable[str] | None = None,
    others_unused: bool = False,
    blocks: list[Block] | None = None,
) -> Dataset:
    """Read a table whose columns play the roles in `options`.

    `schema` fixes the kinds of known columns. Ids and dropped columns stay text, unless they are
    in it or among the `typed` columns, which a model or a guardrail reads. `given` and `blocks` are as in
    `read_table`.
    With `others_unused`, no other column is learned from unless it is added by name.
    """
    if options.weight:
        if options.weight in (options.target, options.id):
            raise InputError(f'"{options.weight}" cannot also be the --weight.', "Name a column of its own.")
        schema = {**schema, options.weight: "number"}
    learned = [*(typed := list(typed)), *options.named_features]
    expected = [*schema, *typed, *filter(None, [options.time])]
    typed = [*expected, *match_columns(filter(None, [options.id, options.group]), options.named_features)]
    ids = [options.id] if options.id and (options.id not in typed or schema.get(options.id) == "text") else []
    table = read_table(
        source,
        options,
        schema={name: kind for name, kind in schema.items() if name != options.target},
        conventions=conventions,
        verbatim=[options.target, *(name for name in (options.id, options.group) if name and name not in typed)],
        expect=expected,
        ignore=[*ids, *(name for name in options.drop if not match_columns([name], typed))],
        given=given,
        used=options.named_features if others_unused else None,
        blocks=blocks,
        time=options.time,
    )
    keys = [name for name in (options.id, options.group) if name and not match_columns([name], learned)]
    times = table.conventions.time_ids
    spelled = {name: as_id(table.frame[name], times) for name in keys if table.schema.get(name) == "text"}
    if options.group in spelled and not table.native:
        spelled[options.group] = without_na_among_codes(spelled[options.group])
    table = replace(table, frame=table.frame.assign(**spelled))
    dataset, stated = _labelled(table, options.target, options, known), match_columns(options.text, table.schema)
    missing_na = columns_with_missing_na(table).difference(stated.values())
    return replace(dataset, time=options.time, group=options.group, missing_na=missing_na)


def weighted(dataset: Dataset, column: str | None) -> Dataset:
    if not column:
        return dataset
    require_columns(dataset.frame, [("--weight", column)], dataset.name)
    return replace(dataset, weights=checked_weights(dataset.frame[column], dataset.name))


def read_dataset(
    options: DataOptions,
    schema: Schema | None = None,
    conventions: Conventions | None = None,
    known: Iterable[Any] = (),
    typed: Iterable[str] = (),
    dropped_before: Collection[str] = (),
    given: Iterable[str] | None = None,
    others_unused: bool = False,
    blocks: list[Block] | None = None,
) -> Dataset:
    """Read the rows that can be trained on: those with a mature label and some weight, less proven duplicates."""
    typed, known = list(typed), list(known)
    dataset = read_rows(options.data, options, schema or {}, conventions, known, typed, given, others_unused, blocks)
    roles = [(f"--{role}", getattr(options, role)) for role in ("target", "id", "group", "time")]
    require_columns(dataset.frame, roles, dataset.name)
    # A column that was dropped may be gone from the file by now, but a misspelled --drop must not leave it in.
    kept = set(dataset.frame) - set(match_columns(options.drop, dataset.frame).values())
    for name in options.drop:
        if not match_columns([name], dataset.frame) and name not in dropped_before:
            if not match_columns([name], schema or {}) and (not schema or get_close_matches(name, kept, 1, 0.85)):
                require_columns(dataset.frame, [("--drop", name)], dataset.name)
            dataset = dataset.with_notes(note("absent-dropped-column", column=name, table=dataset.name))
    if options.time and dataset.schema[options.time] == "text":
        raise InputError(
            f'--time needs dates or numbers, and "{options.time}" holds text.',
            "Choose another column, or say how its dates are written with --date and --date-format.",
        )
    dataset = matured(dataset, options.mature_after)
    serials = serial_columns(dataset.frame, options, typed, dataset.frame if others_unused else options.drop)
    dataset, kept_duplicates = with_duplicates_marked(dataset, options, serials)
    if len(unlabelled := dataset.rows(np.flatnonzero(dataset.labels.isna())).deduplicated()):
        dataset = replace(dataset, unlabelled=unlabelled).with_notes(note("unlabelled-rows", rows=len(unlabelled)))
    if dataset.labels.isna().any():
        dataset = dataset.rows(np.flatnonzero(dataset.labels.notna()))
    if options.window:
        dataset = in_window(dataset, options.window)
    dataset = weighted(dataset, options.weight)
    if dataset.weights is not None and not dataset.weights.all():
        left_out = note("weightless-rows", rows=(dataset.weights == 0).sum())
        dataset = dataset.rows(np.flatnonzero(dataset.weights)).with_notes(left_out)
    dataset = without_duplicates(dataset, kept_duplicates)
    require_trainable(dataset, MIN_ROWS)
    check_target(dataset, options, known)
    if len(singletons := np.flatnonzero(np.bincount(dataset.codes) == 1)):
        row = dataset.frame.index[dataset.codes == singletons[0]][0] + 1
        dataset = dataset.with_notes(note("single-row-classes", classes=dataset.classes[singletons], row=row))
    return dataset


def require_trainable(dataset: Dataset, least: int) -> None:
    if len(dataset) < least:
        raise InputError(
            f"Too few rows: {dataset.name} has {len(dataset)} labelled rows to train on.",
            f"Use a table with at least {MIN_ROWS}, and preferably hundreds.",
        )
    if len(classes := dataset.present_classes) < 2:
        raise InputError(
            f"The rows to train on in {dataset.name} have only one class, {listed(classes)}.",
            "A classifier needs at least two classes. Check --target, or add rows of another class.",
        )
