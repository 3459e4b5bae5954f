"""The registered version that a run anchors on."""

from collections.abc import Callable
from dataclasses import dataclass

from churn_core.models.model import Classifier
from churn_core.models.storage import Card
from churn_core.tables.profiles import Profile
from churn_core.tables.splits import RowMemory


@dataclass(frozen=True, eq=False)
class Champion:
    """`memory` is None when its training rows are unknown."""

    name: str
    version: int
    model: Classifier
    card: Card
    memory: RowMemory | None
    learner: bytes | None = None  # pickled and unfitted, if no name can make it
    profile: Profile | None = None  # of its table
    before_refit: Callable[[], "Champion"] | None = None  # loads the candidate that passed, if this is its refit

    def __str__(self) -> str:
        return f"{self.name} version {self.version}"
