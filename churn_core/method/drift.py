"""Measure what the newest rows teach a model, beyond what any other rows would.

An anchor removes the noise of a retrain, and delays the rest of its change. A linear model has little noise, so under
drift an anchor saves it few flips, and costs it more in the next period than the rows at hand can show.
"""

import numpy as np

from churn_core.evidence.metrics import LOG_LOSS, TrueLabels
from churn_core.method.calibration import CalibrationFitter
from churn_core.method.folds import Fit
from churn_core.method.metric_loss import MetricLoss, counted_loss
from churn_core.method.operators import PLAIN
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.runtime.model import Model
from churn_core.tables.dataset import Dataset

NEWEST_SHARE, FEWEST_ROWS = 0.15, 100
# In standard errors. They leave out the fits' own variance, so by chance the gain is 1.4 of them on either side.
CLEAR = 4.0


def drifts(plain: Model, fitter: CalibrationFitter, dataset: Dataset, recipe: Recipe, steps: Steps) -> bool:
    """Say whether learning the newest rows is clearly worth more of their log loss than the owner accepts to lose.

    Any rows are scored better by a fit that has seen them, so the same gain on as many random rows is subtracted.
    """
    data = fitter.data
    rows = data.canonical_order[~np.isin(data.canonical_order, data.class_members)]
    if data.times is None or (count := int(NEWEST_SHARE * len(rows))) < FEWEST_ROWS:
        return False
    rows = rows[data.oldest_first(rows)]
    held = {"newest": rows[-count:], "random": np.random.default_rng(recipe.seed).permutation(rows[:-count])[:count]}
    fits = [Fit(f"without-{name}-rows", data, PLAIN, None, each, recipe.seed) for name, each in held.items()]

    def gain(rows: np.ndarray, unseen: np.ndarray) -> tuple[MetricLoss, float]:
        """Return how much the plain fit gains on these rows from having seen them, and its log loss there."""
        seen = plain.raw_scores(dataset.rows(rows).view(plain.takes_raw))
        ours, theirs = (fitter.of_plain(raw).decided(None, data.classes) for raw in (seen, unseen))
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if fitter.policy.class_weights is not None:  # the learner's probabilities are on their scale
            weights = weights * np.take(fitter.policy.class_weights, data.y[rows])
        truth = TrueLabels.of(data.y[rows], len(data.classes), weights)
        return counted_loss(LOG_LOSS, ours, theirs, truth), LOG_LOSS.measure(ours, truth)

    (newest, log_loss), (random, _) = map(gain, held.values(), steps.validate(fits, recipe.workers))
    error = np.hypot(newest.error, random.error)
    return newest.expected - random.expected > max(recipe.max_loss * log_loss, CLEAR * error)
