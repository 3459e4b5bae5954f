"""The data of one run, checked and split."""

from dataclasses import dataclass

import numpy as np

from churn_core.evidence.wear import sketch
from churn_core.models.model import Classifier
from churn_core.models.storage import Card
from churn_core.models.stored_scores import StoredScores
from churn_core.tables.examples import Examples
from churn_core.tables.labels import class_codes
from churn_core.tables.schema import Schema
from churn_core.tables.splits import RowKey, RowMemory


@dataclass(frozen=True, eq=False)
class Prepared:
    """A run's data. Neither the champion nor the candidate trains on `evaluation`."""

    train: Examples
    evaluation: Examples
    pinned: Examples | None  # rows that must not flip
    features: Schema
    anchor: Classifier | None  # the champion, or its stored scores; None if there is nothing to compare with
    card: Card
    memory: RowMemory
    champion_memory: RowMemory | None
    fingerprint: str  # of DATA
    unordered_fingerprint: str
    eval_fingerprint: str  # of the evaluation rows, in any order
    side_fingerprints: tuple[str, ...]  # of the other files
    notes: tuple[str, ...]

    def schema_changes(self) -> list[tuple[str, str]]:
        """What the candidate reads and predicts that the champion does not, and the reverse."""
        if self.anchor is None or isinstance(self.anchor, StoredScores):
            return []
        before, now = self.anchor.columns, self.features
        old, new = self.anchor.classes, self.train.classes_and_codes()[0]
        return [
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
    def classes(self) -> list[object]:
        """Those that either model may predict."""
        return [*self.train.labels.categories, *(self.anchor.classes if self.anchor else ())]

    def unseen(self) -> np.ndarray | None:
        """A mask of the training rows that the champion did not train on; None if that is unknown."""
        memory, frame = self.champion_memory, self.train.frame
        return ~memory.recall(frame)[0] if memory and memory.key_for(frame) else None

    def candidate_memory(self, carries: bool) -> RowMemory:
        """A carried champion's training rows count as the candidate's too."""
        return self.memory.including(self.champion_memory) if carries else self.memory

    def evaluation_sketch(self) -> str:
        frame = self.evaluation.frame
        return sketch((self.memory.key_for(frame) or RowKey(tuple(self.features))).hashes(frame))
