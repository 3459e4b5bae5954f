"""A training set, encoded once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError
from churn_core.findings import Finding
from churn_core.learners import adapter_for
from churn_core.learners.binned import BinnedSolver
from churn_core.learners.encoding import encode, learner_labels
from churn_core.learners.fitting import LearnerFailed
from churn_core.learners.inputs import InputChoice, LearnerInput
from churn_core.learners.margins import observed_threshold
from churn_core.learners.matrix import feature_numbers
from churn_core.learners.nesting import final_step, has_probabilities, names_columns, parts_of, single_threaded
from churn_core.learners.rows import LARGE_ROWS, Rows, stacked, take
from churn_core.learners.shared import SharedForms
from churn_core.learners.solver import Solver
from churn_core.learners.specs import with_missing_filled
from churn_core.learners.supervised import SupervisedSteps
from churn_core.runtime.columns import Columns, raw_name
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.decision import Cutoff
from churn_core.runtime.encoders import MatrixEncoder, TableEncoder
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.model import Model, fails_on_rows
from churn_core.runtime.names import class_codes
from churn_core.runtime.predictors import ClassifierPredictor
from churn_core.runtime.scores import one_hot, top_class
from churn_core.runtime.specs import Number
from churn_core.tables.dataset import Dataset
from churn_core.tables.fingerprints import row_hashes

PROBE_ROWS = 5_000
CUTOFF_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Probe:
    """Held-out rows on which chains are watched. Nothing is fitted or chosen on them."""

    X: Any
    y: np.ndarray  # of the first rows; any others are only scored
    averaged: bool = False  # whether the chains serve only for their mean on these rows


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded rows, their codes among the sorted classes, and the learner to fit to them."""

    learner: Any
    encoder: MatrixEncoder | TableEncoder
    conventions: Conventions
    classes: np.ndarray
    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None  # numbered from 0
    times: np.ndarray | None = None  # as ranks
    probe: Probe | None = None
    boundary: float = 0.5  # the raw score of the second of two classes at the cut-off
    labels: np.ndarray | None = None  # what the learner calls the classes, if not by their codes
    hashes: np.ndarray | None = None  # of the rows, where X is not a matrix of dechurn's
    plain: tuple[int, Model] | None = None  # a fit to the labels that was made already, after its seed
    notes: tuple[Finding, ...] = ()
    originals: np.ndarray | None = None  # as in a Dataset
    supervised: SupervisedSteps | None = None  # those of the steps that made X
    repeated: np.ndarray | None = None  # the table's row behind each, where weights have become rows
    shared: SharedForms = field(default_factory=SharedForms)
    sample: Dataset | None = None  # these rows, if they are a sample of a table on a cluster, where all fits then run
    rows_fitted: int | None = None  # by the plain fit on that cluster
    earlier: Rows | None = None  # as in Rows

    @classmethod
    def encode(
        cls,
        dataset: Dataset,
        learner: Any,
        seed: int = 0,
        input_schema: InputSchema | None = None,
        earlier: "TrainingSet | None" = None,
    ) -> "TrainingSet":
        """Encode the table in the form that the learner takes. For a user's own learner, also make the plain fit.

        `earlier` is the same learner's training set of most of these rows, whose bins a booster may reuse.
        """
        if not dataset.whole:
            return cls._in_memory(dataset, learner, seed, input_schema, earlier)
        # The fit to the sample shows that the learner takes the table, and is the template for the cluster's.
        data = replace(cls._in_memory(dataset, learner, seed, input_schema, None), sample=dataset)
        predictor, rows = dataset.whole.fit(data, np.arange(len(dataset)), seed)
        return replace(
            data, plain=(seed, Model(data.encoder, predictor, data.classes, data.conventions)), rows_fitted=rows
        )

    @classmethod
    def _in_memory(
        cls, dataset: Dataset, learner: Any, seed: int, input_schema: InputSchema | None, earlier: "TrainingSet | None"
    ) -> "TrainingSet":
        classes = np.sort(dataset.present_classes)
        dataset = replace(dataset, classes=classes, codes=np.searchsorted(classes, dataset.classes)[dataset.codes])
        choice = InputChoice(learner, dataset, input_schema)
        chosen = choice.first()
        if not choice.gets_table:
            return cls._encoded(chosen, dataset, learner, seed)
        try:
            return cls._fitted(chosen, dataset, learner, seed, earlier)
        except LearnerFailed as failure:
            error = failure.original
        other = choice.after(error)
        while other:
            try:
                return cls._fitted(other, dataset, learner, seed, earlier)
            except LearnerFailed as failure:  # the user's own code was written for the first form, so that error counts
                error = error if choice.own_code else failure.original
                other = choice.after_failed(other, failure.original)
        raise InputError(*LearnerFailed.because(learner, error).args) from error

    @classmethod
    def _fitted(
        cls, chosen: LearnerInput, dataset: Dataset, learner: Any, seed: int, earlier: "TrainingSet | None"
    ) -> "TrainingSet":
        try:
            data = cls._encoded(chosen, dataset, learner, seed)
            return (data._on_bins_of(earlier) if earlier else data)._with_plain_fit(dataset, seed)
        except (MemoryError, LearnerFailed):
            raise
        except Exception as error:  # in a Pipeline's first steps
            raise LearnerFailed.because(learner, error) from error

    @classmethod
    def _encoded(cls, chosen: LearnerInput, dataset: Dataset, whole: Any, seed: int) -> "TrainingSet":
        learner, encoder, X = encode(whole, dataset, chosen.schema, seed)
        groups = pd.factorize(dataset.frame[dataset.group], sort=True)[0] if dataset.group else None
        if groups is not None:  # a row with no group is one of its own
            groups = np.where(groups < 0, groups.max() + np.cumsum(groups < 0), groups)
        times = dataset.frame[dataset.time].rank(na_option="top").to_numpy() if dataset.time else None
        data = cls(
            learner, encoder, dataset.conventions, dataset.classes, X, dataset.codes, dataset.weights, groups, times
        )
        hashes = row_hashes(dataset.frame, sorted(encoder.schema, key=str.casefold)) if chosen.schema else None
        data = replace(data, originals=dataset.originals, supervised=SupervisedSteps.of(encoder, dataset.view()))
        labels, notes = learner_labels(whole, chosen.schema, dataset.classes), tuple(chosen.notes(whole, dataset))
        return replace(data, labels=labels, hashes=hashes, notes=notes)

    def _on_bins_of(self, earlier: "TrainingSet") -> "TrainingSet":
        """Make the plain fit on the bins of an earlier one, if the table is large and they suit it."""
        adapter, is_alike = adapter_for(self.learner), np.array_equal(earlier.classes, self.classes)
        if not (earlier.plain and earlier.is_large and is_alike and adapter.is_stock_booster(self.learner)):
            return self
        (seed, plain), template = earlier.plain, earlier.plain[1].predictor
        solver = adapter.solver(self.learner, replace(self.rows, earlier=earlier.rows, plain_seed=seed), False)
        if not (isinstance(solver, BinnedSolver) and isinstance(template, ClassifierPredictor)):
            return self
        if not solver.suits_earlier_bins():
            return self
        predictor = replace(template, estimator=solver.plain_fit(template.estimator))
        plain = replace(plain, encoder=self.encoder, predictor=predictor)
        return replace(self, earlier=solver.rows.earlier, plain=(seed, plain))

    def _with_plain_fit(self, dataset: Dataset, seed: int) -> "TrainingSet":
        """Make the plain fit, and see that it predicts. If it fails on a missing number, a later one gets the mean."""
        plain, frame, encoder = self.fit(seed, keeps_bins=True), dataset.view(), self.encoder
        plain.raw_scores(frame[:2])
        if isinstance(encoder, TableEncoder):
            numbers = [name for name, spec in encoder.input_schema.specs.items() if isinstance(spec, Number)]
            empty = pd.DataFrame(np.nan, frame.index[:1], [*numbers, *map(raw_name, numbers)])
            try:
                plain.raw_scores(pd.concat([frame[:1].drop(columns=empty.columns, errors="ignore"), empty], axis=1))
            except Exception:
                columns = Columns.of(frame, list(encoder.schema))
                encoder = replace(
                    encoder, input_schema=with_missing_filled(encoder.input_schema, columns, encoder.conventions)
                )
        return replace(self, encoder=encoder, plain=(seed, replace(plain, encoder=encoder)))

    @property
    def gives_probabilities(self) -> bool:
        """Whether the learner has probabilities of its own. Some, such as a stack, show that only once fitted."""
        fitted = self.plain[1].predictor.estimators if self.plain else ()
        return has_probabilities(fitted[0] if fitted else self.learner)

    @property
    def own_cutoff(self) -> Cutoff | None:
        """The cut-off that the learner's `predict` applies to its probability; None if it takes the likelier class."""
        predictor = self.plain[1].predictor if self.plain and len(self.classes) == 2 else None
        if not isinstance(predictor, ClassifierPredictor) or not hasattr(predictor.estimator, "predict_proba"):
            return None
        if adapter_for(final_step(predictor.estimator)[1]).is_booster:
            return None
        X, own = take(self.X, np.arange(0, len(self.y), 1 + len(self.y) // CUTOFF_ROWS)), predictor.estimator
        threshold = observed_threshold(own.predict_proba(X)[:, 1], own.predict(X) == own.classes_[1], 0.5, own)
        flagged = self.classes[1 if predictor.codes is None else predictor.codes[1]]
        return Cutoff(flagged, threshold) if threshold and 0 < threshold < 1 else None

    @property
    def rows(self) -> Rows:
        """The rows to fit. A column that is left out keeps its place, if the learner may know it by that."""
        learner, probe = self.learner, self.probe.X if self.probe else None
        blanks = not isinstance(self.encoder, MatrixEncoder) and (
            not type(learner).__module__.startswith("sklearn.")
            or len(list(parts_of(learner))) > 1
            or names_columns(learner)
        )
        averaged = bool(self.probe and self.probe.averaged)
        about, seed = (self.weights, self.groups, self.times, self.labels), self.plain[0] if self.plain else 0
        return Rows(self.X, self.y, *about, probe, blanks, averaged, self.shared, seed, earlier=self.earlier)

    @property
    def is_large(self) -> bool:
        return len(self.y) >= LARGE_ROWS or self.sample is not None

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Return the class codes that raw scores give at the cut-off."""
        return top_class(scores) if self.boundary == 0.5 else (scores[:, 1] > self.boundary).astype(np.intp)

    def watched_on(self, rows: Dataset) -> "TrainingSet":
        return replace(self, probe=Probe(self._encode(rows.view(self.encoder.takes_raw)), self._codes_of(rows)))

    def averaged_on(self, watch: Dataset, frame: pd.DataFrame) -> "TrainingSet":
        """Return it for chains that score the `watch` rows and then `frame`, to be averaged."""
        parts = [watch.view(), frame] if len(watch) else [frame]
        X = stacked([self._encode(Columns.of(each, list(self.encoder.schema))) for each in parts])
        return replace(self, probe=Probe(X, self._codes_of(watch), averaged=True))

    def _codes_of(self, rows: Dataset) -> np.ndarray:
        return class_codes(rows.labels, self.classes)

    def _encode(self, rows: pd.DataFrame | Columns) -> Any:
        try:
            return self.encoder.transform(rows)
        except Exception as error:
            raise fails_on_rows(error) from error

    def with_counts_as_rows(self) -> "TrainingSet":
        """Small whole weights count identical rows, which a perturbation keeps or drops one by one."""
        if self.weights is None or (self.weights % 1).any() or self.weights.mean() > 10:
            return self
        rows = np.repeat(np.arange(len(self.y)), self.weights.astype(int))
        groups = rows if self.groups is None else self.groups[rows]
        X, hashes = take(self.X, rows), None if self.hashes is None else self.hashes[rows]
        originals = None if self.originals is None else self.originals[rows]
        data = replace(
            self, repeated=rows, originals=originals, supervised=self.supervised and self.supervised.on(rows)
        )
        return replace(data, X=X, y=self.y[rows], weights=None, groups=groups, times=None, hashes=hashes, plain=None)

    @cached_property
    def owners(self) -> np.ndarray:
        return feature_numbers(self.encoder)

    @cached_property
    def canonical_order(self) -> np.ndarray:
        """The rows in an order that follows from their content, so that draws ignore the order of rows and columns."""
        if self.hashes is not None:
            return np.lexsort((self.y, self.hashes))
        is_level = np.arange(len(self.owners)) >= len(getattr(self.encoder, "mean", ()))
        direction = np.empty(len(self.owners))
        direction[np.lexsort((self.owners, is_level))] = np.random.default_rng(0).random(len(direction))
        return np.lexsort((self.y, np.einsum("ij,j->i", self.X, direction)))

    def oldest_first(self, rows: np.ndarray) -> np.ndarray:
        """Return the positions that sort these rows by time.

        Rows of one time, such as a month, come in random order. Otherwise the newest few would be an odd sample of
        them, as when a file is sorted by its label.
        """
        assert self.times is not None
        return np.lexsort((np.random.default_rng(0).permutation(len(rows)), self.times[rows]))

    @cached_property
    def class_members(self) -> np.ndarray:
        """One row of each class."""
        return self.canonical_order[np.unique(self.y[self.canonical_order], return_index=True)[1]]

    def apart_from(self, held: np.ndarray) -> np.ndarray:
        """Return the rows to train on for a fit that is scored on `held`: neither those nor their duplicates."""
        if self.originals is None:
            return np.delete(np.arange(len(self.y)), held)
        others = np.flatnonzero(~np.isin(self.originals, self.originals[held]))
        return np.union1d(others, np.setdiff1d(self.class_members, held))

    def require_every_row(self) -> None:
        """Refuse a fit to an operator's targets, if this process has only a sample of the rows."""
        if self.sample is not None:
            raise InputError(
                "Against this champion, only an operator that fits the learner to the champion's scores is eligible, "
                "and none of those runs on a table that only the Dask cluster holds.",
                "Use the operator auto, or start anew with --relaunch.",
            )

    def solver(self) -> Solver:
        """Return the solver for a chain's steps, which run side by side."""
        return adapter_for(self.learner).solver(
            single_threaded(self.learner), self.rows, isinstance(self.encoder, MatrixEncoder)
        )

    def fit(self, seed: int, targets: np.ndarray | None = None, keeps_bins: bool = False) -> Model:
        """Train on all rows. With no target scores, that is a plain fit to the labels.

        With `keeps_bins`, a booster leaves its binned table for the folds and chains that follow.
        """
        if targets is None and self.plain and self.plain[0] == seed:
            return self.plain[1]
        self.require_every_row()
        targets = one_hot(self.y, len(self.classes)) if targets is None else targets
        predictor = adapter_for(self.learner).fit(
            self.learner, replace(self.rows, keeps_bins=keeps_bins), targets, seed
        )
        return Model(self.encoder, predictor, self.classes, self.conventions)
