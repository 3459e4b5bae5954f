"""The data of one run, checked and split."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from churn_core.evidence.reuse import sketch
from churn_core.findings import Finding
from churn_core.method.training_set import PROBE_ROWS
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.run.policy import ResolvedPolicy
from churn_core.run.stored_scores import StoredScores
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset
from churn_core.tables.profiles import in_time_order
from churn_core.tables.splits import RowKey, RowMemory


class DataFingerprints(NamedTuple):
    """Fingerprints of a run's files: of DATA with and without regard to row order, and of the other files."""

    ordered: str
    unordered: str
    sides: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class RunInputs:
    """A run's data. Neither the champion nor the candidate trains on `evaluation`."""

    table: Dataset  # all of DATA
    train: Dataset
    evaluation: Dataset
    pinned: Dataset | None  # rows that must not flip
    resolved_policy: ResolvedPolicy
    card: Card
    memory: RowMemory
    champion: Champion | None  # with its training rows worked out from --trained-until, if it has that
    baseline: Champion | None  # the champion or, if too few rows are new to it, its model from before the refit
    unlabelled: Dataset | None  # the rows of DATA that were left out for having no label
    contents: DataFingerprints
    earlier_contents: tuple[DataFingerprints, ...]  # without and with duplicate rows: a stored run may have used either
    eval_fingerprint: str  # of the split, including its row order, since a chain's cached scores depend on both
    blockers: tuple[Finding, ...]  # findings that stop a promotion, however good the candidate is
    notes: tuple[Finding, ...]
    _outputs: dict[tuple[Classifier, Dataset], Any] = field(default_factory=dict, repr=False)

    @property
    def fingerprint(self) -> str:
        return self.contents.ordered

    @property
    def anchor(self) -> Classifier | None:
        """The champion or its stored scores, at this run's cut-off. None if there is nothing to compare with."""
        return self.resolved_policy.baseline

    def schema_changes(self) -> list[tuple[str, str]]:
        """List the columns and classes that differ between champion and candidate, as (change, name) pairs."""
        if self.anchor is None or isinstance(self.anchor, StoredScores):
            return []
        before, now = self.anchor.columns, self.train.features
        old, new = self.anchor.classes, self.train.present_classes
        renames = self.champion.renames.items() if self.champion else ()
        return [
            *((f'column renamed from "{old}"', new) for old, new in renames),
            *(("column added", name) for name in now if name not in before),
            *(("column dropped", name) for name in before if name not in now),
            *(
                (f"now read as {now[name]}", name)
                for name, kind in self.anchor.schema.items()
                if now.get(name, kind) != kind
            ),
            *(("class added", str(name)) for name in new[class_codes(new, old) < 0] if len(old)),
            *(("class gone", str(name)) for name in old[class_codes(old, new) < 0]),
        ]

    @property
    def new_features(self) -> list[str]:
        """The features that the candidate learns from and the champion does not read."""
        return self.champion.new_among(self.train.features) if self.champion else []

    @property
    def classes(self) -> list[object]:
        """The classes that either model may predict."""
        return [*self.train.classes, *(self.anchor.classes if self.anchor else ())]

    @property
    def shown_features(self) -> pd.DataFrame:
        """The evaluation rows' features, in their file's order."""
        return self.evaluation.frame[[name for name in self.evaluation.frame if name in self.train.features]]

    @property
    def evaluation_order(self) -> np.ndarray | None:
        """The positions of the evaluation rows, oldest first, or None if they have no times."""
        return in_time_order(self.evaluation) if self.evaluation.time in self.evaluation.frame else None

    def as_served(self) -> "RunInputs":
        """Return inputs that compare with the served champion, even where `baseline` is its pre-refit model."""
        if (champion := self.champion) is None or champion is self.baseline:
            return self
        return replace(
            self, resolved_policy=ResolvedPolicy(self.resolved_policy.policy, champion.model, champion.model)
        )

    def outputs_of(self, model: Classifier) -> tuple[np.ndarray, np.ndarray | None]:
        """Return a model's predictions and probabilities on the evaluation rows, which it scores only once."""
        if (key := (model, self.evaluation)) not in self._outputs:
            self._outputs[key] = model.predict_with_probabilities(self.evaluation.view())
        return self._outputs[key]

    def watched(self) -> Dataset:
        """Return the sample of the evaluation rows on which each step of a chain is measured."""
        return self.evaluation.rows(np.random.default_rng(0).permutation(len(self.evaluation))[:PROBE_ROWS])

    def evaluation_sketch(self) -> str:
        frame = self.evaluation.frame
        return sketch(
            (self.memory.key_for(frame) or RowKey(tuple(sorted(self.train.features, key=str.casefold)))).hashes(frame)
        )


def unseen_by(champion: Champion | None, rows: Dataset) -> np.ndarray | None:
    """Return a mask of the rows that the champion did not train on, or None if that is unknown."""
    memory = champion.memory if champion else None
    return ~memory.recall(rows.frame)[0] if memory and memory.key_for(rows.frame) else None


def new_to(champion: Champion | None, rows: Dataset) -> np.ndarray | None:
    """Return a mask of the rows that the champion neither trained on nor held out, or None if that is unknown."""
    memory = champion.memory if champion else None
    return ~np.any(memory.recall(rows.frame), axis=0) if memory and memory.key_for(rows.frame) else None
