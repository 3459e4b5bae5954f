"""Reasons not to promote that a run's rows show before anything is trained."""

from collections.abc import Iterator

from churn_core.config import TrainSettings
from churn_core.errors import listed
from churn_core.evidence.gate import Objection
from churn_core.models.champion import Champion
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import class_codes
from churn_core.tables.schema import match_columns


def losses(champion: Champion, dataset: Dataset, settings: TrainSettings) -> Iterator[Objection]:
    """Features and classes of the champion's that the candidate would lack, though nobody asked for that."""
    meant = [*dataset.features, *settings.drop, settings.target]
    if lost := [name for name in champion.features or () if not match_columns([name], meant)]:
        yield Objection(
            "lost-feature",
            f"The champion reads {listed(lost)}, which {dataset.name} lacks, so the candidate has not learned from it.",
        )
    classes = champion.model.classes
    removed = [*settings.na, *settings.renames(list(map(str, classes)))]
    if len(gone := classes[class_codes(classes, [*dataset.present_classes, *removed]) < 0]):
        yield Objection(
            "lost-class", f"No row of {dataset.name} has the class {listed(gone)}, so the candidate never predicts it."
        )


def unknown_rows(champion: Champion) -> Objection:
    return Objection(
        "no-fair-test",
        f"No fair test exists: it is unknown which rows {champion} trained on, and those rows would flatter it.",
    )


def trained_on_all(evaluation: Dataset) -> Objection:
    return Objection("no-fair-test", f"No fair test exists: a model has trained on every row of {evaluation.name}.")
