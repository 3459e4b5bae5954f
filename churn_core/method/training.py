"""A training set, encoded once, and the single training step S(anchor, T)."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from churn_core.errors import InputError
from churn_core.method.operators import Operator
from churn_core.models.features import Encoder, OwnEncoder, dense
from churn_core.models.fitting import fit_head, seeded
from churn_core.models.model import Model
from churn_core.tables.schema import Schema

PROBE_ROWS = 5_000
_READS_RAW_TABLES = (ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder)


@dataclass(frozen=True, eq=False)
class Probe:
    """Held-out rows on which chains are watched. Nothing is fitted or chosen on them."""

    X: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded rows, their class codes and the learner to fit to them."""

    learner: Any
    encoder: Encoder | OwnEncoder
    classes: np.ndarray
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    probe: Probe | None = None

    @classmethod
    def encode(
        cls,
        learner: Any,
        frame: pd.DataFrame,
        schema: Schema,
        y: np.ndarray,
        classes: np.ndarray,
        *,
        weights: np.ndarray | None = None,
        seed: int = 0,
    ) -> "TrainingSet":
        """Fit the preprocessing. A Pipeline that encodes columns itself supplies its own."""
        if isinstance(learner, Pipeline) and _reads_raw_tables(learner):
            front = seeded(learner[:-1], seed)
            X = dense(front.fit_transform(frame[list(schema)], y))
            return cls(learner[-1], OwnEncoder(schema, front, X.shape[1]), classes, X, y, weights)
        encoder = Encoder.fit(frame, schema, weights)
        _require_memory(len(frame), len(encoder.outputs))
        return cls(learner, encoder, classes, encoder.transform(frame), y, weights)

    def watched_on(self, frame: pd.DataFrame, y: np.ndarray) -> "TrainingSet":
        return replace(self, probe=Probe(self.encoder.transform(frame), y)) if len(frame) else self

    @cached_property
    def owners(self) -> np.ndarray:
        return self.encoder.owners()

    @cached_property
    def canonical_order(self) -> np.ndarray:
        """The rows in an order that follows from their content, so that draws ignore the file's order."""
        direction = np.random.default_rng(0).random(self.X.shape[1])
        return np.lexsort((self.y, np.einsum("ij,j->i", self.X, direction)))

    @cached_property
    def class_members(self) -> np.ndarray:
        """One row of each class."""
        return self.canonical_order[np.unique(self.y[self.canonical_order], return_index=True)[1]]

    def fit(self, seed: int, operator: Operator | None = None, anchor: np.ndarray | None = None) -> Model:
        """Train on all rows: S(anchor, T), or a plain fit when there are no anchor scores."""
        targets = (operator or Operator("none")).targets(anchor, self.y, len(self.classes))
        return Model(self.encoder, fit_head(self.learner, self.X, targets, self.weights, seed), self.classes)


def _reads_raw_tables(pipeline: Pipeline) -> bool:
    return any(
        _reads_raw_tables(step) if isinstance(step, Pipeline) else isinstance(step, _READS_RAW_TABLES)
        for _, step in pipeline.steps
    )


def _require_memory(rows: int, columns: int) -> None:
    needed, installed = 8 * rows * columns, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > installed / 2:  # a fit makes at least one copy
        raise InputError(
            f"Encoded, the table has {rows:,} rows of {columns:,} numbers, or {needed / 1e9:.0f} GB: "
            "more than half of this machine's memory.",
            "Train on fewer rows (--window), or --drop columns: each text column takes up to 100 numbers.",
        )
