"""Somebody else's model as a champion: the same predictions, with scores on the operators' scale."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from churn_core.errors import InputError, listed, told
from churn_core.models.decision import AS_THEY_ARE, Cutoff, Readout, centred, observed_threshold, off_zero
from churn_core.models.intake import Form, Intake, Number, with_former_names
from churn_core.models.libraries import library_of
from churn_core.models.libraries.native import unadapted
from churn_core.models.model import BATCH_ROWS, Classifier, agree
from churn_core.models.scores import fit_sharpness, from_margins, label_scores, top_class, widen
from churn_core.models.sources import OTHER_VERSION
from churn_core.tables.cells import as_text
from churn_core.tables.compat import is_text, with_usual_text
from churn_core.tables.conventions import UNRECORDED, Conventions
from churn_core.tables.labels import class_codes
from churn_core.tables.raw_columns import raw_columns_in
from churn_core.tables.schema import Kind, Schema

Output = Literal["probabilities", "margins", "scores", "labels"]


def output_of(estimator: Any) -> Output:
    """The richest output that an estimator offers."""
    if hasattr(estimator, "predict_proba"):
        return "probabilities"
    if hasattr(estimator, "decision_function"):
        return "margins"
    return "scores" if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator) else "labels"


@dataclass(frozen=True, eq=False)
class Foreign(Classifier):
    """Wraps a fitted estimator.

    `threshold` is the two-class cut-off on its probability, margin or score. When `imposed`,
    that cut-off makes the predictions; otherwise the estimator's own `predict` does. It shifts the raw scores,
    so a cut-off on a probability is better kept in the `readout`, as `at` does.
    """

    estimator: Any
    kinds: dict[str, Kind | None]  # its columns in order; None where the kind is unknown
    classes: np.ndarray  # may be empty for a model that only gives labels
    output: Output
    takes_array: bool = False
    threshold: float | None = None
    imposed: bool = False
    sharpness: float = 1.0
    categories: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # in format 1, as its encoders spell them
    conventions: Conventions = UNRECORDED
    readout: Readout = AS_THEY_ARE
    intake: Intake | None = None  # without one, it gets a file's cells as dechurn reads them
    other_version: str = ""  # a sentence on libraries that it was saved with in other versions
    former_names: Mapping[str, str] | None = None  # of renamed columns, where there is no intake to hold them
    takes_raw = True

    @property
    def schema(self) -> Schema:
        return {name: kind for name, kind in self.kinds.items() if kind}

    @property
    def columns(self) -> list[str]:
        return list(self.kinds)

    @property
    def sees_dtypes(self) -> bool:
        return not library_of(unadapted(self.estimator)).is_booster

    def read(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame = super().read(frame)
        if self.intake and self.sees_dtypes and (names := self.intake.perhaps_integers(frame, self.conventions)):
            self._require_known_dtypes(frame[:BATCH_ROWS], self.intake, names)
        return frame

    def _require_known_dtypes(self, frame: pd.DataFrame, intake: Intake, names: list[str]) -> None:
        """Refuse rows whose predictions depend on a dtype that nothing has shown."""
        whole = intake.knowing(dict.fromkeys(names, Number(np.dtype(np.int64))))
        groups, as_integers = whole.rows_by_dtype(frame, self.conventions), replace(self, intake=whole)
        if not agree(as_integers._output, frame, groups, self._output(frame)):
            raise InputError(
                f"The model tells 3 from 3.0, and missing values leave it unclear which it takes in {listed(names)}.",
                "Adopt it again with --data, and rows in the types that it was trained on.",
            )

    def _output(self, frame: pd.DataFrame) -> np.ndarray:
        X = self._input(frame)
        return self._call("predict", X) if self.output == "labels" else self._raw(X)

    def renamed(self, names: Mapping[str, str]) -> "Foreign":
        return replace(
            self,
            kinds={names[name]: kind for name, kind in self.kinds.items()},
            categories={names[name]: known for name, known in self.categories.items()},
            conventions=self.conventions.renamed(names),
            intake=self.intake and self.intake.renamed(names),
            former_names=None if self.intake else with_former_names(self.former_names, names),
        )

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        if len(self.classes) or not len(frame):
            return super().predict(frame)
        labels = self._by_dtype(lambda rows: self._call("predict", self._input(rows)), self.read(frame))
        if labels.size != len(frame) or (labels.dtype.kind == "f" and (labels % 1).any()):
            raise InputError(
                "The model predicts scores, not labels.",
                "Adopt it with --classes NEGATIVE,POSITIVE and --threshold, to say how they become labels.",
            )
        return labels.ravel()

    @property
    def has_probabilities(self) -> bool:
        return self.output == "probabilities"

    def probabilities(self, frame: pd.DataFrame) -> np.ndarray:
        """The estimator's own. A single column is the last class's."""
        return self._in_batches(lambda rows: _both_classes(self._raw(self._input(rows))), frame)

    def _raw_and_probabilities(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        def both(rows: pd.DataFrame) -> np.ndarray:
            raw = self._raw(X := self._input(rows))
            return np.hstack([self._scores_from(X, raw), _both_classes(raw)])

        columns = self._in_batches(both, frame)
        return columns[:, : len(self.classes)], columns[:, -len(self.classes) :]

    @property
    def cutoff(self) -> Cutoff | None:
        if self.has_probabilities and self.threshold is not None:
            return Cutoff(self.classes[-1], self.threshold)
        return self.readout.cutoff

    def at(self, cutoff: Cutoff | None) -> "Foreign":
        return replace(self, threshold=None, imposed=True, readout=Readout(cutoff=cutoff))

    @property
    def conversion(self) -> str:
        """How its output becomes a score, for the record."""
        how = {
            "probabilities": "probability p becomes 2p - 1",
            "margins": "margins are Platt-scaled without an offset on each retrain's rows, then 2p - 1",
            "scores": "the regression output is the score",
            "labels": "a label becomes +1 for its class and -1 for the others",
        }[self.output]
        threshold = self.cutoff.threshold if self.cutoff else self.threshold
        return how if threshold is None else f"{how}, shifted to put threshold {threshold:g} at 0"

    def as_anchor(self, frame: pd.DataFrame, labels: np.ndarray) -> "Foreign":
        if not len(self.classes):
            predicted = pd.unique(self.predict(frame))
            unused = pd.unique(labels[class_codes(labels, predicted) < 0])
            return replace(self, classes=np.array([*predicted, *unused], dtype=object))
        X = self._input(self.read(frame))
        anchor = self
        if (
            self.threshold is None
            and not self.imposed
            and len(self.classes) == 2
            and self.output in ("probabilities", "margins")
        ):
            anchor = replace(self, threshold=self._observed_threshold(X))
        codes = class_codes(labels, self.classes)
        if self.output == "margins" and (known := codes >= 0).any():
            shares = np.eye(len(self.classes))[codes[known]]
            anchor = replace(anchor, sharpness=fit_sharpness(anchor._centred(self._raw(X))[known], shares))
        return anchor

    def _scores(self, frame: pd.DataFrame) -> np.ndarray:
        X = self._input(frame)
        if self.output == "labels":
            return label_scores(self._predicted(X), len(self.classes))
        return self._scores_from(X, self._raw(X))

    def _scores_from(self, X: Any, raw: np.ndarray) -> np.ndarray:
        scores = self._centred(raw)
        if self.output == "margins":
            scores = from_margins(scores, self.sharpness)
        if self.imposed or self.output == "scores":
            return scores
        # Where its `predict` overrules its scores, the predicted class wins by a hair.
        predicted = self._predicted(X)
        overruled = top_class(scores) != predicted
        n_classes = len(self.classes)
        scores[overruled] = 2 / n_classes - 1 + 1e-6 * label_scores(predicted[overruled], n_classes)
        return scores

    def table(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What it gets. A column of no known form is parsed only if the model fails on its cells as they are."""
        assert self.intake
        table = self.intake.table(frame, self.conventions)
        unknown = raw_columns_in(frame, (name for name, form in self.intake.forms.items() if type(form) is Form))
        parsed = {
            name: frame[name]
            for name, raw in unknown.items()
            if is_text(frame[raw]) and not is_text(frame[name]) and not frame[raw].str.contains("%", na=False).any()
        }
        return table.assign(**parsed) if parsed and self.own_output(table) is None else table

    def own_output(self, table: pd.DataFrame) -> np.ndarray | None:
        """What the estimator's `predict` gives; None if it fails."""
        assert self.intake
        with suppress(InputError):
            return self._call("predict", self.intake.learner_input(self.intake.named(table)))
        return None

    def _input(self, frame: pd.DataFrame) -> Any:
        if self.intake:
            return self.intake.learner_input(self.intake.named(self.table(frame)))
        respelled = {name: _respelled(frame[name], known) for name, known in self.categories.items()}
        frame = with_usual_text(frame[self.columns].assign(**respelled)).rename(columns=self.former_names or {})
        if self.takes_array:
            return frame.to_numpy()
        if type(self.estimator).__module__.startswith(("lightgbm", "xgboost")):  # these want text as categories
            return frame.astype(dict.fromkeys(frame.select_dtypes(["object", "string"]), "category"))
        return frame

    def _call(self, method: str, X: Any) -> np.ndarray:
        try:
            if len(said := np.asarray(getattr(self.estimator, method)(X))) != len(X):
                raise ValueError(f"it gives {len(said)} predictions for {len(X)} rows")
            return said
        except Exception as error:
            raise InputError(
                f"The champion fails on these rows: {told(error)}. {self.other_version}".strip(),
                OTHER_VERSION
                if self.other_version
                else "Give its columns as it was trained on them, or pass its stored scores with --anchor-scores.",
            ) from error

    def _raw(self, X: Any) -> np.ndarray:
        method = {"probabilities": "predict_proba", "margins": "decision_function"}.get(self.output, "predict")
        return self._call(method if hasattr(self.estimator, method) else "predict", X).astype(float).reshape(len(X), -1)

    def _centred(self, raw: np.ndarray) -> np.ndarray:
        """Its output with the decision boundary at 0. A value on an imposed threshold is positive."""
        if self.threshold is None:
            return widen(2 * raw - 1 if self.output == "probabilities" else raw)
        if self.output == "probabilities":
            return widen(centred(raw[:, -1], self.threshold))
        return widen(off_zero(raw[:, -1] - self.threshold, raw[:, -1] >= self.threshold))

    def _predicted(self, X: Any) -> np.ndarray:
        labels = self._call("predict", X).ravel()
        codes = class_codes(
            labels, list(self.intake.labels.values()) if self.intake and self.intake.labels else self.classes
        )
        if (codes < 0).any():
            raise InputError(
                f'The model predicted "{labels[codes < 0][0]}", which is not among its recorded classes.',
                "Adopt it with --classes, naming every class; if it predicts scores, add --threshold.",
            )
        return codes

    def _observed_threshold(self, X: Any) -> float | None:
        """The cut-off that `predict` applies, when that is not the usual one."""
        usual = 0.5 if self.output == "probabilities" else 0
        return observed_threshold(self._raw(X)[:, -1], self._predicted(X) == 1, usual, self.estimator)


def _both_classes(shares: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - shares, shares]) if shares.shape[1] == 1 else shares


def _respelled(values: pd.Series, known: tuple[Any, ...]) -> pd.Series:
    """Undo the reader's tidying: an encoder may know " Private" with its space, and "?" as a value."""
    tidy = as_text(pd.Series(known, dtype=object))
    spelling = dict(zip(tidy, known, strict=True))
    blank = next((value for value, text in zip(known, tidy, strict=True) if pd.isna(text)), np.nan)
    texts = as_text(values)
    respelled = [blank if pd.isna(text) else spelling.get(text, text) for text in texts]
    return values.astype(object).where(values.isin(known) & values.notna(), np.array(respelled, dtype=object))
