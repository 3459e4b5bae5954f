"""What every model has in common: it finds its columns by name, and gives scores, probabilities and predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from .columns import Columns, Rows
from .conventions import Conventions
from .decision import HIGHEST_SCORE, Cutoff, DecisionRule
from .errors import InputError
from .input_schema import InputSchema
from .names import Schema, class_codes
from .scores import top_class

BATCH_ROWS = 100_000
PROBED_GROUPS, PROBED_ROWS = 4, 500

Compute: TypeAlias = Callable[[Columns], np.ndarray]


class Classifier(ABC):
    """Anything that can be a champion. Its scores and probabilities have the shape (n_rows, n_classes)."""

    classes: np.ndarray
    conventions: Conventions = Conventions(recorded=False, bare_na=False, time_ids=False)
    rule: DecisionRule = HIGHEST_SCORE
    input_schema: InputSchema | None = None  # if it holds a learner or a model of the user's own
    scores_new_rows: ClassVar[bool] = True

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The kinds of the columns that it reads, where those are known."""

    @abstractmethod
    def _raw_scores(self, columns: Columns) -> np.ndarray: ...

    @property
    def columns(self) -> list[str]:
        return list(self.schema)

    @property
    def takes_raw(self) -> bool:
        """Whether it has code of the user's, which gets the values as the user gave them."""
        return False

    @property
    def sees_dtypes(self) -> bool:
        """Whether it has steps that may tell 3 from 3.0, as `astype(str)` does."""
        return False

    @property
    def has_probabilities(self) -> bool:
        return len(self.classes) > 0

    @property
    def cutoff(self) -> Cutoff | None:
        """The cut-off on its probabilities; None if it predicts the likeliest class."""
        return self.rule.cutoff

    def read(self, rows: Rows) -> Columns:
        """Find its columns, and read them as its training rows were read."""
        columns = Columns.of(rows, self.columns)
        if not self.takes_raw:
            return columns.read(self.schema, self.conventions)
        return columns.without(self.conventions.na) if self.conventions.na else columns

    def _in_batches(self, compute: Compute, rows: Rows) -> np.ndarray:
        columns = self.read(rows)
        if 0 < len(columns) <= BATCH_ROWS:
            return self._by_dtype(compute, columns)
        starts = range(0, len(columns), BATCH_ROWS)
        batches = [self._by_dtype(compute, columns.take(slice(start, start + BATCH_ROWS))) for start in starts]
        return np.vstack(batches) if batches else np.empty((0, len(self.classes)))

    def _by_dtype(self, compute: Compute, columns: Columns) -> np.ndarray:
        """One row's missing value must not make another's 3 a 3.0. Rows go in groups if a few show that it matters."""
        together, schema = compute(columns), self.input_schema
        groups = schema.rows_by_dtype(columns, self.conventions) if schema and self.sees_dtypes else []
        if len(groups) < 2 or groups_agree(compute, columns, groups, together):
            return together
        return np.concatenate([compute(columns.take(rows)) for rows in groups])[np.concatenate(groups).argsort()]

    def raw_scores(self, rows: Rows) -> np.ndarray:
        """Return its probabilities before calibration. See `scores.py`."""
        return self._in_batches(self._raw_scores, rows)

    def probabilities(self, rows: Rows) -> np.ndarray:
        """Return class probabilities, in the order of `classes`. Only for a model that `has_probabilities`."""
        return self.rule.probabilities(self.raw_scores(rows))

    def raw_scores_and_probabilities(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        raw = self.raw_scores(rows)
        return raw, self.rule.probabilities(raw)

    def scores(self, rows: Rows) -> np.ndarray:
        """Return what `decision_function` gives: from about −1 to 1, with any cut-off at 0."""
        cutoff = self.rule.cutoff
        return cutoff.margins(self.probabilities(rows), self.classes) if cutoff else 2 * self.raw_scores(rows) - 1

    def predict(self, rows: Rows) -> np.ndarray:
        cutoff = self.rule.cutoff
        codes = cutoff.codes(self.probabilities(rows), self.classes) if cutoff else top_class(self.raw_scores(rows))
        return self.classes[codes]

    def predict_with_probabilities(self, rows: Rows) -> tuple[np.ndarray, np.ndarray | None]:
        """Return both in one pass. The probabilities are None if it has none."""
        if not self.has_probabilities:
            return self.predict(rows), None
        (raw, probabilities), cutoff = self.raw_scores_and_probabilities(rows), self.rule.cutoff
        return self.classes[cutoff.codes(probabilities, self.classes) if cutoff else top_class(raw)], probabilities

    def predict_proba(self, rows: Rows) -> np.ndarray:
        """Return probabilities as users get them: with the classes in sorted order."""
        self.require_probabilities()
        return self.probabilities(rows)[:, self.classes.argsort()]

    def require_probabilities(self) -> None:
        if not self.has_probabilities:
            raise InputError(
                "This model gives no probabilities: it was adopted with labels or margins alone.",
                "Retrain it with dechurn train, whose versions all give them.",
            )

    def scores_for(self, rows: Rows, classes: Iterable[Any]) -> np.ndarray:
        """Return raw scores for another model's classes, with NaN for a class that this one does not know."""
        return self.matched(self.raw_scores(rows), classes, np.nan)

    def matched(self, by_class: np.ndarray, classes: Iterable[Any], unknown: float) -> np.ndarray:
        """Turn a column for each of its own classes into one for each of these, matching them by name."""
        return np.column_stack([by_class, np.full(len(by_class), unknown)])[:, class_codes(classes, self.classes)]

    def with_rule(self, rule: DecisionRule) -> Self:
        changed = copy(self)
        vars(changed)["rule"] = rule
        return changed

    def at(self, cutoff: Cutoff | None) -> "Classifier":
        """Return a model with the same probabilities and another cut-off."""
        return self.with_rule(replace(self.rule, cutoff=cutoff))

    def covers(self, rows: Any) -> np.ndarray:
        """Mark the rows that it can score."""
        return np.ones(len(rows), bool)


def groups_agree(compute: Compute, columns: Columns, groups: list[np.ndarray], expected: np.ndarray) -> bool:
    """Say whether the first groups of rows, each computed by itself, give the `expected` outputs."""
    same = partial(np.allclose, rtol=0, atol=1e-9) if expected.dtype.kind == "f" else np.array_equal
    probes = (rows[:PROBED_ROWS] for rows in groups[:PROBED_GROUPS])
    return all(same(compute(columns.take(rows)), expected[rows]) for rows in probes)
