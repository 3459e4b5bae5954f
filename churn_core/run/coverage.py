"""Whether a run's evaluation rows and their labels cover both sides of the champion's decisions."""

from dataclasses import replace

import numpy as np

from churn_core.config import TrainSettings
from churn_core.errors import listed
from churn_core.evidence.comparison import Comparison, shared_classes
from churn_core.evidence.sides import NEGLIGIBLE_SIDE, cut_short, one_sided
from churn_core.models.model import Classifier
from churn_core.run.inputs import RunInputs
from churn_core.tables.dataset import Dataset
from churn_core.tables.fingerprints import row_hashes
from churn_core.tables.labels import class_codes

SAMPLE_ROWS = 10_000
DUE_ROWS, GONE = 20, 0.1  # a class is absent if it has this share of the rows that were due, and so many were


def missing_labels(inputs: RunInputs, comparison: Comparison, model: Classifier, settings: TrainSettings) -> str | None:
    """Why the labels of the rows that are there are one-sided, if they are."""
    if inputs.anchor and not settings.eval and (unlabelled := _unlabelled(inputs)):
        old, new = _said(unlabelled, inputs.anchor, model)
        more = Comparison.by_row(_classes(inputs, comparison), old, new, np.full(len(old), None))
        joined = {n: np.append(getattr(comparison, n), getattr(more, n)) for n in ("old", "new", "label", "count")}
        comparison = replace(more, standard=comparison.standard, **joined)
    return one_sided(comparison, every_row=bool(settings.min_recall))


def missing_rows(inputs: RunInputs, comparison: Comparison, model: Classifier, settings: TrainSettings) -> str | None:
    """Why the rows on one side seem to be absent, if they do and the verdict needs them.

    A hold-out's newest rows may lack a prediction through drift, so only --eval is measured against DATA.
    """
    champion, comparison = inputs.ruling.served, comparison.served or comparison
    if champion is None or not comparison.rows:
        return None
    cutoff = champion.cutoff
    threshold = cutoff.on(comparison.standard.positive).threshold if cutoff and comparison.standard.positive else 0.5
    if not (cause := cut_short(comparison, threshold)) and not settings.eval:
        return None
    sample = inputs.train.rows(np.argsort(_draws(inputs.train), kind="stable")[:SAMPLE_ROWS])
    classes = _classes(inputs, comparison)
    old, new = (class_codes(said, classes) for said in _said(sample, champion, model))
    due = np.bincount(old[old >= 0], minlength=len(classes)) * comparison.rows / max(1, len(old))
    found = np.bincount(comparison.old, minlength=len(classes))
    if not len(absent := np.flatnonzero((due >= DUE_ROWS) & (found <= GONE * due))):
        return cause
    by_diffs = comparison.metric.settled_by_diffs and not settings.min_recall
    if by_diffs and np.isin(old[old != new], absent).sum() <= NEGLIGIBLE_SIDE * (old != new).sum():
        return None
    return (
        f"the champion calls {found[absent].sum():,} of the {comparison.rows:,} evaluation rows "
        f"{listed([classes[code] for code in absent])}, where its share of the training rows would give "
        f"{due[absent].sum():,.0f}, so such rows seem to have been left out"
    )


def _unlabelled(inputs: RunInputs) -> Dataset | None:
    """Of DATA's rows with no label, those that would have been held out: of the same times, or else the same share."""
    unlabelled, evaluation = inputs.unlabelled, inputs.evaluation
    if unlabelled is None or not len(evaluation):
        return None
    if time := evaluation.time:
        held = unlabelled.frame[time].between(evaluation.frame[time].min(), evaluation.frame[time].max())
    else:
        held = _draws(unlabelled) < len(evaluation) / len(inputs.table)
    return unlabelled.rows(np.flatnonzero(held))


def _classes(inputs: RunInputs, comparison: Comparison) -> list[str]:
    """The comparison's, and after them any that other rows may be given."""
    possible = np.array(shared_classes(inputs.classes), object)
    return [*comparison.classes, *possible[class_codes(possible, comparison.classes) < 0]]


def _draws(rows: Dataset) -> np.ndarray:
    """A number from 0 to 1 for each row, whatever their order."""
    hashes = row_hashes(rows.frame, sorted(rows.frame))
    order = np.argsort(hashes, kind="stable")
    draws = np.empty(len(rows))
    draws[order] = np.random.default_rng(0).random(len(rows))
    return draws


def _said(rows: Dataset, champion: Classifier, model: Classifier) -> tuple[np.ndarray, np.ndarray]:
    """On the rows that the champion can score."""
    if not len(rows := rows.rows(np.flatnonzero(champion.covers(rows.frame)))):
        return np.empty(0, object), np.empty(0, object)
    return champion.predict(rows.view()), model.predict(rows.view())
