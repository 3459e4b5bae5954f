"""Check that a run's evaluation rows, and their labels, cover every class that the champion predicts."""

import numpy as np

from churn_core.config import TrainSettings
from churn_core.evidence.comparison import Comparison, shared_classes
from churn_core.evidence.sides import FAR_FEWER, NEAREST, NEGLIGIBLE_SIDE, one_sided, stops_at_cutoff, thins_at_cutoff
from churn_core.findings import Finding, finding
from churn_core.run.inputs import RunInputs, unseen_by
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset
from churn_core.tables.fingerprints import row_hashes

SAMPLE_ROWS, FRESH_ROWS = 10_000, 200
DUE_ROWS, GONE = 20, 0.1  # a class is absent if it is expected on DUE_ROWS or more, and gets at most GONE of them
# Rows thin out if the probability range of the next 2k rows is under this multiple of that of the outermost k.
# At an even density, the multiple is 2.
THINNING = 0.6


def missing_labels(
    inputs: RunInputs, comparison: Comparison, model: Classifier, settings: TrainSettings
) -> Finding | None:
    """Return a finding if the labels are one-sided: rows with some predictions seldom have one."""
    if inputs.anchor and not settings.eval and (unlabelled := _unlabelled(inputs)):
        old, new = _predictions(_covered(unlabelled, inputs.anchor), inputs.anchor, model)
        more = Comparison.by_row(_classes(inputs, comparison), old, new, np.full(len(old), None))
        names = ("old", "new", "label", "count")
        old, new, label, count = (np.append(getattr(comparison, name), getattr(more, name)) for name in names)
        comparison = Comparison(more.classes, old, new, label, count, standard=comparison.standard)
    return one_sided(comparison, every_row=bool(settings.min_recall))


def missing_rows(
    inputs: RunInputs, comparison: Comparison, model: Classifier, settings: TrainSettings
) -> Finding | None:
    """Return a finding if rows with some prediction seem to have been left out, and the verdict needs them.

    Only --eval is checked against the predictions on DATA, since drift alone can remove a predicted class from the
    newest rows of a hold-out.
    """
    champion, comparison = inputs.resolved_policy.served, comparison.served or comparison
    if champion is None or not comparison.rows:
        return None
    cutoff, positive = champion.cutoff, comparison.standard.positive
    threshold = cutoff.on(positive).threshold if cutoff and positive else 0.5
    if (cause := stops_at_cutoff(comparison, threshold)) or not settings.eval:
        return cause
    unseen = unseen_by(inputs.baseline, inputs.train)
    fresh = unseen is not None and bool(unseen.sum() >= FRESH_ROWS)
    rows = inputs.train.rows(np.flatnonzero(unseen)) if fresh and unseen is not None else inputs.train
    sample = _covered(rows.rows(np.argsort(_draws(rows), kind="stable")[:SAMPLE_ROWS]), champion)
    classes = _classes(inputs, comparison)
    old, new, labels = (
        class_codes(values, classes) for values in (*_predictions(sample, champion, model), sample.labels)
    )
    expected = _expected_counts(old, labels, comparison.label, len(classes), fresh)
    found = np.bincount(comparison.old, minlength=len(classes))
    absent = np.flatnonzero((expected >= DUE_ROWS) & (found <= GONE * expected))
    if not len(absent) or _thins_out(comparison, absent):
        absent = np.flatnonzero((expected >= DUE_ROWS) & (found <= FAR_FEWER * expected))
        if not (len(absent) == 1 and thins_at_cutoff(comparison, threshold, absent[0])):
            return None
    by_diffs = comparison.metric.settled_by_diffs and not settings.min_recall
    if by_diffs and np.isin(old[old != new], absent).sum() <= NEGLIGIBLE_SIDE * (old != new).sum():
        return None
    counts = {"found": found[absent].sum(), "expected": expected[absent].sum(), "rows": comparison.rows}
    return finding("rows-left-out", classes=[classes[code] for code in absent], **counts)


def _expected_counts(
    predicted: np.ndarray, labels: np.ndarray, eval_labels: np.ndarray, classes: int, fresh: bool
) -> np.ndarray:
    """Return how often the champion is expected to predict each class on rows with `eval_labels`.

    The rates come from `predicted` and `labels`, whose mix of classes may differ. For a row with no label, each class
    gets its lowest rate among the other labels. Unless the sample is `fresh`, the champion may have memorized it, so
    only its wrong predictions count.
    """
    known = (predicted >= 0) & (labels >= 0)
    counts = np.bincount(labels[known] * classes + predicted[known], minlength=classes**2).reshape(classes, classes)
    rates = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    rates = rates if fresh else rates - np.diag(rates.diagonal())
    least = np.where(np.eye(classes), 1, rates).min(axis=0)
    return np.asarray(
        np.bincount(eval_labels[eval_labels >= 0], minlength=classes) @ rates + (eval_labels < 0).sum() * least
    )


def _thins_out(comparison: Comparison, absent: np.ndarray) -> bool:
    """Return whether the rows grow gradually sparser towards an absent class.

    That suggests drift, whereas leaving rows out makes a sharp edge.
    """
    if comparison.old_probabilities is None or len(comparison.classes) != 2 or absent[0] > 1:
        return False
    nearest = np.sort(comparison.old_probabilities[comparison.old != absent[0], absent[0]])[::-1]
    k = min(NEAREST, len(nearest) // 10)
    return k >= NEAREST // 4 and bool(nearest[k] - nearest[3 * k] < THINNING * (nearest[0] - nearest[k]))


def _unlabelled(inputs: RunInputs) -> Dataset | None:
    """Return the unlabelled rows of DATA that would have been held out if they had labels.

    Those are the rows in the evaluation rows' time range or, without times, the same fraction chosen at random.
    """
    unlabelled, evaluation = inputs.unlabelled, inputs.evaluation
    if unlabelled is None or not len(evaluation):
        return None
    if time := evaluation.time:
        held = unlabelled.frame[time].between(evaluation.frame[time].min(), evaluation.frame[time].max())
    else:
        held = _draws(unlabelled) < len(evaluation) / len(inputs.table)
    return unlabelled.rows(np.flatnonzero(held))


def _classes(inputs: RunInputs, comparison: Comparison) -> list[str]:
    """Return the comparison's classes, followed by any others that either model may predict."""
    possible = np.array(shared_classes(inputs.classes), object)
    return [*comparison.classes, *possible[class_codes(possible, comparison.classes) < 0]]


def _draws(rows: Dataset) -> np.ndarray:
    """Return a reproducible random number from 0 to 1 for each row, which does not depend on the row order."""
    hashes = row_hashes(rows.frame, sorted(rows.frame))
    order = np.argsort(hashes, kind="stable")
    draws = np.empty(len(rows))
    draws[order] = np.random.default_rng(0).random(len(rows))
    return draws


def _covered(rows: Dataset, champion: Classifier) -> Dataset:
    return rows.rows(np.flatnonzero(champion.covers(rows.frame)))


def _predictions(rows: Dataset, champion: Classifier, model: Classifier) -> tuple[np.ndarray, np.ndarray]:
    if not len(rows):
        return np.empty(0, object), np.empty(0, object)
    return champion.predict(rows.view()), model.predict(rows.view())
