"""The registered version that a run anchors on."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from churn_core.models.anchors import Unavailable
from churn_core.models.card import Card
from churn_core.models.renaming import renamed
from churn_core.runtime.classifier import Classifier
from churn_core.tables.population import Population
from churn_core.tables.profiles import Profile
from churn_core.tables.schema import unmatched
from churn_core.tables.splits import RowMemory


@dataclass(frozen=True, eq=False)
class Champion:
    """`memory` is None when its training rows are unknown."""

    name: str
    version: int
    model: Classifier
    card: Card
    memory: RowMemory | None
    learner: bytes | None = None  # pickled, if no name can make it; of an adopted booster, its owner's fitted object
    profile: Profile | None = None  # of its table
    before_refit: Callable[[], "Champion"] | None = None  # loads the candidate that passed, if this is its refit
    reference_rows: pd.DataFrame | None = None  # the invented rows that it checks itself on
    run: str | None = None  # the run that trained it, if dechurn did
    is_candidate: bool = False  # whether it was loaded as the one that waits. If it waits for labels, `version` is 0.
    population: Population | None = None  # of its training rows; not loaded for predicting
    renames: Mapping[str, str] = field(default_factory=dict)  # each column's name as it is served, and in this run

    @property
    def features(self) -> list[str] | None:
        """The columns that it reads. None if it cannot be loaded, and its card does not tell."""
        card = self.card
        if not isinstance(self.model, Unavailable):
            return self.model.columns
        others = (card.id, card.time, *card.dropped)
        return card.features or [name for name in card.kinds if name not in others] or None

    def new_among(self, names: Iterable[str]) -> list[str]:
        """List the columns that it does not read. If its own features are unknown, none is known to be new."""
        features = self.features
        return unmatched(names, features) if features else []

    def renamed(self, names: Mapping[str, str]) -> "Champion":
        """Return the same version, which finds some of its columns under new names."""
        before = self.before_refit
        return replace(
            self,
            model=renamed(self.model, {name: names.get(name, name) for name in self.model.columns}),
            card=self.card.renamed(names),
            memory=self.memory and self.memory.renamed(names),
            profile=self.profile and self.profile.renamed(names),
            before_refit=(lambda: before().renamed(names)) if before else None,
            renames=names,
        )

    def __str__(self) -> str:
        if self.is_candidate:
            return f"{self.name}'s candidate" + f" (version {self.version})" * bool(self.version)
        return f"{self.name} version {self.version}"
