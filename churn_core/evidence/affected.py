"""Who is affected by a change of model: the swap set, each segment's approval rate, and the moves between grades.

With two classes, a row counts as declined if it is flagged, and as approved if it is not. A row is bad if its label is
the flagged class.
"""

from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.comparison import SEGMENT, Comparison
from churn_core.evidence.grades import grade_rates
from churn_core.evidence.metrics import ratio
from churn_core.evidence.segments import MIN_SEGMENT_ROWS
from churn_core.runtime.names import UNKNOWN
from churn_core.tables.compat import TEXT

MOST_SEGMENTS = 200  # of one column. The largest are kept.


def who_is_affected(shipped: Comparison, tested: Comparison, segments: pd.DataFrame) -> dict[str, Any]:
    """Return the tables of a result's `impact` that need only predictions. There are none for many classes.

    `shipped` is the pair of models that users see, and `tested` the pair that labels can judge. They differ after a
    refit. `segments` has a column of segment names for each --segment, with a row for each entry of `shipped`.
    """
    if shipped.positive is None or not shipped.rows:
        return {}
    served = shipped.served or shipped
    tables: dict[str, Any] = {"swap_set": swap_set(served, with_labels=not shipped.in_sample)}
    if shipped.in_sample:
        tables["tested_swap_set"] = swap_set(tested.served or tested)
    if len(segments.columns):
        tables["segments"] = [approval_rates(served, name.removeprefix(SEGMENT), segments[name]) for name in segments]
    if grades := grade_tables(shipped, tested):
        tables["grades"] = grades
    return tables


def swap_set(comparison: Comparison, with_labels: bool = True) -> dict[str, dict[str, Any]]:
    """Return the rows, weight and observed bad rate of those whose decision changes, and of those who keep theirs."""
    was, now = comparison.old == comparison.positive, comparison.new == comparison.positive
    labelled, bad = (comparison.label != UNKNOWN) & with_labels, comparison.label == comparison.positive
    count, weight = comparison.count, comparison.weight
    mass = count if weight is None else count * weight

    def figures(group: np.ndarray) -> dict[str, Any]:
        known = group & labelled
        counts = {"rows": int(count[group].sum()), "labelled_rows": int(count[known].sum())}
        found = counts | {"bad_rate": ratio(count[known & bad].sum(), counts["labelled_rows"])}
        if weight is None:
            return found
        weighted = ratio(mass[known & bad].sum(), mass[known].sum())
        return found | {"weight": float(mass[group].sum()), "weighted_bad_rate": weighted}

    groups = {"newly_approved": was & ~now, "newly_declined": ~was & now}
    groups |= {"still_approved": ~was & ~now, "still_declined": was & now}
    return {name: figures(group) for name, group in groups.items()}


def approval_rates(comparison: Comparison, column: str, names: pd.Series) -> dict[str, Any]:
    """Return each segment's approval rate under both models, and its ratio to the best-treated segment's.

    A segment of very few rows can have any rate by chance, so it never counts as the best treated.
    """
    approved = {"old": comparison.old != comparison.positive, "new": comparison.new != comparison.positive}
    groups = pd.DataFrame(approved).groupby(names.astype(TEXT).to_numpy(object))
    rates, rows = groups.mean(), groups.size()
    best = rates[rows >= MIN_SEGMENT_ROWS].max()
    ratios = rates / best.where(best > 0)
    table = pd.DataFrame(
        {
            "rows": rows,
            "anchor_approval_rate": rates["old"],
            "approval_rate": rates["new"],
            "anchor_ratio": ratios["old"],
            "ratio": ratios["new"],
        }
    )
    largest = table.sort_values("rows", ascending=False, kind="stable")[:MOST_SEGMENTS]
    return {"column": column, "count": len(table), "values": largest.reset_index(names="value").to_dict("records")}


def grade_tables(shipped: Comparison, tested: Comparison) -> dict[str, Any] | None:
    """Return the migration matrices of what ships and of a plain retrain, and the tested models' rates by grade."""
    if not (edges := shipped.standard.grades) or tested.new_probabilities is None:
        return None
    outcomes = np.where(tested.label == UNKNOWN, np.nan, tested.label == tested.positive)
    tables: dict[str, Any] = {"edges": list(edges), "weighted": tested.weight is not None}
    for name, own in (("rates", tested.new_probabilities), ("anchor_rates", tested.old_probabilities)):
        if own is not None:
            tables[name] = grade_rates(own[:, tested.positive], outcomes, tested.weight, edges)
    for name, migration in (("migration", shipped.migration), ("plain_migration", shipped.plain_migration)):
        if migration:
            tables[name] = migration.matrix.tolist()
    return tables
