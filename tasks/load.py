"""Find the champion, and read the data."""

from churn_core.config import TrainSettings
from churn_core.method.preparation import Prepared, prepare
from churn_core.models.champion import Champion
from churn_core.progress import progress
from churn_core.tasks.base import step
from churn_core.tasks.store.registry import Registry


@step("resolve-champion")
def resolve_champion(registry: Registry) -> Champion | None:
    """The version to anchor on; None only when the registry has no version of this model."""
    progress().stage("Finding the champion")
    version = registry.recover()
    return None if version is None else registry.load(version)


@step("load-data")
def load_data(settings: TrainSettings, champion: Champion | None) -> Prepared:
    progress().stage("Reading the data")
    return prepare(settings, champion)
