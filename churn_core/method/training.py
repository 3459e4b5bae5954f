"""A training set, encoded once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from churn_core.models.families import family_of
from churn_core.models.families.generic import Rows, Solver
from churn_core.models.features import Encoder, OwnEncoder
from churn_core.models.fitting import single_threaded
from churn_core.models.model import Model
from churn_core.models.scores import label_scores, top_class
from churn_core.tables.conventions import Conventions
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import class_codes

PROBE_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class Probe:
    """Held-out rows on which chains are watched. Nothing is fitted or chosen on them."""

    X: np.ndarray
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded rows, their codes among the sorted classes, and the learner to fit to them."""

    learner: Any
    encoder: Encoder | OwnEncoder
    conventions: Conventions
    classes: np.ndarray
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # numbered from 0
    times: np.ndarray | None = None  # as ranks
    probe: Probe | None = None
    boundary: float = 0.0  # the raw score of the second of two classes at the cut-off

    @classmethod
    def encode(cls, dataset: Dataset, learner: Any, seed: int = 0) -> "TrainingSet":
        """Fit the preprocessing that the learner's family calls for."""
        classes = np.sort(dataset.present_classes)
        dataset = replace(dataset, classes=classes, codes=np.searchsorted(classes, dataset.classes)[dataset.codes])
        learner, encoder, X = family_of(learner).encode(learner, dataset, seed)
        groups = pd.factorize(dataset.frame[dataset.group], sort=True)[0] if dataset.group else None
        if groups is not None:  # a row with no group is one of its own
            groups = np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups)
        times = dataset.frame[dataset.time].rank(na_option="top").to_numpy() if dataset.time else None
        return cls(learner, encoder, dataset.conventions, classes, X, dataset.codes, dataset.weights, groups, times)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The class codes that raw scores give at the cut-off."""
        return (scores[:, 1] > self.boundary).astype(np.intp) if self.boundary else top_class(scores)

    def watched_on(self, rows: Dataset) -> "TrainingSet":
        X = self.encoder.transform(rows.view(self.encoder.takes_raw))
        return replace(self, probe=Probe(X, class_codes(rows.labels, self.classes)))

    def with_counts_as_rows(self) -> "TrainingSet":
        """Small whole weights count identical rows, which a perturbation keeps or drops one by one."""
        if self.weights is None or (self.weights % 1).any() or self.weights.mean() > 10:
            return self
        rows = np.repeat(np.arange(len(self.y)), self.weights.astype(int))
        groups = rows if self.groups is None else self.groups[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=None, groups=groups, times=None)

    @cached_property
    def owners(self) -> np.ndarray:
        return self.encoder.owners()

    @cached_property
    def canonical_order(self) -> np.ndarray:
        """The rows in an order that follows from their content, so that draws ignore the order of rows and columns."""
        is_level = np.arange(len(self.owners)) >= len(getattr(self.encoder, "mean", ()))
        direction = np.empty(len(self.owners))
        direction[np.lexsort((self.owners, is_level))] = np.random.default_rng(0).random(len(direction))
        return np.lexsort((self.y, np.einsum("ij,j->i", self.X, direction)))

    @cached_property
    def class_members(self) -> np.ndarray:
        """One row of each class."""
        return self.canonical_order[np.unique(self.y[self.canonical_order], return_index=True)[1]]

    def solver(self) -> Solver:
        """For fits that run side by side."""
        rows = Rows(self.X, self.weights, self.probe.X if self.probe else None)
        return family_of(self.learner).solver(single_threaded(self.learner), rows, isinstance(self.encoder, Encoder))

    def fit(self, seed: int, targets: np.ndarray | None = None) -> Model:
        """Train on all rows. With no target scores, that is a plain fit to the labels."""
        targets = label_scores(self.y, len(self.classes)) if targets is None else targets
        head = family_of(self.learner).fit(self.learner, self.X, targets, self.weights, seed)
        return Model(self.encoder, head, self.classes, self.conventions)
