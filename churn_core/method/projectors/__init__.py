"""A projector makes one model of the learner's own kind that gives wanted probabilities as nearly as it can."""

from churn_core.method.projectors.base import Projector
from churn_core.method.projectors.boosted import BoostedProjector
from churn_core.method.projectors.distilled import DistilledProjector
from churn_core.method.projectors.forest import ForestProjector
from churn_core.method.projectors.linear import LinearProjector
from churn_core.models.parts import Parts
from churn_core.runtime.model import Model

PROJECTORS: tuple[type[Projector], ...] = (BoostedProjector, LinearProjector, ForestProjector, DistilledProjector)


def projector_for(plain: Model) -> Projector | None:
    """Return the projector onto models like this plain fit; None for a kind that has none."""
    parts = Parts.of(plain)
    if len(parts.order) != len(plain.classes):
        return None
    return next((each for kind in PROJECTORS if (each := kind(plain, parts)).applies()), None)
