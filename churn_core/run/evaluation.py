"""What a run measures on its evaluation rows: churn, the guardrails, and the diffs that need labels."""

from dataclasses import replace

import pandas as pd

from churn_core.config import GateOptions, TrainSettings
from churn_core.errors import InputError, listed
from churn_core.evidence.alarms import class_alarms, one_class_alarm
from churn_core.evidence.comparison import FEATURE, SEGMENT, Comparison, shared_classes
from churn_core.evidence.guardrails import check_limits, check_pinned, check_segments
from churn_core.evidence.metrics import ratio
from churn_core.evidence.segments import segment_names
from churn_core.evidence.significance import LEVEL, share_interval
from churn_core.evidence.trial import Terms, Trial, sample_order
from churn_core.models.model import Classifier
from churn_core.outcome import Check
from churn_core.run.inputs import RunInputs
from churn_core.tables.labels import class_codes
from churn_core.tables.schema import match_columns

# With no more than this share of the diffs unlabelled, an evaluation counts as labelled.
NEGLIGIBLE_UNLABELLED = 0.1


def measure_churn(inputs: RunInputs, candidate: Classifier, plain: Classifier, settings: TrainSettings) -> Comparison:
    """The candidate against the champion, beside the plain retrain. With no champion, against the plain fit."""
    rows, exact = inputs.evaluation, settings.exact_labels
    new, unanchored = candidate.predict(rows.frame), plain.predict(rows.frame)
    against_plain, notes = Comparison.of(unanchored, new, rows.labels, exact=exact), []
    if against_plain.win_loss.p_worse <= LEVEL:
        figures = against_plain.metrics()
        notes.append(
            f"Anchoring did worse than a plain retrain: its accuracy is {figures['accuracy']:.2%}, "
            f"against {figures['anchor_accuracy']:.2%}. A weaker anchor would cost less."
        )
    if inputs.anchor is None:
        return replace(against_plain, notes=tuple(notes))

    old = inputs.anchor.predict(rows.frame)
    comparison, control = (Comparison.of(old, each, rows.labels, exact=exact) for each in (new, unanchored))
    if comparison.diffs > control.diffs:
        changed = f"it changed {comparison.diffs:,} predictions, against {control.diffs:,}"
        notes.insert(0, f"Anchoring did worse than a plain retrain: {changed}.")
    figures = control.metrics()
    figures = {f"plain_{name}": figures[name] for name in ("churn", "accuracy", "wins", "losses", "p_value")}
    columns = {"id": pd.array(rows.ids(settings.id), dtype="str"), "old": old, "new": new, "label": rows.labels}
    for name in match_columns(settings.segment, rows.frame).values():
        columns[SEGMENT + name] = segment_names(rows.frame[name]).to_numpy()
    if settings.group:
        columns["group"] = rows.frame[settings.group].to_numpy()
    return replace(
        comparison,
        table=comparison.spelled(pd.DataFrame(columns)),
        control={"churn_ratio": ratio(comparison.diffs, control.diffs), **figures},
        notes=tuple(notes),
    )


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
    rows = comparison.table
    checks = [*check_limits(rows, _all_classes(inputs, comparison, settings), settings), *check_segments(rows)]
    if inputs.pinned and inputs.anchor:
        old, new = (model.predict(inputs.pinned.frame) for model in (inputs.anchor, candidate))
        classes = shared_classes(old, new, exact=settings.exact_labels)
        checks.append(
            check_pinned(inputs.pinned.ids(settings.id), class_codes(old, classes) != class_codes(new, classes))
        )
    return checks


def lacks_labels(comparison: Comparison) -> bool:
    labels = comparison.table["label"][comparison.flipped]
    return bool(labels.isna().sum() > NEGLIGIBLE_UNLABELLED * len(labels))


def begin_trial(inputs: RunInputs, comparison: Comparison, settings: TrainSettings) -> Trial:
    """The diffs in random order, with the features that a labeller needs to see."""
    frame, diffs = inputs.evaluation.frame, comparison.table[comparison.flipped]
    if len(repeated := diffs["id"][diffs["id"].duplicated()]):
        raise InputError(
            f"{inputs.evaluation.name} repeats the id {listed(repeated.unique())}, so labels could not be matched.",
            "Give each row its own id. For rows that belong together, use --group.",
        )
    shown = {FEATURE + name: values.array[comparison.flipped] for name, values in inputs.shown_features.items()}
    terms = Terms(
        # Without an id, rows are known by their number in the file.
        id_column=str(settings.id) if settings.id in frame else "dechurn_row" if "row" in frame else "row",
        target=settings.target,
        classes=list(_all_classes(inputs, comparison, settings)),
        churn=share_interval(comparison.diffs, comparison.rows)[1],
        gate=GateOptions(**settings.model_dump(include=set(GateOptions.model_fields))),
        alarms=class_alarms(comparison),
    )
    rows = diffs.drop(columns="group", errors="ignore").assign(**shown)
    return Trial.begin(terms, sample_order(rows, diffs.get("group"), settings.seed))
