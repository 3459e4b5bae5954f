"""A user's file as labelled examples: rows, labels and the columns to learn from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.tables.cells import as_text
from churn_core.tables.labels import label_key, read_labels
from churn_core.tables.reading import Table, read_table
from churn_core.tables.roles import DataOptions, LabelOptions, parse_duration
from churn_core.tables.schema import Schema, match_columns

MIN_ROWS = 20


@dataclass(frozen=True, eq=False)
class Examples:
    """`labels` has one entry for each row of `frame`, missing where the row has no label."""

    frame: pd.DataFrame
    labels: pd.Categorical
    schema: Schema
    name: str
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.frame)

    def rows(self, chosen: np.ndarray) -> "Examples":
        """The chosen rows, which keep their row numbers in the file as their index."""
        return replace(self, frame=self.frame.iloc[chosen], labels=self.labels[chosen])

    def ids(self, column: str | None) -> np.ndarray:
        """Each row's id or, where it has none, its number in the file."""
        numbers = pd.Series(self.frame.index + 1, self.frame.index).astype("str")
        return (as_text(self.frame[column]).fillna("row " + numbers) if column in self.frame else numbers).to_numpy(
            object
        )

    def noting(self, *notes: str) -> "Examples":
        return replace(self, notes=(*self.notes, *notes))

    def classes_and_codes(self) -> tuple[np.ndarray, np.ndarray]:
        present = self.labels.remove_unused_categories()
        return present.categories.to_numpy(), present.codes.astype(np.intp)


def require_columns(columns: Iterable[str], wanted: Iterable[tuple[str, str | None]], name: str) -> None:
    """Check that each (flag, column) is in the table called `name`."""
    present = list(columns)
    for flag, column in wanted:
        if column is not None and not match_columns([column], present):
            close = get_close_matches(column, present, n=1)
            hint = f'Did you mean "{close[0]}"? ' if close else ""
            raise InputError(
                f'{name} has no column "{column}", which {flag} names.',
                f"{hint}Its columns are {listed(present, 30)}.",
            )


def label_table(table: Table, target: str, options: LabelOptions, known: Iterable[Any] = ()) -> Examples:
    """Read `target` as classes. A table without that column is wholly unlabelled."""
    frame = table.frame
    if target not in frame:
        unlabelled = pd.Categorical.from_codes(np.full(len(frame), -1), categories=[])
        return Examples(frame, unlabelled, table.schema, table.name, table.notes)
    found = read_labels(
        frame[target],
        native=table.native.get(target),
        known=known,
        renames=options.renames(list(frame[target].dropna().unique())),
        exact=options.exact_labels,
    )
    labels = pd.Categorical.from_codes(found.codes, categories=found.classes)
    # Fingerprints include the target, and must not depend on how its classes are spelled.
    keys = np.array([*map(label_key, found.classes), None], dtype=object)
    frame = frame.assign(**{target: pd.array(keys[found.codes], dtype="str")})
    return Examples(frame, labels, table.schema, table.name, (*table.notes, *found.notes))


def read_rows(
    source: str, options: DataOptions, schema: Schema, known: Iterable[Any] = (), typed: Iterable[str] = ()
) -> Examples:
    """Read a table whose columns play the roles in `options`.

    `schema` fixes the kinds of known columns. Ids and dropped columns stay text, unless they are
    in it or among the `typed` columns, which a model or a guardrail reads.
    """
    typed = [*schema, *typed, *filter(None, [options.time])]
    table = read_table(
        source,
        options,
        schema={name: kind for name, kind in schema.items() if name != options.target},
        verbatim=[options.target, *(name for name in (options.id, options.group) if name and name not in typed)],
        expect=typed,
        ignore=[name for name in options.drop if not match_columns([name], typed)],
    )
    return label_table(table, options.target, options, known)


def read_examples(
    options: DataOptions, schema: Schema | None = None, known: Iterable[Any] = (), typed: Iterable[str] = ()
) -> Examples:
    """Read the training data, leaving out rows with no label, and check that it can be trained on."""
    examples = read_rows(options.data, options, schema or {}, known, typed)
    roles = [(f"--{role}", getattr(options, role)) for role in ("target", "id", "group", "time")]
    require_columns(examples.frame, roles, examples.name)
    # A column that was dropped may be gone from the file by now, but a misspelling must not train on it.
    kept = set(examples.frame) - set(match_columns(options.drop, examples.frame).values())
    for name in options.drop:
        if not match_columns([name], examples.frame):
            if not match_columns([name], schema or {}) and (not schema or get_close_matches(name, kept, 1, 0.85)):
                require_columns(examples.frame, [("--drop", name)], examples.name)
            examples = examples.noting(f'--drop names "{name}", which {examples.name} does not have.')
    if options.time and examples.schema[options.time] == "text":
        raise InputError(
            f'--time needs dates or numbers, and "{options.time}" holds text.',
            "Choose another column, or say how its dates are written with --date and --date-format.",
        )
    if unlabelled := int(examples.labels.isna().sum()):
        note = f"{unlabelled:,} rows with no label were left out."
        examples = examples.rows(np.flatnonzero(examples.labels.notna())).noting(note)
    if options.window:
        examples = _in_window(examples, options.time, options.window)
    require_trainable(examples, MIN_ROWS)
    return examples


def _in_window(examples: Examples, time: str | None, window: str) -> Examples:
    if not time:
        raise InputError("--window needs to know the rows' times.", "Name their column with --time.")
    times = examples.frame[time]
    if examples.schema[time] == "date":
        span = parse_duration(window, "--window")
    elif not (span := pd.to_numeric(window, errors="coerce")) > 0:
        raise InputError(f'"{time}" holds numbers, and --window is "{window}".', "Give a positive number in its units.")
    recent = np.flatnonzero(times > times.max() - span)
    return examples.rows(recent).noting(f"The window keeps {len(recent):,} of {len(examples):,} rows.")


def require_trainable(examples: Examples, least: int) -> None:
    if len(examples) < least:
        raise InputError(
            f"Too few rows: {examples.name} has {len(examples)} labelled rows to train on.",
            f"Use a table with at least {MIN_ROWS}, and preferably hundreds.",
        )
    classes, _ = examples.classes_and_codes()
    if len(classes) < 2:
        raise InputError(
            f"The rows to train on in {examples.name} have only one class, {listed(classes)}.",
            "A classifier needs at least two classes. Check --target, or add rows of another class.",
        )
