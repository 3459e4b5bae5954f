"""Compare a run's models on its evaluation rows."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings
from churn_core.evidence.comparison import SEGMENT, Comparison, DecisionCriteria, shared_classes
from churn_core.evidence.lag import Lag
from churn_core.evidence.metrics import ratio
from churn_core.evidence.paired import voters
from churn_core.evidence.segments import segment_names
from churn_core.evidence.significance import LEVEL
from churn_core.findings import Finding, finding
from churn_core.run.inputs import RunInputs
from churn_core.run.policy import ResolvedPolicy
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes, match_columns
from churn_core.tables.compat import TEXT

_OF_THE_CONTROL = ("churn", "wins", "losses", "p_value", "score_shift")


class _Scored:
    """The evaluation rows, scored once by each model."""

    def __init__(self, inputs: RunInputs, candidate: Classifier, plain: Classifier, settings: TrainSettings) -> None:
        self.rows, self.settings, resolved_policy = inputs.evaluation, settings, inputs.resolved_policy
        self.voters = voters(self.rows.frame.get(settings.group), self.rows.frame.get(settings.id))
        models = dict.fromkeys(filter(None, [resolved_policy.baseline, candidate, plain, resolved_policy.served]))
        self.outputs = {model: inputs.outputs_of(model) for model in models}
        possible = [name for model in models for name in model.classes if model.has_probabilities]
        predictions = (labels for labels, _ in self.outputs.values())
        self.classes = shared_classes(*predictions, self.rows.labels, possible, exact=settings.exact_labels)
        positive = resolved_policy.policy.positive
        self.standard = DecisionCriteria(
            metric=resolved_policy.policy.metric_name,
            positive=None if positive is None else self.classes[class_codes([positive], self.classes)[0]],
            threshold=candidate.cutoff.threshold if candidate.cutoff else None,
            flag_rate=resolved_policy.policy.flag_rate,
            class_weight=resolved_policy.policy.class_weight,
            grades=resolved_policy.policy.grades,
            served_grades=tuple(inputs.champion.card.grades) if inputs.champion else (),
        )

    def compared(self, old: Classifier, new: Classifier) -> Comparison:
        (before, old_proba), (now, new_proba) = self.outputs[old], self.outputs[new]
        return Comparison.by_row(
            self.classes,
            before,
            now,
            self.rows.labels,
            standard=self.standard,
            weight=self.rows.weights,
            groups=self.voters,
            old_probabilities=None if old_proba is None else old.matched(old_proba, self.classes, 0.0),
            new_probabilities=None if new_proba is None else new.matched(new_proba, self.classes, 0.0),
        )

    def with_table(self, old: Classifier, new: Classifier) -> Comparison:
        rows, comparison = self.rows, self.compared(old, new)
        columns = {"id": pd.array(rows.ids(self.settings.id), dtype=TEXT), "old": self.outputs[old][0]}
        columns |= {"new": self.outputs[new][0], "label": rows.labels}
        for name in match_columns(self.settings.segment, rows.frame).values():
            columns[SEGMENT + name] = segment_names(rows.frame[name]).to_numpy()
        table = comparison.spelled(pd.DataFrame(columns))
        return replace(comparison, table=table, ids=table["id"])


def measure_churn(inputs: RunInputs, candidate: Classifier, plain: Classifier, settings: TrainSettings) -> Comparison:
    """Compare the candidate with the champion, and add the plain retrain's figures as a control.

    With no champion, compare the candidate with the plain fit.
    """
    resolved_policy, scored = inputs.resolved_policy, _Scored(inputs, candidate, plain, settings)
    against_plain = scored.compared(plain, candidate)
    advice = _cost_of_anchoring(against_plain)
    if resolved_policy.baseline is None or resolved_policy.served is None:
        return replace(against_plain, advice=advice)

    comparison, control = (
        scored.with_table(resolved_policy.baseline, candidate),
        scored.compared(resolved_policy.baseline, plain),
    )
    more_churn = finding("anchoring-churns-more", diffs=comparison.diffs, plain_diffs=control.diffs)
    worse = (more_churn,) if comparison.diffs > control.diffs else ()
    own = control.metrics() | ({} if control.counts_wins else {"p_value": control.test().p_better})
    figures = {f"plain_{name}": own.get(name, np.nan) for name in _OF_THE_CONTROL} | control.figures("plain_", new=True)
    figures["churn_ratio"] = ratio(comparison.diffs, control.diffs)
    figures |= control.migration.figures("plain_") if control.migration else {}
    order = inputs.evaluation_order
    for prefix, model in (("", against_plain), ("anchor_", scored.compared(plain, resolved_policy.baseline))):
        if lag := Lag.of(model if order is None else model.part(order), order is not None, settings.max_loss):
            figures |= {f"{prefix}lag": lag.loss, f"{prefix}lag_error": lag.error}
    comparison = replace(
        comparison,
        control=figures,
        plain_migration=control.migration,
        notes=tuple(comparison.about_labels()),
        findings=worse,
        advice=advice,
    )
    if not resolved_policy.change:
        return comparison
    if not comparison.rows:  # there is nothing to count the flips on
        return replace(comparison, policy_change=resolved_policy.change)
    if not resolved_policy.policy.can_move(resolved_policy.served):
        return replace(comparison, policy_change=resolved_policy.change.with_figures(inseparable=True))
    served = scored.with_table(resolved_policy.served, candidate)
    change = resolved_policy.change.with_figures(
        by_cutoff=(served.old != comparison.old).sum(), by_model=comparison.diffs, in_all=served.diffs
    )
    return replace(comparison, served=served, policy_change=change)


def against(inputs: RunInputs, old: Classifier, new: Classifier, settings: TrainSettings) -> Comparison:
    """Compare any two models on the evaluation rows, under the run's policy."""
    return _Scored(
        replace(inputs, resolved_policy=ResolvedPolicy(inputs.resolved_policy.policy)), new, old, settings
    ).compared(old, new)


def _cost_of_anchoring(against_plain: Comparison) -> tuple[Finding, ...]:
    if against_plain.test().p_worse > LEVEL:
        return ()
    metric, (plain, new, truth) = against_plain.metric, against_plain.judged
    figures = {"candidate": metric.measure(new, truth), "plain": metric.measure(plain, truth)}
    return (finding("anchoring-costs-quality", metric=metric.name, **figures).as_note(),)
