"""Reasons not to promote that can be found in a run's data before anything is trained."""

from collections.abc import Iterator

from churn_core.config import TrainSettings
from churn_core.findings import Finding, finding
from churn_core.models.champion import Champion
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset
from churn_core.tables.schema import unmatched


def losses(champion: Champion, dataset: Dataset, settings: TrainSettings) -> Iterator[Finding]:
    """Yield a finding if the candidate would lack features or classes of the champion's without being told to."""
    meant = [*dataset.features, *settings.drop, settings.target]
    if lost := unmatched(champion.features or (), meant):
        yield finding("lost-feature", columns=lost, table=dataset.name)
    classes = champion.model.classes
    removed = [*settings.na, *settings.renames(list(map(str, classes)))]
    if len(gone := classes[class_codes(classes, [*dataset.present_classes, *removed]) < 0]):
        yield finding("lost-class", classes=gone, table=dataset.name)


def unknown_rows(champion: Champion) -> Finding:
    return finding("no-fair-test", champion=str(champion))


def trained_on_all(evaluation: Dataset) -> Finding:
    return finding("no-fair-test", table=evaluation.name)
