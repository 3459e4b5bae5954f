"""A worker's one pass over a partition: it draws the sample's rows, and finds what a sample cannot show."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from churn_core.cluster.partitions import Partition
from churn_core.cluster.table import Reader
from churn_core.errors import InputError
from churn_core.runtime.names import fold
from churn_core.tables.layout import Block
from churn_core.tables.row_sample import RowSample, as_numbers

DISPUTED = 0.02  # if more of the repeated rows have a twin with another label, rows are alike by chance


@dataclass(frozen=True, eq=False)
class Survey:
    positions: np.ndarray  # of the sample's rows
    digest: int  # the sum of all its rows' hashes
    newest: float  # of its times; NaN if it has none
    contents: pd.Series  # row counts by the hashes of features and label, in a second sample that keeps copies together


def survey(partition: Partition, reader: Reader, sample: RowSample, features: list[str]) -> tuple[Survey, list[Block]]:
    """Return what the partition shows, and its rows that are in the sample."""
    settings, blocks = reader.settings, list(partition.blocks(reader.settings))
    times = [settings.time] if settings.time else []
    frame = reader.typed(blocks, [*sample.names, *times]).frame
    if settings.id in frame and (blank := int(frame[settings.id].isna().sum())):
        raise InputError(f'{blank:,} rows of {partition.file.name} have no "{settings.id}".', "Fill in the ids.")
    chosen = sample.holds(frame)
    hashes = pd.concat([_hashes(block, {*map(fold, features + times)}, fold(settings.target)) for block in blocks])
    found = Survey(
        np.flatnonzero(chosen),
        int(hashes["row"].to_numpy().sum()),
        float(as_numbers(frame[settings.time]).max()) if times else np.nan,
        hashes[hashes["content"].to_numpy() % 2**32 < sample.share * 2**32].value_counts(["content", "label"]),
    )
    masks = np.split(chosen, np.cumsum([len(block.lines) for block in blocks])[:-1])
    return found, list(map(Block.select, blocks, masks))


def _hashes(block: Block, features: set[str], target: str) -> pd.DataFrame:
    """Hash each row's features, its label and all its values. How a file stores a number makes no difference."""
    frame = block.cells.to_pandas().rename(columns=fold).sort_index(axis=1)
    parts = {"content": frame.columns.isin(features), "label": frame.columns == target}
    parts["rest"] = ~(parts["content"] | parts["label"])
    numbers = [name for name in frame.select_dtypes("number") if name in features or name == target]
    frame = frame.astype(dict.fromkeys(numbers, float))
    hashes = pd.DataFrame({name: _row_hashes(frame.loc[:, columns]) for name, columns in parts.items()})
    return hashes.assign(row=_row_hashes(hashes))


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(frame, index=False).to_numpy() if frame.shape[1] else np.zeros(len(frame), "u8")


def share_of_copies(surveys: list[Survey]) -> float:
    """Estimate the share of rows that copy another row's features and label, whatever their ids."""
    counts = pd.concat([each.contents for each in surveys]).groupby(["content", "label"]).sum()
    contents = counts.groupby("content").agg(["sum", "size"])
    repeated = contents[contents["sum"] > 1]
    if repeated["sum"][repeated["size"] > 1].sum() >= DISPUTED * repeated["sum"].sum():
        return 0.0
    return float(1 - len(counts) / counts.sum())
