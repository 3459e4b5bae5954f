"""A retrain's chains as its fresh fit: the mean of fits to perturbed tables has less noise than any one fit."""

from dataclasses import dataclass, replace

import numpy as np

from churn_core.evidence.metrics import LOG_LOSS, Predictions, TrueLabels
from churn_core.method.chain import Trace
from churn_core.method.metric_loss import counted_loss
from churn_core.method.recipe import FEWEST_LIGHT_CHAINS, Recipe
from churn_core.method.sample import Sample
from churn_core.method.steps import Steps
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.decision import DecisionRule
from churn_core.runtime.scores import top_class, with_both_classes
from churn_core.tables.dataset import Dataset

CLEARLY_WORSE, CLEAR = 0.03, 2.0  # a share of log loss, and standard errors
FEWEST_ROWS = 100


@dataclass(frozen=True, eq=False)
class ChainMean:
    """Raw scores: the chains' mean on a sample, and each chain's own on the rows that were watched."""

    mean: np.ndarray
    out_of_bag: np.ndarray  # on the sample's real rows, the mean of the chains that left each out; NaN if none did
    watched: list[np.ndarray]
    traces: list[Trace]

    @classmethod
    def run(cls, data: TrainingSet, sample: Sample, watch: Dataset, recipe: Recipe, steps: Steps) -> "ChainMean":
        light = len(recipe.chains) >= FEWEST_LIGHT_CHAINS and (recipe.length.auto or recipe.length.most == 1)
        perturbation = recipe.perturbation.for_mean_of(len(recipe.chains), len(data.y))
        data = data.averaged_on(watch, sample.frame)
        recipe = replace(recipe, length=replace(recipe.length, light=light), perturbation=perturbation)
        plans, real, watched, traces = steps.perturb(data, recipe), sample.source[: sample.real], [], []
        total, left_out = np.zeros((len(sample.frame), len(data.classes))), np.zeros((len(real), len(data.classes)))
        counts = np.zeros((len(real), 1))
        for result, draws in zip(steps.run_chains(data, recipe, plans, None, False), plans, strict=True):
            scores = with_both_classes(result.final_scores.astype(float))
            is_out = np.isin(real, draws[len(result.trace.accuracy) - 1].rows_left_out(data))[:, None]
            watched.append(scores[: len(watch)].copy())
            traces.append(result.trace)
            total += scores[len(watch) :]
            left_out += is_out * scores[len(watch) : len(watch) + len(real)]
            counts += is_out
        return cls(total / len(plans), left_out / np.where(counts, counts, np.nan), watched, traces)

    def is_worse(
        self, data: TrainingSet, sample: Sample, rule: DecisionRule, held: np.ndarray, plain: np.ndarray
    ) -> bool:
        """Say whether the chains are clearly worse than a fit with the raw scores `plain` on rows that it `held` out.

        Some learners do not bear a light fit's higher learning rate.
        """
        _, theirs, ours = np.intersect1d(held, sample.source[: sample.real], return_indices=True)
        scored = ~np.isnan(self.out_of_bag[ours, 0])
        if scored.sum() < FEWEST_ROWS:
            return False
        rows = held[theirs[scored]]
        truth = TrueLabels.of(data.y[rows], len(data.classes), None if data.weights is None else data.weights[rows])
        fold, chains = (
            Predictions(top_class(raw), rule.probabilities(raw))
            for raw in (plain[theirs[scored]], self.out_of_bag[ours[scored]])
        )
        loss = counted_loss(LOG_LOSS, fold, chains, truth)
        return loss.expected > max(CLEARLY_WORSE * LOG_LOSS.measure(fold, truth), CLEAR * loss.error)
