"""The inputs of a comparison: files or arrays of predictions, probabilities and labels."""

import re
from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import PROBABILITY
from churn_core.findings import Finding, note
from churn_core.runtime.arrow_frames import from_arrow
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import Schema, class_codes, fold, match_columns
from churn_core.tables.frames import learn_frame
from churn_core.tables.reading import read_batches
from churn_core.tables.roles import LabelOptions
from churn_core.tables.schema import require_columns
from churn_core.tables.text_values import as_id, as_text

LABELS = "the labels"
HEAD_ROWS, MOST_FRACTIONS = 20_000, 20
_SCORE_NAME = re.compile(r"prob|score|^p([_ ]|$)", re.IGNORECASE)


def aligned(given: dict[str, Any], id: str, notes: list[Finding]) -> dict[str, Any]:
    """Reorder pandas inputs that have no id column to match the first one, if their indexes hold the same rows."""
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
        notes.append(note("joined-by-index"))
        return given | {role: data.reindex(indexes[0]) for role, data in indexed.items()}
    if same_rows or not all(index.equals(own[0]) for index in own):
        notes.append(note("indexes-differ"))
    return given


class Source:
    """One input of a comparison, read as batches of text.

    A batch has the column `id`, and a column named after the role with classes, or "ROLE:CLASS" columns with
    probabilities, or both. The probability of an unnamed class is in "ROLE:". Labels may also have the `extra` columns
    `group` and `weight`.
    """

    def __init__(
        self,
        data: Any,
        role: str,
        id: str,
        column: str | None,
        options: LabelOptions,
        notes: list[Finding],
        extra: dict[str, str | None] | None = None,
        expects_scores: bool = False,
        usual_column: str | None = None,
    ) -> None:
        own = getattr(options, "labels_query" if role == "label" else f"{role}_query", None)
        data = from_arrow(data) if hasattr(data, "columns") else data
        self.data, self.id, self.options, self.notes = data, id, options.with_query(own or options.query), notes
        self.title = LABELS if role == "label" else f"the {role} predictions"
        self.extra = {name: given for name, given in (extra or {}).items() if given}
        self.head = self._head([id, *filter(None, [column or usual_column]), *self.extra.values()])
        others = [name for name in self.head if name not in (id, *self.extra.values())]
        probability_columns = (
            {} if role == "label" else {f"{role}:{_class_of(name)}": name for name in others if _class_of(name)}
        )
        likely = [*filter(None, [usual_column]), "label", "target"]
        usual = match_columns(likely if column is None else [column], others)
        self.columns = probability_columns
        if usual or len(others) == 1:
            chosen = next(iter(usual.values()), others[0])
            if role != "label" and self._holds_probabilities(chosen, expects_scores):
                self.columns = {f"{role}:{_class_of(chosen)}": chosen}
            else:
                self.columns = (
                    probability_columns
                    if self._are_probabilities_of(chosen, list(probability_columns.values()))
                    else {}
                ) | {role: chosen}
        elif not probability_columns or column != "prediction":
            flag = "--target" if role == "label" else "--column"
            raise InputError(
                f"Cannot tell which column holds {self.title}.", f"Name one of {listed(others)} with {flag}."
            )
        self.columns |= self.extra

    def _head(self, wanted: list[str]) -> pd.DataFrame:
        """Return the first rows of a file as unparsed text, or all rows of an input that is in memory."""
        if isinstance(self.data, str | PathLike):
            self.names = list(next(read_batches(str(self.data), self.options, verbatim=wanted, rows=100)).frame)
            how: dict[str, Any] = {"verbatim": [*wanted, *self.names], "ignore": [self.id]}
            return next(read_batches(str(self.data), self.options, rows=HEAD_ROWS, **how)).frame
        if np.ndim(self.data) != 1 and not isinstance(self.data, pd.DataFrame):
            raise InputError(
                f"{self.title.capitalize()} are not one value a row.",
                f"Pass the flagged class's column, or a DataFrame with a column {PROBABILITY}CLASS for each class.",
            )
        frame = self.data if isinstance(self.data, pd.DataFrame) else pd.DataFrame({"value": pd.Series(self.data)})
        return frame.reset_index(drop=True).rename(columns={v: k for k, v in match_columns(wanted, frame).items()})

    def _are_probabilities_of(self, predictions: str, columns: list[str]) -> bool:
        """Return whether `columns`, which the user did not name, clearly hold the predicted classes' probabilities."""
        head = self.head[:HEAD_ROWS][as_text(self.head[predictions][:HEAD_ROWS]).notna()]
        numbers = pd.DataFrame({name: _numbers(as_text(head[name])) for name in columns})
        if not columns or not ((numbers >= 0) & (numbers <= 1)).all(axis=None):
            return False
        predicted, named = as_text(head[predictions]).unique(), [_class_of(name) for name in columns]
        if len(columns) == 1:
            return len(predicted) <= 2 and class_codes(named, predicted)[0] >= 0
        return bool((class_codes(predicted, named) >= 0).all()) and np.allclose(
            numbers.sum(axis=1), 1, atol=0.01 * len(named)
        )

    def _holds_probabilities(self, column: str, expected: bool) -> bool:
        """Return whether a column holds probabilities rather than classes.

        A few distinct fractions may be classes, such as ratings, unless the column's name or `expected` says otherwise.
        """
        texts = as_text(self.head[column][:HEAD_ROWS]).dropna()
        numbers = _numbers(values := pd.Series(texts.unique())).dropna()
        if _class_of(column):
            return True
        if not (numbers % 1).any() or len(numbers) < len(values) - 3:  # a few words may mark a missing value
            return False
        if len(numbers) > MOST_FRACTIONS:
            return True
        named = expected or bool(_SCORE_NAME.search(str(column)))
        return bool(numbers.between(0, 1).all() and (named or len(numbers) > len(texts) / 2))

    def stream(self, id: str | None) -> Iterator[pd.DataFrame]:
        flags = [("--id", id), *((f"--{role}", name) for role, name in self.extra.items())]
        require_columns(self.head, flags, f"The table of {self.title}")
        columns = ({"id": id} if id else {}) | self.columns
        numbers: Schema = {name: "number" for role, name in columns.items() if ":" in role or role == "weight"}
        for batch in self._batches(list(dict.fromkeys(columns.values())), numbers):
            yield pd.DataFrame(
                {role: (as_id if role in ("id", "group") else as_text)(batch[name]) for role, name in columns.items()}
            )

    def _batches(self, wanted: list[str], numbers: Schema) -> Iterator[pd.DataFrame]:
        if not isinstance(self.data, str | PathLike):
            typed = learn_frame(self.head[list(numbers)], numbers, Conventions())[0]
            yield pd.concat([self.head.drop(columns=list(numbers)), typed], axis=1)
            return
        verbatim = [name for name in self.names if name not in numbers]
        how: dict[str, Any] = {
            "schema": numbers,
            "verbatim": verbatim,
            "ignore": [self.id],
            "only": wanted if len(wanted) > 1 else None,
        }
        for table in read_batches(str(self.data), self.options, **how):
            self.notes.extend(each for each in table.notes if each not in self.notes)
            yield table.frame


def _numbers(texts: pd.Series) -> pd.Series:
    """Parse numbers roughly, only to tell what a column holds. The table reader parses it properly later."""
    numbers = pd.to_numeric(texts.str.replace(",", ".").str.rstrip("% "), errors="coerce")
    return numbers.where(~texts.str.endswith("%", na=False), numbers / 100)


def _class_of(column: Any) -> str:
    """Return the class in a column name such as probability_yes, or "" for any other name."""
    return str(column).strip()[len(PROBABILITY) :] if fold(column).startswith(PROBABILITY) else ""
