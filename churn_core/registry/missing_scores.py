"""Fill in MLflow's figures for a version that its own run did not score.

An adopted version has no accuracy of its own. Nor has one that was judged by labelling only its changed predictions.
No decision depends on any of this, and each step is idempotent.
"""

import math

from mlflow.entities import Run as StoredRun
from mlflow.entities.model_registry import ModelVersion

from churn_core.registry.candidate_pages import active_run, add_parameters, revise
from churn_core.registry.connection import Store
from churn_core.registry.ledger import Entry
from churn_core.registry.runs import with_accuracy_gain
from churn_core.report.figures import FIGURES
from churn_core.report.summary import labels_mislead, served_prefix

IS_ESTIMATE = "accuracy_is_estimated"  # a metric, since a parameter could not be changed later
_ESTIMATED, _MEASURED = 2, 3  # the steps of the metrics: MLflow shows the value at the highest


def show_first_scores(store: Store, version: ModelVersion, retrain: Entry) -> None:
    """Give a version that has no measured accuracy the figures that a retrain measured for it, as the champion."""
    get = retrain.metrics.get
    if get("anchor_accuracy") is None or get("one_sided_labels") or labels_mislead(retrain):
        return
    if (source := active_run(store, version.run_id)) is None:
        return
    own = _known(source)
    if "accuracy" in own and not own.get(IS_ESTIMATE):
        return
    prefix, lacking = served_prefix(retrain.metrics), FIGURES.keys() - (own.keys() - {"accuracy"})
    scores = {name: value for name in lacking if (value := get(prefix + name)) is not None}
    scores |= {IS_ESTIMATE: 0.0} if own.get(IS_ESTIMATE) else {}
    is_logged = str(version.source).startswith("models:/m-")
    add_parameters(store, source, {"accuracy_measured_on": f"{retrain.measured_on}, by a later retrain"})
    revise(store, source, scores, _MEASURED, str(version.source).removeprefix("models:/") if is_logged else None)


def show_estimated_accuracy(store: Store, old: ModelVersion, new: ModelVersion, promotion: Entry) -> None:
    """Estimate the accuracy of one of two versions from the other's, and the labelled sample of their diffs."""
    gain = with_accuracy_gain(promotion.metrics)["accuracy_gain"]
    if gain is None or promotion.metrics.get("accuracy") is not None:
        return
    before, after = active_run(store, old.run_id), active_run(store, new.run_id)
    # The gain is that of unweighted rows, with both models at one cut-off.
    if not (before and after) or _known(after).get("policy_churn"):
        return
    if any(run.data.params.get("weight") for run in (before, after)):
        return
    for source, other, change in ((after, before, gain), (before, after, -gain)):
        estimate = _known(other).get("accuracy", math.nan) + change
        if "accuracy" not in _known(source) and 0 <= estimate <= 1:  # any other shows that the rows were not alike
            revise(store, source, {"accuracy": estimate, IS_ESTIMATE: 1}, _ESTIMATED, None)


def _known(run: StoredRun) -> dict[str, float]:
    return {name: value for name, value in run.data.metrics.items() if not math.isnan(value)}
