"""Random changes to a training set that imitate the changes expected later (the paper's section 2.1)."""

from dataclasses import dataclass, replace

import numpy as np

from churn_core.errors import InputError
from churn_core.learners.rows import LARGE_ROWS
from churn_core.method.training_set import TrainingSet

FITS_A_ROW = 10  # in how many of the chains of a mean each row must be, on average


@dataclass(frozen=True)
class Draw:
    """A compact description of one perturbed training set, cheap to send to a worker. The default is the whole set."""

    seed: int
    keep_rows: float = 1.0
    dropped: tuple[int, ...] = ()

    def rows_left_out(self, data: TrainingSet) -> np.ndarray:
        """Return the sorted numbers of the rows to leave out. Every class keeps at least one row."""
        rows = len(data.y)
        size = rows - round(self.keep_rows * rows)
        picks = np.random.default_rng(self.seed).choice(rows, size, replace=False, shuffle=False)
        out = np.zeros(rows, bool)
        out[data.canonical_order[picks]] = True
        out[data.class_members] = False
        return np.flatnonzero(out)

    def columns_kept(self, data: TrainingSet) -> np.ndarray:
        kept = np.ones(data.owners.max() + 1, bool)
        kept[list(self.dropped)] = False
        return np.flatnonzero(kept[data.owners])


@dataclass(frozen=True)
class Perturbation:
    """Keep a share of the rows and drop a few features.

    `drop_features` is a count or an inclusive range. The default is the paper's 3 to 7, scaled
    down for tables narrower than its 58 features.
    """

    keep_rows: float = 0.8
    drop_features: int | tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if not 0 < self.keep_rows <= 1:
            raise InputError(f"keep_rows is {self.keep_rows}.", "Choose a share above 0 and at most 1.")

    def for_mean_of(self, chains: int, rows: int) -> "Perturbation":
        """Return it for chains that are only averaged. On a large table, each of those needs only a sample."""
        return replace(self, keep_rows=min(self.keep_rows, max(LARGE_ROWS / rows, FITS_A_ROW / chains)))

    def drop_range(self, features: int) -> tuple[int, int]:
        if self.drop_features is None:
            narrowness = min(1, features / 58)
            return int(3 * narrowness), round(7 * narrowness)
        fewest, most = np.broadcast_to(self.drop_features, 2).tolist()
        if not 0 <= fewest <= most < features:
            raise InputError(
                f"Cannot drop {fewest} to {most} of {features} features at each step.",
                f"Choose drop_features between 0 and {features - 1}, the smaller number first.",
            )
        return fewest, most

    def plan(self, data: TrainingSet, chains: range, steps: int, seed: int | None) -> list[tuple[Draw, ...]]:
        """Return the draws of each chain. A chain's randomness depends only on the seed and the chain's number."""
        features = int(data.owners.max()) + 1
        fewest, most = self.drop_range(features)

        def draw(rng: np.random.Generator) -> Draw:
            dropped = rng.permutation(features)[: rng.integers(fewest, most + 1)]
            return Draw(int(rng.integers(2**31)), self.keep_rows, tuple(sorted(dropped.tolist())))

        generators = map(np.random.default_rng, np.random.SeedSequence(seed).spawn(chains.stop)[chains.start :])
        return [tuple(draw(rng) for _ in range(steps)) for rng in generators]
