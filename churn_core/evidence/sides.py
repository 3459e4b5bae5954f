"""Tell labels that cover only one side of the old model's decisions, as a lender's do, from a random sample.

The flips away from "approve" then have labels, and those towards it have none. Each half can mislead about the whole.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln
from scipy.stats import binom, hypergeom

from churn_core.evidence.comparison import Comparison
from churn_core.findings import Finding, finding
from churn_core.runtime.names import UNKNOWN, class_codes

LEVEL = 0.001
FAR_FEWER = 0.5  # labels, against the others' share of them
NEGLIGIBLE_SIDE = 0.05  # of the diffs
NEAREST, STEEPEST, MOST_BEYOND, AROUND = 40, 2.0, 2, 400  # of the probabilities next to a cut-off


def one_sided(comparison: Comparison, every_row: bool = False, suspects: Sequence[str] = ()) -> Finding | None:
    """Why the labels are one-sided, if they are.

    Where the diffs settle the metric, only they count, unless `every_row` is needed for something else.
    `suspects` are classes that are known to lack labels, so that it takes fewer diffs to tell.
    """
    neglected = class_codes([*suspects, *neglected_classes(comparison)], comparison.classes)
    diffs, old = comparison.old != comparison.new, comparison.old
    found = [("from", old, neglected)]
    found += [(way, said, _short(comparison, said, diffs)) for way, said in (("from", old), ("to", comparison.new))]
    for way, said, codes in found:
        side = diffs & np.isin(said, codes)
        if comparison.count[side].sum() >= NEGLIGIBLE_SIDE * comparison.diffs and lacks(comparison, side, diffs):
            return _few_labels(comparison, said, side, diffs).with_figures(diffs=way)
    if every_row or not comparison.metric.settled_by_diffs:
        every = np.ones(len(old), bool)
        if (side := np.isin(old, _short(comparison, old, every))).any():
            return _few_labels(comparison, old, side, every)
    return None


def neglected_classes(comparison: Comparison) -> list[str]:
    """The predictions that seldom get a label, going by the rows on which the models agree."""
    return [comparison.classes[code] for code in _short(comparison, comparison.old, comparison.old == comparison.new)]


def lacks(comparison: Comparison, side: np.ndarray, among: np.ndarray) -> bool:
    """Whether the entries on a side have far fewer labels than the others, or none at all."""
    (labels, rows), (other_labels, others) = (_counts(comparison, part) for part in (side, among & ~side))
    return rows > 0 and labels / rows <= FAR_FEWER * other_labels / max(1, others)


def cut_short(comparison: Comparison, threshold: float) -> Finding | None:
    """Why rows seem to be absent: the old model's probabilities run up to its cut-off, and stop there."""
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


def steps_down(comparison: Comparison, threshold: float, scarce: int) -> bool:
    """Whether the old model's probabilities grow sparse at its very cut-off, on the side of a class.

    Keeping a sample of one side makes such a step, and drift makes none. Weights may be there to make up for it.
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
    """The old model's distinct probabilities of the flagged class, less its cut-off. Empty if it has none."""
    if comparison.old_probabilities is None or comparison.positive is None:
        return np.empty(0)
    return np.asarray(np.unique(comparison.old_probabilities[:, comparison.positive].round(12)) - threshold)


def _short(comparison: Comparison, said: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The classes in `said` whose entries have far fewer labels than the rest, beyond chance.

    It is Fisher's exact test, with the level shared among all the ways to part the classes in two.
    """
    labelled = among & (comparison.label != UNKNOWN)
    labels, rows = (np.bincount(said[e], comparison.count[e], len(comparison.classes)) for e in (labelled, among))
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


def _few_labels(comparison: Comparison, said: np.ndarray, side: np.ndarray, among: np.ndarray) -> Finding:
    (labelled, rows), (others_labelled, others) = (_counts(comparison, part) for part in (side, among & ~side))
    return finding(
        "few-labels-on-one-side",
        classes=[comparison.classes[code] for code in np.unique(said[side])],
        labelled=labelled,
        rows=rows,
        others_labelled=others_labelled,
        others=others,
    )
