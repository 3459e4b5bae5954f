"""Detect labels that cover only one side of the old model's decisions, and so are not a random sample.

A lender, for example, learns the outcome only of approved loans. The flips away from "approve" then have labels, and
those towards it have none. Either half alone can mislead about the whole.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln
from scipy.stats import binom, hypergeom

from churn_core.evidence.comparison import Comparison
from churn_core.findings import Finding, finding
from churn_core.runtime.names import UNKNOWN, class_codes

LEVEL = 0.001
FAR_FEWER = 0.5  # a side lacks labels if its labelled share is at most this times that of the other rows
NEGLIGIBLE_SIDE = 0.05  # a side with less than this share of the diffs is ignored
NEAREST, STEEPEST, MOST_BEYOND, AROUND = 40, 2.0, 2, 400  # limits for judging the probabilities near a cut-off


def one_sided(comparison: Comparison, every_row: bool = False, suspects: Sequence[str] = ()) -> Finding | None:
    """Return a finding that explains why the labels are one-sided, or None if they are not.

    If the diffs alone settle the metric, only they are checked, unless `every_row` is set. `suspects` are classes
    already known to lack labels, for which fewer diffs are enough evidence.
    """
    neglected = class_codes([*suspects, *neglected_classes(comparison)], comparison.classes)
    diffs, old = comparison.old != comparison.new, comparison.old
    found = [("from", old, neglected)]
    found += [
        (way, predicted, _underlabelled_classes(comparison, predicted, diffs))
        for way, predicted in (("from", old), ("to", comparison.new))
    ]
    for way, predicted, codes in found:
        side = diffs & np.isin(predicted, codes)
        if comparison.count[side].sum() >= NEGLIGIBLE_SIDE * comparison.diffs and lacks(comparison, side, diffs):
            return _few_labels(comparison, predicted, side, diffs).with_figures(diffs=way)
    if every_row or not comparison.metric.settled_by_diffs:
        every = np.ones(len(old), bool)
        if (side := np.isin(old, _underlabelled_classes(comparison, old, every))).any():
            return _few_labels(comparison, old, side, every)
    return None


def neglected_classes(comparison: Comparison) -> list[str]:
    """Return the predicted classes that seldom get a label, judging by the rows on which the models agree."""
    return [
        comparison.classes[code]
        for code in _underlabelled_classes(comparison, comparison.old, comparison.old == comparison.new)
    ]


def lacks(comparison: Comparison, side: np.ndarray, among: np.ndarray) -> bool:
    """Return whether the entries in `side` are labelled far less often than the rest of `among`, or not at all."""
    (labels, rows), (other_labels, others) = (_counts(comparison, part) for part in (side, among & ~side))
    return rows > 0 and labels / rows <= FAR_FEWER * other_labels / max(1, others)


def stops_at_cutoff(comparison: Comparison, threshold: float) -> Finding | None:
    """Return a finding if the old model's probabilities run up to its cut-off and stop there.

    That suggests that the rows on the other side of the cut-off were left out.
    """
    if (positive := comparison.positive) is None:
        return None
    margins = _margins(comparison, threshold)
    for absent, distances in ((positive, -margins), (1 - positive, margins)):
        if len(near := np.sort(distances[distances > 0])) < 3 * NEAREST:
            continue
        reach = near[NEAREST - 1]
        level = (near <= 2 * reach).sum() <= (1 + STEEPEST) * NEAREST and near[0] <= reach / 8
        beyond = ((distances <= 0) & (distances >= -reach)).sum()
        if level and beyond <= MOST_BEYOND and (distances < -reach).sum() <= 0.05 * len(near):
            return finding("probabilities-stop-at-cutoff", label=comparison.classes[absent])
    return None


def thins_at_cutoff(comparison: Comparison, threshold: float, scarce: int) -> bool:
    """Return whether the old model's probabilities thin out abruptly at its cut-off, on the side of class `scarce`.

    Subsampling one side makes such a step, and drift does not. Weighted rows return False, because the weights may be
    there to correct for the subsampling.
    """
    if comparison.weight is not None:
        return False
    margins = _margins(comparison, threshold)
    distances = -margins if scarce == comparison.positive else margins
    dense = np.sort(distances[distances > 0])
    if len(dense) < 4 * NEAREST:
        return False
    band = dense[min(AROUND, len(dense) // 3)] / 2
    beyond, near, further = np.histogram(distances, band * np.array([-1, 1e-12, 1, 2]))[0]
    odds = FAR_FEWER * near / max(near, further)  # a slope down to the cut-off would go on beyond it
    return bool(binom.cdf(beyond, near + beyond, odds / (1 + odds)) <= LEVEL)


def _margins(comparison: Comparison, threshold: float) -> np.ndarray:
    """Return the old model's distinct positive-class probabilities minus its cut-off, or an empty array if unknown."""
    if comparison.old_probabilities is None or comparison.positive is None:
        return np.empty(0)
    return np.asarray(np.unique(comparison.old_probabilities[:, comparison.positive].round(12)) - threshold)


def _underlabelled_classes(comparison: Comparison, predicted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return the classes in `predicted` whose entries are labelled far less often than the rest, beyond chance.

    This is Fisher's exact test, with the level split among all the ways to divide the classes in two.
    """
    labelled = among & (comparison.label != UNKNOWN)
    labels, rows = (np.bincount(predicted[e], comparison.count[e], len(comparison.classes)) for e in (labelled, among))
    if not 0 < labels.sum() < rows.sum() or len(present := np.flatnonzero(rows)) < 2:
        return np.empty(0, int)
    order = present[np.argsort(labels[present] / rows[present], kind="stable")]
    few, among_few, sizes = labels[order].cumsum()[:-1], rows[order].cumsum()[:-1], np.arange(1, len(order))
    far = few / among_few <= FAR_FEWER * (labels.sum() - few) / (rows.sum() - among_few)
    ways = gammaln(len(order) + 1) - gammaln(sizes + 1) - gammaln(len(order) - sizes + 1) + np.log(len(sizes))
    chance = np.where(far, ways, np.inf)
    with np.errstate(divide="ignore"):
        chance[far] += np.log(hypergeom.cdf(few[far], rows.sum(), among_few[far], labels.sum()))
    return order[: sizes[chance <= np.log(LEVEL)].max(initial=0)]


def _counts(comparison: Comparison, entries: np.ndarray) -> tuple[int, int]:
    return int(comparison.count[entries & (comparison.label != UNKNOWN)].sum()), int(comparison.count[entries].sum())


def _few_labels(comparison: Comparison, predicted: np.ndarray, side: np.ndarray, among: np.ndarray) -> Finding:
    (labelled, rows), (others_labelled, others) = (_counts(comparison, part) for part in (side, among & ~side))
    return finding(
        "few-labels-on-one-side",
        classes=[comparison.classes[code] for code in np.unique(predicted[side])],
        labelled=labelled,
        rows=rows,
        others_labelled=others_labelled,
        others=others,
    )
