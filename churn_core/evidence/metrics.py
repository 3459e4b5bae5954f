"""What predictions are judged by. Every comparison reports each of METRICS, for both models."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from churn_core.evidence.paired import TestResult, count_votes, group_numbers
from churn_core.evidence.sequential import anytime_p_value
from churn_core.evidence.significance import not_worse_p_value
from churn_core.tables.labels import UNKNOWN


def ratio(part: Any, whole: Any) -> float:
    """A share or ratio that is NaN when undefined."""
    return float(part / whole) if whole else np.nan


class Metric(ABC):
    title: ClassVar[str]

    @abstractmethod
    def score(self, predicted: np.ndarray, label: np.ndarray, count: np.ndarray | None = None) -> float:
        """For class codes, each standing for `count` rows. Rows whose label is UNKNOWN are left out."""


class Accuracy(Metric):
    """The metric that decides. Its paired test is the paper's test of wins against losses."""

    title = "accuracy"

    def right(self, predicted: Any, label: Any) -> np.ndarray:
        return np.asarray(predicted == label)

    def score(self, predicted: np.ndarray, label: np.ndarray, count: np.ndarray | None = None) -> float:
        labelled = label != UNKNOWN
        right = self.right(predicted, label) & labelled
        if count is None:  # a chain asks at every step
            return ratio(np.count_nonzero(right), np.count_nonzero(labelled))
        return ratio(count[right].sum(), count[labelled].sum())

    def gains(self, old: Any, new: Any, label: Any) -> np.ndarray:
        """Each row's gain from old to new: +1 for a win, −1 for a loss, else 0. It takes codes or names."""
        return self.right(new, label).astype(int) - self.right(old, label)

    def gains_in(self, rows: pd.DataFrame) -> np.ndarray:
        return self.gains(rows["old"], rows["new"], rows["label"])

    def test(self, gains: np.ndarray, rows: int, margin: float, groups: pd.Series | None = None) -> TestResult:
        """For the diffs among `rows` labelled rows. A group casts one vote, by its majority."""
        by_row = count_votes(gains)
        if groups is None:
            return TestResult(by_row, by_row.p_value, by_row.p_worse, not_worse_p_value(by_row, rows, margin))
        nets = pd.Series(gains).groupby(group_numbers(groups)).sum().to_numpy()
        votes, clustering = count_votes(nets), max(1.0, (nets**2).sum() / max(1, by_row.diffs))
        p_not_worse = not_worse_p_value(by_row, rows, margin, clustering)
        figures: dict[str, float] = {"group_wins": votes.wins, "group_losses": votes.losses}
        return TestResult(votes, votes.p_value, votes.p_worse, p_not_worse, metrics=figures).by_group(gains.sum())

    def test_sample(self, gains: np.ndarray, churn: float, margin: float, awaiting: int, fixed: bool) -> TestResult:
        """For a random sample of a pool's diffs: anytime-valid, or with `fixed` the paper's test.

        Accuracy changes by churn × (2 × win rate − 1) at worst, which turns the margin into a win rate.
        """
        votes, null = count_votes(gains), (1 - margin / churn) / 2
        if fixed:
            return TestResult(votes, votes.p_value, votes.p_worse, votes.p_above(null) if null > 0 else 0.0)
        p_not_worse = anytime_p_value(gains, null) if null > 0 else 0.0
        return TestResult(votes, anytime_p_value(gains), anytime_p_value(-gains), p_not_worse, awaiting)


class BalancedAccuracy(Metric):
    """The mean recall of the classes that have rows."""

    title = "balanced accuracy"

    def score(self, predicted: np.ndarray, label: np.ndarray, count: np.ndarray | None = None) -> float:
        classes = np.unique(label[label != UNKNOWN])
        recalls = [ACCURACY.score(predicted, np.where(label == code, code, UNKNOWN), count) for code in classes]
        return ratio(sum(recalls), len(recalls))


ACCURACY = Accuracy()
METRICS: dict[str, Metric] = {"accuracy": ACCURACY, "balanced_accuracy": BalancedAccuracy()}
