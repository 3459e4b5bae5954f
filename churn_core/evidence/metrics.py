"""Evaluation metrics and their paired tests. Any of METRICS can decide, and every comparison reports them all."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from churn_core.evidence.bounded import Gains
from churn_core.evidence.paired import TestResult, count_votes, group_numbers
from churn_core.evidence.sequential import anytime_p_value
from churn_core.evidence.significance import not_worse_p_value
from churn_core.runtime.names import UNKNOWN

MARGIN = 0.005
UNSEEN_LOG_LOSS = 7.0  # a factor of 1,000 in probability. One rounded to 0 would otherwise outweigh all the evidence.
_ROUNDING = 1e-14  # a probability that a deadband keeps may still differ by this much
_EPSILON = float(np.finfo(float).eps)  # scikit-learn's floor under a probability


def ratio(part: Any, whole: Any) -> float:
    """Return `part / whole`, or NaN if `whole` is 0."""
    return float(part / whole) if whole else np.nan


@dataclass(frozen=True, eq=False)
class Predictions:
    """A model's predictions as class codes, and its probabilities if it has any."""

    codes: np.ndarray
    probabilities: np.ndarray | None = None

    def on(self, rows: np.ndarray) -> "Predictions":
        return Predictions(self.codes[rows], None if self.probabilities is None else self.probabilities[rows])


@dataclass(frozen=True, eq=False)
class TrueLabels:
    """The labels to evaluate against. Each entry stands for `count` identical rows, and `weight` averages 1 per row."""

    label: np.ndarray
    count: np.ndarray
    weight: np.ndarray
    classes: int
    positive: int | None = None  # the code of the positive class, if there are two classes
    threshold: float = 0.5

    @classmethod
    def of(cls, label: np.ndarray, classes: int, weight: np.ndarray | None = None, **more: Any) -> "TrueLabels":
        count = more.pop("count", np.ones(len(label)))
        weight = np.ones(len(label)) if weight is None else weight * np.nan_to_num(ratio(count.sum(), count @ weight))
        return cls(label, count, weight, classes, **more)

    @property
    def mass(self) -> np.ndarray:
        return self.count * self.weight

    @property
    def class_frequencies(self) -> np.ndarray:
        return np.bincount(self.label, self.mass, self.classes) / (self.mass.sum() or 1)

    def mean(self, values: np.ndarray) -> float:
        return ratio(self.mass @ values, self.mass.sum())


class Metric(ABC):
    name: ClassVar[str]  # as --metric takes it
    title: ClassVar[str]
    spec: ClassVar[str] = ".2%"  # how it is printed
    sign: ClassVar[int] = 1  # −1 where less is better
    needs_probabilities: ClassVar[bool] = False
    settled_by_diffs: ClassVar[bool] = False  # whether labels for a sample of the diffs can decide

    @abstractmethod
    def measure(self, predictions: Predictions, truth: TrueLabels) -> float:
        """Return the value of the metric, or NaN if it is undefined."""

    @abstractmethod
    def changes(self, old: Predictions, new: Predictions, truth: TrueLabels) -> Gains:
        """Return each row's contribution to the improvement from old to new. Their mean is the improvement."""

    def margin(self, threshold: float) -> float:
        """Return the default for the loss in the metric that the `not-worse` gate must rule out."""
        return MARGIN

    def can_test(self, truth: TrueLabels) -> bool:
        return True

    def unseen_loss(self, truth: TrueLabels) -> float:
        """Return the most that an ordinary row could lose, even if the two models agree on every row in `truth`."""
        return 0.0


class ClassMetric(Metric):
    """A metric of predicted classes, in which a correct prediction is worth an amount that depends on the class."""

    @abstractmethod
    def stakes(self, truth: TrueLabels) -> np.ndarray: ...

    def measure(self, predictions: Predictions, truth: TrueLabels) -> float:
        counted = (predictions.codes == truth.label) == (self.sign > 0)
        return truth.mean(self.stakes(truth)[truth.label] * counted)

    def changes(self, old: Predictions, new: Predictions, truth: TrueLabels) -> Gains:
        stakes, changed = self.stakes(truth), truth.weight * (old.codes != new.codes)
        values = truth.weight * stakes[truth.label] * ACCURACY.gains(old.codes, new.codes, truth.label)
        return Gains(values, truth.count, *((changed * stakes[model.codes]).max(initial=0) for model in (old, new)))

    def unseen_loss(self, truth: TrueLabels) -> float:
        return float(self.stakes(truth).max())


class Accuracy(ClassMetric):
    """The share of correct predictions. Without weights, its paired test is the paper's win-loss test."""

    name = title = "accuracy"
    settled_by_diffs = True

    def stakes(self, truth: TrueLabels) -> np.ndarray:
        return np.ones(truth.classes)

    def right(self, predicted: Any, label: Any) -> np.ndarray:
        return np.asarray(predicted == label)

    def score(self, predicted: np.ndarray, label: np.ndarray) -> float:
        """Return unweighted accuracy, ignoring UNKNOWN labels. It is cheap because chains call it at every step."""
        return ratio(np.count_nonzero(predicted == label), np.count_nonzero(label != UNKNOWN))

    def gains(self, old: Any, new: Any, label: Any) -> np.ndarray:
        """Return each row's gain from old to new: +1 for a win, −1 for a loss, else 0. It takes codes or names."""
        return self.right(new, label).astype(int) - self.right(old, label)

    def test(self, gains: np.ndarray, rows: int, margin: float, groups: pd.Series | None = None) -> TestResult:
        """Run the win-loss test on the `gains` of the diffs among `rows` labelled rows.

        With `groups`, each group casts one vote, decided by the majority of its rows.
        """
        by_row = count_votes(gains)
        if groups is None:
            return TestResult(by_row, by_row.p_value, by_row.p_worse, not_worse_p_value(by_row, rows, margin))
        nets = pd.Series(gains).groupby(group_numbers(groups)).sum().to_numpy()
        votes, clustering = count_votes(nets), max(1.0, (nets**2).sum() / max(1, by_row.diffs))
        p_not_worse = not_worse_p_value(by_row, rows, margin, clustering)
        figures: dict[str, float] = {"group_wins": votes.wins, "group_losses": votes.losses}
        return TestResult(votes, votes.p_value, votes.p_worse, p_not_worse, metrics=figures).by_group(gains.sum())

    def test_sample(self, gains: np.ndarray, churn: float, margin: float, awaiting: int, fixed: bool) -> TestResult:
        """Test a random sample of a pool's diffs: with an anytime-valid test or, if `fixed`, with the paper's test.

        Accuracy changes by churn × (2 × win rate − 1) at worst, which turns the margin into a win rate.
        """
        votes, null = count_votes(gains), (1 - margin / churn) / 2
        if fixed:
            return TestResult(votes, votes.p_value, votes.p_worse, votes.p_above(null) if null > 0 else 0.0)
        p_not_worse = anytime_p_value(gains, null) if null > 0 else 0.0
        return TestResult(votes, anytime_p_value(gains), anytime_p_value(-gains), p_not_worse, awaiting)


class BalancedAccuracy(ClassMetric):
    """The mean recall of the classes that have rows."""

    name, title = "balanced-accuracy", "balanced accuracy"

    def stakes(self, truth: TrueLabels) -> np.ndarray:
        frequencies = truth.class_frequencies
        return np.divide(
            1, frequencies * np.count_nonzero(frequencies), out=np.zeros(len(frequencies)), where=frequencies > 0
        )

    def can_test(self, truth: TrueLabels) -> bool:
        return bool(np.count_nonzero(truth.class_frequencies) > 1)

    def changes(self, old: Predictions, new: Predictions, truth: TrueLabels) -> Gains:
        """Return the per-row gains, with wider bounds if a changed prediction involves a class that has no rows.

        A single row of such a class would decide all of its recall.
        """
        gains, frequencies = super().changes(old, new, truth), truth.class_frequencies
        whole, changed = truth.count.sum() / (np.count_nonzero(frequencies) + 1), old.codes != new.codes
        worst, best = (whole * (frequencies[model.codes[changed]] == 0).any() for model in (old, new))
        return Gains(gains.values, gains.count, max(gains.worst, worst), max(gains.best, best))


class Cost(ClassMetric):
    """The mean cost of errors. At threshold T, a missed positive costs 1 − T and a false alarm costs T.

    These are the costs for which T is the best cut-off.
    """

    name, title, spec, sign = "cost", "cost", ".4f", -1
    settled_by_diffs = True

    def stakes(self, truth: TrueLabels) -> np.ndarray:
        return np.where(np.arange(truth.classes) == truth.positive, 1 - truth.threshold, truth.threshold)

    def measure(self, predictions: Predictions, truth: TrueLabels) -> float:
        return np.nan if truth.positive is None else super().measure(predictions, truth)

    def margin(self, threshold: float) -> float:
        """Return accuracy's margin, scaled by the expected cost of a row that lies exactly on the cut-off."""
        return 2 * MARGIN * threshold * (1 - threshold)


class LogLoss(Metric):
    name, title, spec, sign = "log-loss", "log loss", ".4f", -1
    needs_probabilities = True

    def _log_probabilities(self, predictions: Predictions) -> np.ndarray:
        assert predictions.probabilities is not None
        return np.log(np.clip(predictions.probabilities, _EPSILON, 1 - _EPSILON))

    def measure(self, predictions: Predictions, truth: TrueLabels) -> float:
        if predictions.probabilities is None:
            return np.nan
        return -truth.mean(self._log_probabilities(predictions)[np.arange(len(truth.label)), truth.label])

    def changes(self, old: Predictions, new: Predictions, truth: TrueLabels) -> Gains:
        by_label = self._log_probabilities(new) - self._log_probabilities(old)
        by_label[np.abs(np.exp(self._log_probabilities(new)) - np.exp(self._log_probabilities(old))) < _ROUNDING] = 0
        values = truth.weight * by_label[np.arange(len(truth.label)), truth.label]
        unseen = truth.weight[:, None] * np.clip(by_label, -UNSEEN_LOG_LOSS, UNSEEN_LOG_LOSS)
        possible = np.append(unseen, values)
        return Gains(values, truth.count, -possible.min(initial=0), possible.max(initial=0))


class Auc(Metric):
    """The area under the ROC curve. For more than two classes, it is the mean of the one-vs-rest areas."""

    name, title, spec = "auc", "AUC", ".4f"
    needs_probabilities = True

    def _classes_with_curve(self, truth: TrueLabels) -> np.ndarray:
        """Return the codes of the classes that have a ROC curve. Two classes share one curve."""
        present = np.flatnonzero(truth.class_frequencies)
        if len(present) == truth.classes == 2:
            return np.array([1 if truth.positive is None else truth.positive])
        return present if len(present) > 1 else present[:0]

    def _placements(self, predictions: Predictions, truth: TrueLabels, code: int) -> tuple[np.ndarray, np.ndarray]:
        """Return, per row, the share of other classes' rows scored below it and of class `code`'s rows above it."""
        assert predictions.probabilities is not None
        rank, member = np.unique(predictions.probabilities[:, code], return_inverse=True)[1], truth.label == code
        others, members = (np.bincount(rank, truth.mass * side) / (truth.mass @ side) for side in (~member, member))
        return (np.cumsum(others) - others / 2)[rank], (1 - np.cumsum(members) + members / 2)[rank]

    def measure(self, predictions: Predictions, truth: TrueLabels) -> float:
        areas = [
            np.average(self._placements(predictions, truth, code)[0], weights=truth.mass * (truth.label == code))
            for code in (() if predictions.probabilities is None else self._classes_with_curve(truth))
        ]
        return ratio(sum(areas), len(areas))

    def changes(self, old: Predictions, new: Predictions, truth: TrueLabels) -> Gains:
        """Return the change in AUC, spread over the rows so that their variance is that of DeLong's test."""
        judged, values = self._classes_with_curve(truth), np.zeros(len(truth.label))
        scale = truth.weight / max(1, len(judged))
        low = high = 0.0
        for code in judged:
            member, share = truth.label == code, truth.class_frequencies[code]
            (below, above), (below_now, above_now) = (self._placements(model, truth, code) for model in (old, new))
            change = np.average(below_now - below, weights=truth.mass * member)
            inside = (below_now - below - change * (1 - share)) / share
            outside = (above_now - above - change * share) / (1 - share)
            values += np.where(member, inside, outside)
            for side, shifts in ((member, inside), (~member, outside)):
                rare = 1 / (truth.count @ side + 1)  # as far as one more row on this side is likely to go
                least, most = np.quantile(scale * shifts, [rare / 2, 1 - rare / 2])
                low, high = min(low, least), max(high, most)
        values = scale * values
        return Gains(values, truth.count, -values.min(initial=low), values.max(initial=high))


ACCURACY, LOG_LOSS = Accuracy(), LogLoss()
METRICS: dict[str, Metric] = {each.name: each for each in (ACCURACY, BalancedAccuracy(), Cost(), LOG_LOSS, Auc())}


def metric_for(named: str | None, has_cutoff: object) -> str:
    """Return the name of the deciding metric: `named` if given, else cost if there is a cut-off, else accuracy."""
    return named or ("cost" if has_cutoff else "accuracy")


def break_even(threshold: float | None, class_weight: float | None) -> float:
    """Return the true probability at which a miss and a false alarm have the same expected cost.

    A learner that gives the positive class `class_weight` times the weight has its odds raised by that factor.
    """
    threshold = threshold or 0.5
    return threshold / (threshold + class_weight * (1 - threshold)) if class_weight else threshold


def field_of(metric: str) -> str:
    """Return the key under which a metric appears in a result's figures."""
    return metric.replace("-", "_")


def figures_of(predictions: Predictions, truth: TrueLabels) -> dict[str, float]:
    """Return every metric and, for two classes, the recall and precision of the positive class."""
    flagged, member = predictions.codes == truth.positive, truth.label == truth.positive
    caught = truth.mass @ (flagged & member)
    return {field_of(name): metric.measure(predictions, truth) for name, metric in METRICS.items()} | {
        "recall": ratio(caught, truth.mass @ member),
        "precision": ratio(caught, truth.mass @ flagged),
    }
