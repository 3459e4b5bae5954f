"""Compare two sets of predictions, from files of any size or from memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import Verdict, decide
from churn_core.evidence.weighing import Evidence, votes_of, weigh_once
from churn_core.outcome import METRICS, finite
from churn_core.tables.cells import as_text
from churn_core.tables.examples import require_columns
from churn_core.tables.joining import JoinLog, Streams, join_by_id, join_by_position
from churn_core.tables.labels import class_codes, read_labels
from churn_core.tables.reading import read_batches
from churn_core.tables.roles import LabelOptions
from churn_core.tables.schema import match_columns

EXAMPLE_ROWS = 12
LABELS = "the labels"


@dataclass(frozen=True, eq=False)
class Compared:
    """The result of `compare`. `metrics` holds the figures, and `to_dict()` everything."""

    comparison: Comparison
    evidence: Evidence
    examples: pd.DataFrame
    unmatched_ids: int = 0
    duplicate_ids: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def metrics(self) -> dict[str, Any]:
        figures = self.comparison.metrics()
        if self.comparison.labelled:
            figures["p_value"] = self.evidence.p_better
        return finite(dict.fromkeys(METRICS) | figures)

    @property
    def verdict(self) -> Verdict:
        """What the default gate would say."""
        return decide(self.evidence)

    def to_dict(self) -> dict[str, Any]:
        counts = {"unmatched_ids": self.unmatched_ids, "duplicate_ids": self.duplicate_ids, "notes": self.notes}
        tables = {"flips": self.comparison.flips(), "classes": self.comparison.by_class()}
        return finite({"metrics": self.metrics, **tables, **counts})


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
) -> Compared:
    """Measure churn between two models' predictions and, where there are labels, whether it is a gain.

    Parameters
    ----------
    old, new : path, DataFrame or array-like
        Predictions. A table has them in `column`, or in its only column besides the id.
    labels : path, DataFrame or array-like, optional
        True classes, in `target` for a table. They may be partial.
    id : str, optional
        The column to join on. The default is "id" if all tables have one, and else the order of the rows.
    group : str, optional
        A column of `labels` whose rows are not independent: each group then casts one vote in the test.
    options : LabelOptions, optional
        How to read the files.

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
    sources = {"old": (old, column), "new": (new, column)} | ({} if labels is None else {"label": (labels, target)})
    opened = {
        role: Source(data, role, id or "id", name, group, options, notes) for role, (data, name) in sources.items()
    }
    if id is None and all("id" in source.first for source in opened.values()):
        id = "id"
        notes.append('Rows are joined on the column "id".')
    elif id is None and isinstance(old, str | PathLike):
        notes.append("There is no --id, so rows are matched by their order.")
    return compare_streams({source.title: source.stream(id) for source in opened.values()}, id, options, notes)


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
        for table in read_batches(str(data), options, verbatim=[*wanted, *names], only=wanted if complete else None):
            notes.extend(note for note in table.notes if note not in notes)
            yield table.frame

    def stream(self, id: str | None) -> Iterator[pd.DataFrame]:
        require_columns(self.first, [("--id", id), ("--group", self.group)], self.title.capitalize())
        columns = {"id": id, self.role: self.column, "group": self.group}
        for batch in chain([self.first], self._batches):
            yield pd.DataFrame({role: as_text(batch[name]) for role, name in columns.items() if name})


def compare_streams(streams: Streams, id: str | None, options: LabelOptions, notes: list[str]) -> Compared:
    """Compare streams that together have the columns `old` and `new`, and perhaps `label` and `group`."""
    log, total, blank = JoinLog(), Comparison.of([], []), 0
    examples, grouped = [], []
    for rows in join_by_id(streams, LABELS, log) if id else join_by_position(streams):
        if "label" not in rows:
            rows = rows.assign(label=pd.Series(None, dtype="str"))
        blank += len(rows) - len(rows := rows.dropna(subset=["old", "new"]))
        renames = options.renames(
            list(pd.concat([rows[role].drop_duplicates() for role in ("old", "new", "label")]).dropna())
        )
        rows = rows.replace(dict.fromkeys(("old", "new", "label"), renames)) if renames else rows
        _refuse_other_classes(rows)
        part = Comparison.of(rows["old"], rows["new"], rows["label"])
        total += part
        flipped = class_codes(rows["old"], part.classes) != class_codes(rows["new"], part.classes)
        diffs = part.spelled(rows[flipped])
        examples.append(diffs[:EXAMPLE_ROWS])
        if "group" in diffs:
            grouped.append(diffs[["group"]].assign(vote=votes_of(diffs)).query("vote != 0"))
    if not total.rows:
        raise InputError("The two sets of predictions have no row in common.", "Check that both spell their ids alike.")
    if blank:
        notes.append(f"{blank:,} rows lack a prediction, and were left out.")
    if LABELS in streams and not total.labelled:
        notes.append("No label belongs to a compared row.")
    outcome = total.win_loss
    votes = (
        pd.concat(grouped) if grouped else pd.DataFrame({"vote": np.repeat([1, -1], [outcome.wins, outcome.losses])})
    )
    evidence = weigh_once(votes["vote"].to_numpy(), total.labelled, 0.0, votes.get("group"))
    duplicates = log.total("repeated", "conflicting")
    return Compared(
        total, evidence, pd.concat(examples)[:EXAMPLE_ROWS], log.total("unmatched"), duplicates, notes + log.notes()
    )


def _refuse_other_classes(rows: pd.DataFrame) -> None:
    """Scores in place of classes, or another spelling of them all, would pass for total churn."""
    known = list(read_labels(rows["old"], known=rows["old"].unique()).classes)
    if rows["new"].nunique() > 1 or len(known) > 1:
        known += list(read_labels(rows["new"], known=known).classes)
    if len(set(map(str, known))) > 1:
        read_labels(rows["label"], known=known)
