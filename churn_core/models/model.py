"""A model owns its columns, how they are read and its preprocessing, and takes a table in any form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed, told
from churn_core.models.decision import AS_THEY_ARE, Cutoff, Readout
from churn_core.models.features import Encoder, GivenEncoder, OwnEncoder
from churn_core.models.heads import Head
from churn_core.models.intake import Column, Form, Intake, Read, Values
from churn_core.models.scores import top_class
from churn_core.tables.conventions import UNRECORDED, Conventions
from churn_core.tables.frames import read_frame, without_marks
from churn_core.tables.labels import class_codes
from churn_core.tables.raw_columns import raw_columns_in, raw_name
from churn_core.tables.schema import Schema, match_columns

BATCH_ROWS = 100_000
PROBED_GROUPS, PROBED_ROWS = 4, 500


class Classifier(ABC):
    """Anything that can be a champion, and so an anchor."""

    classes: np.ndarray
    conventions: Conventions = UNRECORDED
    readout: Readout = AS_THEY_ARE
    intake: Intake | None = None  # how it takes its table, if it holds a learner or a model of the user's own
    scores_new_rows: ClassVar[bool] = True

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The kinds of the columns that it reads, where those are known."""

    @property
    def columns(self) -> list[str]:
        return list(self.schema)

    @property
    def takes_raw(self) -> bool:
        """Whether it has code of the user's that reads the cells itself."""
        return False

    def read(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Its columns, read as its training rows were. They are found by name; extra ones are ignored."""
        frame = self.inputs(frame)
        if self.takes_raw:
            return without_marks(frame, self.conventions.na)
        return read_frame(frame, self.schema, self.conventions)

    @abstractmethod
    def _scores(self, frame: pd.DataFrame) -> np.ndarray: ...

    def _in_batches(self, compute: Callable[[pd.DataFrame], np.ndarray], frame: pd.DataFrame) -> np.ndarray:
        return self._batched(compute, self.read(frame))

    def _batched(self, compute: Callable[[pd.DataFrame], np.ndarray], frame: pd.DataFrame) -> np.ndarray:
        batches = [self._by_dtype(compute, frame.iloc[at : at + BATCH_ROWS]) for at in range(0, len(frame), BATCH_ROWS)]
        return np.vstack(batches) if batches else np.empty((0, len(self.classes)))

    @property
    def sees_dtypes(self) -> bool:
        """Whether it has steps that may tell 3 from 3.0, as `astype(str)` does."""
        return False

    def _by_dtype(self, compute: Callable[[pd.DataFrame], np.ndarray], frame: pd.DataFrame) -> np.ndarray:
        """One row's missing value must not make another's 3 a 3.0. Rows go in groups if a few show that it matters."""
        together = compute(frame)
        groups = self.intake.rows_by_dtype(frame, self.conventions) if self.intake and self.sees_dtypes else []
        if len(groups) < 2 or agree(compute, frame, groups, together):
            return together
        return np.concatenate([compute(frame.iloc[rows]) for rows in groups])[np.concatenate(groups).argsort()]

    def raw_scores(self, frame: pd.DataFrame) -> np.ndarray:
        """Scores for `classes`, before the readout."""
        return self._in_batches(self._scores, frame)

    def scores(self, frame: pd.DataFrame) -> np.ndarray:
        """Scores for `classes`, of which the highest is the prediction. A cut-off is at 0."""
        cutoff = self.readout.cutoff
        return cutoff.scores(self.probabilities(frame), self.classes) if cutoff else self.raw_scores(frame)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.classes[top_class(self.scores(frame))]

    @property
    def has_probabilities(self) -> bool:
        return len(self.classes) > 0

    def probabilities(self, frame: pd.DataFrame) -> np.ndarray:
        """For `classes`. Ask `has_probabilities` first."""
        return self.readout.probabilities(self.raw_scores(frame))

    def sorted_probabilities(self, frame: pd.DataFrame) -> pd.DataFrame:
        return self.by_class(self.probabilities(frame) if self.has_probabilities else None, frame.index)

    def by_class(self, probabilities: np.ndarray | None, index: pd.Index) -> pd.DataFrame:
        """Its probabilities as users get them: a column for each class, in sorted order."""
        if probabilities is None:
            raise InputError(
                "This model gives no probabilities: it was adopted with labels or margins alone.",
                "Retrain it with dechurn train, whose versions all give them.",
            )
        return pd.DataFrame(probabilities, index, self.classes).sort_index(axis=1)

    def scores_for(self, frame: pd.DataFrame, classes: Iterable[Any]) -> np.ndarray:
        """Raw scores for another model's classes, matched by name: NaN for a class unknown to this one."""
        return self.matched(self.raw_scores(frame), classes, np.nan)

    def predict_with_probabilities(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        """In one pass. The probabilities are None if it has none."""
        if not self.has_probabilities:
            return self.predict(frame), None
        (raw, shares), cutoff = self._raw_and_probabilities(frame), self.readout.cutoff
        return self.classes[top_class(cutoff.scores(shares, self.classes) if cutoff else raw)], shares

    def scores_and_probabilities_for(
        self, frame: pd.DataFrame, classes: Iterable[Any]
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """`scores_for`, and in the same pass any probabilities, which are 0 for an unknown class."""
        if not self.has_probabilities:
            return self.scores_for(frame, classes), None
        raw, shares = self._raw_and_probabilities(frame)
        return self.matched(raw, classes, np.nan), self.matched(shares, classes, 0.0)

    def _raw_and_probabilities(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        raw = self.raw_scores(frame)
        return raw, self.readout.probabilities(raw)

    def matched(self, columns: np.ndarray, classes: Iterable[Any], unknown: float) -> np.ndarray:
        """Columns for its own classes, as columns for these."""
        return np.column_stack([columns, np.full(len(columns), unknown)])[:, class_codes(classes, self.classes)]

    def boundary_for(self, classes: np.ndarray) -> float:
        """The raw score of the second of two `classes` at which its prediction changes."""
        boundary = self.readout.boundary(self.classes) if len(classes) == 2 else 0.0
        return -boundary if boundary and class_codes(classes, self.classes)[-1] == 0 else boundary

    @property
    def cutoff(self) -> Cutoff | None:
        """The one on its probabilities, if it has any but the likelier class."""
        return self.readout.cutoff

    def at(self, cutoff: Cutoff | None) -> "Classifier":
        """The same probabilities with another cut-off."""
        return self.read_out(replace(self.readout, cutoff=cutoff))

    def read_out(self, readout: Readout) -> "Classifier":
        changed = copy(self)
        vars(changed)["readout"] = readout
        return changed

    def near_misses(self, frame: pd.DataFrame) -> list[str]:
        """Notes on values that it does not know, though they would be known ones if they were tidied."""
        forms = self.intake.forms.items() if self.intake else ()
        exact = {name: form for name, form in forms if isinstance(form, Values) and form.is_text and not form.loose}
        cells = self.inputs(frame) if exact else frame
        near = {name: form.near_misses(Column.of(cells, name, self.conventions)) for name, form in exact.items()}
        return [
            f'To the model, {listed(values, 3)} in "{name}" is unknown: it knows another spelling.'
            for name, values in near.items()
            if values
        ]

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        """A mask of the rows that it can score."""
        return np.ones(len(frame), bool)

    def as_anchor(self, frame: pd.DataFrame, labels: np.ndarray) -> "Classifier":
        """This model with its scores on the operators' scale, which labelled rows may help to find."""
        return self

    def renamed(self, names: Mapping[str, str]) -> "Classifier":
        """This model, finding each of its columns under a new name."""
        return Renamed(self, {name: names[name] for name in self.columns})

    def parts(self) -> list[tuple["Classifier", float]]:
        """The models that it is a weighted mean of, oldest first. None of them has parts of its own."""
        return [(self, 1.0)]

    def missing_from(self, columns: Iterable[Any]) -> list[str]:
        found = match_columns(self.columns, map(str, columns))
        return [name for name in self.columns if name not in found]

    def inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Its own columns, with their twins if it may want the cells as they were given."""
        own, found = self.own_columns(frame), match_columns(self.columns, map(str, frame.columns))
        raw_names = raw_columns_in(frame, found.values()) if self.takes_raw else {}
        given = {raw_name(name): frame[raw_names[column]] for name, column in found.items() if column in raw_names}
        return pd.concat([own, pd.DataFrame(given)], axis=1) if given else own

    def own_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        present = [str(name) for name in frame.columns]
        if present == self.columns == list(frame.columns):
            return frame
        if missing := self.missing_from(present):
            raise InputError(
                f"The model reads {listed(missing)}, which the table lacks.",
                "Rename it if it has another name, or else add it. Its cells may be empty where no value is known.",
            )
        found = match_columns(self.columns, present)
        if repeated := [name for name in found.values() if present.count(name) > 1]:
            raise InputError(f"The table has more than one {listed(repeated)}.", "Keep one column a name.")
        positions = [present.index(found[name]) for name in self.columns]
        return frame.iloc[:, positions].set_axis(self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Model(Classifier):
    """Preprocessing, a fitted learner and the user's labels. It holds no reference to its anchor."""

    encoder: Encoder | GivenEncoder | OwnEncoder
    head: Head
    classes: np.ndarray
    conventions: Conventions = UNRECORDED
    readout: Readout = AS_THEY_ARE

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def takes_raw(self) -> bool:
        return self.encoder.takes_raw

    @property
    def intake(self) -> Intake | None:  # type: ignore[override]
        if isinstance(self.encoder, OwnEncoder):
            forms: dict[str, Form] = {name: Read(kind) for name, kind in self.schema.items()}
            return Intake(forms, former_names=self.encoder.former_names)
        return self.encoder.intake if isinstance(self.encoder, GivenEncoder) else None

    @property
    def sees_dtypes(self) -> bool:
        return isinstance(self.encoder, GivenEncoder) and self.encoder.front is not None

    def renamed(self, names: Mapping[str, str]) -> Classifier:
        return replace(self, encoder=self.encoder.renamed(names), conventions=self.conventions.renamed(names))

    def reads_like(self, other: Classifier) -> bool:
        """Whether the rows that `other` has read need no second reading."""
        same_columns = list(self.schema.items()) == list(other.schema.items())
        return same_columns and vars(self.conventions) == vars(other.conventions) and not other.takes_raw

    def probabilities_once_read(self, frame: pd.DataFrame) -> np.ndarray:
        return self.readout.probabilities(self._batched(self._scores, frame))

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        if getattr(self.head, "reads_gaps", False) and isinstance(self.encoder, Encoder):
            return self.head.scores(self.encoder.transform(frame, missing=np.nan))
        if isinstance(self.encoder, Encoder):
            return self.head.scores(self.encoder.transform(frame))
        try:
            return self.head.scores(self.encoder.transform(frame))
        except Exception as error:
            raise fails_on_rows(error) from error


def agree(
    compute: Callable[[pd.DataFrame], np.ndarray], frame: pd.DataFrame, groups: list[np.ndarray], expected: np.ndarray
) -> bool:
    """Whether the first groups of rows, each computed by itself, give the `expected` outputs."""
    same = partial(np.allclose, rtol=0, atol=1e-9) if expected.dtype.kind == "f" else np.array_equal
    probes = (rows[:PROBED_ROWS] for rows in groups[:PROBED_GROUPS])
    return all(same(compute(frame.iloc[rows]), expected[rows]) for rows in probes)


def fails_on_rows(error: Exception) -> InputError:
    """For an error in the user's own steps."""
    if isinstance(error, InputError):
        return error
    return InputError(
        f"Your learner's own steps fail on these rows: {told(error)}.",
        "Give the columns as they were in training. For new categories, set an encoder's handle_unknown.",
    )


class Renamed(Classifier):
    """A model that finds its columns under other names."""

    takes_raw = True

    def __init__(self, model: Classifier, new_names: dict[str, str]) -> None:
        self.model, self.new_names, self.classes = model, new_names, model.classes
        self.readout = model.readout

    @property
    def schema(self) -> Schema:
        return {self.new_names[name]: kind for name, kind in self.model.schema.items()}

    @property
    def columns(self) -> list[str]:
        return [self.new_names[name] for name in self.model.columns]

    def renamed(self, names: Mapping[str, str]) -> Classifier:
        renamed = self.model.renamed({old: names[self.new_names[old]] for old in self.model.columns})
        return renamed.read_out(self.readout)

    def parts(self) -> list[tuple[Classifier, float]]:
        return [(part.renamed(self.new_names), weight) for part, weight in self.model.parts()]

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model.raw_scores(frame[self.columns].set_axis(self.model.columns, axis=1))


class Unavailable(Classifier):
    """The place of a champion that cannot be loaded."""

    classes = np.empty(0, dtype=object)

    @property
    def schema(self) -> Schema:
        return {}

    def renamed(self, names: Mapping[str, str]) -> Classifier:
        return self

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        return np.empty((len(frame), 0))


def inherited(champion: Classifier | None) -> Conventions:
    """The conventions that a successor starts from. A format 1 model only passes on its century, to go with dates."""
    if champion and (champion.conventions.recorded or "date" in champion.schema.values()):
        return champion.conventions
    return Conventions(bare_na=champion is None)
