"""A file of scores by id, standing in for a champion that cannot run."""

import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.findings import Finding
from churn_core.models.adoption import loaded_columns
from churn_core.models.anchors import as_anchor, conversion_of
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Columns, Rows
from churn_core.runtime.decision import HIGHEST_SCORE, Cutoff, DecisionRule
from churn_core.runtime.external import ExternalModel, Output
from churn_core.runtime.names import Schema, class_codes
from churn_core.runtime.values import series_of
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import relabel
from churn_core.tables.options import ReadOptions
from churn_core.tables.reading import Table, read_table
from churn_core.tables.roles import LabelOptions
from churn_core.tables.schema import require_columns
from churn_core.tables.text_values import as_id

_PREFIX = re.compile(r"^(score|p|prob|proba|probability|margin)[_ :]", re.IGNORECASE)
_FORMAT = (
    'Give it the id and a "prediction" column, a "score" column (two classes), or a score_CLASS column for each '
    "class. A prediction may accompany the scores."
)


@dataclass(frozen=True, eq=False)
class StoredScores(Classifier):
    """A classifier that looks up its scores by id. They are NaN for an id that is not in the file."""

    scores_new_rows: ClassVar[bool] = False
    takes_raw = True
    id: str
    ids: pd.Index
    table: np.ndarray
    classes: np.ndarray
    conversion: Finding | None
    class_probabilities: np.ndarray | None  # the probabilities, or None if the file has none
    has_predictions: bool
    observed: Cutoff | None  # the cut-off that the stored predictions imply
    threshold: float | None  # the same cut-off as a number, on a probability or a margin
    rule: DecisionRule = HIGHEST_SCORE

    @property
    def schema(self) -> Schema:
        return {self.id: "text"}

    def covers(self, frame: pd.DataFrame) -> np.ndarray:
        return self.ids.get_indexer(as_id(frame[self.id])) >= 0

    def _raw_scores(self, columns: Columns) -> np.ndarray:
        return self._look_up(self.table, columns)

    def _look_up(self, table: np.ndarray, frame: Rows) -> np.ndarray:
        rows = self.ids.get_indexer(as_id(series_of(Columns.of(frame, [self.id])[self.id].loaded)))
        return np.where(rows[:, None] >= 0, table[rows], np.nan)

    @property
    def has_probabilities(self) -> bool:
        return self.class_probabilities is not None

    def probabilities(self, frame: Rows) -> np.ndarray:
        assert self.class_probabilities is not None
        return self._look_up(self.class_probabilities, frame)

    def raw_scores_and_probabilities(self, frame: Rows) -> tuple[np.ndarray, np.ndarray]:
        return self.raw_scores(frame), self.probabilities(frame)

    @property
    def cutoff(self) -> Cutoff | None:
        return self.rule.cutoff or self.observed

    def at(self, cutoff: Cutoff | None) -> "StoredScores":
        assert self.class_probabilities is not None
        return replace(self, table=self.class_probabilities, observed=None, rule=DecisionRule(cutoff=cutoff))


@dataclass(frozen=True)
class _Replay:
    """An estimator whose input already holds its output."""

    scores: list[str]

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        return frame[self.scores].to_numpy()

    decision_function = predict_proba

    def predict(self, frame: pd.DataFrame) -> Any:
        return frame["prediction"]


def _read(source: str, id_column: str, options: ReadOptions) -> Table:
    table = read_table(source, options.with_query(None), verbatim=[id_column, "prediction"], ignore=[id_column])
    require_columns(table.frame, [("--id", id_column)], table.name)
    return replace(table, frame=table.frame.assign(**{id_column: as_id(table.frame[id_column])}))


def read_stored_scores(
    source: str, id_column: str, dataset: Dataset, options: LabelOptions, positive: str | None = None
) -> StoredScores:
    """Read a file of scores by id. Scores between 0 and 1 are taken as probabilities, and any others as margins.

    A single score column that names no class belongs to the class that the predictions imply. Failing that, it belongs
    to `positive`, or else to the last class.
    """
    na_markers = list(dataset.conventions.na)
    try:
        table = _read(source, id_column, options.model_copy(update={"na": na_markers, "names": []}))
    except InputError:  # the flags describe the data, and another program may have saved the scores
        table = _read(source, id_column, ReadOptions(na=na_markers))
    numeric = [name for name, kind in table.schema.items() if kind == "number"]
    classes, columns = _score_columns(numeric, dataset.present_classes)
    predicted = ["prediction"] if "prediction" in table.frame else []
    if not columns and not predicted:
        raise InputError(f"{table.name} has no column of scores or predictions that can be matched.", _FORMAT)
    frame = table.frame[[id_column, *columns, *predicted]].dropna().drop_duplicates()
    for name in predicted:
        frame[name] = relabel(frame[name], options.renames(list(frame[name].unique())), options.exact_labels)
    if len(repeated := frame[id_column][frame[id_column].duplicated()]):
        raise InputError(f"{table.name} has conflicting rows for {listed(repeated.unique())}.", "Keep one for each id.")
    rows = pd.Index(frame[id_column]).get_indexer(as_id(dataset.frame[id_column]))
    if (rows < 0).all():
        raise InputError(f"No id of {dataset.name} is in {table.name}.", "Check that both spell the ids alike.")
    if predicted and (unknown := class_codes(frame["prediction"], classes) < 0).any():
        raise InputError(
            f"{table.name} predicts {listed(frame['prediction'][unknown].unique())}, not one of {listed(classes)}.",
            "Spell the predictions as the labels are spelled.",
        )

    if len(columns) == 1 and class_codes([_PREFIX.sub("", columns[0])], classes)[0] < 0:
        means = frame[columns[0]].groupby(class_codes(frame["prediction"], classes)).mean() if predicted else []
        first = means[0] > means[1] if len(means) == 2 else class_codes([positive], classes)[0] == 0
        classes = classes[::-1] if first else classes
    output = _output(frame[columns].to_numpy(), table.name) if columns else "labels"
    model = ExternalModel(
        _Replay(columns), dict.fromkeys(frame), classes, output, loaded_columns(None, frame), imposed=not predicted
    )
    known, labels = frame.iloc[rows[rows >= 0]], np.asarray(dataset.labels[rows >= 0])
    model = cast(ExternalModel, as_anchor(model, known, labels))
    if len(columns) == 1 and not predicted and (model.predict(known) == labels).mean() < 0.4:
        raise InputError(
            f'"{columns[0]}" in {table.name}, read as the score of class "{classes[1]}", is mostly wrong.',
            f'If it scores the other class, name the column "score_{classes[0]}".',
        )
    if (conversion := conversion_of(model)) and len(columns) == 1:
        conversion = conversion.with_figures(label=classes[1])
    ids, proba = pd.Index(frame[id_column]), model.probabilities(frame) if model.has_probabilities else None
    return StoredScores(
        id_column,
        ids,
        model.raw_scores(frame),
        classes,
        conversion,
        proba,
        bool(predicted),
        model.cutoff,
        model.threshold,
    )


def _output(scores: np.ndarray, file: str) -> Output:
    outside = np.abs(scores - 0.5) > 0.5 + 1e-6  # single precision can overshoot
    if not outside.any():
        return "probabilities"
    if len(odd := np.unique(scores[outside])) <= 2 < len(np.unique(scores[~outside])):
        raise InputError(
            f"The scores in {file} lie between 0 and 1, but for {listed(f'{value:.15g}' for value in odd)}.",
            f"If that means missing, pass --na {odd[0]:.15g}.",
        )
    return "margins"


def _score_columns(numeric: list[str], classes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the classes that the file scores, and their columns. A single column scores the last of two classes."""
    codes = class_codes([_PREFIX.sub("", name) for name in numeric], classes)
    named = {int(code): name for code, name in zip(codes, numeric, strict=True) if code >= 0}
    if len(named) > 1:
        return classes[sorted(named)], [named[code] for code in sorted(named)]
    if len(classes) != 2:
        return classes, []
    if named:
        return classes if 1 in named else classes[::-1], list(named.values())
    usual = [name for name in numeric if _PREFIX.match(f"{name}_")]
    return classes, usual if len(usual) == 1 else []
