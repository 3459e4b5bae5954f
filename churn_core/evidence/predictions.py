"""Compare two sets of predictions, from files of any size or from memory."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import ROLES, Comparison
from churn_core.evidence.gate import Verdict, decide
from churn_core.evidence.metrics import ACCURACY
from churn_core.tables.cells import as_text
from churn_core.tables.joining import JoinLog, Streams, join_by_id, join_by_position
from churn_core.tables.labels import MAX_CLASSES, check_classes, label_key, merge_notes, missing_marks, relabel
from churn_core.tables.reading import read_batches
from churn_core.tables.roles import LabelOptions
from churn_core.tables.schema import match_columns, require_columns

EXAMPLE_ROWS = 12
LABELS = "the labels"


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
) -> Verdict:
    """Measure churn between two models' predictions and, where there are labels, whether it is a gain.

    Parameters
    ----------
    old, new : path, DataFrame or array-like
        Predictions. A table has them in `column`, or in its only column besides the id.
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
    if labels is None and (target or group):
        raise InputError(
            "--target and --group name columns of the labels.", "Pass the file that has them with --labels."
        )
    given = _aligned({"old": old, "new": new} | ({} if labels is None else {"label": labels}), id or "id", notes)
    opened = {
        role: Source(data, role, id or "id", target if role == "label" else column, group, options, notes)
        for role, data in given.items()
    }
    if id is None and all("id" in source.first for source in opened.values()):
        id = "id"
        notes.append('Rows are joined on the column "id".')
    elif id is None and isinstance(old, str | PathLike):
        notes.append("There is no --id, so rows are matched by their order.")
    return compare_streams({source.title: source.stream(id) for source in opened.values()}, id, options, notes)


def _aligned(given: dict[str, Any], id: str, notes: list[str]) -> dict[str, Any]:
    """Put pandas objects that have no id in the order of the first one."""
    indexed = {
        role: data
        for role, data in given.items()
        if isinstance(data, pd.Series) or (isinstance(data, pd.DataFrame) and not match_columns([id], data))
    }
    indexes = [data.index for data in indexed.values()]
    if len({len(index) for index in indexes}) != 1 or all(index.equals(indexes[0]) for index in indexes):
        return given
    same_rows = all(index.is_unique and index.isin(indexes[0]).all() for index in indexes)
    # pd.Series(model.predict(X)) is in the order of a shuffled X, though its index says otherwise.
    own = [index for index in indexes if not index.equals(pd.RangeIndex(len(index)))]
    if same_rows and len(own) == len(given):
        notes.append("The inputs have one index in different orders, so rows are matched by index.")
        return given | {role: data.reindex(indexes[0]) for role, data in indexed.items()}
    if same_rows or not all(index.equals(own[0]) for index in own):
        notes.append("The indexes differ, but rows are matched by their order. To match by index, sort_index() first.")
    return given


class Source:
    """One input, as batches of text with the columns `id`, its role and perhaps `group`."""

    def __init__(
        self,
        data: Any,
        role: str,
        id: str,
        column: str | None,
        group: str | None,
        options: LabelOptions,
        notes: list[str],
    ) -> None:
        self.role, self.id, self.group = role, id, group if role == "label" else None
        self.title = LABELS if role == "label" else f"the {role} predictions"
        wanted = list(filter(None, [id, column, self.group]))
        self._batches = self._read(data, wanted, options, notes)
        self.first = next(self._batches)
        others = [name for name in self.first if name not in (id, self.group)]
        usual = match_columns(["label", "target"] if column is None else [column], others)
        if not usual and len(others) != 1:
            flag = "--target" if role == "label" else "--column"
            raise InputError(
                f"Cannot tell which column holds {self.title}.", f"Name one of {listed(others)} with {flag}."
            )
        self.column = next(iter(usual.values()), others[0])

    def _read(self, data: Any, wanted: list[str], options: LabelOptions, notes: list[str]) -> Iterator[pd.DataFrame]:
        if not isinstance(data, str | PathLike):
            frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame({"value": pd.Series(data)})
            yield frame.reset_index(drop=True).rename(columns={v: k for k, v in match_columns(wanted, frame).items()})
            return
        names = next(read_batches(str(data), options, verbatim=wanted, rows=100)).frame.columns
        complete = len(match_columns(wanted, names)) == len(wanted) > 1
        only = wanted if complete else None
        for table in read_batches(str(data), options, verbatim=[*wanted, *names], ignore=[self.id], only=only):
            notes.extend(note for note in table.notes if note not in notes)
            yield table.frame

    def stream(self, id: str | None) -> Iterator[pd.DataFrame]:
        require_columns(self.first, [("--id", id), ("--group", self.group)], self.title.capitalize())
        columns = {"id": id, self.role: self.column, "group": self.group}
        for batch in chain([self.first], self._batches):
            yield pd.DataFrame({role: as_text(batch[name]) for role, name in columns.items() if name})


def compare_streams(streams: Streams, id: str | None, options: LabelOptions, notes: list[str]) -> Verdict:
    """Compare streams that together have the columns `old` and `new`, and perhaps `label` and `group`.

    Rows are counted as they are spelled. Classes are worked out at the end, so that no batch has a say in them.
    """
    log, blank, grouped = JoinLog(), 0, []
    tally = examples = None
    for rows in join_by_id(streams, LABELS, log) if id else join_by_position(streams):
        if "label" not in rows:
            rows = rows.assign(label=pd.Series(None, dtype="str"))
        blank += len(rows) - len(rows := rows.dropna(subset=["old", "new"]))
        counted = pd.concat([tally, rows[ROLES].assign(rows=1)])
        tally = counted.groupby(ROLES, dropna=False, as_index=False)["rows"].sum()
        if tally[ROLES].nunique().max() > MAX_CLASSES:  # scores or ids, which would fill the memory
            _class_names(tally, options, [])
        diffs = rows[rows["old"] != rows["new"]]
        examples = pd.concat([examples, diffs]).groupby(["old", "new"]).head(EXAMPLE_ROWS)
        if "group" in diffs:
            grouped.append(diffs[[*ROLES, "group"]].dropna(subset="label"))
    if tally is None or examples is None or tally.empty:
        raise InputError("The two sets of predictions have no row in common.", "Check that both spell their ids alike.")
    names = _class_names(tally, options, notes)

    def respelled(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{role: rows[role].map(names).astype("str") for role in ROLES})

    tally, examples = respelled(tally), respelled(examples)
    comparison = Comparison.of(*(tally[role] for role in ROLES), count=tally["rows"], exact=True)
    if blank:
        notes.append(f"{blank:,} rows lack a prediction, and were left out.")
    if LABELS in streams and not comparison.labelled:
        notes.append("No label belongs to a compared row.")
    if grouped:
        diffs = respelled(pd.concat(grouped))
        test = ACCURACY.test(ACCURACY.gains_in(diffs), comparison.labelled, 0.0, diffs["group"])
    else:
        votes = comparison.win_loss
        test = ACCURACY.test(np.repeat([1, -1], [votes.wins, votes.losses]), comparison.labelled, 0.0)
    comparison = replace(
        comparison,
        table=examples[examples["old"] != examples["new"]][:EXAMPLE_ROWS],
        notes=(*notes, *log.notes()),
        unmatched_ids=log.total("unmatched"),
        duplicate_ids=log.total("repeated", "conflicting"),
    )
    return decide(test, comparison=comparison)


def _class_names(tally: pd.DataFrame, options: LabelOptions, notes: list[str]) -> dict[str, str]:
    """Each spelling's class, named by its commonest spelling in the first input that has it."""
    exact, written = options.exact_labels, pd.concat([tally[role] for role in ROLES]).dropna().drop_duplicates()
    meant = dict(zip(written, relabel(written, options.renames(list(written)), exact), strict=True))
    old, new, labels = (tally["rows"].groupby(tally[role].map(meant)).sum() for role in ROLES)
    predicted = [*old.index, *new.index]
    marks, said = missing_marks(labels.index, predicted, exact)
    labels = labels.drop(marks)
    # Scores in place of classes, or another spelling of them all, would pass for total churn.
    check_classes(old, old.index)
    if len(old) > 1 or len(new) > 1:
        check_classes(new, old.index)
    if len(set(map(label_key, predicted))) > 1:
        check_classes(labels, predicted)
    key, spellings = str if exact else label_key, dict[str, list[str]]()
    for spelling in dict.fromkeys(s for counts in (old, new, labels) for s in counts.nlargest(len(counts)).index):
        spellings.setdefault(key(spelling), []).append(spelling)
    notes += [*said, *merge_notes(spellings.values())]
    return {found: spellings[key(name)][0] for found, name in meant.items() if name not in marks}
