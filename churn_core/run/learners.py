"""The learner of a run: the champion's, with its hyper-parameters, unless the run names another."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import numpy as np
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from churn_core.config import MethodOptions, TrainSettings, hyper_parameters
from churn_core.errors import InputError, listed, told
from churn_core.findings import Finding, note
from churn_core.learners import adapter_for
from churn_core.learners.base import Unknown
from churn_core.learners.named_columns import columns_passed_over, columns_wanted
from churn_core.learners.nesting import adjusted, final_step, is_sampler, parts_of
from churn_core.learners.passed_estimators import PASSED_ESTIMATORS, content_digest
from churn_core.learners.pickling import pickle_portably
from churn_core.learners.positional import per_column_settings
from churn_core.learners.presets import is_own, make_learner, with_parameters
from churn_core.learners.secrets import read_secrets_into, refuse_secret_pairs
from churn_core.masking import masked_pair
from churn_core.method.operators import operator_class
from churn_core.method.recipe import learner_for
from churn_core.method.training_set import TrainingSet
from churn_core.models.adoption import Hints, wrap
from churn_core.models.anchors import Unavailable, inherited_input_schema
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import Schema, match_columns
from churn_core.runtime.secrets import Secret
from churn_core.runtime.wrappers import unwrapped
from churn_core.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Learner:
    """An unfitted estimator, and how the next version makes it again: from `pickled` or else `name`, then `param`."""

    name: str
    param: list[str]
    estimator: Any
    pickled: bytes | None = None
    notes: tuple[Finding, ...] = ()
    input_schema: InputSchema | None = None  # as in a Recipe

    @property
    def code(self) -> str:
        """A digest of a learner that is imported afresh, so that an edit to it counts as a change."""
        return content_digest(self.estimator) if ":" in self.name and not self.pickled else ""

    @property
    def settings(self) -> dict[str, str]:
        """All the hyper-parameters that are set, masked."""
        return {
            name: value.reference if isinstance(value, Secret) else _masked(name, str(value))
            for name, value in _settings_of(self.estimator).items()
            if value is not None
        }

    @property
    def hidden_settings(self) -> dict[str, str]:
        """The hyper-parameters that `name` and `param` do not show, masked. A model file's defaults are left out."""
        if not self.pickled:
            return {}
        defaults = {name: str(value) for name, value in adapter_for(self.estimator).recorded_defaults().items()}
        return {name: value for name, value in self.settings.items() if defaults.get(name) != value}

    def on(self, card: Card) -> Card:
        kind = is_classifier(self.estimator)
        return card.model_copy(update={"learner": self.name, "param": self.param, "classifier": kind})


def _cannot_inherit(why: str) -> InputError:
    return InputError(
        f"The champion's learner cannot be trained again: {why}.",
        "Say what to train with --learner: a preset such as lightgbm, or package.module:factory for your own.",
    )


def choose_learner(settings: TrainSettings, champion: Champion | None, dataset: Dataset) -> Learner:
    """Choose the run's learner, with a note on every difference from the champion's."""
    refuse_secret_pairs(settings.param)
    learner = _choose(settings, champion, dataset)
    refuse_secret_pairs(learner.param)  # the champion may pass one on
    if read_secrets_into(learner.estimator) and learner.pickled:
        learner = replace(learner, pickled=pickle_portably(learner.estimator)[0])
    if champion and (new := champion.new_among(dataset.features)):
        learner = replace(learner, notes=(*learner.notes, *_about_added(learner, settings, new)))
    return learner


def _choose(settings: TrainSettings, champion: Champion | None, dataset: Dataset) -> Learner:
    named = "learner" in settings.model_fields_set
    if champion is None:
        return _as_set(settings)
    card = champion.card
    if settings.learner in PASSED_ESTIMATORS:
        return _passed_as_object(settings, champion)
    if named and settings.learner != card.learner:
        change = note("learner-changed", before=card.learner, after=settings.learner)
        return replace(_as_set(settings), notes=(change, *_about_scale(settings, champion)))
    learner = _inherited(settings, champion) if card.learner else _cloned(settings, champion, dataset)
    if not named and not _suits(settings, learner.estimator):
        raise InputError(
            f"--operator {settings.operator} cannot train the champion's learner, {learner.name}.",
            "Use the operator auto, or name another learner with --learner.",
        )
    return learner


def _about_added(learner: Learner, settings: TrainSettings, new: list[str]) -> list[Finding]:
    """Note how the learner treats new features. Refuse one that the user names and that it would never see."""
    unseen = columns_passed_over(learner.estimator, new)
    if named := list(match_columns(settings.named_features, unseen).values()):
        raise InputError(
            f"Your Pipeline lists its columns and drops the others, so it cannot learn from {listed(named)}.",
            "Add the column to its ColumnTransformer, and pass that Pipeline with --learner.",
        )
    notes = [note("pipeline-skips-columns", columns=unseen)] if unseen else []
    if not settings.param and (positional := per_column_settings(learner.estimator)):
        notes.append(note("unconstrained-features", columns=new, settings=list(positional)))
    return notes


def asked_for(settings: MethodOptions, schema: Schema) -> list[str]:
    """List the columns that a named learner asks for, which are features even if each row has its own value."""
    if not is_own(settings.learner):
        return []
    return columns_wanted(learner_for(settings.learner, [], settings.hyper_parameters), schema)


def _about_scale(settings: TrainSettings, champion: Champion) -> list[Finding]:
    cutoff = champion.model.cutoff
    if not cutoff or cutoff.rate or settings.threshold or settings.flag_rate:
        return []
    return [note("cutoff-on-another-learner", threshold=cutoff.threshold)]


def _as_set(settings: TrainSettings) -> Learner:
    param = _merged([], settings.param)
    estimator = learner_for(settings.learner, [settings.operator], hyper_parameters(param))
    input_schema = InputSchema() if is_own(settings.learner) else None
    return Learner(
        settings.learner, param, estimator, PASSED_ESTIMATORS.get(settings.learner), input_schema=input_schema
    )


def _passed_as_object(settings: TrainSettings, champion: Champion) -> Learner:
    """Use an estimator that was passed as an object. It has all of its hyper-parameters, so it inherits none."""
    learner, card = _as_set(settings), champion.card
    try:
        adopted = unwrapped(champion.model.estimator) if isinstance(champion.model, ExternalModel) else None
        before = cloudpickle.loads(champion.learner) if champion.learner else adopted
        was = _settings_of(before) | hyper_parameters(card.param or [])
    except Exception:  # it has no such estimator, or one that cannot be loaded
        before, was = None, {}
    if type(before).__name__ == type(learner.estimator).__name__:
        return replace(learner, notes=tuple(_changes({}, was, _settings_of(learner.estimator))))
    change = note("learner-changed", before=card.learner, after=learner.name)
    return replace(learner, notes=(change, *_about_scale(settings, champion)))


def _settings_of(estimator: Any) -> dict[str, Any]:
    """Return an estimator's hyper-parameters as plain values, with each nested estimator as its class's name."""
    plain = (str, int, float, dict, type(None))

    def shown(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(shown, value))
        return value if isinstance(value, plain) else getattr(value, "__name__", type(value).__name__)

    return {name: shown(value) for name, value in adjusted(estimator).get_params().items()}


def _inherited(settings: TrainSettings, champion: Champion) -> Learner:
    card, name = champion.card, str(champion.card.learner)
    if champion.learner:
        try:
            estimator = usual = cloudpickle.loads(champion.learner)
        except Exception as error:
            raise _cannot_inherit(f"{name} cannot be loaded ({told(error)})") from error
    else:
        estimator = usual = make_learner(name, classifier=card.classifier)
        if not _suits(settings, estimator):  # a preset has a regressor and a classifier
            estimator = learner_for(name, [settings.operator])
    param = _merged(card.param or [], settings.param)
    if card.param is None and not settings.param:
        raise InputError(
            "The champion's run is gone, and with it the record of its hyper-parameters.",
            'Pass them again with --param, or --param "" if it had none.',
        )
    defaults = estimator.get_params()
    notes = _changes(defaults, hyper_parameters(card.param or []), hyper_parameters(param))
    if type(estimator) is not type(usual):
        notes.append(
            note("preset-changed", operator=settings.operator, preset=name, estimator=type(estimator).__name__)
        )
    input_schema = (
        InputSchema()
        if isinstance(champion.model, Unavailable) and is_own(name)
        else inherited_input_schema(champion.model)
    )
    estimator = with_parameters(estimator, hyper_parameters(param))
    return Learner(name, param, estimator, champion.learner, tuple(notes), input_schema)


def _cloned(settings: TrainSettings, champion: Champion, dataset: Dataset) -> Learner:
    """Clone an adopted estimator. Only a fit shows whether it can do without its owner's training code."""
    model, param = champion.model, _merged([], settings.param)
    try:
        fitted = owners_estimator(model, champion.learner)
    except Exception as error:
        raise _cannot_inherit(f"it cannot be loaded ({told(error)})") from error
    library, kind = adapter_for(fitted), type(fitted).__name__
    if not (library.is_booster or all(hasattr(fitted, each) for each in ("fit", "get_params"))):
        raise _cannot_inherit("it cannot be loaded" if isinstance(model, Unavailable) else "it holds no estimator")
    if not library.is_booster and any(map(_is_frozen_model, parts_of(fitted))):
        raise _cannot_inherit(
            f"its {kind} is around a model that is fitted already, so a clone would learn nothing new"
        )
    _require_settings(fitted, settings, dataset)
    try:
        blank, stopped_at = _unfitted(fitted, model.columns)
        input_schema = (
            inherited_input_schema(model)
            or wrap(fitted, Hints(tuple(model.columns), tuple(map(str, model.classes)))).input_schema
        )
        pickled = pickle_portably(blank)[0]
    except Exception as error:
        raise _cannot_inherit(f"its {kind} cannot be made anew ({told(error)})") from error
    estimator = with_parameters(adjusted(blank), hyper_parameters(param))
    try:
        TrainingSet.encode(replace(dataset, whole=None), estimator, settings.seed, input_schema)
    except InputError as error:
        raise InputError(error.cause, f"{error.remedy} Or name another learner with --learner.") from error
    made = note("adopted-learner", adopted=kind, learner=type(blank).__name__, stopped_at=stopped_at)
    notes = (made, *_changes(blank.get_params(), {}, hyper_parameters(param)))
    return Learner(f"your {type(blank).__name__}", param, estimator, pickled, notes, input_schema)


def describe_adopted(version: Champion) -> tuple[str, dict[str, str]]:
    """Return the name of an adopted model's learner and its hyper-parameters, as a retrain of it would show them."""
    card, name = version.card, version.card.learner or "unknown"
    with suppress(Exception):  # a model that cannot be trained again may still be adopted
        if card.learner and version.learner:
            blank = with_parameters(cloudpickle.loads(version.learner), hyper_parameters(card.param or []))
        elif card.learner:
            blank = make_learner(name, hyper_parameters(card.param or []), classifier=card.classifier)
        else:
            fitted = owners_estimator(version.model, version.learner)
            name = name if fitted is None else f"your {type(fitted).__name__}"
            blank = _unfitted(fitted, version.model.columns)[0]
            name = f"your {type(blank).__name__}"
        return name, Learner(name, [], blank).settings
    return name, {}


def owners_estimator(model: Classifier, pickled: bytes | None) -> Any:
    """Return the object that was adopted. A booster's own file lacks its settings, so that one is kept `pickled`."""
    if not isinstance(model, ExternalModel):
        return None
    return cloudpickle.loads(pickled) if pickled else unwrapped(model.estimator)


def _is_frozen_model(part: Any) -> bool:
    prefit = isinstance(cv := getattr(part, "cv", None), str) and cv == "prefit"
    return prefit or (isinstance(part, FrozenEstimator) and not hasattr(part.estimator, "transform"))


def unknown_settings(fitted: Any, rarest_share: float | None = None) -> list[Unknown]:
    """List what a clone of a fitted model needs, and cannot get from it."""
    final = final_step(fitted)[1]
    resampled = isinstance(fitted, Pipeline) and any(map(is_sampler, parts_of(fitted)))
    return adapter_for(final).unknowns(final, None if resampled else rarest_share)


def _require_settings(fitted: Any, settings: TrainSettings, dataset: Dataset) -> None:
    given = {name.rpartition("__")[2] for name in settings.hyper_parameters}
    counts = np.bincount(dataset.codes)
    for unknown in unknown_settings(fitted, counts[counts > 0].min() / len(dataset)):
        answered = given.intersection(unknown.answered_by) if unknown.answered_by else settings.param
        if not (answered or (unknown.by_row_weights and settings.weight)):
            raise InputError(f"The champion cannot be trained again as it was: {unknown.what}.", unknown.remedy)


def _unfitted(fitted: Any, columns: list[str]) -> tuple[Any, int | None]:
    """Return the learner that made a fitted model, and the round at which it stopped early, if that is now fixed."""
    prefix, final = final_step(fitted)
    library = adapter_for(final)
    if not library.is_booster:
        return adjusted(fitted), None
    if not prefix:
        return library.learner_of(final, columns)
    names, width = library.names(final)
    last, stopped_at = library.learner_of(final, names or list(map(str, range(width))))
    return adjusted(fitted).set_params(**{prefix.removesuffix("__"): last}), stopped_at


def _suits(settings: TrainSettings, estimator: Any) -> bool:
    """Say whether it is the kind of learner, classifier or regressor, that the run's operator takes."""
    name = settings.operator if settings.relaunch else settings.retrain_operator
    wanted = operator_class(name).wants_classifier if name else None
    return wanted is None or wanted == is_classifier(estimator)


def _merged(inherited: list[str], given: list[str]) -> list[str]:
    """Merge pairs of NAME=VALUE, the given ones on top. An empty one first clears the inherited."""
    pairs = filter(None, [*([] if "" in given else inherited), *given])
    return list({parameter_name(pair): pair for pair in pairs}.values())


def parameter_name(pair: str) -> str:
    return pair.partition("=")[0].strip()


def _changes(defaults: dict[str, Any], before: dict[str, Any], now: dict[str, Any]) -> list[Finding]:
    """Note the hyper-parameters whose values in force have changed. Naming a default is no change."""
    values = {name: [each.get(name, defaults.get(name)) for each in (before, now)] for name in before | now}
    shown = {name: ["unset" if value is None else repr(value) for value in pair] for name, pair in values.items()}
    changed = {name: [_masked(name, value) for value in pair] for name, pair in shown.items() if pair[0] != pair[1]}
    return [note("hyper-parameters-changed", changes=changed)] if changed else []


def _masked(name: str, value: str) -> str:
    return value if value == "unset" else masked_pair(f"{name}={value}").partition("=")[2]
