"""Combine the champion with a fresh fit, by carry-over or by the deadband, into a model of bounded size."""

from dataclasses import replace

import numpy as np
import pandas as pd

from churn_core.learners import adapters
from churn_core.learners.matrix import Translation
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.ensembles import Banded, Blend, DeadbandState, probabilities_for, rescaled
from churn_core.runtime.model import Model
from churn_core.runtime.names import class_codes
from churn_core.runtime.predictors import ClassifierPredictor

MAX_MEMBERS = 4  # of a blend
FADED = 0.02  # a lighter member leaves a blend
MOST_FITS = 5  # in a deadband: with the work around them, under six times a plain model's size and time


def weighted_members(model: Classifier) -> list[tuple[Classifier, float]]:
    """List the models that it is a weighted mean of, oldest first. None of them is such a mean itself."""
    if type(model) is not Blend:
        return [(model, 1.0)]
    pairs = zip(model.members, model.weights, strict=True)
    return [(part, weight * share) for member, weight in pairs for part, share in weighted_members(member)]


def _is_reordered(model: Model) -> bool:
    """Say whether its learner has the classes in an order of its own."""
    codes = model.predictor.codes if isinstance(model.predictor, ClassifierPredictor) else None
    return codes is not None and bool((np.diff(codes) < 0).any())


def merge(old: Classifier, fresh: Model, share: float) -> Model | None:
    """Make one model that is `share` of `old` and the rest `fresh`; None if no adapter can make it.

    The old model is rewritten for the fresh one's preprocessing. A category that has no indicator there is unseen
    to both.
    """
    if not isinstance(old, Model) or _is_reordered(old) or _is_reordered(fresh):
        return None
    same_classes = list(class_codes(old.classes, fresh.classes)) == list(range(len(fresh.classes)))
    if not same_classes or not old.schema.items() <= fresh.schema.items():
        return None
    if not (translation := Translation.between(old.encoder, fresh.encoder)):
        return None
    merged = (adapter.merge(old.predictor, fresh.predictor, translation, share) for adapter in adapters())
    return next((replace(fresh, predictor=predictor) for predictor in merged if predictor), None)


def carry_over(champion: Classifier, fresh: Model, alpha: float) -> Classifier:
    """Make the model whose score is α × the champion's + (1 − α) × a fresh fit's.

    Linear models and forests merge into one. Others join a blend, which drops its faded members.
    """
    if not alpha:
        return fresh
    members, newest, own = [(part, alpha * weight) for part, weight in weighted_members(champion)], fresh, 1 - alpha
    last, weight = members[-1]
    if merged := merge(last, fresh, weight / (weight + own) if own else 1.0):
        members, newest, own = members[:-1], merged, own + weight
    heaviest = sorted((pair for pair in members if pair[1] >= FADED), key=lambda pair: -pair[1])[: MAX_MEMBERS - 1]
    if not (kept := [pair for pair in members if any(pair is other for other in heaviest)]):
        return newest
    rescale = (1 - own) / sum(weight for _, weight in kept)
    return Blend((*(m for m, _ in kept), newest), (*(rescale * w for _, w in kept), own), fresh.classes)


def banded(champion: Classifier, fresh: Classifier, alpha: float, band: float, sample: pd.DataFrame) -> Classifier:
    """Return the champion after one more step of the deadband. `fresh` is calibrated, and `sample` needs no labels."""
    if not alpha and not band:
        return fresh
    old = champion if isinstance(champion, Banded) else Banded((champion,), (0.0,), champion.classes, bands=(0.0,))
    return _pruned(
        Banded((*old.members, fresh), (*old.weights, alpha), fresh.classes, bands=(*old.bands, band)), sample
    )


def count_fits(model: Banded) -> int:
    return sum(len(weighted_members(member)) for member in model.members)


def _pruned(model: Banded, sample: pd.DataFrame) -> Banded:
    """While it is too large, drop the older member whose loss moves the sample's probabilities least."""
    if count_fits(model) <= MOST_FITS or len(model.members) < 3:
        return model
    by_member = model.member_probabilities(model.read(sample))
    whole = model.replay(by_member).probabilities

    def move(place: int) -> float:
        others = [*by_member[:place], *by_member[place + 1 :]]
        return float(np.abs(_without(model, place).replay(others).probabilities - whole).mean())

    return _pruned(_without(model, min(range(len(by_member) - 1), key=move)), sample)


def _without(model: Banded, place: int) -> Banded:
    members, weights, bands = (
        (*each[:place], *each[place + 1 :]) for each in (model.members, model.weights, model.bands)
    )
    return replace(model, members=members, weights=weights, bands=bands)


def deadband_state_of(model: Classifier, frame: pd.DataFrame, classes: np.ndarray) -> DeadbandState:
    if not isinstance(model, Banded):
        return DeadbandState(own := probabilities_for(model, frame, classes), own)
    state = model.replay(model.member_probabilities(model.read(frame)))
    return DeadbandState(
        *(rescaled(model.matched(each, classes, np.nan)) for each in (state.probabilities, state.target))
    )
