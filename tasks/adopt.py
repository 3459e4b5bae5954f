"""Load a model that is to be adopted."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from churn_core.config import AdoptSettings
from churn_core.errors import DechurnError, InputError
from churn_core.models.adoption import Hints, load_estimator, with_cutoff, wrap
from churn_core.models.foreign import Foreign
from churn_core.models.model import Classifier
from churn_core.models.storage import Card
from churn_core.progress import progress
from churn_core.run.policy import on_card
from churn_core.run.prediction import read_for
from churn_core.tables.reading import BATCH_ROWS, forced_kinds
from churn_core.tables.schema import match_columns
from churn_core.tasks.base import step
from churn_core.tasks.store.connection import Store
from churn_core.tasks.store.loading import read_folder

SAMPLE_ROWS = 2_000


@step("load-model")
def load_source(store: Store, settings: AdoptSettings) -> tuple[Classifier, Card, pd.DataFrame | None]:
    """The model, its card, and sample rows on which it was seen to run."""
    progress().say("Loading a saved model runs the code in it. Adopt only models that you trust.")
    hints = Hints(tuple(settings.columns), tuple(settings.classes), settings.threshold, positive=settings.positive)
    model = _load(store, settings.source, hints)
    sample, conventions = None, model.conventions.updated(settings)
    if settings.data:
        rows = BATCH_ROWS if settings.flag_rate else SAMPLE_ROWS
        table = next(read_for(model, settings.data, settings, rows=rows))
        sample, conventions = table.frame, table.conventions
    if isinstance(model, Foreign):  # a model of ours has the conventions of its own training rows
        forced = forced_kinds(settings)
        kinds = {column: forced[name] for name, column in match_columns(forced, model.columns).items()}
        model = replace(model, kinds=model.kinds | kinds, conventions=conventions)
    model, positive = with_cutoff(model, settings, sample)
    if sample is not None:
        model.predict(sample)
    card = Card(conversion=getattr(model, "conversion", None), weight=settings.weight or None)
    return model, on_card(card, model, positive, settings.metric), sample


def _load(store: Store, source: str, hints: Hints) -> Classifier:
    path = Path(source).expanduser()
    if path.is_file():
        estimator = load_estimator(path)
        own = getattr(estimator, "model_", None)  # a StableClassifier
        if isinstance(own, Classifier) and hints.threshold is not None and estimator.predates_probabilities:
            model = wrap(estimator, replace(hints, threshold=None))
            return replace(model, output="margins", threshold=hints.threshold, imposed=True)
        if isinstance(own, Classifier) and hasattr(estimator, "feature_names_in_"):
            return own
        return wrap(estimator, hints)
    with TemporaryDirectory(prefix="dechurn-") as scratch:
        try:
            return read_folder(path if path.is_dir() else store.download(source, Path(scratch)), hints)[0]
        except DechurnError:
            raise
        except Exception as error:
            raise InputError(
                f"Cannot load a model from {source}: {str(error)[:300]}",
                "Give a joblib or skops file, an MLflow model's folder, or a URI such as models:/NAME/3 "
                "in the registry at MLFLOW_TRACKING_URI.",
            ) from error
