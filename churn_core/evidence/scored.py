"""Compare rows that have probabilities, weights or groups, which a tally of classes cannot hold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.config import PolicyOptions
from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import ROLES, Comparison, DecisionCriteria, shared_classes
from churn_core.evidence.gate import FEWEST_LABELS
from churn_core.evidence.metrics import METRICS, metric_for
from churn_core.evidence.spellings import class_names, respelled, tallied
from churn_core.findings import Finding, note
from churn_core.runtime.names import UNKNOWN, class_codes, label_key
from churn_core.tables.compat import TEXT
from churn_core.tables.labels import choose_positive
from churn_core.tables.roles import LabelOptions
from churn_core.tables.thresholds import threshold_for
from churn_core.tables.weights import checked_weights

MODELS = ("old", "new")
_OPPOSITES = {"0": "1", "1": "0", "yes": "no", "no": "yes"}


def standard_for(
    classes: tuple[str, ...], counts: np.ndarray, policy: PolicyOptions, usual: DecisionCriteria, notes: list[Finding]
) -> DecisionCriteria:
    """Return the metric, positive class and cut-off that `policy` sets, with defaults from `usual`.

    `counts` are the rows per class. They identify the rarer class, in case the positive class must be guessed.
    """
    has_cutoff = policy.threshold is not None or policy.flag_rate is not None
    metric = metric_for(policy.metric, has_cutoff) if has_cutoff or policy.metric else usual.metric
    if len(classes) == 2:
        grades = usual.grades if policy.grades is None else tuple(policy.grades)
        edge = policy.threshold or policy.flag_rate or min(grades, default=None)
        positive, guessed = choose_positive(classes, counts, policy.positive or usual.positive, edge)
        notes += guessed
        return DecisionCriteria(
            metric=metric,
            positive=positive,
            threshold=policy.threshold or usual.threshold,
            flag_rate=policy.flag_rate,
            grades=grades,
            served_grades=usual.served_grades if policy.grades is None else (),
        )
    if has_cutoff or policy.positive or policy.grades or metric == "cost":
        raise InputError(
            f"A cut-off, grades, a positive class and cost need two classes, and the inputs have {listed(classes)}.",
            "Merge them into two with --label-map, or leave those settings out.",
        )
    return DecisionCriteria(metric=metric)


def compare_rows(
    rows: pd.DataFrame, options: LabelOptions, policy: PolicyOptions, usual: DecisionCriteria, notes: list[Finding]
) -> Comparison:
    """Build a comparison with one entry per row, from a table with the columns that `Source` gives."""
    probability_columns = {model: {name[4:]: name for name in rows if name.startswith(f"{model}:")} for model in MODELS}
    given = [model for model in MODELS if model in rows]
    rows = rows.assign(**{role: pd.Series(None, dtype=TEXT) for role in ROLES if role not in rows})
    rows = respelled(rows, class_names(tallied(rows), options, notes))
    found = shared_classes(*(rows[role] for role in ROLES), exact=options.exact_labels)
    for model, columns in probability_columns.items():  # a name like probability_of_default may name no class
        if len(columns) == 1 and len(found) > 1 and class_codes(list(columns), found)[0] == UNKNOWN:
            probability_columns[model] = {"": next(iter(columns.values()))}
    named = [name for model in MODELS for name in probability_columns[model] if name]
    classes = shared_classes(*(rows[role] for role in ROLES), named, exact=options.exact_labels)
    if singles := [
        name for model in MODELS for name in probability_columns[model] if len(probability_columns[model]) == 1
    ]:
        classes = _two_classes(classes, policy.positive)
        usual = usual.model_copy(update={"positive": singles[0] or None})
    known = (class_codes(rows[role], classes) for role in ("label", "old", "new"))
    counts = next((np.bincount(c[c >= 0], minlength=len(classes)) for c in known if (c >= 0).any()), np.zeros(2))
    standard = standard_for(classes, counts, policy, usual, notes)

    probabilities = {
        model: _probability_matrix(rows, model, probability_columns[model], classes, standard) for model in MODELS
    }
    cutoffs: dict[str, float | None] = dict.fromkeys(MODELS)
    for model, own in probabilities.items():
        if own is None or (model in given and policy.threshold is None and policy.flag_rate is None):
            continue
        codes = own.argmax(axis=1)
        if standard.positive is not None:
            flagged = classes.index(standard.positive)
            threshold = threshold_for(own[:, flagged], policy.flag_rate) if policy.flag_rate else policy.threshold
            cutoffs[model] = cutoff = threshold or 0.5
            codes = np.where(own[:, flagged] >= cutoff, flagged, 1 - flagged)
            standard = standard.model_copy(update={"threshold": threshold})
        rows[model] = pd.array(classes, dtype=TEXT).take(codes)
    if singles and not given and standard.threshold is None:
        notes.append(note("default-cutoff"))
    if policy.flag_rate and any(own is None for own in probabilities.values()):
        raise InputError("--flag-rate needs both models' probabilities.", "Name their column with --column.")

    weight = None
    if "weight" in rows:
        weights, labelled = rows["weight"].astype(float), rows["label"].notna()
        if labelled.any() or (weights > 0).any():  # an unlabelled row's weight counts only in the swap set
            weight = checked_weights(weights.where(labelled | (weights > 0), 0), "the compared rows")
    comparison = Comparison.by_row(
        classes,
        *(rows[role] for role in ROLES),
        standard=standard,
        weight=weight,
        groups=rows.get("group"),
        old_probabilities=probabilities["old"],
        new_probabilities=probabilities["new"],
        ids=rows["id"],
        cutoffs=cutoffs,
    )
    old, new, truth = comparison.judged
    guessed = singles == ["", ""] and not policy.positive and comparison.labelled >= FEWEST_LABELS
    if guessed and all(METRICS["auc"].measure(predictions, truth) < 0.4 for predictions in (old, new)):
        raise InputError(
            f"Read as those of {listed([standard.positive])}, both models' probabilities are worse than chance.",
            "Name the class that they are for with --positive.",
        )
    return replace(comparison, table=rows.loc[comparison.old != comparison.new, ["id", *ROLES]])


def _two_classes(found: tuple[str, ...], positive: str | None) -> tuple[str, ...]:
    """Return exactly two class names, making up a name for any class that the inputs never mention.

    That happens when there are few labels or none.
    """
    if len(found) > 2:
        raise InputError(
            f"One column of probabilities fits two classes, and the inputs have {listed(found)}.",
            "Merge spellings of one class with --label-map. For more classes, give each a column probability_CLASS.",
        )
    if len(found) < 2 and positive and class_codes([positive], found)[0] == UNKNOWN:
        found = (*found, positive)
    first = found[0] if found else "1"
    return tuple(sorted(found if len(found) == 2 else (first, _OPPOSITES.get(label_key(first), f"not {first}"))))


def _probability_matrix(
    rows: pd.DataFrame, model: str, columns: dict[str, str], classes: tuple[str, ...], standard: DecisionCriteria
) -> np.ndarray | None:
    if not columns:
        return None
    values = rows[list(columns.values())].astype(float).to_numpy()
    if values.min() < -1e-6 or values.max() > 1 + 1e-6:
        raise InputError(
            f"The {model} predictions run from {values.min():g} to {values.max():g}, so they are not probabilities.",
            "Turn the scores into classes, or into probabilities from 0 to 1. A mark for missing goes in --na.",
        )
    matrix = np.zeros((len(rows), len(classes)))
    codes = class_codes([name or standard.positive for name in columns], classes)
    matrix[:, codes] = np.clip(values, 0, 1)
    if len(codes) == 1:
        matrix[:, 1 - codes[0]] = 1 - matrix[:, codes[0]]
    if len(off := np.flatnonzero(np.abs(matrix.sum(axis=1) - 1) > 0.01 * len(classes))):
        raise InputError(
            f"The {model} probabilities add up to {matrix[off[0]].sum():g} in the row {rows['id'].iloc[off[0]]}.",
            "Give a column probability_CLASS for every class.",
        )
    return matrix
