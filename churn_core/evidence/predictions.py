"""Compare two sets of predictions, from files of any size or from memory."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from churn_core.config import PolicyOptions
from churn_core.errors import InputError
from churn_core.evidence.comparison import ROLES, Comparison, Standard
from churn_core.evidence.gate import Context, Verdict, decide
from churn_core.evidence.scored import compare_rows, standard_for
from churn_core.evidence.sides import cut_short, one_sided
from churn_core.evidence.sources import LABELS, Source, aligned
from churn_core.evidence.spellings import class_names, respelled, tallied
from churn_core.settings_file import load_settings
from churn_core.tables.compat import TEXT
from churn_core.tables.copies import find_copies
from churn_core.tables.joining import JoinLog, Streams, join_by_id, join_by_position
from churn_core.tables.labels import MAX_CLASSES, UNKNOWN
from churn_core.tables.roles import LabelOptions

EXAMPLE_ROWS = 12


def compare(
    old: Any,
    new: Any,
    labels: Any = None,
    *,
    id: str | None = None,
    target: str | None = None,
    column: str = "prediction",
    group: str | None = None,
    options: LabelOptions | None = None,
    weight: str | None = None,
    threshold: float | None = None,
    flag_rate: float | None = None,
    positive: Any = None,
    metric: str | None = None,
    accept_one_sided: bool = False,
) -> Verdict:
    """Measure churn between two models' predictions and, where there are labels, whether it is a gain.

    Parameters
    ----------
    old, new : path, DataFrame or array-like
        Classes, or probabilities of the positive one. A table has them in `column`, or in its only column besides
        the id. It may also have a column probability_CLASS for each class.
    labels : path, DataFrame or array-like, optional
        True classes, in `target` for a table. They may be partial.
    id : str, optional
        The column to join on. The default is "id" if all tables have one, and else the order of the rows.
        pandas objects that have the same index in another order are matched by it, unless an input has the
        default index, or none. A note says which happened.
    group : str, optional
        A column of `labels` whose rows are not independent: each group then casts one vote in the test.
    options : LabelOptions, optional
        How to read the files.
    weight : str, optional
        A column of `labels` with row weights.
    threshold, flag_rate : float, optional
        Flag a row from this probability up, or this share of each model's rows. The default is 0.5.
    positive : label, optional
        The flagged class. The default is 1, true or yes, and else the rarer one.
    metric : {"accuracy", "balanced-accuracy", "cost", "log-loss", "auc"}, optional
        What the test is of. The default is cost if there is a cut-off, and else accuracy.
    accept_one_sided : bool, optional
        Let the test decide although the labels cover only some directions of flip.

    Returns
    -------
    Verdict
        What the default gate would say. `metrics` holds the figures, and `to_dict()` everything.

    Examples
    --------
    >>> result = compare(["a", "a", "b", "b"], ["a", "b", "b", "a"], ["a", "b", "b", None])
    >>> result.metrics["churn"], result.metrics["wins"], result.metrics["losses"]
    (0.5, 1, 0)
    """
    options = options or LabelOptions()
    notes: list[str] = []
    policy = load_settings(PolicyOptions, threshold=threshold, flag_rate=flag_rate, positive=positive, metric=metric)
    if labels is None and (target or group or weight):
        raise InputError(
            "--target, --group and --weight name columns of the labels.", "Pass the file that has them with --labels."
        )
    given = aligned({"old": old, "new": new} | ({} if labels is None else {"label": labels}), id or "id", notes)
    scores = bool(threshold or flag_rate or policy.metric in ("auc", "log-loss"))
    opened = [
        Source(data, role, id or "id", target, options, notes, {"group": group, "weight": weight})
        if role == "label"
        else Source(data, role, id or "id", column, options, notes, expects_scores=scores)
        for role, data in given.items()
    ]
    if id is None and all("id" in source.head for source in opened):
        id = "id"
        notes.append('Rows are joined on the column "id".')
    elif id is None and isinstance(old, str | PathLike):
        notes.append("There is no --id, so rows are matched by their order.")
    streams = {source.title: source.stream(id) for source in opened}
    return compare_streams(streams, id, options, notes, policy, accept_one_sided=accept_one_sided)


def compare_streams(
    streams: Streams,
    id: str | None,
    options: LabelOptions,
    notes: list[str],
    policy: PolicyOptions,
    usual: Standard | None = None,
    accept_one_sided: bool = False,
) -> Verdict:
    """Compare streams that together have the columns of the old and new Source, and perhaps of the labels'.

    `usual` stands in for what `policy` leaves open.
    """
    log, blank, usual = JoinLog(), 0, usual or Standard()

    def complete() -> Iterator[pd.DataFrame]:
        nonlocal blank
        for rows in join_by_id(streams, LABELS, log) if id else join_by_position(streams):
            blank += len(rows) - len(rows := rows.dropna(subset=[c for c in rows if c.startswith(("old", "new"))]))
            if len(rows):
                yield rows if "label" in rows else rows.assign(label=pd.Series(None, dtype=TEXT))

    if (first := next(batches := complete(), None)) is None:
        raise InputError("The two sets of predictions have no row in common.", "Check that both spell their ids alike.")
    if set(first) <= {"id", *ROLES} and not policy.flag_rate:
        comparison = _compare_tallies(chain([first], batches), options, policy, usual, notes)
    else:
        rows = _once(pd.concat([first, *batches], ignore_index=True), bool(id), notes)
        comparison = compare_rows(rows, options, policy, usual, notes)
    if comparison.metric.needs_probabilities and not comparison.shifts:
        raise InputError(
            f"--metric {comparison.standard.metric} needs both models' probabilities.",
            "Name their column with --column; dechurn predict --probabilities writes them. Or choose another --metric.",
        )
    if blank:
        notes.append(f"{blank:,} rows lack a prediction, and were left out.")
    if LABELS in streams and not comparison.labelled:
        notes.append("No label belongs to a compared row.")
    comparison = replace(
        comparison,
        table=comparison.table[:EXAMPLE_ROWS],
        notes=(*notes, *log.notes(), *comparison.about_labels()),
        numbered=not id,
        unmatched_ids=log.total("unmatched"),
        duplicate_ids=log.total("repeated", "conflicting"),
    )
    cause = one_sided(comparison)
    if not cause and comparison.labelled and not policy.flag_rate:
        cause = cut_short(comparison, comparison.standard.threshold or 0.5)
    test = replace(comparison.test(), one_sided=cause)
    return decide(test, comparison=comparison, context=Context(accepts_one_sided=accept_one_sided))


def _once(rows: pd.DataFrame, has_ids: bool, notes: list[str]) -> pd.DataFrame:
    """Without the copies that no id gave away. A probability's last digits may depend on its place in a batch."""
    numbers = {name: rows[name].astype(float).round(10) for name in rows if ":" in name}
    content = rows.assign(**numbers).drop(columns=[] if has_ids else "id")
    if (copies := find_copies(content, "label", serials=["id"] * has_ids).all).any():
        notes.append(f"{copies.sum():,} of {len(rows):,} rows are copies of other rows. Each row counts once.")
    return rows[~copies].reset_index(drop=True)


def _compare_tallies(
    batches: Iterator[pd.DataFrame], options: LabelOptions, policy: PolicyOptions, usual: Standard, notes: list[str]
) -> Comparison:
    """In bounded memory. Classes are worked out at the end, so that no batch has a say in them."""
    tally = examples = None
    for rows in batches:
        tally = tallied(rows, tally)
        if tally[ROLES].nunique().max() > MAX_CLASSES:  # ids, which would fill the memory
            class_names(tally, options, [])
        examples = pd.concat([examples, rows[rows["old"] != rows["new"]]]).groupby(["old", "new"]).head(EXAMPLE_ROWS)
    assert tally is not None and examples is not None
    names = class_names(tally, options, notes)
    tally, examples = respelled(tally, names), respelled(examples, names)
    comparison = Comparison.of(*(tally[role] for role in ROLES), count=tally["rows"], exact=True)
    codes = comparison.label if comparison.labelled else comparison.old
    counts = np.bincount(codes[codes != UNKNOWN], comparison.count[codes != UNKNOWN], len(comparison.classes))
    standard = standard_for(comparison.classes, counts, policy, usual, notes)
    return replace(comparison, standard=standard, table=examples[examples["old"] != examples["new"]])
