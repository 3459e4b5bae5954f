"""Start a trial: put the changed predictions that lack a label in a random order."""

from typing import Any

from churn_core.config import GateOptions, TrainSettings
from churn_core.errors import InputError, listed
from churn_core.evidence.alarms import all_alarms
from churn_core.evidence.comparison import FEATURE, NEGLIGIBLE_UNLABELLED, Comparison
from churn_core.evidence.sides import neglected_classes
from churn_core.evidence.significance import share_interval
from churn_core.evidence.trial import WEIGHT, Trial, TrialSettings, sample_order
from churn_core.run.guardrails import all_classes
from churn_core.run.inputs import RunInputs


def margin_for(comparison: Comparison, settings: TrainSettings) -> float:
    return settings.given_margin or comparison.metric.margin(comparison.standard.break_even)


def lacks_labels(comparison: Comparison) -> bool:
    """Return whether too many changed predictions lack a label, and labelling them would settle the metric."""
    labels = comparison.table["label"][comparison.flipped]
    return comparison.metric.settled_by_diffs and bool(labels.isna().sum() > NEGLIGIBLE_UNLABELLED * len(labels))


def begin_trial(inputs: RunInputs, comparison: Comparison, settings: TrainSettings) -> Trial:
    """Start a trial with the changed predictions in random order, and the features that a labeller needs to see."""
    frame, diffs = inputs.evaluation.frame, comparison.table[comparison.flipped]
    if len(repeated := diffs["id"][diffs["id"].duplicated()]):
        raise InputError(
            f"{inputs.evaluation.name} repeats the id {listed(repeated.unique())}, so labels could not be matched.",
            "Give each row its own id. For rows that belong together, use --group.",
        )
    shown = {FEATURE + name: values.array[comparison.flipped] for name, values in inputs.shown_features.items()}
    if (weights := comparison.weight) is not None:
        shown[WEIGHT] = weights[comparison.flipped] / (weights.mean() or 1)
    margin: dict[str, Any] = {"margin": margin_for(comparison, settings)}
    terms = TrialSettings(
        # Without an id, rows are known by their number in the file.
        id_column=str(settings.id) if settings.id in frame else "dechurn_row" if "row" in frame else "row",
        target=settings.target,
        classes=list(all_classes(inputs, comparison, settings)),
        churn=share_interval(comparison.diffs, comparison.rows)[1],
        gate=GateOptions(**settings.model_dump(include=set(GateOptions.model_fields)) | margin),
        alarms=all_alarms(comparison),
        standard=comparison.standard,
        neglected=neglected_classes(comparison),
        accept_one_sided=settings.accept_one_sided,
        unchanged=dict(zip(comparison.classes, comparison.matrix().diagonal() / comparison.diffs, strict=True)),
        text_ids=inputs.evaluation.native.get(settings.id or "") == "text",
    )
    groups = None if comparison.groups is None else comparison.groups[comparison.flipped]
    return Trial.begin(terms, sample_order(diffs.assign(**shown), groups, settings.seed))
