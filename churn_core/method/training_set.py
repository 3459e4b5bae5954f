"""A training set, encoded once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, told
from churn_core.models.decision import Cutoff, observed_threshold
from churn_core.models.families import family_of
from churn_core.models.families.generic import Solver
from churn_core.models.features import Encoder, GivenEncoder
from churn_core.models.fitting import LearnerFailed
from churn_core.models.heads import ClassifierHead
from churn_core.models.intake import Intake, Number
from churn_core.models.learners import final_step, names_columns, parts_of, single_threaded
from churn_core.models.libraries import library_of
from churn_core.models.model import Model, fails_on_rows
from churn_core.models.offers import Offer, offers, with_gaps_filled
from churn_core.models.rows import Rows, take
from churn_core.models.scores import label_scores, top_class
from churn_core.models.supervised import SupervisedSteps
from churn_core.tables.conventions import Conventions
from churn_core.tables.dataset import Dataset
from churn_core.tables.fingerprints import row_hashes
from churn_core.tables.labels import class_codes
from churn_core.tables.raw_columns import raw_name

PROBE_ROWS = 5_000
CUTOFF_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Probe:
    """Held-out rows on which chains are watched. Nothing is fitted or chosen on them."""

    X: Any
    y: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded rows, their codes among the sorted classes, and the learner to fit to them."""

    learner: Any
    encoder: Encoder | GivenEncoder
    conventions: Conventions
    classes: np.ndarray
    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # numbered from 0
    times: np.ndarray | None = None  # as ranks
    probe: Probe | None = None
    boundary: float = 0.0  # the raw score of the second of two classes at the cut-off
    labels: np.ndarray | None = None  # what the learner calls the classes, if not by their codes
    hashes: np.ndarray | None = None  # of the rows, where X is not a matrix of dechurn's
    plain: tuple[int, Model] | None = None  # a fit to the labels that was made already, after its seed
    notes: tuple[str, ...] = ()
    originals: np.ndarray | None = None  # as in a Dataset
    supervised: SupervisedSteps | None = None  # those of the steps that made X

    @classmethod
    def encode(cls, dataset: Dataset, learner: Any, seed: int = 0, habits: Intake | None = None) -> "TrainingSet":
        """In the first form that the learner takes. Only a fit shows that, and it is kept as the plain one."""
        classes = np.sort(dataset.present_classes)
        dataset = replace(dataset, classes=classes, codes=np.searchsorted(classes, dataset.classes)[dataset.codes])
        failure: Exception | None = None
        for offer in offers(learner, dataset, habits):
            if offer.intake is None and failure is None:
                return cls._offered(offer, dataset, learner, seed)
            try:
                data = cls._offered(offer, dataset, learner, seed)._tried(dataset, seed)
            except MemoryError:
                raise
            except Exception as error:
                failure = failure or (error.original if isinstance(error, LearnerFailed) else error)
                continue
            if not (failure and offer.departure):
                return data
            kind = type(learner).__name__
            return replace(
                data, notes=(f"Your {kind} cannot take the table as it is ({told(failure)}), so it {offer.departure}.",)
            )
        assert failure
        raise InputError(*LearnerFailed.because(learner, failure).args) from failure

    @classmethod
    def _offered(cls, offer: Offer, dataset: Dataset, whole: Any, seed: int) -> "TrainingSet":
        learner, encoder, X = offer.encode(whole, dataset, seed)
        groups = pd.factorize(dataset.frame[dataset.group], sort=True)[0] if dataset.group else None
        if groups is not None:  # a row with no group is one of its own
            groups = np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups)
        times = dataset.frame[dataset.time].rank(na_option="top").to_numpy() if dataset.time else None
        data = cls(
            learner, encoder, dataset.conventions, dataset.classes, X, dataset.codes, dataset.weights, groups, times
        )
        hashes = row_hashes(dataset.frame, sorted(encoder.schema, key=str.casefold)) if offer.intake else None
        data = replace(data, originals=dataset.originals, supervised=SupervisedSteps.of(encoder, dataset.view()))
        return replace(data, labels=offer.labels(whole, dataset.classes), hashes=hashes)

    def _tried(self, dataset: Dataset, seed: int) -> "TrainingSet":
        """With its plain fit, which is seen to predict. A gap that it would fail on later gets the mean."""
        plain, frame, encoder = self.fit(seed), dataset.view(), self.encoder
        plain.raw_scores(frame[:2])
        if isinstance(encoder, GivenEncoder):
            numbers = [name for name, form in encoder.intake.forms.items() if isinstance(form, Number)]
            gaps = pd.DataFrame(np.nan, frame.index[:1], [*numbers, *map(raw_name, numbers)])
            try:
                plain.raw_scores(pd.concat([frame[:1].drop(columns=gaps.columns, errors="ignore"), gaps], axis=1))
            except Exception:
                encoder = with_gaps_filled(encoder, frame)
        return replace(self, encoder=encoder, plain=(seed, replace(plain, encoder=encoder)))

    @property
    def own_cutoff(self) -> Cutoff | None:
        """The one that the learner's `predict` applies to its probability, unless it takes the likelier class."""
        head = self.plain[1].head if self.plain and len(self.classes) == 2 else None
        if not isinstance(head, ClassifierHead) or not hasattr(head.estimator, "predict_proba"):
            return None
        if library_of(final_step(head.estimator)[1]).is_booster:
            return None
        X, own = take(self.X, np.arange(0, len(self.y), 1 + len(self.y) // CUTOFF_ROWS)), head.estimator
        threshold = observed_threshold(own.predict_proba(X)[:, 1], own.predict(X) == own.classes_[1], 0.5, own)
        flagged = self.classes[1 if head.codes is None else head.codes[1]]
        return Cutoff(flagged, threshold) if threshold and 0 < threshold < 1 else None

    @property
    def rows(self) -> Rows:
        """Only scikit-learn's plain estimators are sure not to know a column by its name or place."""
        learner, probe = self.learner, self.probe.X if self.probe else None
        blanks = not isinstance(self.encoder, Encoder) and (
            not type(learner).__module__.startswith("sklearn.")
            or len(list(parts_of(learner))) > 1
            or names_columns(learner)
        )
        return Rows(self.X, self.y, self.weights, self.groups, self.times, self.labels, probe, blanks)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The class codes that raw scores give at the cut-off."""
        return (scores[:, 1] > self.boundary).astype(np.intp) if self.boundary else top_class(scores)

    def watched_on(self, rows: Dataset) -> "TrainingSet":
        try:
            X = self.encoder.transform(rows.view(self.encoder.takes_raw))
        except Exception as error:
            raise fails_on_rows(error) from error
        return replace(self, probe=Probe(X, class_codes(rows.labels, self.classes)))

    def with_counts_as_rows(self) -> "TrainingSet":
        """Small whole weights count identical rows, which a perturbation keeps or drops one by one."""
        if self.weights is None or (self.weights % 1).any() or self.weights.mean() > 10:
            return self
        rows = np.repeat(np.arange(len(self.y)), self.weights.astype(int))
        groups = rows if self.groups is None else self.groups[rows]
        X, hashes = take(self.X, rows), None if self.hashes is None else self.hashes[rows]
        originals = None if self.originals is None else self.originals[rows]
        data = replace(self, originals=originals, supervised=self.supervised and self.supervised.on(rows))
        return replace(data, X=X, y=self.y[rows], weights=None, groups=groups, times=None, hashes=hashes, plain=None)

    @cached_property
    def owners(self) -> np.ndarray:
        return self.encoder.owners()

    @cached_property
    def canonical_order(self) -> np.ndarray:
        """The rows in an order that follows from their content, so that draws ignore the order of rows and columns."""
        if self.hashes is not None:
            return np.lexsort((self.y, self.hashes))
        is_level = np.arange(len(self.owners)) >= len(getattr(self.encoder, "mean", ()))
        direction = np.empty(len(self.owners))
        direction[np.lexsort((self.owners, is_level))] = np.random.default_rng(0).random(len(direction))
        return np.lexsort((self.y, np.einsum("ij,j->i", self.X, direction)))

    @cached_property
    def class_members(self) -> np.ndarray:
        """One row of each class."""
        return self.canonical_order[np.unique(self.y[self.canonical_order], return_index=True)[1]]

    def apart_from(self, held: np.ndarray) -> np.ndarray:
        """The rows that a fit may train on if it is to be scored on these: not their copies either."""
        if self.originals is None:
            return np.delete(np.arange(len(self.y)), held)
        others = np.flatnonzero(~np.isin(self.originals, self.originals[held]))
        return np.union1d(others, np.setdiff1d(self.class_members, held))

    def solver(self) -> Solver:
        """For fits that run side by side."""
        return family_of(self.learner).solver(
            single_threaded(self.learner), self.rows, isinstance(self.encoder, Encoder)
        )

    def fit(self, seed: int, targets: np.ndarray | None = None) -> Model:
        """Train on all rows. With no target scores, that is a plain fit to the labels."""
        if targets is None and self.plain and self.plain[0] == seed:
            return self.plain[1]
        targets = label_scores(self.y, len(self.classes)) if targets is None else targets
        head = family_of(self.learner).fit(self.learner, self.rows, targets, seed)
        return Model(self.encoder, head, self.classes, self.conventions)
