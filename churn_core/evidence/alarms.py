"""Per-class problems that an overall metric hides.

Alarms become the verdict's warnings. A collapse of recall blocks promotion.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from math import isnan
from typing import Any

import numpy as np

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.significance import LEVEL, WinLoss, share_interval
from churn_core.findings import Finding, finding

# A fall in recall is large if it reaches this many points or this share of the old recall, and this many rows.
RECALL_POINTS, RECALL_SHARE, RECALL_ROWS = 0.10, 0.25, 3
# A change in how often a class is predicted is large if it reaches this factor and is significant at this level.
RATE_FACTOR, RATE_LEVEL = 1.25, 0.01
MOST_SHOWN = 3
IN_SAMPLE = finding("flag-rate-in-sample")
COLLAPSE = 0.25  # the share of its old recall that a class must lose to count as collapsed


def all_alarms(comparison: Comparison, shipped: Comparison | None = None) -> list[Finding]:
    """Return every per-class warning, measured against the old model as it is served.

    A change of policy therefore counts as part of the change. Alarms that need no labels are computed on `shipped`, if
    the pair of models that ships is not the pair that was tested.
    """
    shipped = shipped or comparison
    flips = shipped.served or shipped
    rates = [*_largest_findings(_rate_changes(flips)), *missed_rate(shipped)]
    return [
        *filter(None, [shipped.policy_change or comparison.policy_change]),
        *_new_grades(shipped),
        *one_class_alarm([flips.classes[code] for code in set(flips.new)], flips.rows),
        *_largest_findings(_recall_falls(comparison.served or comparison)),
        *rates,
        *[IN_SAMPLE] * bool(rates and shipped.in_sample),
    ]


def recall_collapse(
    comparison: Comparison, exempt: Collection[str] = (), unchanged: Mapping[str, float] | None = None
) -> Finding | None:
    """Return a finding if a class loses at least a quarter of its recall, beyond chance.

    With two classes, the loss is excused if the other class gains as much. When risk really rises, a cut-off must also
    flag more rows of the negative class, so that class is excused if cost falls significantly.

    If `comparison` is only a sample of the diffs, `unchanged` gives for each class the number of rows on which both
    models predict it, scaled to the sample. Those rows count as correct, which gives the smallest possible fall.
    """
    classes, label = comparison.classes, comparison.label
    old, new = comparison.old == label, comparison.new == label

    def rows(where: np.ndarray) -> np.ndarray:
        return np.bincount(label[where], comparison.count[where], len(classes))

    more = np.array([(unchanged or {}).get(name, 0) for name in classes])
    lost, gained, size = rows(old & ~new), rows(new & ~old), rows(label >= 0) + more
    before, fall = (each / np.maximum(size, 1) for each in (rows(old) + more, lost - gained))
    present = np.count_nonzero(size)
    for code in np.argsort(-fall, kind="stable"):
        traded = present == 2 and fall.sum() <= 0
        large = fall[code] > 0 and fall[code] >= COLLAPSE * before[code] and not traded and classes[code] not in exempt
        if large and comparison.standard.threshold and code != comparison.positive:
            large = comparison.judged_by("cost").test().p_better > LEVEL
        if large and WinLoss(int(gained[code]), int(lost[code])).p_worse <= LEVEL / present:
            recalls = {"before": before[code], "after": before[code] - fall[code], "estimated": unchanged is not None}
            return finding(
                "recall-collapse", label=classes[code], lost=int(lost[code]), gained=int(gained[code]), **recalls
            )
    return None


def missed_rate(comparison: Comparison) -> list[Finding]:
    """Return a warning if the new model's flag rate is far from the requested rate, beyond chance."""
    if not (asked := comparison.standard.flag_rate) or not comparison.rows:
        return []
    flagged = int(comparison.count[comparison.new == comparison.positive].sum())
    low, high = share_interval(flagged, comparison.rows)
    rate = flagged / comparison.rows
    if low <= asked <= high or max(rate, asked) < RATE_FACTOR * min(rate, asked):
        return []
    return [finding("flag-rate-missed", rate=rate, asked=asked)]


def one_class_alarm(predicted: Sequence[Any], rows: int) -> list[Finding]:
    """Return a warning if `predicted`, the distinct classes that a model predicted, holds only one class."""
    alone = len(predicted) == 1 and rows > 1
    return [finding("predicts-one-class", label=predicted[0], rows=rows)] if alone else []


def _new_grades(comparison: Comparison) -> list[Finding]:
    before, now = comparison.standard.served_grades, comparison.standard.grades
    if before in ((), now):
        return []
    return [
        finding("grades-change", before=before, after=now, total=comparison.grade_figures().get("total_grade_churn"))
    ]


def _largest_findings(found: Iterator[tuple[float, Finding]]) -> list[Finding]:
    """Return the MOST_SHOWN largest findings, followed by one that counts the rest."""
    largest = [each for _, each in sorted(found, key=lambda pair: pair[0], reverse=True)]
    more = len(largest) - MOST_SHOWN
    return largest[:MOST_SHOWN] + ([finding("more-classes", count=more)] if more > 0 else [])


def _recall_falls(comparison: Comparison) -> Iterator[tuple[float, Finding]]:
    for each in (each for each in comparison.by_class() if not isnan(each["recall"])):
        rows, before, now = each["rows"], each["anchor_recall"], each["recall"]
        lost = round((before - now) * rows)
        if lost >= max(RECALL_ROWS, round(min(RECALL_POINTS, RECALL_SHARE * before) * rows, 6)):
            on = {"rows": rows, "partly_labelled": comparison.labelled < comparison.rows}
            yield lost / rows, finding("recall-falls", label=each["class"], before=before, after=now, **on)


def _rate_changes(comparison: Comparison) -> Iterator[tuple[float, Finding]]:
    matrix, classes = comparison.matrix(), comparison.by_class()
    counts = list(zip(matrix.sum(axis=1), matrix.sum(axis=0), classes, strict=True))
    if len(counts) == 2:  # one class's change is the other's
        rarer = min(counts, key=lambda count: count[0] + count[1])
        flagged = comparison.positive if comparison.standard.threshold else None
        counts = [rarer if flagged is None else counts[flagged]]
    for before, now, each in counts:
        flips = WinLoss(each["flips_in"], each["flips_out"])
        if max(before, now) >= RATE_FACTOR * min(before, now) and min(flips.p_value, flips.p_worse) <= RATE_LEVEL:
            rates = {"before": before / comparison.rows, "after": now / comparison.rows}
            yield abs(now - before), finding("flag-rate-changes", label=each["class"], **rates)
