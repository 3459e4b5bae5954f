"""What a run measures on its evaluation rows: churn, the guardrails, and the diffs that need labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from churn_core.config import GateOptions, TrainSettings
from churn_core.errors import InputError, listed
from churn_core.evidence.alarms import all_alarms, one_class_alarm
from churn_core.evidence.comparison import FEATURE, NEGLIGIBLE_UNLABELLED, SEGMENT, Comparison, Standard, shared_classes
from churn_core.evidence.guardrails import check_limits, check_pinned, check_segments
from churn_core.evidence.metrics import ratio
from churn_core.evidence.segments import segment_names
from churn_core.evidence.significance import LEVEL, share_interval
from churn_core.evidence.trial import WEIGHT, Terms, Trial, sample_order
from churn_core.models.model import Classifier
from churn_core.outcome import Check
from churn_core.run.inputs import RunInputs
from churn_core.tables.labels import class_codes
from churn_core.tables.schema import match_columns


def measure_churn(inputs: RunInputs, candidate: Classifier, plain: Classifier, settings: TrainSettings) -> Comparison:
    """The candidate against the champion, beside the plain retrain. With no champion, against the plain fit."""
    rows, ruling = inputs.evaluation, inputs.ruling
    models = {"new": candidate, "plain": plain, "old": ruling.rival, "served": ruling.served}
    outputs = {model: model.predict_with_probabilities(rows.frame) for model in dict.fromkeys(models.values()) if model}
    predicted = {model: labels for model, (labels, _) in outputs.items()}
    said = {name: predicted[model] for name, model in models.items() if model}
    known = [name for model in predicted for name in model.classes if model.has_probabilities]
    classes = shared_classes(
        *(said[name] for name in ("old", "new", "plain", "served") if name in said),
        rows.labels,
        known,
        exact=settings.exact_labels,
    )
    shares = {model: None if own is None else model.matched(own, classes, 0.0) for model, (_, own) in outputs.items()}
    positive, cutoff = ruling.policy.positive, candidate.cutoff
    standard = Standard(
        metric=ruling.policy.metric_name,
        positive=None if positive is None else classes[class_codes([positive], classes)[0]],
        threshold=cutoff.threshold if cutoff else None,
    )

    def compared(old: Classifier, new: Classifier) -> Comparison:
        return Comparison.by_row(
            classes,
            predicted[old],
            predicted[new],
            rows.labels,
            standard=standard,
            weight=rows.weights,
            groups=rows.frame[settings.group] if settings.group else None,
            old_probabilities=shares[old],
            new_probabilities=shares[new],
        )

    against_plain = compared(plain, candidate)
    notes = _cost_of_anchoring(against_plain)
    if ruling.rival is None or ruling.served is None:
        return replace(against_plain, notes=tuple(notes))

    comparison, control = compared(ruling.rival, candidate), compared(ruling.rival, plain)
    if comparison.diffs > control.diffs:
        changed = f"it changed {comparison.diffs:,} predictions, against {control.diffs:,}"
        notes.insert(0, f"Anchoring did worse than a plain retrain: {changed}.")
    figures = control.metrics() | ({} if control.counts_wins else {"p_value": control.test().p_better})
    figures = {
        f"plain_{name}": figures.get(name, np.nan) for name in ("churn", "wins", "losses", "p_value", "score_shift")
    }
    columns = {
        "id": pd.array(rows.ids(settings.id), dtype="str"),
        "old": said["old"],
        "new": said["new"],
        "label": rows.labels,
    }
    for name in match_columns(settings.segment, rows.frame).values():
        columns[SEGMENT + name] = segment_names(rows.frame[name]).to_numpy()
    comparison = replace(
        comparison,
        ids=pd.Series(columns["id"]),
        table=comparison.spelled(pd.DataFrame(columns)),
        control={
            "churn_ratio": ratio(comparison.diffs, control.diffs),
            **figures,
            **control.figures("plain_", new=True),
        },
        notes=(*notes, *comparison.about_labels()),
    )
    if not ruling.change:
        return comparison
    if ruling.rival is ruling.served or not ruling.policy.can_move(ruling.served):
        return replace(comparison, policy_change=f"{ruling.change}, whose flips cannot be told from the model's.")
    served = compared(ruling.served, candidate)
    own = f"it flips {(served.old != comparison.old).sum():,} of the champion's predictions by itself"
    return replace(
        comparison,
        served=replace(served, table=comparison.spelled(comparison.table.assign(old=said["served"]))),
        policy_change=f"{ruling.change}: {own}, the new model then flips {comparison.diffs:,}, and {served.diffs:,} "
        "change in all. Both models are judged at the new cut-off, which only a promotion puts in force.",
    )


def _cost_of_anchoring(against_plain: Comparison) -> list[str]:
    if not replace(against_plain, groups=None).test().p_worse <= LEVEL:
        return []
    metric, (plain, new, truth) = against_plain.metric, against_plain.judged
    return [
        f"Anchoring did worse than a plain retrain: its {metric.title} is {metric.measure(new, truth):{metric.spec}}, "
        f"against {metric.measure(plain, truth):{metric.spec}}. A weaker anchor would cost less."
    ]


def margin_for(comparison: Comparison, settings: TrainSettings) -> float:
    usual = comparison.metric.margin(comparison.standard.threshold or 0.5)
    return settings.margin if "margin" in settings.model_fields_set else usual


def launch_alarms(inputs: RunInputs, model: Classifier) -> list[str]:
    """With no champion there is no change to measure, but a model may be of no use by itself."""
    frame = (inputs.evaluation if len(inputs.evaluation) else inputs.train).frame
    return one_class_alarm(pd.unique(model.predict(frame)), len(frame))


def _all_classes(inputs: RunInputs, comparison: Comparison, settings: TrainSettings) -> tuple[str, ...]:
    """A rare class may be absent from the evaluation rows."""
    return shared_classes(comparison.classes, inputs.classes, exact=settings.exact_labels)


def check_guardrails(
    inputs: RunInputs, comparison: Comparison, candidate: Classifier, settings: TrainSettings
) -> list[Check]:
    """Limits count every flip that users would see, those of a new cut-off too."""
    rows = (comparison.served or comparison).table
    checks = [*check_limits(rows, _all_classes(inputs, comparison, settings), settings), *check_segments(comparison)]
    if inputs.pinned and inputs.ruling.served:
        old, new = (model.predict(inputs.pinned.frame) for model in (inputs.ruling.served, candidate))
        classes = shared_classes(old, new, exact=settings.exact_labels)
        checks.append(
            check_pinned(inputs.pinned.ids(settings.id), class_codes(old, classes) != class_codes(new, classes))
        )
    return checks


def lacks_labels(comparison: Comparison) -> bool:
    """Whether labels for the diffs are wanted, and would settle the metric."""
    labels = comparison.table["label"][comparison.flipped]
    return comparison.metric.settled_by_diffs and bool(labels.isna().sum() > NEGLIGIBLE_UNLABELLED * len(labels))


def begin_trial(inputs: RunInputs, comparison: Comparison, settings: TrainSettings) -> Trial:
    """The diffs in random order, with the features that a labeller needs to see."""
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
    terms = Terms(
        # Without an id, rows are known by their number in the file.
        id_column=str(settings.id) if settings.id in frame else "dechurn_row" if "row" in frame else "row",
        target=settings.target,
        classes=list(_all_classes(inputs, comparison, settings)),
        churn=share_interval(comparison.diffs, comparison.rows)[1],
        gate=GateOptions(**settings.model_dump(include=set(GateOptions.model_fields)) | margin),
        alarms=all_alarms(comparison),
        standard=comparison.standard,
    )
    groups = None if comparison.groups is None else comparison.groups[comparison.flipped]
    return Trial.begin(terms, sample_order(diffs.assign(**shown), groups, settings.seed))
