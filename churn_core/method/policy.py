"""How a model's probabilities become decisions, and which metric evaluates them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.evidence.metrics import METRICS, Metric, break_even, metric_for
from churn_core.findings import Finding
from churn_core.learners.balance import class_weights
from churn_core.learners.encoding import learner_labels
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import Cutoff
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import choose_positive
from churn_core.tables.thresholds import threshold_for


@dataclass(frozen=True)
class Policy:
    """The positive class, cut-off and metric of a run.

    With neither a threshold nor a flag rate, the most probable class is predicted. With more than two classes, there is
    no `positive`.
    """

    positive: Any = None
    threshold: float | None = None
    flag_rate: float | None = None
    metric: str | None = None
    routine: bool = False  # a gate that only looks for a loss needs the metric that shows one soonest
    class_weights: tuple[float, ...] | None = None  # the learner's class weights in sorted class order, if unequal
    class_weight: float | None = None  # for two classes: the positive class's weight divided by the other's
    weighted_metric: str | None = None  # the metric that the class weights imply
    grades: tuple[float, ...] = ()  # the upper edges of the risk grades, on the positive class's probability

    def __post_init__(self) -> None:
        if self.threshold is not None and self.flag_rate is not None:
            raise InputError("Both a threshold and a flag rate are set.", "Give one: the other follows from it.")
        for name, value in (("threshold", self.threshold), ("flag rate", self.flag_rate)):
            if value is not None and not 0 < value < 1:
                raise InputError(f"The {name} is {value:g}.", "Choose a share above 0 and below 1.")
        if self.metric is not None and self.metric not in METRICS:
            raise InputError(f'There is no metric "{self.metric}".', f"Use one of {', '.join(METRICS)}.")

    @property
    def has_cutoff(self) -> bool:
        return self.threshold is not None or self.flag_rate is not None

    @property
    def preferred_metric(self) -> str | None:
        """The metric that class weights or a routine retrain call for, if none is named."""
        return self.weighted_metric or ("log-loss" if self.routine else None)

    @property
    def metric_name(self) -> str:
        return metric_for(self.metric or self.preferred_metric, self.has_cutoff)

    @property
    def judge(self) -> Metric:
        return METRICS[self.metric_name]

    def settled(self, dataset: Dataset, previous: Cutoff | None) -> tuple["Policy", list[Finding]]:
        """Return the policy with its positive class chosen, and notes for the user.

        A policy with no cut-off of its own inherits `previous`, the champion's.
        """
        classes = dataset.present_classes
        if len(classes) != 2:
            if self.has_cutoff or self.positive is not None or self.metric == "cost":
                raise InputError(
                    f"A cut-off, a positive class and cost need two classes, and there are {len(classes)}: "
                    f"{listed(classes)}.",
                    "Merge them into two with --label-map, or leave those settings out and choose another --metric.",
                )
            if self.grades:
                raise InputError(
                    f"Grades need two classes, and there are {len(classes)}: {listed(classes)}.",
                    'Merge them into two with --label-map, or do without grades: --grades "".',
                )
            return self, []
        counts = np.bincount(dataset.codes)
        edge = self.threshold or self.flag_rate or min(self.grades, default=None)
        positive, notes = choose_positive(classes, counts[counts > 0], self.positive, edge)
        policy = replace(self, positive=positive)
        if not self.has_cutoff and (own := policy.in_own_terms(previous)):
            policy = replace(policy, threshold=None if own.rate else own.threshold, flag_rate=own.rate)
        return policy, notes if policy.has_cutoff or policy.grades else []

    def following(
        self, learner: Any, dataset: Dataset, input_schema: InputSchema | None, labelled: bool = True
    ) -> "Policy":
        """Return the policy with the learner's class weights, which also set the metric unless one is named.

        Class weights express what errors cost the learner's owner. Balanced accuracy is chosen only with `labelled`
        evaluation rows, whereas cost can be settled by labelling the diffs.
        """
        classes = np.sort(dataset.present_classes)
        y, labels = class_codes(dataset.labels, classes), learner_labels(learner, input_schema, classes)
        try:
            weights = class_weights(learner, np.arange(len(classes)) if labels is None else labels, y)
        except (ValueError, IndexError):  # the weights do not match these classes; the learner's fit will report it
            weights = None
        if weights is None:
            return self
        policy, mass = replace(self, class_weights=tuple(weights)), weights * np.bincount(y)
        if self.metric:
            return policy
        if len(classes) > 2:
            return replace(policy, weighted_metric="balanced-accuracy" if labelled else None)
        flagged = class_codes([self.positive], classes)[0]
        balanced = labelled and not self.has_cutoff and np.isclose(mass[0], mass[1])
        metric = "balanced-accuracy" if balanced else "cost"
        return replace(policy, class_weight=float(weights[flagged] / weights[1 - flagged]), weighted_metric=metric)

    def grade_edges(self, classes: np.ndarray) -> tuple[float, ...]:
        """Return the grades' edges as probabilities of the second of two classes."""
        flags_second = bool(self.grades) and class_codes([self.positive], classes)[0] == 1
        return self.grades if flags_second else tuple(1 - edge for edge in reversed(self.grades))

    def break_even(self, cutoff: Cutoff | None) -> float:
        return break_even(cutoff.threshold if cutoff else None, self.class_weight)

    def in_own_terms(self, cutoff: Cutoff | None) -> Cutoff | None:
        """Return the equivalent cut-off on this policy's positive class."""
        return cutoff and cutoff.on(self.positive)

    def departs_from(self, previous: Cutoff | None) -> bool:
        if not self.has_cutoff:
            return previous is not None
        own = self.in_own_terms(previous) or Cutoff(self.positive, 0.5)
        return own.rate != self.flag_rate if self.flag_rate else own.threshold != self.threshold

    def cutoff(self, probabilities: np.ndarray, classes: np.ndarray, near: Cutoff | None = None) -> Cutoff | None:
        """Return the policy's cut-off, if it has one. A flag rate is turned into a threshold on `probabilities`."""
        if self.flag_rate is None:
            return None if self.threshold is None else Cutoff(self.positive, self.threshold)
        flagged, own = probabilities[:, class_codes([self.positive], classes)[0]], self.in_own_terms(near)
        threshold = threshold_for(flagged[~np.isnan(flagged)], self.flag_rate, own.threshold if own else None)
        return Cutoff(self.positive, threshold, self.flag_rate)

    def can_move(self, champion: Classifier) -> bool:
        """Return whether this policy's cut-off can be applied to the champion."""
        ours = len(champion.classes) == 2 and class_codes([self.positive], champion.classes)[0] >= 0
        return self.has_cutoff and champion.has_probabilities and ours

    def applied_to(self, champion: Classifier, frame: pd.DataFrame) -> Classifier:
        """Return the champion at this policy's cut-off, if it can take one. A new flag rate is met on `frame`."""
        if not self.can_move(champion):
            return champion
        if champion.cutoff and not self.departs_from(champion.cutoff):
            return champion.at(champion.cutoff)
        rows = frame if self.flag_rate else frame[:0]
        return champion.at(self.cutoff(champion.probabilities(rows), champion.classes))
