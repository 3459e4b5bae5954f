"""The learner of a run: the champion's, with its hyper-parameters, unless the run names another."""

from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from churn_core.config import TrainSettings, hyper_parameters
from churn_core.errors import InputError, listed
from churn_core.method.operators import Operator
from churn_core.method.recipe import chain_numbers, learner_for
from churn_core.method.training import TrainingSet
from churn_core.models.champion import Champion
from churn_core.models.families import make_learner, with_parameters
from churn_core.models.foreign import Foreign
from churn_core.models.storage import Card, pickle_portably
from churn_core.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Learner:
    """An unfitted estimator, and how the next version makes it again: from `pickled` or else `name`, then `param`."""

    name: str
    param: list[str]
    estimator: Any
    pickled: bytes | None = None
    notes: tuple[str, ...] = ()

    def on(self, card: Card) -> Card:
        kind = is_classifier(self.estimator)
        return card.model_copy(update={"learner": self.name, "param": self.param, "classifier": kind})


class _NotInheritable(Exception):
    """Its text says why."""


def choose_learner(settings: TrainSettings, champion: Champion | None, dataset: Dataset) -> Learner:
    """With notes on every difference from the champion's."""
    named = "learner" in settings.model_fields_set
    if champion is None:
        return _as_set(settings)
    card = champion.card
    if named and settings.learner != card.learner:
        change = f"The champion's learner is {card.learner or 'your own'}; this candidate's is {settings.learner}."
        return replace(_as_set(settings), notes=(change, *_about_scale(settings, champion)))
    try:
        learner = _inherited(settings, champion) if card.learner else _cloned(settings, champion, dataset)
        if not named and not _suits(settings, learner.estimator):
            raise _NotInheritable(f"this run's operator, or its chains, cannot train {learner.name}")
    except _NotInheritable as why:
        note = f"The learner is {settings.learner}, not the champion's: {why}. Choose one with --learner."
        return replace(_as_set(settings), notes=(note, *_about_scale(settings, champion)))
    new = [name for name in dataset.features if name not in champion.model.columns]
    if new and learner.pickled and isinstance(learner.estimator, Pipeline):
        note = f"If the steps of your Pipeline choose their columns, it does not learn from the new {listed(new)}."
        return replace(learner, notes=(*learner.notes, note))
    return learner


def _about_scale(settings: TrainSettings, champion: Champion) -> list[str]:
    cutoff = champion.model.cutoff
    if not cutoff or cutoff.rate or settings.threshold or settings.flag_rate:
        return []
    return [
        f"The cut-off of {cutoff.threshold:g} is inherited, but another learner's probabilities may be on another "
        "scale, as they are if one has class weights. Check the flag rate, or set --flag-rate."
    ]


def _as_set(settings: TrainSettings) -> Learner:
    param = _merged([], settings.param)
    return Learner(settings.learner, param, learner_for(settings.learner, [settings.operator], hyper_parameters(param)))


def _inherited(settings: TrainSettings, champion: Champion) -> Learner:
    card, name = champion.card, str(champion.card.learner)
    if champion.learner:
        try:
            estimator = usual = cloudpickle.loads(champion.learner)
        except Exception as error:
            raise _NotInheritable(f"{name} cannot be loaded ({_told(error)})") from error
    else:
        estimator = usual = make_learner(name, classifier=card.classifier)
        if not _suits(settings, estimator):  # a preset has a regressor and a classifier
            estimator = learner_for(name, [settings.operator])
    param = _merged(card.param or [], settings.param)
    notes = _changes(hyper_parameters(card.param or []), hyper_parameters(param))
    if card.param is None:
        notes = ["The champion's run is gone, and with it the record of its --param. Pass them again if it had any."]
    if type(estimator) is not type(usual):
        notes.append(f"For --operator {settings.operator}, the {name} preset is now {type(estimator).__name__}.")
    return Learner(name, param, with_parameters(estimator, hyper_parameters(param)), champion.learner, tuple(notes))


def _cloned(settings: TrainSettings, champion: Champion, dataset: Dataset) -> Learner:
    """An adopted estimator, unfitted. Only a fit shows whether it can do without its owner's training code."""
    model = champion.model
    if not isinstance(model, Foreign) or not all(hasattr(model.estimator, each) for each in ("fit", "get_params")):
        raise _NotInheritable("the adopted model holds no estimator that can be fitted again")
    kind, param = type(model.estimator).__name__, _merged([], settings.param)
    if model.takes_array and isinstance(model.estimator, Pipeline):
        raise _NotInheritable(f"its {kind} was fitted on an array, and may know its columns by position")
    try:
        parts = [model.estimator, *model.estimator.get_params().values()]
        if any(isinstance(part, FrozenEstimator) for part in parts):
            raise TypeError("a FrozenEstimator learns nothing")
        blank = clone(model.estimator)
        # The rows on which its owner stopped it early are not to be had.
        rounds = getattr(model.estimator, "best_iteration_", None) or 0
        if stopped := 0 < rounds < (blank.get_params().get("n_estimators") or 0):
            blank.set_params(n_estimators=rounds)
        TrainingSet.encode(dataset, blank, settings.seed).fit(settings.seed)
        pickled = pickle_portably(blank)[0]
    except Exception as error:
        raise _NotInheritable(f"a clone of its {kind} cannot be fitted ({_told(error)})") from error
    short = f", with the {rounds} rounds at which it stopped early" if stopped else ""
    notes = (f"The learner is a clone of the adopted {kind}{short}.", *_changes({}, hyper_parameters(param)))
    return Learner(f"your {kind}", param, with_parameters(clone(blank), hyper_parameters(param)), pickled, notes)


def _suits(settings: TrainSettings, estimator: Any) -> bool:
    """Whether the run's operator can train it, in the chains too."""
    launching = settings.relaunch
    paper = "diplopia" if is_classifier(estimator) else "rcp"
    operator = Operator((settings.operator if launching else settings.retrain_operator) or paper)
    in_chains = chain_numbers(settings.chains, operator, launching) and operator.anchors and not operator.retargets
    return operator.suits(estimator) and (not in_chains or Operator(paper).suits(estimator))


def _merged(inherited: list[str], given: list[str]) -> list[str]:
    """Pairs of NAME=VALUE, the given ones on top. An empty one first clears the inherited."""
    pairs = filter(None, [*([] if "" in given else inherited), *given])
    return list({pair.partition("=")[0].strip(): pair for pair in pairs}.values())


def _changes(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    shown = {name: [repr(each[name]) if name in each else "unset" for each in (before, now)] for name in before | now}
    changed = [f"{name} from {old} to {new}" for name, (old, new) in shown.items() if old != new]
    return [f"Hyper-parameters changed: {'; '.join(changed)}."] if changed else []


def _told(error: Exception) -> str:
    text = error.cause if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:200].rstrip(".")
