"""A run's cut-off and metric: the champion's, unless the run sets them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from churn_core.config import TrainSettings
from churn_core.errors import listed
from churn_core.method.policy import Policy
from churn_core.models.champion import Champion
from churn_core.models.decision import Cutoff
from churn_core.models.foreign import Foreign
from churn_core.models.model import Classifier
from churn_core.models.storage import Card
from churn_core.run.stored_scores import StoredScores
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import class_codes


@dataclass(frozen=True, eq=False)
class Ruling:
    """The policy in force, and the champion under it. `change` tells of a cut-off other than the champion's."""

    policy: Policy
    served: Classifier | None = None  # the champion as it is
    rival: Classifier | None = None  # the champion at this run's cut-off
    change: str | None = None
    notes: tuple[str, ...] = ()
    positive: object = None  # the class to pass on: one that was named, or that a cut-off is on

    def in_settings(self, settings: TrainSettings) -> TrainSettings:
        """A run that inherits a setting then has the identity of one that gives it."""
        policy = self.policy
        positive = str(policy.positive) if policy.cuts else None
        return settings.updated(
            threshold=policy.threshold, flag_rate=policy.flag_rate, positive=positive, metric=policy.metric
        )


def on_card(card: Card, model: Classifier, positive: object, metric: str | None) -> Card:
    cutoff = model.cutoff
    cut = {"threshold": cutoff.threshold, "flag_rate": cutoff.rate} if cutoff else {}
    return card.model_copy(update=cut | {"positive": None if positive is None else str(positive), "metric": metric})


def rule(settings: TrainSettings, champion: Champion | None, anchor: Classifier | None, train: Dataset) -> Ruling:
    card, classes = champion.card if champion else Card(), train.present_classes
    known = anchor.as_anchor(train.frame, train.classes[train.codes]) if anchor else None
    previous = known.cutoff if known else None
    previous = Cutoff(card.positive, card.threshold, card.flag_rate) if card.threshold else previous
    remembered = card.positive if len(classes) == 2 and class_codes([card.positive], classes)[0] >= 0 else None
    asked = Policy(
        settings.positive or remembered, settings.threshold, settings.flag_rate, settings.metric or card.metric
    )
    ours = previous and class_codes([previous.positive], classes)[0] >= 0
    policy, notes = asked.settled(train, previous if ours else None)

    ruling = partial(Ruling, positive=policy.positive if policy.cuts or asked.positive else None)

    on_margin = isinstance(known, Foreign) and not known.has_probabilities and known.threshold
    if known and on_margin and len(classes) == 2 and not policy.cuts:
        flagged = class_codes(known.predict(train.frame), [policy.positive]) == 0
        policy = replace(policy, flag_rate=float(np.clip(round(flagged.mean(), 4), 1e-4, 1 - 1e-4)))
        notes.append(
            f"The champion's cut-off is not on a probability, so the candidate flags the same share of rows, "
            f"{policy.flag_rate:.2%}. --threshold or --flag-rate sets another."
        )
        return Ruling(policy, anchor, anchor, notes=tuple(notes), positive=policy.positive)
    if champion:
        notes += _changes(card, previous, policy)
    if isinstance(anchor, StoredScores) and not anchor.has_predictions and policy.can_move(anchor):
        anchor = known = anchor.at(previous) if previous else policy.applied_to(anchor, train.frame)
        previous = anchor.cutoff
    if not known or not policy.departs_from(previous):
        return ruling(policy, anchor, anchor, notes=tuple(notes))
    change = (
        f"The cut-off changes, from {_told(policy, previous)} to {_told(policy, policy)}. That is a change of policy"
    )
    return ruling(policy, anchor, policy.applied_to(known, train.frame), change, tuple(notes))


def _told(policy: Policy, cut: Policy | Cutoff | None) -> str:
    own = cut if isinstance(cut, Policy) else policy.in_own_terms(cut) if policy.positive is not None else cut
    rate = own.flag_rate if isinstance(own, Policy) else own and own.rate
    if rate:
        return f"a flag rate of {100 * rate:g}%"
    return f"{own.threshold:g}" if own and own.threshold else "the likeliest class"


def _changes(card: Card, previous: Cutoff | None, policy: Policy) -> list[str]:
    before, notes = card.metric or ("cost" if previous else "accuracy"), []
    if before != policy.metric_name:
        notes.append(f"--metric changed from {before} to {policy.metric_name}.")
    if card.positive and policy.positive is not None and class_codes([card.positive], [policy.positive])[0] < 0:
        notes.append(f"--positive changed from {listed([card.positive])} to {listed([policy.positive])}.")
    return notes
