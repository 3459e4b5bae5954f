"""A run's cut-off, grades and metric: the champion's, unless the run sets them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from churn_core.config import PolicyOptions, TrainSettings
from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import NEGLIGIBLE_UNLABELLED
from churn_core.evidence.metrics import metric_for
from churn_core.findings import Finding, finding, note
from churn_core.method.policy import Policy
from churn_core.models.anchors import as_anchor
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.run.stored_scores import StoredScores
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import Cutoff
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class ResolvedPolicy:
    """The policy that a run uses, and the champion under it.

    `change` is a warning that the cut-off differs from the champion's.
    """

    policy: Policy
    served: Classifier | None = None  # the champion as it is served
    baseline: Classifier | None = None  # the champion at this run's cut-off
    change: Finding | None = None
    notes: tuple[Finding, ...] = ()
    positive: object = None  # the class that later runs inherit: one that was named, or that a cut-off applies to

    def in_settings(self, settings: TrainSettings) -> TrainSettings:
        """Return the settings with the resolved cut-off, grades, positive class and metric written into them.

        A run that inherits a setting then has the same identity as one that sets it explicitly.
        """
        policy = self.policy
        positive = str(policy.positive) if policy.has_cutoff or policy.grades else None
        cutoff = {"threshold": policy.threshold, "flag_rate": policy.flag_rate, "positive": positive}
        return settings.updated(metric=policy.metric, grades=list(policy.grades) or None, **cutoff)


def card_with_policy(
    card: Card, model: Classifier, positive: object, metric: str | None, grades: Sequence[float] = ()
) -> Card:
    cutoff = model.cutoff
    positive = cutoff.positive if cutoff and positive is None else positive
    cut = {"threshold": cutoff.threshold, "flag_rate": cutoff.rate} if cutoff else {}
    judged = {"positive": None if positive is None else str(positive), "metric": metric, "grades": list(grades)}
    return card.model_copy(update=cut | judged)


def grades_for(settings: PolicyOptions, card: Card) -> tuple[float, ...]:
    """Return the grades' edges: those of the settings, or else the champion's."""
    other_class = settings.positive and card.positive and class_codes([settings.positive], [card.positive])[0] < 0
    if settings.grades is None and card.grades and other_class:
        raise InputError(
            f'The champion\'s grades are for the probability of "{card.positive}", and --positive names another class.',
            'Give the edges for that class with --grades, or do without grades: --grades "".',
        )
    return tuple(card.grades if settings.grades is None else settings.grades)


def is_labelled(evaluation: Dataset) -> bool:
    return not evaluation.labels.isna().sum() > NEGLIGIBLE_UNLABELLED * len(evaluation)


def rule(
    settings: TrainSettings, champion: Champion | None, anchor: Classifier | None, train: Dataset, evaluation: Dataset
) -> ResolvedPolicy:
    card, classes = champion.card if champion else Card(), train.present_classes
    known = as_anchor(anchor, train.view(), train.classes[train.codes]) if anchor else None
    found = [Cutoff(card.positive, card.threshold, card.flag_rate)] if card.threshold else []
    found += [model.cutoff for model in (known, champion.model if champion else None) if model and model.cutoff]
    previous = found[0] if found else None
    remembered = card.positive if len(classes) == 2 and class_codes([card.positive], classes)[0] >= 0 else None
    positive, metric = settings.positive or remembered, settings.metric or card.metric
    ours = previous and class_codes([previous.positive], classes)[0] >= 0
    if previous and len(classes) > 2 and not settings.relaunch:
        raise InputError(
            f"The champion's cut-off is for two classes, and {train.name} has {listed(classes)}.",
            "Merge a class into another with --label-map, or leave its rows out with --na. To give up the cut-off, "
            "pass --relaunch.",
        )
    routine = (
        settings.promote == "unless-worse" and is_labelled(evaluation) and (known is None or known.has_probabilities)
    )
    policy = Policy(
        positive, settings.threshold, settings.flag_rate, metric, routine, grades=grades_for(settings, card)
    )
    policy, notes = policy.settled(train, previous if ours else None)
    if settings.max_grade_churn is not None and not policy.grades:
        raise InputError("--max-grade-churn needs grades.", "Give their upper edges, as in --grades 0.05,0.15,0.3.")

    # The champion may have a cut-off that cannot be reused: one on a margin, or in a model that no longer loads.
    has_other_cutoff = not previous and bool(getattr(known, "threshold", None) or card.adopted_with_threshold)
    decides = not isinstance(known, StoredScores) or known.has_predictions
    change, baseline = None, anchor
    if has_other_cutoff and not policy.has_cutoff and known and decides and len(classes) == 2:
        flagged = class_codes(known.predict(train.view()[known.covers(train.frame)]), [policy.positive]) == 0
        policy = replace(policy, flag_rate=float(np.clip(round(flagged.mean(), 4), 1e-4, 1 - 1e-4)))
        notes.append(note("flag-rate-inherited", flag_rate=policy.flag_rate))
    elif has_other_cutoff and not policy.has_cutoff and len(classes) == 2:
        raise InputError(
            "The champion has a cut-off that cannot be carried over to a model of probabilities.",
            "Set one with --threshold or --flag-rate. --threshold 0.5 predicts the likelier class.",
        )
    elif known and not decides and not previous and policy.can_move(known):
        anchor = baseline = policy.applied_to(known, train.view())  # the stored scores show no other cut-off
    elif champion or known:
        if known and not decides and previous and known.has_probabilities:
            anchor = baseline = known = known.at(previous)
        notes += _changes(card, bool(previous or has_other_cutoff), policy) if champion else []
        if has_other_cutoff or policy.departs_from(previous):
            before = {"on_margin": True} if has_other_cutoff else _cutoff_figures(policy, previous)
            change = finding("policy-change", before=before, after=_cutoff_figures(policy, policy))
            # The champion meets a flag rate on the rows that judge it. Nothing that is shipped depends on this.
            baseline = policy.applied_to(known, (evaluation if len(evaluation) else train).view()) if known else None
    passed_on = policy.positive if policy.has_cutoff or policy.grades or positive else None
    return ResolvedPolicy(policy, anchor, baseline, change, tuple(notes), passed_on)


def _cutoff_figures(policy: Policy, cut: Policy | Cutoff | None) -> dict[str, float]:
    own = cut if isinstance(cut, Policy) else policy.in_own_terms(cut) if policy.positive is not None else cut
    rate = own.flag_rate if isinstance(own, Policy) else own and own.rate
    if rate:
        return {"flag_rate": rate}
    return {"threshold": own.threshold} if own and own.threshold else {}


def _changes(card: Card, had_cutoff: bool, policy: Policy) -> list[Finding]:
    before, notes = metric_for(card.metric or policy.preferred_metric, had_cutoff), []
    if before != policy.metric_name:
        notes.append(note("metric-changed", before=before, after=policy.metric_name))
    if card.positive and policy.positive is not None and class_codes([card.positive], [policy.positive])[0] < 0:
        notes.append(note("setting-changed", setting="positive", before=card.positive, after=str(policy.positive)))
    return notes
