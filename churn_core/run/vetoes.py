"""Harm that the deciding metric does not show. Each check stops a candidate that would otherwise pass."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from churn_core.evidence.alarms import recall_collapse
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.guardrails import recall_floors
from churn_core.evidence.significance import LEVEL
from churn_core.findings import Finding, finding
from churn_core.method.build import Candidate
from churn_core.run.model_comparison import against
from churn_core.run.plan import Plan
from churn_core.runtime.names import UNKNOWN

# A gain is held back if anchoring costs more than HELD_BACK of the plain retrain's log loss, and CLEAR standard errors.
HELD_BACK, CLEAR = 0.02, 1.5
# If a candidate's probabilities move by less than this fraction of its refit's, its test says nothing of the refit.
UNMOVED = 0.1


def vetoes(plan: Plan, candidate: Candidate, comparison: Comparison) -> Iterator[Finding]:
    """Yield the reasons to stop a candidate despite its metric. The comparison must be on labelled rows."""
    same_cutoff = comparison.served or not comparison.policy_change
    if same_cutoff and (collapse := recall_collapse(comparison, recall_floors(plan.settings, plan.inputs.classes))):
        yield collapse
    guards_cost = same_cutoff and comparison.standard.threshold and comparison.standard.metric != "cost"
    if guards_cost and (test := comparison.judged_by("cost").test()).p_worse <= LEVEL:
        yield finding("costlier", p=test.p_worse, **test.figures)
    if plan.inputs.new_features and plan.anchor and plan.recipe.operator.tunes and plan.settings.max_churn is None:
        yield from _held_back_gain(plan, candidate, comparison)


def _held_back_gain(plan: Plan, candidate: Candidate, comparison: Comparison) -> Iterator[Finding]:
    assert candidate.plain
    both = against(plan.inputs, candidate.plain, candidate.model, plan.settings).judged_by("log-loss")
    if weights := plan.inputs.resolved_policy.policy.class_weights:  # the scale that the learner's probabilities are on
        by_class = candidate.plain.matched(np.array([weights]), both.classes, 1.0)[0]
        both = replace(both, weight=by_class[both.label] * (1 if both.weight is None else both.weight))
    plain, anchored, truth = both.judged
    best, own = (both.metric.measure(scores, truth) for scores in (plain, anchored))
    if own - best > max(HELD_BACK * best, CLEAR * both.metric.changes(anchored, plain, truth).error):
        yield finding(
            "held-back-gain",
            columns=plan.inputs.new_features,
            weighted=both.weight is not None,
            log_loss=own,
            churn=comparison.churn,
            plain_log_loss=best,
            plain_churn=comparison.control["plain_churn"],
        )


def untested_refit(tested: Comparison, shipped: Comparison) -> Iterator[Finding]:
    """Yield a finding if the refit changes predictions, but the candidate that was tested equals the champion.

    Such a candidate passes trivially, so the test says nothing about its refit.
    """
    moved = tested.shifts and shipped.shifts and tested.shifts.sizes.mean() > UNMOVED * shipped.shifts.sizes.mean()
    if tested.diffs or (moved and tested.metric.needs_probabilities) or not shipped.diffs:
        return
    yield finding("untested-refit", rows=tested.rows, refit_diffs=shipped.diffs)


def one_class(comparison: Comparison) -> Iterator[Finding]:
    """Yield a finding if all the labels are of one class.

    A model that leans towards that class would win, whatever it does to the others.
    """
    if len(labels := np.unique(comparison.label[comparison.label != UNKNOWN])) == 1:
        yield finding("one-class", label=comparison.classes[labels[0]], labelled=comparison.labelled)
