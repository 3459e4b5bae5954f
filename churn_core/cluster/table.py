"""The table behind a sample. For each fit the workers read, encode and hold its rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from churn_core.cluster.connection import connected, on_all_workers
from churn_core.cluster.dealing import dealt
from churn_core.cluster.partitions import Partition
from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.learners import adapter_for
from churn_core.learners.balance import as_row_weights
from churn_core.learners.nesting import seeded
from churn_core.learners.rows import take
from churn_core.method.training_set import TrainingSet
from churn_core.progress import progress
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import UNKNOWN, Schema, class_codes, fold
from churn_core.runtime.predictors import ClassifierPredictor
from churn_core.tables.dataset import Dataset
from churn_core.tables.layout import Block
from churn_core.tables.loading import read_rows, weighted
from churn_core.tables.row_sample import RowSample, as_numbers
from churn_core.tables.splits import RowKey


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads a partition's blocks with the column types, conventions and classes of a sample."""

    settings: TrainSettings
    schema: Schema
    conventions: Conventions
    classes: list[Any]
    raw: bool

    @classmethod
    def like(cls, sample: Dataset, settings: TrainSettings) -> "Reader":
        keys = {settings.id, settings.group} - set(sample.features)  # they are read as they are spelled
        schema = {name: kind for name, kind in sample.schema.items() if name not in keys}
        return cls(settings, schema, sample.conventions, list(sample.classes), sample.given is not None)

    def typed(self, blocks: list[Block], names: Iterable[str]) -> Dataset:
        """Return these columns. One that the partition's file lacks is missing in all its rows."""
        absent = Block(pa.table({name: pa.nulls(0) for name in names}), np.arange(0), blocks[0].file)
        wanted = set(map(fold, absent.cells.column_names))
        narrow = [
            replace(each, cells=each.cells.select([n for n in each.cells.column_names if fold(n) in wanted]))
            for each in blocks
        ]
        reading = self.settings, self.schema, self.conventions, self.classes
        return read_rows(blocks[0].file, *reading, given=() if self.raw else None, blocks=[*narrow, absent])


@dataclass(frozen=True, eq=False)
class _Job:
    """How a worker turns a partition into the rows of one fit."""

    reader: Reader
    encoder: Any
    classes: np.ndarray
    learner_codes: np.ndarray  # each class's place among the learner's own, which may be in another order
    class_weights: np.ndarray
    oldest: Any  # the times that a row may have; None for no limit
    newest: Any
    blank: np.ndarray  # the positions of columns not to learn from

    def rows(self, partition: Partition, left_out: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        settings = self.reader.settings
        names = dict.fromkeys(filter(None, [*self.encoder.schema, settings.target, settings.time, settings.weight]))
        table = self.reader.typed(list(partition.blocks(settings, names)), names)
        kept = table.codes != UNKNOWN
        kept[left_out] = False
        if self.oldest is not None:
            kept &= (table.frame[table.time] >= self.oldest).to_numpy()
        if self.newest is not None:
            kept &= ~(table.frame[table.time] > self.newest).to_numpy()
        table = weighted(table.rows(np.flatnonzero(kept)), settings.weight)
        table = table if table.weights is None else table.rows(np.flatnonzero(table.weights))
        if (unknown := (y := class_codes(table.labels, self.classes)) < 0).any():
            row = partition.first_row + table.frame.index[unknown][0] + 1
            raise InputError(
                f'{partition.file.name} has the class "{table.labels[unknown][0]}" in row {row:,}, which the training '
                "rows of the sample do not have.",
                "If it is a class, raise --sample-rows. If not, correct it with --label-map or --na.",
            )
        X = self.encoder.transform(table.view())
        for place in self.blank:
            X = _without(X, place)
        return X, self.learner_codes[y], self.class_weights[y] * (1 if table.weights is None else table.weights)


@dataclass(frozen=True, eq=False)
class ClusterTable:
    settings: TrainSettings
    partitions: list[Partition]
    sampled: list[np.ndarray]  # the positions of the sample's rows in each partition
    sample: RowSample
    digest: str
    newest_sampled: float  # of the times of the sample's usable rows

    @property
    def scale(self) -> float:
        return sum(each.rows for each in self.partitions) / sum(map(len, self.sampled))

    def has(self, sample: Dataset, frame: pd.DataFrame, key: RowKey) -> np.ndarray:
        hashes, reader = key.hashes(frame), Reader.like(sample, self.settings)
        with connected(str(self.settings.dask_address)) as client:
            found = client.map(_among, self.partitions, reader=reader, row_key=key, hashes=hashes)
            return np.isin(hashes, np.concatenate(client.gather(found)))

    def fit(
        self, data: TrainingSet, kept: np.ndarray, seed: int, columns: np.ndarray | None = None
    ) -> tuple[ClassifierPredictor, int]:
        assert data.sample is not None and data.plain and isinstance(data.plain[1].predictor, ClassifierPredictor)
        sample, template, adapter = data.sample, data.plain[1].predictor, adapter_for(data.learner)
        learner, class_weights = _with_class_weights(data)
        times = sample.frame[sample.time] if sample.time else None
        holds_out_newest = times is not None and as_numbers(times.iloc[kept]).max() < self.newest_sampled
        job = _Job(
            Reader.like(sample, self.settings),
            data.encoder,
            data.classes,
            np.arange(len(data.classes)) if data.labels is None else np.argsort(np.argsort(data.labels)),
            class_weights,
            times.min() if times is not None and self.settings.window else None,
            times.iloc[kept].max() if times is not None and holds_out_newest else sample.mature_until,
            np.arange(0) if columns is None else np.delete(np.arange(data.X.shape[1]), columns),
        )
        ends = np.cumsum(list(map(len, self.sampled)))
        is_left_out = np.split(~np.isin(np.arange(ends[-1]), sample.frame.index[kept]), ends[:-1])
        left_out = [positions[mask] for positions, mask in zip(self.sampled, is_left_out, strict=True)]

        def on_cluster(client: Any) -> tuple[Any, int]:
            parts = client.map(partial(_Job.rows, job), self.partitions, left_out, pure=False, key="read-partition")
            X, y, weights = dealt(client, parts, take(data.X, np.arange(0)))
            fitted = adapter.fit_on_dask(client, seeded(learner, seed), template.estimator, X, y, weights)
            return fitted, len(y)

        progress().stage("Fitting on the Dask cluster")
        estimator, rows = on_all_workers(str(self.settings.dask_address), on_cluster)
        return replace(template, estimator=estimator), rows


def _with_class_weights(data: TrainingSet) -> tuple[Any, np.ndarray]:
    """Return the learner without its class weights, and those. A worker would balance only its own rows."""
    learner, weights = as_row_weights(data.learner, data.y if data.labels is None else data.labels[data.y])
    return learner, weights[data.class_members]


def _without(X: Any, place: int) -> Any:
    """Make a column missing in every row."""
    if isinstance(X, pd.DataFrame):
        X.isetitem(place, X.iloc[:, place].where(np.zeros(len(X), bool)))
        return X
    return np.where(np.arange(X.shape[1]) == place, np.nan, X)


def _among(partition: Partition, reader: Reader, row_key: RowKey, hashes: np.ndarray) -> np.ndarray:
    names = row_key.columns
    own = row_key.hashes(reader.typed(list(partition.blocks(reader.settings, names)), names).frame)
    return np.intersect1d(own, hashes)
