"""A retrain's chains, which rebuild the candidate from perturbed rows to show how much its results vary by chance."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import ACCURACY, Metric, Predictions, TrueLabels
from churn_core.evidence.stability import Stability
from churn_core.learners.nesting import has_probabilities
from churn_core.method.build import Candidate
from churn_core.method.chain import ChainStart, Trace
from churn_core.method.model_scores import ModelScores
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.runtime.names import UNKNOWN, class_codes
from churn_core.tables.dataset import Dataset

MOST_FITS = 80  # out of a retrain's budget of 120 fits; a classifier fitted to targets counts as one fit per class


@dataclass(frozen=True, eq=False)
class Spread:
    traces: list[Trace]
    stability: Stability


def affordable(recipe: Recipe, candidate: Candidate) -> range:
    """Return the chains to run, limiting one-step chains to about MOST_FITS if each step costs a fit per class.

    Longer chains were requested explicitly, so they are never limited.
    """
    duplicates_rows = candidate.operator.retargets and has_probabilities(recipe.learner) and recipe.length.most == 1
    return recipe.chains[: max(2, MOST_FITS // len(candidate.data.classes))] if duplicates_rows else recipe.chains


def spread(candidate: Candidate, recipe: Recipe, watch: Dataset, steps: Steps) -> Spread:
    """Apply the candidate's operator to each chain's fit, and evaluate the results on the `watch` rows.

    The chains run now, unless the candidate has aimed at them.
    """
    champion, model, operator = candidate.champion, candidate.model, candidate.operator
    assert champion and candidate.anchor and candidate.plain
    data, recipe = candidate.data.watched_on(watch), replace(recipe, chains=affordable(recipe, candidate))
    before, now = (ModelScores.of(each, watch.view(each.takes_raw), data.classes) for each in (champion, model))
    rule = candidate.fit_rule if operator.retargets else candidate.plain.rule
    if mean := candidate.chain_mean:
        followed = (operator.follow(before, ModelScores(raw, rule.probabilities(raw))) for raw in mean.watched)
        traces, finals = tuple(mean.traces), tuple(each.decided(model.cutoff, data.classes) for each in followed)
    else:
        start = ChainStart(operator, candidate.anchor.raw, before, rule, model.cutoff)
        results = steps.run_chains(data, recipe, steps.perturb(data, recipe), start, False)
        traces, finals = zip(*((result.trace, result.predictions) for result in results), strict=True)
    policy, labels = recipe.policy or Policy(), class_codes(watch.labels, data.classes)
    old = Predictions(class_codes(champion.predict(watch.view(champion.takes_raw)), data.classes), before.probabilities)
    known = np.flatnonzero(labels != UNKNOWN)
    truth = TrueLabels.of(
        labels[known],
        len(data.classes),
        None if watch.weights is None else watch.weights[known],
        positive=None if policy.positive is None else class_codes([policy.positive], data.classes)[0],
        threshold=policy.break_even(model.cutoff),
    )
    predictions = [now.decided(model.cutoff, data.classes), *finals]
    figures = pd.DataFrame([_churn_and_gain(old, each, policy.judge, known, truth) for each in predictions])
    return Spread(list(traces), Stability(figures.iloc[0], figures.iloc[1:], policy.judge, candidate.aims_at_chains))


def _churn_and_gain(
    old: Predictions, new: Predictions, metric: Metric, known: np.ndarray, truth: TrueLabels
) -> dict[str, float]:
    votes = ACCURACY.gains(old.codes[known], new.codes[known], truth.label)
    wins, losses = (votes > 0).sum(), (votes < 0).sum()
    before, now = (metric.measure(each.on(known), truth) for each in (old, new))
    churn = float(np.mean(new.codes != old.codes)) if len(old.codes) else np.nan
    return {"churn": churn, "wlr": wins / losses if losses else np.nan, "gain": metric.sign * (now - before)}
