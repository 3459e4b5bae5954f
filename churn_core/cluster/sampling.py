"""Give a run a sample of a large Parquet folder, drawn by the workers, in place of the table."""

from dataclasses import replace
from itertools import chain
from operator import getitem

import numpy as np
import pandas as pd

from churn_core.cluster.connection import connected
from churn_core.cluster.limits import Unsupported, require_supported
from churn_core.cluster.partitions import Partition, partitions_of
from churn_core.cluster.survey import share_of_copies, survey
from churn_core.cluster.table import ClusterTable, Reader
from churn_core.config import TrainSettings
from churn_core.findings import note
from churn_core.models.champion import Champion
from churn_core.progress import progress
from churn_core.run.learners import choose_learner
from churn_core.run.preparation import how_to_read, read_data, with_features
from churn_core.run.splitting import row_keys
from churn_core.tables.dataset import Dataset
from churn_core.tables.layout import Block
from churn_core.tables.loading import read_rows
from churn_core.tables.row_sample import RowSample, as_numbers
from churn_core.tables.schema import require_columns
from churn_core.tables.sources import display_name

SAMPLE_ROWS, SAMPLE_VALUES, FEWEST_SAMPLED = 200_000, 4_800_000, 20_000
PROBED_PARTITIONS, PROBED_ROWS = 20, 1_000
FEWEST_GROUPS = 50
MOST_DUPLICATES = 0.01


def read_on_cluster(settings: TrainSettings, champion: Champion | None) -> Dataset:
    """Return a sample that knows its `whole` table or, if this process can and must read DATA itself, all of it."""
    partitions = partitions_of(settings.data, settings, one_file=bool(settings.sample_rows))
    rows, columns = sum(each.rows for each in partitions), max((each.columns for each in partitions), default=1)
    wanted = settings.sample_rows or int(np.clip(SAMPLE_VALUES // columns, FEWEST_SAMPLED, SAMPLE_ROWS))
    if rows <= wanted:
        return read_data(settings, champion)
    try:
        return _sample(settings, champion, partitions, wanted / rows)
    except Unsupported as obstacle:
        obstacle.raise_if_too_large(name := display_name(settings.data), rows, columns)
        return read_data(settings, champion).with_notes(note("read-locally", table=name, why=obstacle.cause))


def _sample(settings: TrainSettings, champion: Champion | None, partitions: list[Partition], share: float) -> Dataset:
    probe = _probe(settings, champion, partitions)
    require_supported(settings, choose_learner(settings, champion, probe).estimator)
    sample, name = _chosen_rows(settings, champion, probe, share), display_name(settings.data)
    reader, rows = Reader.like(probe, settings), sum(each.rows for each in partitions)
    progress().stage(f"Sampling {rows:,} rows on the Dask cluster")
    with connected(str(settings.dask_address)) as client:
        file = partitions[0].file
        if False in client.run(file.filesystem.exists, file.path, on_error="return").values():
            raise Unsupported("a worker cannot see its files", "Put them where every worker has the same path or URL.")
        results = client.map(survey, partitions, reader=reader, sample=sample, features=[*probe.features], pure=False)
        drawn = client.gather([client.submit(getitem, each, 0) for each in results])
        if not 0.5 <= (sampled := sum(len(each.positions) for each in drawn)) / (share * rows) <= 2:
            raise _too_few_values(sample)
        # A copy outside the sample would be trained on, though its twin is held out.
        if (copies := share_of_copies(drawn)) > MOST_DUPLICATES:
            raise Unsupported(f"about {copies:.0%} of its rows are duplicates", "Remove them from its files.")
        blocks = list(chain(*client.gather([client.submit(getitem, each, 1) for each in results])))
    dataset = read_data(settings.updated(data=f"the sample of {name}"), champion, blocks)
    if sample.group and dataset.frame[sample.group].nunique() < FEWEST_GROUPS:
        raise _too_few_values(sample)
    notes = [note("trained-on-cluster", table=name, rows=rows, sampled=sampled, sample_rows=settings.sample_rows)]
    notes += [note("duplicates-outside-sample")] if dataset.fingerprints_with_duplicates else []
    if settings.time:  # no row that is trained on is newer than this
        mature = as_numbers(pd.Series([dataset.mature_until]))[0]
        newest = np.fmin(mature, np.fmax.reduce([each.newest for each in drawn]))
        sample = replace(sample, time=settings.time, newest=float(newest))
    table = ClusterTable(
        settings,
        partitions,
        [each.positions for each in drawn],
        sample,
        f"{sum(each.digest for each in drawn) % 2**64:x}",
        float(as_numbers(dataset.frame[settings.time]).max()) if settings.time else np.nan,
    )
    return replace(dataset, whole=table).with_notes(*notes)


def _probe(settings: TrainSettings, champion: Champion | None, partitions: list[Partition]) -> Dataset:
    """Read the first rows of some partitions, which show the columns, and so what identifies a row."""
    spread = partitions[:: 1 + len(partitions) // PROBED_PARTITIONS]
    each = PROBED_ROWS * PROBED_PARTITIONS // len(spread)
    blocks = [_first_rows(partition, settings, each) for partition in spread]
    probe = read_rows(settings.data, settings, blocks=blocks, **how_to_read(settings, champion))
    roles = [(f"--{role}", getattr(settings, role)) for role in ("target", "id", "group", "time")]
    require_columns(probe.frame, roles, probe.name)
    labelled = np.flatnonzero(probe.labels.notna())
    return with_features(probe.rows(labelled) if len(labelled) else probe, settings, champion)


def _first_rows(partition: Partition, settings: TrainSettings, count: int) -> Block:
    block = next(partition.blocks(settings))
    return block.select(np.arange(len(block.lines)) < count)  # a slice would keep all the block's memory


def _chosen_rows(settings: TrainSettings, champion: Champion | None, probe: Dataset, share: float) -> RowSample:
    """Choose the rows as the champion's run did, if that can be, since it remembers no others."""
    group, key = None if settings.time else settings.group, row_keys(probe, settings, champion)[0]
    for earlier in champion.memory.samples if champion and champion.memory else ():
        if earlier.fits(probe.frame) and earlier.group == group:
            return RowSample(earlier.columns, group, earlier.share if share / 2 <= earlier.share < share else share)
    if key.numbered:
        raise Unsupported("too few of its rows differ for them to be told apart", "Name an id column with --id.")
    return RowSample(key.columns, group, share)


def _too_few_values(sample: RowSample) -> Unsupported:
    if sample.group:
        return Unsupported(f'"{sample.group}" has too few groups to sample whole ones', "Raise --sample-rows.")
    return Unsupported("too many of its rows have the same id or values", "Name a column of unique ids with --id.")
