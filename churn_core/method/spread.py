"""A retrain's chains: the candidate made again from perturbed rows, to show how much of it is chance."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import ACCURACY, Metric, Predictions, Truth
from churn_core.evidence.stability import Stability
from churn_core.learners.nesting import has_probabilities
from churn_core.method.build import Candidate
from churn_core.method.chain import Start, Trace
from churn_core.method.model_scores import ModelScores
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.runtime.names import UNKNOWN, class_codes
from churn_core.tables.dataset import Dataset

MOST_FITS = 80  # of a retrain's 120; a classifier that is fitted to targets costs one for each class


@dataclass(frozen=True, eq=False)
class Spread:
    traces: list[Trace]
    stability: Stability


def affordable(recipe: Recipe, candidate: Candidate) -> range:
    """Chains of one step stay within the budget. Longer ones were asked for."""
    copies = candidate.operator.retargets and has_probabilities(recipe.learner) and recipe.length.most == 1
    return recipe.chains[: max(2, MOST_FITS // len(candidate.data.classes))] if copies else recipe.chains


def spread(candidate: Candidate, recipe: Recipe, watch: Dataset, steps: Steps) -> Spread:
    """Each chain starts from the champion, with the candidate's operator, and is measured on the `watch` rows."""
    champion, model, operator = candidate.champion, candidate.model, candidate.operator
    assert champion and candidate.anchor and candidate.plain
    data, recipe = candidate.data.watched_on(watch), replace(recipe, chains=affordable(recipe, candidate))
    before, now = (ModelScores.of(each, watch.view(each.takes_raw), data.classes) for each in (champion, model))
    rule = model.rule if operator.retargets else candidate.plain.rule
    start = Start(operator, candidate.anchor.raw, before, rule, model.cutoff)
    results = steps.run_chains(data, recipe, steps.perturb(data, recipe), start, False)
    traces, finals = zip(*((result.trace, result.said) for result in results), strict=True)

    policy, labels = recipe.policy or Policy(), class_codes(watch.labels, data.classes)
    old = Predictions(class_codes(champion.predict(watch.view(champion.takes_raw)), data.classes), before.probabilities)
    known = np.flatnonzero(labels != UNKNOWN)
    truth = Truth.of(
        labels[known],
        len(data.classes),
        None if watch.weights is None else watch.weights[known],
        positive=None if policy.positive is None else class_codes([policy.positive], data.classes)[0],
        threshold=policy.break_even(model.cutoff),
    )
    saids = [now.decided(model.cutoff, data.classes), *finals]
    figures = pd.DataFrame([_against(old, each, policy.judge, known, truth) for each in saids])
    return Spread(list(traces), Stability(figures.iloc[0], figures.iloc[1:], policy.judge))


def _against(old: Predictions, new: Predictions, metric: Metric, known: np.ndarray, truth: Truth) -> dict[str, float]:
    votes = ACCURACY.gains(old.codes[known], new.codes[known], truth.label)
    wins, losses = (votes > 0).sum(), (votes < 0).sum()
    before, now = (metric.measure(each.on(known), truth) for each in (old, new))
    churn = float(np.mean(new.codes != old.codes)) if len(old.codes) else np.nan
    return {"churn": churn, "wlr": wins / losses if losses else np.nan, "gain": metric.sign * (now - before)}
