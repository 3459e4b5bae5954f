"""The rows on which a projection makes its model agree with the wanted scores. They need no labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from churn_core.errors import InputError
from churn_core.method.projectors.base import Projector
from churn_core.method.training_set import TrainingSet
from churn_core.models.parts import parts_within
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import raw_name
from churn_core.tables.dataset import Dataset

MOST_REAL, MOST_SHUFFLED, FEWEST_REAL = 20_000, 44_000, 3_000
SHUFFLED_A_ROW = 8
MOST_DRAWN = 60_000  # the random rows, and the recent ones, that a large table's sample is drawn from
MOST_SCORES, MOST_VALUES = 250_000, 20_000_000  # of the real rows, which bound the memory for many classes or columns
SWAPPED = 0.1  # the chance that a value of a shuffled row comes from any other row
JITTER = 0.05  # otherwise a number comes from a row of a nearby rank: this is the deviation, as a share of all ranks
RECENT_SHARE, FEWEST_RECENT, RECENT_WEIGHT = 0.1, 500, 0.4


@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows, and then shuffled copies of some, which stand for the rows that no fit has seen.

    Where rows have times, the newest make up a large part of both, since the rows to come are most like them.
    """

    frame: pd.DataFrame
    source: np.ndarray  # the training row that each came from
    real: int  # how many are training rows as they are
    recent: np.ndarray  # marks the newest of those, or all of them if there are no times

    @classmethod
    def draw(cls, dataset: Dataset, data: TrainingSet, seed: int, shuffled: bool = True) -> "Sample":
        dataset = dataset if data.repeated is None else dataset.rows(data.repeated)
        rng, rows = np.random.default_rng(seed), data.canonical_order
        rows = rng.permutation(rows if data.weights is None else rows[data.weights[rows] > 0])
        width = 1 if sparse.issparse(data.X) or data.X.ndim == 1 else data.X.shape[1]
        most = int(np.clip(min(MOST_SCORES // len(data.classes), MOST_VALUES // width), FEWEST_REAL, MOST_REAL))
        is_recent = np.ones(len(data.y), bool)
        if data.times is not None:
            newest = min(len(rows), max(FEWEST_RECENT, int(RECENT_SHARE * len(rows))))
            is_recent = data.times >= np.sort(data.times[rows])[-newest]
        recent = rows[is_recent[rows]][:MOST_DRAWN]
        rows = rows[:MOST_DRAWN]
        first = recent[: int(RECENT_WEIGHT * most)]
        real = np.append(first, rows[~np.isin(rows, first)])[:most]
        count = shuffled * min(SHUFFLED_A_ROW * len(real), MOST_SHUFFLED * most // MOST_REAL)
        copied = np.where(rng.random(count) < RECENT_WEIGHT, rng.choice(recent, count), rng.choice(rows, count))
        ranked = np.append(rows, recent[~np.isin(recent, rows)])
        donors, table, columns = rng.choice(rows, count), dataset.view(), dict[str, pd.Series]()
        # The features draw first, so that columns which nothing reads do not change their draws.
        names = [name for name in table if not str(name).startswith(raw_name(""))]
        for name in sorted(names, key=lambda name: (name not in dataset.features, str(name).casefold())):
            is_number = dataset.features.get(name) == "number"
            own = _of_nearby_rank(dataset.frame[name].to_numpy(float), ranked, copied, rng) if is_number else copied
            taken = np.append(real, np.where(rng.random(count) < SWAPPED, donors, own))
            columns |= {
                each: table[each].take(taken).reset_index(drop=True) for each in (name, raw_name(name)) if each in table
            }
        return cls(
            pd.DataFrame(columns), np.append(real, copied), len(real), np.append(is_recent[real], np.zeros(count, bool))
        )

    def weights(self, data: TrainingSet) -> np.ndarray:
        return np.ones(len(self.source)) if data.weights is None else data.weights[self.source] / data.weights.mean()


def _of_nearby_rank(values: np.ndarray, rows: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each chosen row, draw one of `rows` whose value ranks near its own."""
    if not len(chosen):
        return chosen
    order, rank = rows[np.argsort(values[rows], kind="stable")], np.empty(len(values), int)
    rank[order] = np.arange(len(order))
    steps = (rng.normal(0, JITTER, len(chosen)) * len(order)).astype(int)
    return order[np.clip(rank[chosen] + steps, 0, len(order) - 1)]


def usable_sample(dataset: Dataset, data: TrainingSet, seed: int, projector: Projector, model: Classifier) -> Sample:
    """Draw a sample that both models can score. A user's own steps may refuse a row that could not be real."""
    sample = Sample.draw(dataset, data, seed, projector.needs_shuffled_rows)
    try:
        for parts in (each for each in (projector.parts, *parts_within(model)) if each.all_steps):
            parts.model.raw_scores(sample.frame)
    except InputError:
        return Sample.draw(dataset, data, seed, shuffled=False)
    return sample
