"""Load a model that is to be adopted."""

import pickle
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.base import is_classifier

from churn_core.config import AdoptSettings
from churn_core.errors import DechurnError, InputError
from churn_core.estimator import StableClassifier
from churn_core.masking import without_secrets
from churn_core.models.adoption import Hints, with_cutoff, wrap
from churn_core.models.foreign import Foreign
from churn_core.models.handed import HANDED
from churn_core.models.learners import adjusted
from churn_core.models.model import Classifier
from churn_core.models.sources import load_estimator
from churn_core.models.storage import Card, pickle_portably
from churn_core.models.verification import check_exact, with_kinds, with_sample
from churn_core.progress import progress
from churn_core.run.policy import on_card
from churn_core.run.prediction import read_for
from churn_core.tables.given import twins_in
from churn_core.tables.reading import BATCH_ROWS, forced_kinds, read_batches
from churn_core.tasks.base import step
from churn_core.tasks.store.connection import Store
from churn_core.tasks.store.loading import read_folder, read_learner

SAMPLE_ROWS = 2_000
_PASSED_ON = {"learner", "param", "classifier", "target", "id", "group", "time", "holdout", "dropped"}


@dataclass(frozen=True, eq=False)
class Adopted:
    model: Classifier
    card: Card
    sample: pd.DataFrame | None  # rows on which it was seen to run
    learner: bytes | None  # pickled, for a model of ours
    notes: list[str]


@step("load-model")
def load_source(store: Store, settings: AdoptSettings) -> Adopted:
    if settings.source not in HANDED:
        progress().say("Loading a saved model runs the code in it. Adopt only models that you trust.")
    hints = Hints(tuple(settings.columns), tuple(settings.classes), settings.threshold, positive=settings.positive)
    model, source, learner = _load(store, settings.source, replace(hints, sample=_as_given(settings)))
    sample, notes = None, list[str]()
    if isinstance(model, Foreign) and model.intake:  # a model of ours has the conventions of its own training rows
        model = replace(with_kinds(model, forced_kinds(settings)), conventions=model.conventions.updated(settings))
        notes += filter(None, [model.other_version])
    if settings.data:
        table = next(read_for(model, settings.data, settings, rows=BATCH_ROWS if settings.flag_rate else SAMPLE_ROWS))
        sample = table.view
        if isinstance(model, Foreign) and model.intake:
            model = with_sample(replace(model, conventions=table.conventions), sample)
            notes += check_exact(model, sample[:SAMPLE_ROWS])
    model, positive = with_cutoff(model, settings, sample)
    if sample is not None:
        model.predict(sample)
    weight = source.weight if settings.weight is None else settings.weight or None
    card = Card(**source.model_dump(include=_PASSED_ON), conversion=getattr(model, "conversion", None), weight=weight)
    positive = source.positive if positive is None else positive
    return Adopted(model, on_card(card, model, positive, settings.metric or source.metric), sample, learner, notes)


def _as_given(settings: AdoptSettings) -> pd.DataFrame | None:
    """All of the sample's columns. Its faults are told later, by a reading that knows the model's."""
    if settings.data:
        with suppress(InputError):
            rows = next(read_batches(settings.data, settings, expect=settings.columns, given="all"))
            return rows.frame.assign(
                **{name: rows.given[twin] for name, twin in twins_in(rows.given, rows.frame).items()}
            )
    return None


def _load(store: Store, source: str, hints: Hints) -> tuple[Classifier, Card, bytes | None]:
    path = Path(source).expanduser()
    if source in HANDED or path.is_file():
        estimator, other_version = (pickle.loads(HANDED[source]), "") if source in HANDED else load_estimator(path)
        hints = replace(hints, other_version=other_version)
        if not isinstance(estimator, StableClassifier):
            return wrap(estimator, hints), Card(), None
        learner, model = estimator.unfitted_learner(), estimator.model_
        card = Card(learner=f"your {type(learner).__name__}", param=[], metric=estimator.metric)
        if hints.threshold is not None and not model.readout.link and not is_classifier(learner):
            # A regressor of format 1 had no probabilities, so its owner's threshold is on its score.
            wrapped = wrap(estimator, replace(hints, threshold=None))
            model = replace(wrapped, output="margins", threshold=hints.threshold, imposed=True)
        elif not hasattr(estimator, "feature_names_in_"):
            wrapped = wrap(estimator, hints)
            model = wrapped.at(model.cutoff) if model.cutoff and hints.threshold is None else wrapped
        return model, card, pickle_portably(adjusted(learner))[0]
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        try:
            folder = path if path.is_dir() else store.download(source, Path(scratch))
            return *read_folder(folder, hints), read_learner(folder)
        except DechurnError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot load a model from {source}: {without_secrets(str(error))[:300]}",
                "Give a pickle, a skops or booster's file, an MLflow model's folder, or a URI such as models:/NAME/3 "
                "in the registry at MLFLOW_TRACKING_URI.",
            ) from error
