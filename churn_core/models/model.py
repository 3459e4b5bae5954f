"""A model owns its columns and preprocessing, and takes a raw table."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.models.features import Encoder, OwnEncoder
from churn_core.models.heads import Head
from churn_core.models.scores import top_class
from churn_core.tables.labels import class_codes
from churn_core.tables.schema import Schema, match_columns

BATCH_ROWS = 100_000


class Classifier(ABC):
    """Anything that can be a champion, and so an anchor."""

    classes: np.ndarray
    scores_new_rows: ClassVar[bool] = True

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The kinds of the columns that it reads, where those are known."""

    @property
    def columns(self) -> list[str]:
        return list(self.schema)

    @abstractmethod
    def _scores(self, frame: pd.DataFrame) -> np.ndarray: ...

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """Scores for `classes`. Columns are found by name; extra ones are ignored."""
        frame = self.own_columns(frame)
        batches = [self._scores(frame.iloc[at : at + BATCH_ROWS]) for at in range(0, len(frame), BATCH_ROWS)]
        return np.vstack(batches) if batches else np.empty((0, len(self.classes)))

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.classes[top_class(self.scores(frame))]

    def scores_for(self, frame: pd.DataFrame, classes: Iterable[Any]) -> np.ndarray:
        """Scores for another model's classes, matched by name: NaN for a class unknown to this one."""
        scores = self.scores(frame)
        return np.column_stack([scores, np.full(len(scores), np.nan)])[:, class_codes(classes, self.classes)]

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """A mask of the rows that it can score."""
        return np.ones(len(frame), bool)

    def as_anchor(self, frame: pd.DataFrame, labels: np.ndarray) -> "Classifier":
        """This model with its scores on the operators' scale, which labelled rows may help to find."""
        return self

    def missing_from(self, columns: Iterable[Any]) -> list[str]:
        found = match_columns(self.columns, map(str, columns))
        return [name for name in self.columns if name not in found]

    def own_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        present = [str(name) for name in frame.columns]
        if present == self.columns == list(frame.columns):
            return frame
        if missing := self.missing_from(present):
            raise InputError(
                f"The model reads {listed(missing)}, which the table lacks.",
                "Add the column; its cells may be empty.",
            )
        found = match_columns(self.columns, present)
        if repeated := [name for name in found.values() if present.count(name) > 1]:
            raise InputError(f"The table has more than one {listed(repeated)}.", "Keep one column a name.")
        positions = [present.index(found[name]) for name in self.columns]
        return frame.iloc[:, positions].set_axis(self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Model(Classifier):
    """Preprocessing, a fitted learner and the user's labels. It holds no reference to its anchor."""

    encoder: Encoder | OwnEncoder
    head: Head
    classes: np.ndarray

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        if getattr(self.head, "reads_gaps", False) and isinstance(self.encoder, Encoder):
            return self.head.scores(self.encoder.transform(frame, missing=np.nan))
        return self.head.scores(self.encoder.transform(frame))


class Renamed(Classifier):
    """A model that finds its columns under other names."""

    def __init__(self, model: Classifier, new_names: dict[str, str]) -> None:
        self.model, self.new_names, self.classes = model, new_names, model.classes

    @property
    def schema(self) -> Schema:
        return {self.new_names[name]: kind for name, kind in self.model.schema.items()}

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model.scores(frame.set_axis(list(self.model.schema), axis=1))


class Unavailable(Classifier):
    """The place of a champion that cannot be loaded."""

    classes = np.empty(0, dtype=object)

    @property
    def schema(self) -> Schema:
        return {}

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        return np.empty((len(frame), 0))
