"""A model that dechurn did not train, as a champion: the same predictions, with raw scores like a member's."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from .classifier import BATCH_ROWS, Classifier, groups_agree
from .columns import Column, Columns, Rows
from .conventions import Conventions
from .cores import call_within_cores
from .decision import HIGHEST_SCORE, Cutoff, DecisionRule, centred, off_zero
from .errors import InputError, listed, told
from .input_schema import InputSchema
from .names import Kind, Schema, class_codes
from .scores import from_signed, mirrored, one_hot, softmax, top_class, with_both_classes
from .specs import ColumnSpec, Number
from .values import Array, as_floats
from .wrappers import libraries_of, unwrapped

Output = Literal["probabilities", "margins", "scores", "labels"]
OTHER_VERSION = (
    "Install the version that saved it, or fit it again with this one. LightGBM, XGBoost and CatBoost can also save it "
    "in their own format. Or train from its stored scores: --anchor-scores FILE --id COLUMN."
)


@dataclass(frozen=True, eq=False)
class ExternalModel(Classifier):
    """Wraps a fitted estimator.

    `threshold` is the two-class cut-off on its probability, margin or score. When it is `imposed`, that cut-off makes
    the predictions; otherwise the estimator's own `predict` does. It shifts the raw scores, so a cut-off on a
    probability is better kept in the `rule`, as `at` does.
    """

    estimator: Any
    kinds: dict[str, Kind | None]  # its columns in order; None where the kind is unknown
    classes: np.ndarray  # may be empty for a model that only gives labels
    output: Output
    input_schema: InputSchema = field(default_factory=InputSchema)
    threshold: float | None = None
    imposed: bool = False
    sharpness: float = 1.0  # scales its margins
    conventions: Conventions = Classifier.conventions
    rule: DecisionRule = HIGHEST_SCORE
    other_version: str = ""  # a sentence on libraries that it was saved with in other versions
    takes_raw = True

    @property
    def schema(self) -> Schema:
        return {name: kind for name, kind in self.kinds.items() if kind}

    @property
    def columns(self) -> list[str]:
        return list(self.kinds)

    @cached_property
    def sees_dtypes(self) -> bool:
        return not libraries_of(unwrapped(self.estimator)) & {"lightgbm", "xgboost", "catboost"}

    @property
    def has_probabilities(self) -> bool:
        return self.output == "probabilities"

    @property
    def cutoff(self) -> Cutoff | None:
        if self.has_probabilities and self.threshold is not None:
            return Cutoff(self.classes[-1], self.threshold)
        return self.rule.cutoff

    def at(self, cutoff: Cutoff | None) -> "ExternalModel":
        return replace(self, threshold=None, imposed=True, rule=DecisionRule(cutoff=cutoff))

    def read(self, rows: Rows) -> Columns:
        columns = super().read(rows)
        if self.sees_dtypes:
            self._require_known_dtypes(columns)
        return columns

    def _require_known_dtypes(self, columns: Columns) -> None:
        """Refuse rows whose predictions depend on a dtype that nothing has shown."""
        specs = self.input_schema.specs.items()
        unknown = (
            name for name, spec in specs if type(spec) is ColumnSpec or (type(spec) is Number and spec.dtype is None)
        )
        if not (names := [name for name in unknown if _may_be_integers(columns[name].raw)]):
            return
        columns = columns.take(slice(BATCH_ROWS))
        whole = self.input_schema.with_specs(dict.fromkeys(names, Number(np.dtype(np.int64))))
        groups, as_integers = whole.rows_by_dtype(columns, self.conventions), replace(self, input_schema=whole)
        if not groups_agree(as_integers._output, columns, groups, self._output(columns)):
            raise InputError(
                f"The model tells 3 from 3.0, and missing values leave it unclear which it takes in {listed(names)}.",
                "Adopt it again with --data, and rows in the types that it was trained on.",
            )

    def _output(self, columns: Columns) -> np.ndarray:
        X = self.estimator_input(columns)
        return self._call("predict", X) if self.output == "labels" else self.outputs(X)

    def predict(self, rows: Rows) -> np.ndarray:
        if len(self.classes) or not len(rows):
            return super().predict(rows)
        labels = self._by_dtype(lambda columns: self._call("predict", self.estimator_input(columns)), self.read(rows))
        if labels.size != len(rows) or (labels.dtype.kind == "f" and (labels % 1).any()):
            raise InputError(
                "The model predicts scores, not labels.",
                "Adopt it with --classes NEGATIVE,POSITIVE and --threshold, to say how they become labels.",
            )
        return labels.ravel()

    def probabilities(self, rows: Rows) -> np.ndarray:
        return self._in_batches(lambda columns: with_both_classes(self.outputs(self.estimator_input(columns))), rows)

    def raw_scores_and_probabilities(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        def both(columns: Columns) -> np.ndarray:
            outputs = self.outputs(X := self.estimator_input(columns))
            return np.hstack([self._scores_from(X, outputs), with_both_classes(outputs)])

        side_by_side = self._in_batches(both, rows)
        return side_by_side[:, : len(self.classes)], side_by_side[:, -len(self.classes) :]

    def _raw_scores(self, columns: Columns) -> np.ndarray:
        X = self.estimator_input(columns)
        if self.output == "labels":
            return one_hot(self.predicted_codes(X), len(self.classes))
        return self._scores_from(X, self.outputs(X))

    def _scores_from(self, X: Any, outputs: np.ndarray) -> np.ndarray:
        if self.output == "margins":
            scores = softmax(self.sharpness * self.centred(outputs))
        elif self.has_probabilities and self.threshold is None:
            scores = with_both_classes(outputs).copy()
        else:
            scores = from_signed(self.centred(outputs))
        if self.imposed or self.output == "scores":
            return scores
        # Where its `predict` overrules its scores, the predicted class wins narrowly.
        predicted, n_classes = self.predicted_codes(X), len(self.classes)
        overruled = top_class(scores) != predicted
        scores[overruled] = 1 / n_classes + 1e-6 * (one_hot(predicted[overruled], n_classes) - 0.5)
        return scores

    def converted(self, columns: Columns) -> dict[str, Array]:
        """Convert its columns. One that has no spec is parsed only if the estimator fails on its text."""
        arrays = self.input_schema.convert(columns, self.conventions)
        unknown = (columns[name] for name, spec in self.input_schema.specs.items() if type(spec) is ColumnSpec)
        parsed = {column.name: column.loaded for column in unknown if _was_parsed_from_text(column)}
        return arrays | parsed if parsed and self.own_predictions(arrays) is None else arrays

    def estimator_input(self, columns: Columns) -> Any:
        return self.input_schema.assemble(list(self.converted(columns).values()), self.estimator)

    def own_predictions(self, arrays: dict[str, Array]) -> np.ndarray | None:
        """Return what the estimator's `predict` gives for converted columns; None if it fails."""
        with suppress(InputError):
            return self._call("predict", self.input_schema.assemble(list(arrays.values())))
        return None

    def outputs(self, X: Any) -> np.ndarray:
        """Return the estimator's probabilities, margins or scores. A single column is the last class's."""
        method = {"probabilities": "predict_proba", "margins": "decision_function"}.get(self.output, "predict")
        return self._call(method if hasattr(self.estimator, method) else "predict", X).astype(float).reshape(len(X), -1)

    def centred(self, outputs: np.ndarray) -> np.ndarray:
        """Return margins that have the decision boundary at 0. A value on an imposed threshold is positive."""
        if self.threshold is None:
            return mirrored(outputs)
        if self.output == "probabilities":
            return mirrored(centred(outputs[:, -1], self.threshold))
        return mirrored(off_zero(outputs[:, -1] - self.threshold, outputs[:, -1] >= self.threshold))

    def predicted_codes(self, X: Any) -> np.ndarray:
        labels = self._call("predict", X).ravel()
        codes = class_codes(labels, list(self.input_schema.labels.values()) or self.classes)
        if (codes < 0).any():
            raise InputError(
                f'The model predicted "{labels[codes < 0][0]}", which is not among its recorded classes.',
                "Adopt it with --classes, naming every class; if it predicts scores, add --threshold.",
            )
        return codes

    def _call(self, method: str, X: Any) -> np.ndarray:
        try:
            if len(result := np.asarray(call_within_cores(self.estimator, method, X))) != len(X):
                raise ValueError(f"it gives {len(result)} predictions for {len(X)} rows")
            return result
        except Exception as error:
            raise InputError(
                f"The champion fails on these rows: {told(error)}. {self.other_version}".strip(),
                OTHER_VERSION
                if self.other_version
                else "Give its columns as it was trained on them, or pass its stored scores with --anchor-scores.",
            ) from error


def _may_be_integers(values: Array) -> bool:
    """Say whether a column may be floats only because some of its values are missing."""
    if values.dtype.kind != "f":
        return False
    present = (numbers := as_floats(values))[~np.isnan(numbers)]
    return 0 < len(present) < len(numbers) and bool(np.isfinite(present).all()) and not (present % 1).any()


def _was_parsed_from_text(column: Column) -> bool:
    """Percentages do not count, since the model may know 13.5% as 13.5."""
    if column.raw.dtype.kind != "O" or column.loaded.dtype.kind not in "fM":
        return False
    return pd.api.types.infer_dtype(column.raw) == "string" and not any("%" in word for word in column.raw_text if word)
